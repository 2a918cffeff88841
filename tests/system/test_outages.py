"""The relay goes away, and comes back."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.session import SILENCE
from tests.support.world import eventually

pytestmark = pytest.mark.slow

AUTH, OTHER = "src/auth.js", "src/other.js"


@pytest.fixture
def repo(team, cable):
    return team.clone("ash", url=cable.url)


@pytest.fixture
def own_team(world):
    """On a relay that the test may stop."""
    return world.team(world.relay())


def cut(cable, repo):
    cable.cut()
    eventually(lambda: not repo.report("who")["online"])


def mend(cable, repo):
    cable.mend()
    eventually(lambda: repo.report("who")["online"])


def test_local_sessions_are_still_kept_apart_and_remote_holders_become_a_warning(
    cable, repo, ash, bo, far
):
    far.edit(AUTH)
    assert ash.claim(AUTH).refusal
    cut(cable, repo)
    heard = ash.edit(AUTH)
    assert "was held by cy" in heard.context
    assert "coordination is off" in heard.for_person
    assert ash.edit(OTHER) == SILENCE
    assert "held by ash" in bo.claim(OTHER).refusal
    ash.stop()
    assert f"{OTHER} is free" in bo.step().context


def test_local_leases_lapse_offline(team, cable):
    cable.cut()
    repo = team.clone("ash", url=cable.url, lease_seconds=2)
    ash, bo = repo.session("ash"), repo.session("bo")
    ash.claim(AUTH)
    assert bo.claim(AUTH).refusal
    assert "expired" in bo.knoot("wait", "--timeout", "20").stdout


@pytest.mark.processes
def test_what_still_holds_is_replayed_even_through_a_killed_daemon(team, cable, repo, ash, bo, far):
    far.start()
    ash.start()
    cut(cable, repo)
    ash.edit("docs/a.md")
    ash.stop()
    ash.edit(AUTH)
    assert bo.claim(AUTH).refusal
    assert "unreachable" in ash.knoot("msg", "cy", "sent in the dark").stderr
    repo.machine.kill()
    assert bo.claim(AUTH).refusal
    mend(cable, repo)

    assert [x["path"] for x in team.events("claim_acquired")] == [AUTH]
    assert [x["path"] for x in team.events("file_written")] == ["docs/a.md", AUTH]
    assert far.step().context.count("sent in the dark") == 1
    assert far.claim(AUTH).refusal
    ash.stop()
    assert f"{AUTH} is free" in bo.step().context


def test_mail_read_offline_is_not_delivered_again(cable, repo, ash, bo):
    ash.start(), bo.start()
    ash.knoot("msg", "bo", "before")
    cut(cable, repo)
    ash.knoot("msg", "bo", "during")
    assert [x["text"] for x in repo.report("inbox", KNOOT_SESSION=bo.id)] == ["before", "during"]
    ash.knoot("msg", "bo", "unread")
    mend(cable, repo)
    context = bo.step().context
    assert [text in context for text in ("before", "during", "unread")] == [False, False, True]


def test_a_release_that_was_not_heard_offline_is_heard_later(cable, repo, ash, bo):
    cut(cable, repo)
    ash.edit(AUTH)
    bo.claim(AUTH)
    ash.stop()
    mend(cable, repo)
    assert f"{AUTH} is free" in bo.step().context


def test_both_sides_of_a_double_claim_are_told(cable, repo, ash, far):
    ash.start()
    cut(cable, repo)
    ash.edit(AUTH)
    far.edit(AUTH)
    mend(cable, repo)
    assert "They hold it now" in ash.step().context
    assert "You hold it now" in far.step().context
    assert "held by cy" in ash.claim(AUTH).refusal


def test_so_are_they_if_it_is_over_but_not_if_they_only_took_turns(cable, repo, ash, far):
    ash.start()
    cut(cable, repo)
    far.edit(AUTH)
    ash.edit(AUTH)
    ash.edit(OTHER)
    ash.stop()
    far.edit(OTHER)
    mend(cable, repo)
    context = far.step().context
    assert (f"{AUTH} was given both to you" in context, OTHER in context) == (True, False)
    assert repo.held() == {"ash": [], "cy": [AUTH, OTHER]}


def test_a_lost_answer_does_nothing_twice(team, cable, repo, ash, far):
    ash.start(), far.start()
    cable.loses_answers = True
    ash.knoot("msg", "cy", "once")
    assert len(team.events("message")) == 1
    cable.cut()
    mend(cable, repo)
    assert len(team.events("message")) == 1


@pytest.mark.processes
def test_with_a_frozen_relay_writes_go_ahead_and_the_double_claim_is_told_later(own_team):
    repo = own_team.clone("ash")
    ash, bo, far = repo.session("ash"), repo.session("bo"), own_team.clone("cy").session("cy")
    ash.start()
    far.edit(AUTH)
    os.kill(own_team.relay.process.pid, signal.SIGSTOP)
    assert "coordination is off" in ash.edit(AUTH).for_person
    assert bo.claim(AUTH).refusal
    assert "unreachable" in repo.knoot("status", status=1).stdout
    os.kill(own_team.relay.process.pid, signal.SIGCONT)
    eventually(lambda: "Double claim" in ash.step().context)


@pytest.mark.processes
def test_leases_mail_and_numbers_survive_kill_9_of_relay_and_daemons(own_team):
    ash, far = own_team.clone("ash").session("ash"), own_team.clone("cy").session("cy")
    ash.prompt("Add token refresh")
    ash.edit(AUTH)
    far.start()
    ash.knoot("msg", "cy", "still here")
    before = own_team.events()

    own_team.relay.kill()
    for session in (ash, far):
        session.repo.machine.kill()
    own_team.relay.start()
    heard = far.claim(AUTH)
    assert '"Add token refresh"' in heard.refusal
    assert "still here" in heard.context
    assert not ash.claim(AUTH).refusal

    own_team.relay.kill()
    own_team.relay.start()
    assert far.claim(AUTH).refusal  # at once, whatever its daemon's back-off
    after = own_team.events()
    assert after[: len(before)] == before
    assert [event["seq"] for event in after] == list(range(1, len(after) + 1))


@pytest.mark.processes
def test_daemons_restore_their_leases_to_a_relay_that_lost_its_data(world):
    relay = world.relay(KNOOT_RELAY_TOKEN="t")  # the one key that outlives its database
    repos = [world.repository(world.machine(name)) for name in ("ash", "cy")]
    for repo in repos:
        repo.configure(repo="repo-shared", relay=relay.url, team="local")
        repo.knoot("join", "t", "--relay", relay.url)
    ash, far = repos[0].session("ash"), repos[1].session("cy")
    ash.edit(AUTH)
    relay.kill()
    for path in relay.machine.folder.glob("relay.db*"):
        path.unlink()
    relay.start()
    ash.step()
    assert far.claim(AUTH).refusal


@pytest.mark.processes
@pytest.mark.parametrize("damage", [lambda x: x[:-9], lambda x: x[9:], lambda x: b"\xff" * 99])
def test_damaged_state_files_are_rebuilt(repo, ash, bo, damage):
    ash.edit(AUTH)
    repo.machine.kill()
    home = repo.machine.home
    for pattern in ("repos/*", "sessions/*", "checkouts.json"):
        paths = [*home.glob(pattern)]
        assert paths
        for path in paths:
            path.write_bytes(damage(path.read_bytes()))
    assert bo.claim(AUTH).refusal
    assert not ash.claim(AUTH).refusal


def test_sixteen_processes_on_two_daemons_give_one_winner_fifty_times(team):
    repos = [team.clone("ash"), team.clone("cy")]
    sessions = [repos[number % 2].session(f"racer{number}") for number in range(16)]
    for session in sessions[:2]:
        session.start()
    with ThreadPoolExecutor(16) as pool:
        for path in (f"src/contested{number}.js" for number in range(50)):
            heard = pool.map(lambda session, path=path: session.claim(path), sessions)
            assert sum(not x.refusal for x in heard) == 1
    assert len(team.events("claim_acquired")) == 50
    assert len(team.events("claim_denied")) == 50 * 15


def test_the_queue_goes_on_here_and_keeps_its_order_afterwards(team, cable, repo, ash, bo, far):
    bo.prompt()
    early, late = repo.session("early"), bo
    ash.edit(AUTH)
    assert far.claim(AUTH).refusal
    cut(cable, repo)
    ash.edit(OTHER)
    for session in (early, late):
        assert session.claim(AUTH).refusal
        assert session.claim(OTHER).refusal
    ash.knoot("release", AUTH)
    assert "reserved for early" in late.claim(AUTH).refusal
    assert f"{AUTH} is free" in early.edit(AUTH).context
    mend(cable, repo)
    ash.stop()
    assert "reserved for early" in late.claim(OTHER).refusal
