"""Only a decision waits for the relay. A hook that waited here would give it up, and say so."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.cable import Cable
from tests.support.session import SILENCE, edit_call
from tests.support.world import eventually

AUTH, OTHER = "src/auth.js", "src/other.js"


@pytest.fixture
def cable(relay):
    with closing(Cable(relay.port)) as made:
        yield made


@pytest.fixture
def repo(team, cable):
    clone = team.clone("ash", url=cable.url)
    clone.machine.waits_for_records = False
    return clone


def write(session, path):
    """Of a file that it has claimed."""
    heard = session.claim(path, tool_use_id="call")
    session.repo.write(path, f"{session.name}'s\n")
    return heard, session.hook("PostToolUse", **edit_call(path) | {"tool_use_id": "call"})


def types_in(events):
    return [event["type"] for event in events]


def test_a_turn_waits_for_its_claims_alone_and_the_log_has_all_of_it_in_order(cable, repo, ash):
    ash.start()
    ash.claim(AUTH), ash.claim(OTHER)
    before = repo.report("log")[-1]["seq"]
    with cable.holding_requests():
        assert not ash.prompt("Refresh the token").for_person
        assert write(ash, AUTH) == write(ash, AUTH) == (SILENCE, SILENCE)
        assert ash.stop() == SILENCE
        assert not ash.end().for_person
    assert types_in(repo.report("log", "--after", str(before))) == [
        "intent_declared",
        *["file_written"] * 2,
        *["claim_released"] * 2,
        "turn_finished",
        "session_ended",
    ]
    assert "unreachable" not in (repo.machine.home / "daemon.log").read_text()


def test_what_a_hook_records_goes_in_one_frame(cable, repo, ash):
    ash.edit(AUTH)
    repo.machine.settle()
    cable.requests.clear()
    ash.stop()
    repo.machine.settle()
    assert len(cable.requests) == 1


def test_a_file_that_was_just_released_is_asked_for_again(cable, repo, ash, far):
    ash.edit(AUTH)
    assert far.claim(AUTH).refusal
    with ThreadPoolExecutor() as pool, cable.delaying_answers():
        ash.stop()
        eventually(lambda: not far.claim(AUTH).refusal)
        again = pool.submit(ash.claim, AUTH)
        pool.shutdown(wait=False)
    assert "held by cy" in again.result().refusal


def test_a_peer_is_stopped_by_a_write_that_the_relay_has_yet_to_hear_of(cable, repo, ash, bo):
    bo.read(AUTH), ash.claim(AUTH), bo.prompt()
    overwrite = {"tool_name": "Write", "tool_input": {"file_path": AUTH, "content": "mine"}}
    with cable.holding_requests():
        write(ash, AUTH)
        ash.stop()
        assert f"{AUTH} (ash)" in bo.prompt().context
        assert "ash" in bo.hook("PreToolUse", **overwrite).refusal
        assert "ash" in bo.ask(f"git restore {AUTH}").refusal
    repo.machine.settle()
    assert bo.hook("PreToolUse", **overwrite) == SILENCE  # it is one write, so refused once


def test_a_waiter_on_this_machine_has_its_turn_with_its_next_hook(cable, repo, ash, bo):
    ash.edit(AUTH)
    assert bo.claim(AUTH).refusal
    ash.step()
    with cable.holding_requests():
        assert not ash.stop().for_person
    assert f"{AUTH} is free" in bo.step().context


def test_a_session_that_has_just_ended_joins_again(cable, repo, ash, bo):
    ash.start()
    with cable.holding_requests():
        ash.end()
    assert not ash.claim(AUTH).for_person
    assert "held by ash" in bo.claim(AUTH).refusal


@pytest.mark.parametrize("command", [["log"], ["why", AUTH], ["who"]])
def test_a_command_waits_for_the_records_before_it(cable, repo, ash, command):
    ash.claim(AUTH)
    repo.machine.settle()
    cable.is_slow = True
    ash.stop()
    said = repo.knoot(*command, "--json").stdout
    assert ("claim_released" in said) if command != ["who"] else (AUTH not in said)


@pytest.mark.processes
def test_records_outlive_a_daemon_that_is_killed_before_they_arrive(team, cable, repo, ash, far):
    ash.claim(AUTH)
    repo.machine.settle()
    cable.go_dead()
    write(ash, AUTH)
    ash.stop()
    repo.machine.kill()
    assert far.claim(AUTH).refusal
    repo.machine.start_daemon()
    eventually(lambda: not far.claim(AUTH).refusal)
    assert types_in(team.events("file_written", "claim_released")) == [
        "file_written",
        "claim_released",
    ]


def test_a_record_that_the_relay_refuses_is_reported_with_the_next_hook(world):
    team = world.team(world.relay(KNOOT_QUOTA_EVENTS_PER_DAY="2"))
    ash = team.clone("ash").session("ash")
    ash.start()
    assert not ash.prompt("Refresh the token").for_person
    assert "quota of events for a day (2)" in ash.step().for_person
