"""What agents were told, and the five promises that it is held to.

Rivalry is worked out here afresh, so that a mistake in `conflicts` cannot excuse itself.
"""

import itertools
from collections import Counter, defaultdict

import msgspec

from knoot.core import events as e
from knoot.core import rules, wire
from knoot.core.state import State
from knoot.core.teamwork import events as te
from tests.simulation.kernel import Violation

ONE_HOLDER = "one holder"
MIRRORS = "mirrors equal the relay"
ACKNOWLEDGED = "nothing acknowledged is lost"
MAIL = "no mail is lost"
TASKS = "every task is finished or parked"
# A lease this near its end may lapse on its way to the relay.
MARGIN_SECONDS = 30


class Ledger:
    def __init__(self, kernel):
        self.acknowledged = []  # events that the relay's answers carried
        self.writes, self.remarks, self.tasks = [], [], []
        self.sent = {}  # by text: who sent it
        self.shown = set()  # sessions, each with a text
        self.jumped = 0.0  # how far clocks have been moved, in all
        self.leases = {}  # by session and path: the log's position then, when it may lapse, its ids
        self._forced = set()
        self._copies = defaultdict(list)  # by position: states that claim to be the log's there
        self._kernel = kernel

    def granted(self, agent, replica, claim, position):
        own = replica.key_of(agent.id)
        for path in claim.paths:
            leases = replica.state.leases.get(path, ())
            here = [x for x in leases if replica.context().owns(x.session)]
            for one, other in itertools.combinations(here, 2):
                if _clash(one, other):
                    self._kernel.fail(
                        ONE_HOLDER, f"{agent.name}'s daemon gave out {one} and {other}"
                    )
            if ends := [x.expires for x in here if x.session == own]:
                left = (max(ends) - replica.now()).total_seconds() - MARGIN_SECONDS
                ids = {x.id for x in here}
                self.leases[agent.key, path] = position, self._elapsed + left, ids

    def let_go(self, agent):
        self.leases = {held: x for held, x in self.leases.items() if held[0] != agent.key}

    def forced(self, path):
        self._forced.add(path)

    def copy(self, whose, state):
        self._copies[state.seq].append((whose, wire.encode(state)))

    @property
    def _elapsed(self):
        return self._kernel.uptime + self.jumped

    def check_leases(self, log, state):
        """Once the faults are over: a session has what it was given, or the log says why not."""
        for (session, path), (position, safe_until, ids) in self.leases.items():
            is_held = any(x.session == session for x in state.leases.get(path, ()))
            is_excused = self._elapsed > safe_until or path in self._forced
            is_ousted = any(_ousts(x, session, path, ids, position) for x in log[position:])
            if not (is_held or is_excused or is_ousted):
                raise Violation(ACKNOWLEDGED, f"{session} was given {path}, and does not hold it")

    def check_copies(self, log):
        state = State()
        for event in [None, *log]:
            if event:
                rules.apply(state, event)
            for whose, copy in self._copies.pop(state.seq, ()):
                if msgspec.json.decode(copy, type=State) != state:
                    raise Violation(MIRRORS, f"{whose} differs from the log at {state.seq}")
        for position, copies in self._copies.items():
            raise Violation(ACKNOWLEDGED, f"{copies[0][0]} was at {position}, past the log's end")

    def check_acknowledged(self, log):
        for event in self.acknowledged:
            if log[event.seq - 1 : event.seq] != [event]:
                raise Violation(ACKNOWLEDGED, f"the log lacks {event}")
        logged = Counter(x.base for x in log if isinstance(x, e.FileWritten))
        logged.update(x.text for x in log if isinstance(x, te.Posted))
        for told in [*self.writes, *self.remarks]:
            if logged[told] != 1:
                raise Violation(ACKNOWLEDGED, f"{told} is in the log {logged[told]} times")

    def check_mail(self, log):
        messages = [x for x in log if isinstance(x, e.Message)]
        logged = Counter(x.text for x in messages)
        by_person = {(_person(session), text) for session, text in self.shown}
        for text, sender in self.sent.items():
            is_returned = any(x == sender and y.endswith(f": {text}") for x, y in by_person)
            if logged[text] + is_returned != 1:
                raise Violation(MAIL, f"{text} is in the log {logged[text]} times")
        ended = {x.session: x.seq for x in log if isinstance(x, e.SessionEnded)}
        for message in messages:
            for mailbox in message.mailboxes:
                # Mail for a session that has gone, or for none, goes to any of its person's.
                passes_on = ended.get(mailbox, 0) > message.seq or mailbox.startswith("away ")
                if (mailbox, message.text) not in self.shown and not (
                    passes_on and (_person(mailbox), message.text) in by_person
                ):
                    raise Violation(MAIL, f"{mailbox} was never shown {message.text}")

    def check_tasks(self, state):
        for task_id in self.tasks:
            if task_id not in state.teamwork.tasks:
                raise Violation(ACKNOWLEDGED, f"the board lacks {task_id}")
        for task in open_tasks(state):
            raise Violation(TASKS, f"{task.id} is still {task.status}")


def open_tasks(state):
    return [x for x in state.teamwork.tasks.values() if x.status not in ("done", "parked")]


def check_one_holder(log):
    """Of each file and each task, at every position of the log."""
    leases, tasks = {}, {}
    for event in log:
        if isinstance(event, e.ClaimAcquired | e.ClaimMoved):
            lease = getattr(event, "lease", event.seq)
            leases.pop(lease, None)
            for other in leases.values():
                if other.path == event.path and _clash(other, event):
                    raise Violation(ONE_HOLDER, f"events {other.seq} and {event.seq} give one file")
            leases[lease] = event
        elif isinstance(event, e.ClaimReleased):
            del leases[event.lease]
        elif isinstance(event, te.TaskClaimed):
            if (first := tasks.setdefault(event.task, event)) is not event:
                raise Violation(ONE_HOLDER, f"events {first.seq} and {event.seq} give one task")
        elif isinstance(event, te.TaskFailed | te.TaskDone | te.TaskInReview):
            tasks.pop(event.task, None)


def _clash(one, other):
    are_siblings = one.agent and other.agent and one.agent != other.agent
    is_one_line = one.place.tree == other.place.tree or one.place.branch == other.place.branch
    return is_one_line and (one.session != other.session or are_siblings)


def _ousts(event, session, path, ids, position):
    """The lease ran out by the relay's clock, or the session is told that another was first."""
    if isinstance(event, e.ClaimReleased):
        # One that the relay gave since counts too: a held lease keeps its first length.
        is_later = (event.session, event.path) == (session, path) and event.lease > position
        return (event.lease in ids or is_later) and event.reason == "lapsed"
    return isinstance(event, e.DoubleClaim) and (event.second.session, event.path) == (
        session,
        path,
    )


def _person(mailbox):
    """From `key.NAME/SESSION`, or `away NAME@example.com LABEL`."""
    return mailbox.removeprefix("key.").removeprefix("away ").replace("@", "/").partition("/")[0]
