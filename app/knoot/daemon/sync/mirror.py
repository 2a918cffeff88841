"""A repository's state as this machine knows it, online and off. No I/O, clock or randomness."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Literal

import msgspec

from knoot.core import expiry, handles, rules, wire
from knoot.core.commands import (
    Announce,
    Claim,
    Command,
    Context,
    End,
    Expire,
    Refused,
    Release,
    Send,
    Wrote,
    session_id,
    session_key,
)
from knoot.core.conflicts import blockers
from knoot.core.durations import NEVER
from knoot.core.events import ClaimAcquired, ClaimReleased, DoubleClaim, Event, SessionEnded
from knoot.core.leases import stakes_of
from knoot.core.state import Session, Stake, State
from knoot.core.teamwork.commands import Conclude, Reply, Say
from knoot.core.text import clip
from knoot.core.wire import ClientCommand

MAX_OUTBOX = 20_000
FULL = f"{MAX_OUTBOX:,} messages are waiting for the relay already. See `knoot status`."
UNINTRODUCED = wire.Identity(team="", author="", device="offline")
MAX_BOUNCE_CHARS = 1_000  # whatever its script, that fits in a message

Outcome = list[Event] | Refused
Spoken = Send | Say | Reply
Promised = Spoken | Conclude


class Pending(msgspec.Struct, omit_defaults=True):
    """A command that the relay has not answered."""

    id: str
    at: datetime
    command: ClientCommand
    is_bounce: bool = False  # it tells a sender of a refused message


class OutOfStep(Exception):
    """The events do not continue the state we have."""


class Mirror(msgspec.Struct):
    """What the relay has confirmed, and what it has yet to. This is what the journal stores."""

    identity: wire.Identity = UNINTRODUCED
    epoch: str = ""
    state: State = msgspec.field(default_factory=State)
    outbox: dict[str, Pending] = {}
    clock_lead: float = 0  # seconds by which the time we go by is ahead of this machine's
    departed: dict[str, Announce] = {}  # our sessions that the relay ended while we were away

    def context(self, now: datetime, command_id: str) -> Context:
        return self.identity.context(now, command_id)

    def check_room(self, command: ClientCommand) -> None:
        """Raises Refused. Anything but mail can be dropped, so only mail can be one too many."""
        wire.check_size(command)
        is_at_stake = len(self.outbox) >= MAX_OUTBOX and isinstance(command, Promised)
        if is_at_stake and all(isinstance(x.command, Promised) for x in self.outbox.values()):
            raise Refused(FULL)

    def may_be_outdated(self, command: ClientCommand) -> bool:
        """Whether it lets go of a session's files while a claim of one more is unanswered."""
        if not isinstance(command, Release) or command.paths is not None:
            return False
        queued = (pending.command for pending in self.outbox.values())
        return any(isinstance(x, Claim) and x.session == command.session for x in queued)

    def enqueue(self, pending: Pending) -> None:
        self.outbox[pending.id] = pending
        if len(self.outbox) > MAX_OUTBOX:  # old history can go; mail was promised
            spare = (key for key, x in self.outbox.items() if not isinstance(x.command, Promised))
            self.outbox.pop(next(spare, pending.id))

    def receive(self, frame: wire.Welcome | wire.Events | wire.Reply) -> list[Event]:
        ours = []
        if isinstance(frame, wire.Welcome):
            context = self.context(frame.now, "")
            ours = [x for x in self.state.sessions.values() if context.owns(x.key)]
            self.identity, self.epoch = frame.identity, frame.epoch
            self.state = frame.snapshot or self.state
        events = wire.decode_events(frame.events)
        for event in events:
            if event.seq != self.state.seq + 1:
                raise OutOfStep(f"event {event.seq} came after {self.state.seq}")
            try:
                rules.apply(self.state, event)
            except Exception as error:
                # It builds on a type that we skipped, or is damaged. Part of it may have been
                # applied, so only a snapshot mends the state.
                raise OutOfStep(f"event {event.seq} does not fit the state") from error
        if isinstance(frame, wire.Reply):
            self.outbox.pop(frame.id, None)
        ends = (x for x in events if ours and isinstance(x, SessionEnded))
        ended_here = {x.session for x in ends if self._drop_records_before(x)}
        for session in ours:
            if session.key not in self.state.sessions and session.key not in ended_here:
                self.departed[session_id(session.key)] = _announcement(session)
        return events

    def _drop_records_before(self, ended: SessionEnded) -> bool:
        """Only if it was by an `End` whose answer was lost. They would bring the session back."""
        name, context = session_id(ended.session), self.context(ended.ts, "")
        records = [
            x
            for x in self.outbox.values()
            if isinstance(x.command, Announce | Wrote | End) and x.command.session == name
        ]
        last = next((n for n, x in enumerate(records) if isinstance(x.command, End)), None)
        is_ours = context.owns(ended.session) and ended.reason == "ended"
        if not is_ours or last is None or records[last].at > ended.ts:
            return False
        for record in records[: last + 1]:
            del self.outbox[record.id]
        return True

    def rejoin(self, now: datetime, new_id: Callable[[], str]) -> None:
        """Bring back each departed session that has words or writes queued, or they are refused."""
        queued, context = list(self.outbox.values()), self.context(now, "")
        owing = {x.command.session for x in queued if isinstance(x.command, Promised | Wrote)}
        gone = {name for name in owing if context.key(name) not in self.state.sessions}
        for pending in queued:
            if isinstance(pending.command, Announce | End) and pending.command.session in gone:
                pending.id = new_id()  # it may have been done, and now has to be done again
        joining = [Pending(new_id(), now, x) for x in self.departed.values() if x.session in gone]
        self.outbox, self.departed = {x.id: x for x in [*joining, *queued]}, {}

    def bounce(self, refused: Pending, why: str) -> Send | None:
        """For a refused message whose sender was told that it would be sent."""
        if refused.is_bounce or not isinstance(command := refused.command, Spoken):
            return None
        sender = self.state.sessions.get(session_key(self.identity.device, command.session))
        to = handles.of_one(self.state, sender.handle) if sender else self.identity.author
        meant_for = command.to if isinstance(command, Send) else "the chat"
        text = f"Not delivered to {meant_for}. {why} It said: {command.text}"
        return Send(name=command.name, to=to, text=clip(text, MAX_BOUNCE_CHARS))


