"""What waiters and holders hear."""

import pytest

from tests.support.session import SILENCE
from tests.support.world import eventually

AUTH = "src/auth.js"


def test_the_holder_hears_once_who_waits(ash, bo):
    ash.edit(AUTH)
    assert bo.claim(AUTH).refusal
    heard = ash.step().context
    assert f"bo is waiting for {AUTH}" in heard
    assert f"`knoot release {AUTH}`" in heard
    assert bo.claim(AUTH).refusal
    assert ash.step() == SILENCE


def test_it_hears_nothing_of_a_wait_that_is_over(ash, bo):
    ash.edit(AUTH)
    assert bo.claim(AUTH).refusal
    bo.prompt("Fix the tests")
    assert ash.step() == SILENCE


def test_a_waiter_keeps_no_turn_going(ash, bo):
    ash.edit(AUTH)
    assert bo.claim(AUTH).refusal
    ash.knoot("wait", "--timeout", "0.1", status=1)
    assert ash.stop() == ash.step() == SILENCE


@pytest.mark.slow
def test_the_relay_passes_on_a_turn_that_is_not_used(team):
    repo = team.clone("ash", lease_seconds=3)
    ash, bo, cy = map(repo.session, ("ash", "bo", "cy"))
    ash.ask(f"echo x > {AUTH}")  # an open command keeps its lease
    assert bo.claim(AUTH).refusal
    assert cy.claim(AUTH).refusal
    ash.end()
    assert f"{AUTH} is free" in cy.knoot("wait", "--timeout", "30").stdout
    freed = eventually(lambda: team.events("path_freed"))
    assert [x["waiters"][0]["handle"] for x in freed] == ["bo", "cy"]
