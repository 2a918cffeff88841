"""Only a decision waits for the relay. A hook that waited here would give it up, and say so."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.session import SILENCE, edit_call
from tests.support.world import eventually

AUTH, OTHER = "src/auth.js", "src/other.js"


@pytest.fixture
def repo(team, cable):
    clone = team.clone("ash", url=cable.url)
    clone.machine.waits_for_records = False
    return clone


@pytest.fixture(autouse=True)
def _outwaits_a_held_cable(monkeypatch):
    monkeypatch.setattr("knoot.daemon.sync.replica.OVERDUE_SECONDS", 3_600)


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
    assert AUTH not in bo.prompt().context  # it is one write, so it is news once
    assert bo.hook("PreToolUse", **overwrite) == SILENCE


def test_a_write_that_follows_an_assumed_one_stops_a_peer_again(cable, repo, ash, bo):
    bo.read(AUTH), ash.claim(AUTH)
    overwrite = {"tool_name": "Write", "tool_input": {"file_path": AUTH, "content": "mine"}}
    with cable.holding_requests():
        write(ash, AUTH)
        ash.stop()
        assert bo.hook("PreToolUse", **overwrite).refusal
    ash.edit(AUTH), ash.stop()
    repo.machine.settle()
    assert "ash" in bo.hook("PreToolUse", **overwrite).refusal


def test_others_do_not_wait_for_a_sessions_end_or_a_waiters_turn(cable, repo, ash, bo, far):
    (di := repo.session("di")).start(), bo.start(), ash.edit(AUTH)
    assert far.claim(AUTH).refusal
    ash.step()
    with cable.holding_requests():
        heard = ash.stop(), ash.prompt(), di.end(), bo.step()
        repo.git("switch", "-qc", "feature")
        assert not any(x.for_person for x in (*heard, bo.step()))


def test_an_interrupt_frees_a_file_whose_claim_is_still_unanswered(team, cable, repo, ash):
    (codex := repo.session("codex", "codex")).start()
    repo.machine.settle()
    with ThreadPoolExecutor() as pool, cable.delaying_answers():
        pool.submit(codex.patch, f"*** Update File: {AUTH}", "@@", "+x")
        eventually(lambda: team.events("claim_acquired"))
        codex.hook("Interrupt")
    assert [x["reason"] for x in eventually(lambda: team.events("claim_released"))] == [
        "interrupted"
    ]


def test_a_connection_that_has_died_is_replaced_for_a_record(team, cable, repo, ash, monkeypatch):
    monkeypatch.setattr("knoot.daemon.sync.replica.PING_SECONDS", 3_600)
    ash.claim(AUTH)
    monkeypatch.setattr("knoot.daemon.sync.replica.OVERDUE_SECONDS", 0.05)
    monkeypatch.setattr("knoot.daemon.sync.link.SILENT_SECONDS", 0)
    monkeypatch.setattr("knoot.daemon.sync.link.ASLEEP_SECONDS", 3_600)
    cable.go_dead()
    ash.stop()
    eventually(lambda: team.events("claim_released"))


def test_records_whose_answers_were_lost_are_logged_once(team, cable, repo, ash):
    ash.claim(AUTH)
    repo.machine.settle()
    before, cable.loses_answers = len(team.events()), True
    ash.prompt("Refresh the token"), write(ash, AUTH), ash.stop(), ash.end()
    logged = eventually(lambda: team.events("session_ended") and team.events()[before:])
    cable.cut(), cable.mend()
    eventually(lambda: repo.report("who")["online"])
    assert team.events()[before:] == logged


@pytest.mark.slow
def test_a_stash_made_before_the_relay_hears_of_a_write_keeps_it(team, cable, repo, ash):
    ash.claim(AUTH)
    with cable.holding_requests():
        write(ash, AUTH)
        ash.stop()
        repo.git("stash", "-q")
        made = int(time.time())
        eventually(lambda: time.time() > made + 1)
    ash.edit(OTHER), ash.stop()
    repo.git("restore", OTHER)
    assert [x["path"] for x in eventually(lambda: team.events("change_settled"))] == [OTHER]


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
