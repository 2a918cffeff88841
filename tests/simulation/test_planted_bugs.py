"""Each check catches bugs that are put into the real code on purpose."""

import pytest

from knoot.core import conflicts, leases, mail, rules, wire
from knoot.core.events import ClaimRenewed
from knoot.core.teamwork import allocation, holds
from knoot.daemon.sync import mirror
from knoot.daemon.sync.journal import Journal
from knoot.relay.appending import Append
from knoot.relay.feed import Feed
from tests.simulation import checks
from tests.simulation.__main__ import failure_of
from tests.simulation.kernel import Violation
from tests.simulation.schedule import Schedule

pytestmark = pytest.mark.slow

_blocker, _obstacle, _receive = leases._blocker, allocation.obstacle, mirror.Mirror.receive


def _nothing(*arguments, **options):
    return ()


def _same_tree(one, other):
    return one.tree == other.tree


def _blind_offline(state, stake, context, apart_from=()):
    return None if context.offline else _blocker(state, stake, context, apart_from)


def _blind_to_holds(state, task, by, now):
    return "" if task.hold and task.hold.by != by else _obstacle(state, task, by, now)


class _RulesWithoutRenewals:
    decide = rules.decide

    def apply(state, event):  # noqa: N805
        if isinstance(event, ClaimRenewed):
            state.seq = event.seq
        else:
            rules.apply(state, event)


def _receive_without_mail(self, frame):
    if getattr(frame, "snapshot", None):
        frame.snapshot.mail = {}
    return _receive(self, frame)


async def _append_without_waiting(self, command, events, sender):
    bodies = [*map(wire.encode, events)]
    append = Append(self.row, self.state.seq, command, [*zip(events, bodies, strict=True)])
    self._store.writer.append(append)
    return self._publish(events, bodies, sender)


def _drop_mail(state, session):
    state.mail.pop(session.key, None)


BUGS = {
    checks.ONE_HOLDER: {
        "clones of one branch do not meet": (conflicts, "same_line", _same_tree),
        "offline, nobody is refused": (leases, "_blocker", _blind_offline),
        "a held task can be claimed": (allocation, "obstacle", _blind_to_holds),
    },
    checks.MIRRORS: {
        "mirrors skip renewals": (mirror, "rules", _RulesWithoutRenewals),
        "snapshots lack mail": (mirror.Mirror, "receive", _receive_without_mail),
    },
    checks.ACKNOWLEDGED: {
        "the relay answers before it commits": (Feed, "append", _append_without_waiting),
        "the outbox is not journalled": (Journal, "queued", _nothing),
        "offline leases are not restated": (mirror.Interim, "_restatement", _nothing),
    },
    checks.MAIL: {
        "mail ends with its session": (mail, "keep_for_return", _drop_mail),
        "the outbox is not journalled": (Journal, "queued", _nothing),
    },
    checks.TASKS: {
        "holds never lapse": (holds, "why_lost", _nothing),
        "offers never lapse": (allocation, "_has_ended", _nothing),
    },
}


@pytest.mark.parametrize(("check", "bug"), [(check, bug) for check in BUGS for bug in BUGS[check]])
def test_it_is_caught(simulated, monkeypatch, check, bug):
    with monkeypatch.context() as planted:
        planted.setattr(*BUGS[check][bug])
        failures = ((seed, failure_of(Schedule(seed))) for seed in range(1_000))
        caught = (seed for seed, x in failures if isinstance(x, Violation) and x.check == check)
        seed = next(caught, None)
    assert seed is not None, "no schedule caught it"
    assert failure_of(Schedule(seed)) is None
