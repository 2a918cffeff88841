"""Deciding several commands for one commit. No I/O, and the stream's own state is only read."""

import secrets
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from knoot.core import expiry, rules, wire
from knoot.core.commands import Command, Context, Expire, Refused
from knoot.core.durations import NEVER
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.teamwork import rules as teamwork
from knoot.core.teamwork.commands import Settle
from knoot.relay.meter import Meter
from knoot.relay.subscriber import Subscriber
from knoot.relay.tables import now

RELAY = "relay"
# After an outage, daemons have this long to reconnect and say what progress was made meanwhile.
RESUMING = timedelta(seconds=10)
# Nothing else runs while a round is decided, so it takes no further job once it has this many.
EVENTS_IN_A_ROUND = 256
# A copy of the state that is this far behind is not being used.
MAX_UNAPPLIED = 2_000


class Job(Struct, eq=False):
    """A command that waits for its decision."""

    command: Callable[[State], Command]  # may raise Refused
    context: Context
    sender: Subscriber | None = None
    is_retry: bool = False
    key: str = ""  # what the log knows it by, so that it is not carried out twice

    def __post_init__(self) -> None:
        self.key = f"{self.context.device}/{self.context.id}"


class Decision(Struct):
    job: Job
    command: Command | None = None  # None unless it was new and could be read
    events: Sequence[Event] = ()
    bodies: Sequence[bytes] = ()  # the events, encoded
    failure: Exception | None = None  # Refused, or a bug
    was_done: bool = False  # the log had it already


def own_context() -> Context:
    return Context(now=now(), id=secrets.token_hex(8), author=RELAY, device=RELAY)


class Decider:
    """Makes a round of decisions, each on the state that those before it will leave.

    The caller commits the round and applies it, or calls `undo`, before it asks for another.
    """

    def __init__(self, meter: Meter, team_id: str) -> None:
        self._meter, self._team_id = meter, team_id
        self._draft = Draft()
        self._expiry_due = self._settling_due = self._resumed = NEVER
        self._due_before = NEVER, NEVER
        self._now = NEVER  # of one job, and of what follows from it

    @property
    def due(self) -> datetime:
        """When a round will next have something to log, even with no job."""
        return min(self._expiry_due, self._settling_due)

    def note_outage(self) -> None:
        self._resumed = now() + RESUMING

    def decide(self, state: State, jobs: Iterable[Job], done: Collection[str]) -> list[Decision]:
        """For the first jobs, and for what is due around them. The log has the keys in `done`."""
        self._now = now()
        self._draft.begin(state)
        self._due_before = self._expiry_due, self._settling_due
        decisions, done = self._decide_what_is_due(), {*done}
        for job in jobs:
            if job.key in done or (job.sender and job.sender.closed_with):
                decisions.append(Decision(job, was_done=job.key in done))
                continue
            self._now = now()  # daemons tell one write from the next by its time
            decisions.append(decision := self._attempt(job))
            if decision.events:
                done.add(job.key)
                decisions += self._decide_what_is_due()
            has_crashed = decision.failure and not isinstance(decision.failure, Refused)
            if has_crashed or len(self._draft.pending) >= EVENTS_IN_A_ROUND:
                break
        return decisions

    def undo(self) -> None:
        """The last round was not committed."""
        self._meter.count(self._team_id, -len(self._draft.pending))
        self._expiry_due, self._settling_due = self._due_before
        self._draft = Draft()

    def follow(self, events: Sequence[Event], bodies: Sequence[bytes]) -> None:
        """Another relay has committed these."""
        self._draft.follow(bodies)
        self._bring_forward(events)

    def start_again(self) -> None:
        """The state has been replaced."""
        self._draft = Draft()
        self._expiry_due = self._settling_due = NEVER

    def _attempt(self, job: Job) -> Decision:
        state, command = self._draft.state(), None
        try:
            command = job.command(state)
            return self._decide(job, command, state)
        except Exception as failure:  # which is this job's alone
            return Decision(job, command, failure=failure)

    def _decide(self, job: Job, command: Command, state: State) -> Decision:
        if not (events := rules.decide(state, command, replace(job.context, now=self._now))):
            return Decision(job, command)
        self._meter.admit(self._team_id, command)
        bodies = [*map(wire.encode, events)]
        self._meter.count(self._team_id, len(events))
        self._draft.add(bodies)
        self._bring_forward(events)
        return Decision(job, command, events, bodies)

    def _decide_what_is_due(self) -> list[Decision]:
        """What time has ended, and whatever follows from the events so far."""
        decisions, moment = [], self._now
        if moment >= self._expiry_due:
            decisions.append(self._decide_own(Expire()))
            self._expiry_due = expiry.next_due(self._draft.state(), moment)
        while moment >= self._settling_due:
            is_resuming = moment < self._resumed
            decisions.append(settled := self._decide_own(Settle(is_resuming=is_resuming)))
            if not settled.events:
                due = teamwork.next_due(self._draft.state(), moment)
                self._settling_due = min(due, self._resumed) if is_resuming else due
        return decisions

    def _decide_own(self, command: Command) -> Decision:
        return self._decide(Job(lambda _: command, own_context()), command, self._draft.state())

    def _bring_forward(self, events: Sequence[Event]) -> None:
        self._expiry_due = expiry.brought_forward(self._expiry_due, events)
        if teamwork.has_consequences(events):
            self._settling_due = NEVER


class Draft:
    """The state as it will be once the pending events are durable.

    It is a copy, so that no reader can see it and a failed commit has nothing to take back. The
    copy is made, and brought up to date, only when a decision has to follow a pending one.
    """

    def __init__(self) -> None:
        self.pending: list[bytes] = []
        self._durable = State()
        self._copy: State | None = None
        self._unapplied: list[bytes] = []  # to the copy

    def begin(self, durable: State) -> None:
        """`durable` has all that was pending."""
        self._durable, self.pending = durable, []

    def add(self, bodies: Sequence[bytes]) -> None:
        self.pending += bodies
        self.follow(bodies)

    def follow(self, bodies: Sequence[bytes]) -> None:
        if self._copy is not None:
            self._unapplied += bodies
            if len(self._unapplied) > MAX_UNAPPLIED:
                self._copy, self._unapplied = None, []

    def state(self) -> State:
        if not self.pending:
            return self._durable
        if self._copy is None:
            self._copy = msgspec.json.decode(wire.encode(self._durable), type=State)
            self._unapplied = [*self.pending]
        # From their encoding, since a state keeps parts of an event and changes them later.
        for event in wire.decode_events(self._unapplied):
            rules.apply(self._copy, event)
        self._unapplied = []
        return self._copy
