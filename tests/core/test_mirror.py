import itertools

import msgspec
import pytest

from knoot.core import wire
from knoot.core.commands import Claim, End, Refused, Send, Wrote
from knoot.core.state import State
from knoot.daemon.sync.mirror import MAX_OUTBOX, Interim, Mirror, OutOfStep, Pending
from tests.support.log import MAIN, Log


def test_an_event_that_cannot_be_applied_calls_for_a_snapshot():
    log = Log()
    log.join("a")
    log.claim("a", "f")
    log.events[-1].seconds = 1e30
    with pytest.raises(OutOfStep):
        Mirror().receive(wire.Events([msgspec.Raw(wire.encode(x)) for x in log.events]))


def test_a_double_claim_between_two_local_sessions_reaches_the_relay():
    log, ids = Log(), map(str, itertools.count())
    log.join("a")
    log.join("b")
    log.claim("a", "f")
    mirror = Mirror(wire.Identity("team", "ana@example.com", "d"), "epoch", log.state)
    made = Pending("made", log.now, Claim(session="b", place=MAIN, paths=["f"], mode="made"))
    mirror.enqueue(made)
    interim = Interim(mirror)
    interim.run(made)
    interim.hand_back(mirror, log.now, ids.__next__)
    assert "double_claim" in [kind for x in mirror.outbox.values() for kind in log.run(x.command)]


@pytest.mark.parametrize("was_done", [True, False])
def test_a_session_that_spoke_and_ended_stays_ended_when_the_answers_were_lost(was_done):
    log, ids = Log(), map(str, itertools.count())
    log.join("a")
    log.join("b")
    me = wire.Identity("team", "ana@example.com", "d")
    mirror = Mirror(me, "epoch", msgspec.json.decode(wire.encode(log.state), type=State))
    sent = {
        "said": Send(session="a", name="a", to="b", text="done"),
        "wrote": Wrote(session="a", place=MAIN, paths=["f"]),
        "ended": End(session="a"),
    }
    for name, command in sent.items():
        mirror.enqueue(Pending(name, log.now, command))
        if was_done:
            log.run(command)
    missed = [msgspec.Raw(wire.encode(x)) for x in log.events[mirror.state.seq :]]
    mirror.receive(wire.Welcome(wire.PROTOCOL_VERSION, me, "epoch", log.now, events=missed))
    mirror.rejoin(log.now, ids.__next__)
    for pending in mirror.outbox.values():
        if not (was_done and pending.id in sent):  # the relay knows those by their ids
            log.run(pending.command)
    assert [*log.state.sessions] == ["d/b"]
    assert (len(log.letters("b")), [*log.state.changes]) == (1, ["f"])


def test_a_lease_given_offline_stands_when_it_is_decided_again_on_a_newer_state():
    log = Log()
    log.join("a"), log.join("b"), log.join("c")
    mirror = Mirror(wire.Identity("team", "ana@example.com", "d"), "epoch", log.state)
    claim = Pending("claim", log.now, Claim(session="a", place=MAIN, paths=["f"]))
    Interim(mirror).run(claim)
    log.claim("b", "f"), log.claim("c", "f"), log.release("b")  # so it is reserved for c
    (again := Interim(mirror)).run(claim)
    assert [lease.session for lease in again.state.leases["f"]] == ["d/a"]


def test_a_full_outbox_drops_history_for_mail_and_then_takes_no_more_mail():
    mirror, now = Mirror(), Log().now
    letter, claim = (
        Send(name="ana", to="bo", text="hi"),
        Claim(session="a", place=MAIN, paths=["f"]),
    )
    mirror.enqueue(Pending("claim", now, claim))
    for number in range(MAX_OUTBOX):
        mirror.check_room(letter)
        mirror.enqueue(Pending(str(number), now, letter))
    assert list(mirror.outbox) == [*map(str, range(MAX_OUTBOX))]
    mirror.check_room(claim)
    with pytest.raises(Refused, match="20,000 messages"):
        mirror.check_room(letter)
