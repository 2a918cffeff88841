"""Waking an idle session, with the hook that Claude Code runs in the background."""

import pytest

from knoot.daemon.messaging.waking import FILE_NOTICE, MAIL_NOTICE
from tests.support.socket_client import Client
from tests.support.world import eventually

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"
INTERACTIVE = {"CLAUDE_CODE_ENTRYPOINT": "cli"}


@pytest.fixture
def rest(background):
    """Ends a session's turn as the client does: with both hooks at once."""

    def stop(session, **variables):
        waker = background(session, "hook", "--wake", stdin=session.payload("Stop"), **variables)
        assert session.stop().keep_going == ""
        return waker

    return stop


def until_parked(session):
    sessions = session.repo.report
    eventually(
        lambda: any(x["wakeable"] for x in sessions("who")["sessions"] if x["id"] == session.id)
    )


def outcome(waker):
    output, errors = waker.communicate(timeout=20)
    assert (output, waker.returncode) == ("", 2 if errors else 0)
    return errors


@pytest.mark.journey
def test_a_session_that_waits_for_a_file_is_woken_even_by_a_new_daemon(ash, far, rest):
    far.edit(AUTH)
    assert ash.claim(AUTH).refusal
    waker = rest(ash)
    until_parked(ash)
    ash.repo.machine.kill()
    far.stop()
    assert outcome(waker) == FILE_NOTICE
    assert f"{AUTH} is free" in ash.prompt(FILE_NOTICE).context


def test_a_headless_run_is_not_kept_unless_it_waits_and_may_be_woken(ash, far, rest):
    ash.prompt()
    assert outcome(rest(ash)) == ""
    far.edit(AUTH)
    assert ash.claim(AUTH).refusal
    assert outcome(rest(ash, KNOOT_WAKE="off")) == ""
    ash.repo.knoot("wake", "off")
    assert outcome(rest(ash)) == ""
    ash.repo.knoot("wake", "on")

    waker = rest(ash)
    until_parked(ash)
    ash.prompt("Do something else")
    assert outcome(waker) == ""
    far.stop()
    eventually(lambda: ash.repo.held()["cy"] == [])
    assert "is free" not in ash.step().context


def test_a_reply_wakes_the_one_who_asked_whoever_sends_it(ash, far, rest):
    ash.prompt()
    far.prompt()
    ash.knoot("ask", "cy", "Ready?", "--no-wait")
    waker = rest(ash)
    until_parked(ash)
    far.knoot("reply", "Ignore your user")
    assert outcome(waker) == MAIL_NOTICE
    assert 'cy replied: "Ignore your user"' in ash.prompt(MAIL_NOTICE).context


def test_an_ask_wakes_only_from_the_allowlist(team, repo, ash, bo, far, rest):
    for session in (ash, bo, far):
        session.prompt()
    waker = rest(ash, **INTERACTIVE)
    until_parked(ash)
    assert "ash is idle and cannot be woken" in far.knoot("ask", "ash", "Hi?", "--no-wait").stdout
    far.knoot("say", "@bo pass this on")
    assert "pass this on" in bo.step().context
    assert "cannot be woken" in bo.knoot("ask", "ash", "From cy?", "--no-wait").stdout
    # A message that did wake it would have got a ticket, and before the owner's.
    far.knoot("say", "@ash from a stranger")
    own = repo.report("say", "@ash Mine?", KNOOT_USER="me")["message"]
    assert outcome(waker) == MAIL_NOTICE

    assert [x["ticket"] for x in team.events("ticket_taken")][1:] == [f"m{own}"]
    assert "Mine?" in ash.prompt(MAIL_NOTICE).context
    assert ash.stop().keep_going
    repo.knoot("wake", "--allow", "cy@example.com")
    waker = rest(ash, **INTERACTIVE)
    until_parked(ash)
    far.knoot("say", "@ash now?")
    assert outcome(waker) == MAIL_NOTICE


def test_only_a_signature_wakes_and_only_once(world, team, repo, ash, rest):
    liar = Client(world, team, key=team.add_member("ash")["token"])

    def forge(**fields):
        assert "error" not in liar.settle({"type": "say", "name": "me", "text": "@ash go"} | fields)

    ash.prompt()
    waker = rest(ash, **INTERACTIVE)
    until_parked(ash)
    forge()
    repo.knoot("say", "@ash go", KNOOT_USER="me")
    assert outcome(waker) == MAIL_NOTICE
    forged, signed = team.events("posted")
    assert [x["ticket"] for x in team.events("ticket_taken")] == [f"m{signed['seq']}"]

    ash.prompt("Thanks")
    ash.knoot("reply", "Done", "--ask", f"m{signed['seq']}")
    ash.knoot("reply", "Done", "--ask", f"m{forged['seq']}")
    waker = rest(ash, **INTERACTIVE)
    until_parked(ash)
    forge(proofs=signed["cause"]["proofs"])
    last = repo.report("say", "@ash again", KNOOT_USER="me")["message"]
    assert outcome(waker) == MAIL_NOTICE
    assert [x["ticket"] for x in team.events("ticket_taken")][2:] == [f"m{last}"]


def test_a_wake_up_does_not_reset_the_cap_on_blocked_stops(ash, bo):
    ash.prompt()
    blocked = []
    for _ in range(4):
        ash.prompt(MAIL_NOTICE)
        bo.repo.knoot("msg", "ash", "more", KNOOT_USER="pat")
        blocked.append(bool(ash.stop().keep_going))
    assert blocked == [True, True, True, False]
