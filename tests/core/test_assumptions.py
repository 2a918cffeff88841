"""What a daemon assumes of its records is what the relay will say, and leaves no trace."""

import random
from contextlib import suppress
from datetime import timedelta

import msgspec
import pytest

from knoot.core import commands as c
from knoot.core import rules, wire
from knoot.core.events import ClaimRenewed
from knoot.core.state import Place, State
from knoot.core.teamwork import commands as t
from knoot.daemon.sync.assumptions import MAX_EVENTS, Assumptions, left_in_doubt
from knoot.daemon.sync.mirror import Mirror, Pending
from tests.support.log import MAIN, Log

ME = wire.Identity("team", "ana@example.com", "d")


def copy_of(state):
    return msgspec.json.decode(wire.encode(state), type=State)


class Daemon:
    def __init__(self, log):
        self.log, self.mirror = log, Mirror(ME, "epoch", copy_of(log.state))
        self.assumptions, self.state = Assumptions(self.mirror), self.mirror.state

    def record(self, command):
        pending = Pending(str(len(self.mirror.outbox)), self.log.now, command)
        events = rules.decide(self.state, command, self.mirror.context(pending.at, pending.id))
        self.mirror.enqueue(pending)
        self.assumptions.add(pending, events)
        return events

    def hear(self):
        news = [msgspec.Raw(wire.encode(x)) for x in self.log.events[self.state.seq :]]
        with self.assumptions.lifted():
            self.mirror.receive(wire.Events(news))


def busy_log(chance):
    log = Log()
    for session in "abc":
        log.join(session)
        log.run(t.AddTasks(name="ana", tasks=[t.Draft("work", f"task-{session}")]))
        log.run(t.Settle())
        log.run(t.ClaimTask(session=session, task=f"task-{session}"))
        log.run(c.Wrote(session=session, place=MAIN, paths=[chance.choice("fgh")]))
    for _ in range(5):
        log.claim(chance.choice("abc"), chance.choice("fghij"), agent=chance.choice(["", "x"]))
    log.now += timedelta(seconds=chance.choice([1, 100]))
    return log


def some_record(chance):
    session, path = chance.choice("abc"), chance.choice("fghij")
    place = chance.choice([MAIN, Place("tree-2", "feature")])
    return chance.choice(
        [
            c.Announce(session=session, name=session, place=place, intent=path),
            c.Wrote(session=session, place=place, paths=[path], base=chance.choice("ab")),
            c.Release(session=session, reason="finished", paths=chance.choice([None, [path]])),
            c.HandOver(session=session, agent="x"),
            c.End(session=session),
            t.Turn(session=session, state=chance.choice(["started", "finished", "failed"])),
            t.Progress(session=session, busy_for=chance.choice([0, 3_000])),
        ]
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_state_is_the_relays_to_come_and_is_put_back_exactly(seed):
    chance, compared = random.Random(seed), 0
    for _ in range(30):
        log = busy_log(chance)
        daemon, before, is_foreseen = Daemon(log), wire.encode(log.state), True
        for record in (some_record(chance) for _ in range(4)):
            with suppress(c.Refused):
                events = daemon.record(record)
                is_foreseen &= not left_in_doubt(events, "me") and ClaimRenewed not in map(
                    type, events
                )
                log.run(record)
            if is_foreseen:
                assumed = copy_of(daemon.state)
                assumed.seq = log.state.seq
                for write in assumed.writes.values():
                    write.is_assumed = False
                assert assumed == log.state
                compared += 1
        with daemon.assumptions.lifted():
            confirmed = copy_of(daemon.state)
        assert confirmed == msgspec.json.decode(before, type=State)
        assert [*confirmed.writes] == [*msgspec.json.decode(before, type=State).writes]
    assert compared > 20


def test_a_record_is_still_assumed_after_the_events_of_others_and_not_once_it_is_answered():
    log = Log()
    log.join("a"), log.join("b"), log.claim("a", "f")
    daemon = Daemon(log)
    daemon.record(c.Release(session="a", reason="finished"))
    log.claim("b", "g")
    daemon.hear()
    assert [*daemon.state.leases] == ["g"]
    daemon.mirror.outbox.clear()  # as by a refusal
    daemon.hear()
    assert [*daemon.state.leases] == ["f", "g"]


def test_a_renewal_is_not_assumed_since_the_lease_may_end_first():
    log = Log()
    log.join("a"), log.claim("a", "f")
    log.now += timedelta(seconds=599.9)
    daemon = Daemon(log)
    assert [*map(type, daemon.record(c.Announce(session="a", name="a", place=MAIN)))] == [
        ClaimRenewed
    ]
    assert daemon.state.leases == log.state.leases


def test_only_those_whom_a_record_affects_wait_for_its_answer():
    log = Log()
    log.join("a"), log.join("b"), log.claim("a", "f"), log.claim("b", "f")
    daemon = Daemon(log)
    assert left_in_doubt(daemon.record(c.Release(session="a", reason="finished")), "a") == {"d/b"}
    assert left_in_doubt(daemon.record(c.End(session="a")), "a") == {"a"}


def test_only_so_much_is_assumed():
    log = Log()
    log.join("a")
    daemon = Daemon(log)
    events = daemon.record(c.Wrote(session="a", place=MAIN, paths=[*map(str, range(MAX_EVENTS))]))
    assert not daemon.assumptions.has_room_for(events[:1])
    daemon.assumptions.clear()
    assert daemon.assumptions.has_room_for(events)


def test_batches_keep_the_order_and_the_limit_of_a_frame():
    def request(number, size=10):
        return wire.Request(str(number), msgspec.Raw(wire.encode("x" * size)))

    frames = [request(n, 20_000) for n in range(250)]
    frames += [wire.Ping("p"), request(250, 3 * 2**20), request(251, 3 * 2**20), request(252)]
    packed = list(wire.pack(frames))
    assert [x for frame in packed for x in getattr(frame, "requests", [frame])] == frames
    assert [type(x).__name__ for x in packed] == ["Batch"] * 3 + ["Ping"] + ["Request"] * 3
    assert max(len(wire.encode(x)) for x in packed) < wire.MAX_FRAME_BYTES
