"""The board, through hooks, commands, daemons and a relay."""

import time

import pytest

from tests.support.memory import restart
from tests.support.world import eventually


def board(repo):
    return {task["id"]: task["status"] for task in repo.report("task", "ls")}


@pytest.mark.slow
def test_an_open_call_keeps_a_task_and_a_frozen_agent_loses_it(team):
    repo = team.clone("ash", lease_seconds=2)
    busy, frozen = repo.session("busy"), repo.session("frozen")
    call = busy.shell_call("make test")
    call["tool_input"]["timeout"] = 60_000
    busy.hook("PreToolUse", **call)
    frozen.prompt()
    for session in (busy, frozen):
        repo.knoot("task", "add", "Work", "--id", session.name)
        session.knoot("task", "claim", session.name)

    eventually(lambda: team.events("task_failed"))
    assert board(repo) == {"busy": "held", "frozen": "failed"}
    assert "no progress" in frozen.knoot("task", "done", "frozen", status=1).stderr
    assert "no longer yours" in frozen.step().context
    busy.hook("PostToolUse", **call)
    eventually(lambda: len(team.events("task_failed")) == 2)


@pytest.mark.journey
def test_everything_is_as_it_was_after_the_relay_is_killed(world):
    team = world.team(world.relay())
    repo = team.clone("ash")
    bo, cy = repo.session("bo"), repo.session("cy")
    for session in (bo, cy):
        session.variables["KNOOT_LISTEN"] = "1"
        session.prompt()
    repo.knoot("policy", "responder", "designated:cy")
    repo.knoot("task", "import", "-", stdin="- [ ] a: A\n- [ ] b: B (after a)\n- [ ] c: C")
    bo.knoot("task", "claim", "a")
    thread = repo.report("say", "Anyone?")["thread"]
    assert "Anyone?" in cy.step().context
    cy.knoot("ask", "bo", "Do you know?", "--no-wait")

    def everything():
        fresh = team.clone(f"new{len(team.keys)}")
        return [fresh.report(*x) for x in (["policy"], ["task", "ls"], ["thread", thread])]

    before = everything()
    restart(team.relay)
    assert everything() == before
    assert "bo holds it" in cy.knoot("task", "claim", "a", status=1).stderr
    bo.knoot("reply", "I do")
    cy.knoot("reply", "bo does")
    bo.knoot("task", "done", "a")
    assert board(repo) == {"a": "done", "b": "ready", "c": "ready"}


@pytest.mark.slow
def test_progress_that_was_made_while_the_relay_was_away_counts(world):
    team = world.team(world.relay())
    (ash := team.clone("ash", lease_seconds=3).session("ash")).prompt()
    ash.knoot("task", "add", "Work")
    ash.knoot("task", "claim")
    team.relay.stop()
    lapses = time.monotonic() + 3
    eventually(lambda: ash.step() and time.monotonic() > lapses)
    team.relay.start()
    eventually(lambda: ash.step() and ash.repo.report("who")["online"])
    assert (board(ash.repo), team.events("task_failed")) == ({"1": "held"}, [])


def test_a_held_task_is_its_sessions_intent(team, repo, ash, bo):
    def intent():
        return repo.report("who")["sessions"][0]["intent"]

    ash.prompt("Add token refresh")
    for title in ("Rotate the keys", "Long " * 39):
        repo.knoot("task", "add", title)
    ash.knoot("task", "claim", "1")
    ash.prompt("Fix the tests")
    ash.edit("src/auth.js")
    assert intent() == team.events("claim_acquired")[0]["intent"] == "Rotate the keys"
    assert '"Rotate the keys"' in bo.prompt().context
    assert '"Rotate the keys"' in bo.claim("src/auth.js").refusal
    ash.knoot("task", "claim", "2")
    assert (intent()[:4], len(intent())) == ("Long", 160)
    ash.knoot("task", "fail", "2")
    assert intent() == "Rotate the keys"
    ash.knoot("task", "done", "1")
    assert intent() == "Fix the tests"
