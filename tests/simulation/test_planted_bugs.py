"""Each check catches bugs that are put into the real code on purpose."""

import pytest

from knoot.api.work import Turn
from knoot.bots import results
from knoot.core import conflicts, leases, mail, rules
from knoot.core.events import ClaimRenewed
from knoot.core.teamwork import allocation, dependencies, holds, landing, outcomes
from knoot.daemon.bots import taskwork
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.handlers.landing import LandingHandlers
from knoot.daemon.sync import mirror
from knoot.daemon.sync.assumptions import Assumptions
from knoot.daemon.sync.journal import Journal
from knoot.daemon.sync.replica import Replica
from tests.simulation import checks, team_checks
from tests.simulation.__main__ import failure_of
from tests.simulation.database import Database
from tests.simulation.kernel import Violation
from tests.simulation.schedule import Schedule
from tests.simulation.team_schedule import TeamSchedule

pytestmark = pytest.mark.slow

_blocker, _obstacle, _receive = leases._blocker, allocation.obstacle, mirror.Mirror.receive
_append = Database.append


def _nothing(*arguments, **options):
    return ()


def _same_tree(one, other):
    return one.tree == other.tree


def _blind_offline(state, stake, context, apart_from=()):
    return None if context.offline else _blocker(state, stake, context, apart_from)


def _blind_to_holds(state, task, by, now, tree):
    return "" if task.hold and task.hold.by != by else _obstacle(state, task, by, now, tree)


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


async def _append_without_waiting(self, appends):
    _append(self, appends)


def _drop_mail(state, session):
    state.mail.pop(session.key, None)


def _always(*arguments):
    return True


async def _entrust_afresh(self, command, command_id):
    await self.attempt(command)


async def _hold_unasked(self, request, me):
    return Turn()


BUGS = {
    checks.ONE_HOLDER: {
        "clones of one branch do not meet": (conflicts, "same_line", _same_tree),
        "offline, nobody is refused": (leases, "_blocker", _blind_offline),
        "a held task can be claimed": (allocation, "obstacle", _blind_to_holds),
    },
    checks.MIRRORS: {
        "mirrors skip renewals": (mirror, "rules", _RulesWithoutRenewals),
        "what is assumed is never put back": (Assumptions, "_set_aside_for", _nothing),
        "snapshots lack mail": (mirror.Mirror, "receive", _receive_without_mail),
    },
    checks.ACKNOWLEDGED: {
        "the relay answers before it commits": (Database, "append", _append_without_waiting),
        "the outbox is not journalled": (Journal, "queued", _nothing),
        "a release is not assumed": (Assumptions, "add", _nothing),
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
TEAM_BUGS = {
    team_checks.ONCE: {
        "a repeated report is a new one": (Replica, "entrust", _entrust_afresh),
        "a turn's result is not kept on the disk": (results, "keep", _nothing),
        "a result counts however late it is": (outcomes, "_is_in_time", _always),
    },
    team_checks.LOST: {
        "late work is not recorded": (outcomes, "_is_same", _always),
        "a machine that has slept gives its hosts up": (Hosts, "_is_just_awake", False),
        "a bot's progress renews nothing": (holds, "renew", _nothing),
    },
    team_checks.ORDER: {
        "no task waits for another": (dependencies, "unmet", _nothing),
        "nothing is fetched for a task": (taskwork, "needs", _nothing),
    },
    team_checks.ONE_LANDER: {
        "the relay forgets whose turn it is": (landing, "apply", _nothing),
        "a daemon gives the turn unasked": (LandingHandlers, "hold", _hold_unasked),
    },
}
CASES = [
    pytest.param(kind, check, bug, id=f"{check}-{name}")
    for kind, bugs in ((Schedule, BUGS), (TeamSchedule, TEAM_BUGS))
    for check in bugs
    for name, bug in bugs[check].items()
]


@pytest.mark.parametrize(("kind", "check", "bug"), CASES)
def test_it_is_caught(simulated, monkeypatch, kind, check, bug):
    with monkeypatch.context() as planted:
        planted.setattr(*bug)
        failures = ((seed, failure_of(kind(seed))) for seed in range(1_000))
        caught = (seed for seed, x in failures if isinstance(x, Violation) and x.check == check)
        seed = next(caught, None)
    assert seed is not None, "no schedule caught it"
    assert failure_of(kind(seed)) is None
