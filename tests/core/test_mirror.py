import itertools

import msgspec
import pytest

from knoot.core import wire
from knoot.core.commands import Claim, Refused, Send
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