class Interim:
    """Arbitration among this machine's sessions while the relay is away, on a copy of the state."""

    def __init__(self, mirror: Mirror) -> None:
        self.state = msgspec.json.decode(wire.encode(mirror.state), type=State)
        # Who we were and what stood when the relay was lost: a welcome may change both.
        self.identity, self._epoch = mirror.identity, mirror.epoch
        self._confirmed = {x.id: x.expires for held in self.state.leases.values() for x in held}
        self._due = NEVER
        self._granted: dict[int, tuple[str, str]] = {}  # by lease: the command's id and the path
        self._ended: dict[tuple[str, str], datetime] = {}  # when those ended, if they have
        self._doubled: set[tuple[str, str]] = set()  # the same, for writes to a held file

    def context(self, now: datetime, command_id: str) -> Context:
        return self.identity.context(now, command_id, offline=True)

    def run(self, pending: Pending) -> Outcome:
        self.expire(pending.at)
        try:
            events = self._run(pending.command, self.context(pending.at, pending.id))
        except Refused as refusal:
            return refusal
        if isinstance(pending.command, Claim) and ClaimAcquired in map(type, events):
            # The write goes ahead, so a later daemon must not refuse it on a newer state.
            pending.command = msgspec.structs.replace(pending.command, mode="made")
        return events

    def expire(self, now: datetime) -> bool:
        """Whether anything lapsed."""
        if now < self._due:
            return False
        lapsed = self._run(Expire(), self.context(now, f"lapse-{self.state.seq}"))
        self._due = expiry.next_due(self.state, now)
        return bool(lapsed)

    def _run(self, command: Command, context: Context) -> list[Event]:
        events = rules.decide(self.state, command, context)
        for event in events:
            rules.apply(self.state, event)
            if isinstance(event, ClaimAcquired):
                self._granted[event.seq] = context.id, event.path
            elif isinstance(event, ClaimReleased):
                granted = self._granted.pop(event.lease, None)
                if granted and event.reason != "unwritten":
                    self._ended[granted] = event.ts
            elif isinstance(event, DoubleClaim):
                self._doubled.add((context.id, event.path))
        self._due = expiry.brought_forward(self._due, events)
        return events

    def hand_back(self, mirror: Mirror, now: datetime, new_id: Callable[[], str]) -> None:
        """Rewrite the outbox for a relay that is back.

        Claims are not replayed as they were asked: some were refused here, and some have ended.
        The leases and waits that still stand take their place. One that has ended is replayed
        only if it turns out to have been a double claim.

        `now` is the relay's time, which ours may have drifted from. So nothing lapses by it.
        """
        mirror.rejoin(now, new_id)
        for pending in list(mirror.outbox.values()):
            pending.at = min(pending.at, now)
            if isinstance(claim := pending.command, Claim):
                if collided := self._collisions(mirror, pending.id, claim):
                    pending.command = msgspec.structs.replace(claim, paths=collided, mode="made")
                else:
                    del mirror.outbox[pending.id]
        for command in self._restatement(is_same_log=mirror.epoch == self._epoch):
            mirror.enqueue(Pending(new_id(), now, command))

    def _restatement(self, *, is_same_log: bool) -> Iterator[ClientCommand]:
        """The leases come first, so that the waits find them, and those in their queues' order."""
        state, context = self.state, self.context(NEVER, "")
        ours = [session for session in state.sessions.values() if context.owns(session.key)]
        leases = [
            lease
            for session in ours
            for lease in state.leases_of(session)
            if not is_same_log or self._confirmed.get(lease.id) != lease.expires
        ]
        waits = [stake for session in ours for stake in self._unheard(session)]
        waits += [x for queue in state.waits.values() for x in queue if context.owns(x.session)]
        for key in dict.fromkeys(stake.session for stake in [*leases, *waits]):
            yield _announcement(state.sessions[key])  # the relay may have lost the session too
        for lease in leases:
            claim = claim_for(session_id(lease.session), [lease], "made")
            yield msgspec.structs.replace(claim, seconds=lease.seconds)
        for wait in waits:
            yield claim_for(session_id(wait.session), [wait], "await")

    def _collisions(self, mirror: Mirror, command_id: str, claim: Claim) -> list[str]:
        """The files of a claim that the relay had given to someone else at the same time."""
        context = mirror.context(NEVER, command_id)
        return [
            stake.path
            for stake in stakes_of(claim, context.key(claim.session))
            if any(
                (command_id, stake.path) in self._doubled
                if context.owns(x.session)
                else x.since < self._ended.get((command_id, stake.path), NEVER)
                for x in blockers(mirror.state, stake)
            )
        ]

    def _unheard(self, session: Session) -> list[Stake]:
        """Waits that ended here, whose letters go with this copy."""
        return [
            Stake(path=letter.path, session=session.key, agent=letter.agent, place=session.place)
            for letter in self.state.mail.get(session.key, ())
            if letter.kind == "freed"
        ]


def _announcement(session: Session) -> Announce:
    return Announce(
        session=session_id(session.key),
        name=session.name,
        client=session.client,
        place=session.place,
        intent=session.prompt,
    )


def claim_for(session: str, alike: Sequence[Stake], mode: Literal["ask", "made", "await"]) -> Claim:
    """Asks for them again. They differ only in their files."""
    return Claim(
        session=session,
        agent=alike[0].agent,
        place=alike[0].place,
        paths=[stake.path for stake in alike],
        mode=mode,
        strict=alike[0].strict,
        soft=[stake.path for stake in alike if stake.soft],
    )
