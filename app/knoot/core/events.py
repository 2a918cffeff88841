"""What a repository's log holds, as it is stored and served. See docs/reference/protocol.md.

A subclass of Event that has a `sentence` of its own is a type of the log, and needs no listing.
The others are bases. What an event does to the state is in the `apply` of each subject it touches.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from knoot.core.durations import NEVER
from knoot.core.narrate import AboutFile, because, what_befell, while_running, who
from knoot.core.state import PERSON, Loss, Party, Place, Stake, State
from knoot.core.text import count, duration, listing, quote, word

ReleaseReason = Literal[
    "finished", "interrupted", "failed", "ended", "lapsed", "unwritten", "released", "paused"
]


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class Event(Struct, tag=snake_case, tag_field="type", kw_only=True, omit_defaults=True):
    """`rules.decide` fills in these three. On its own, it stands for a type we do not know."""

    seq: int = 0
    ts: datetime = NEVER
    author: str = ""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    def sentence(self) -> str | AboutFile:
        """What `knoot log` and the console say of it."""
        return "an event from a newer knoot; upgrade to read it"

    def narrate(self) -> str:
        """Its sentence as plain text."""
        return str(self.sentence())


class SessionEvent(Event, kw_only=True):
    session: str
    handle: str


class FileEvent(SessionEvent, kw_only=True):
    path: str
    agent: str = ""
    place: Place
    intent: str = ""
    person: bool = False

    @property
    def party(self) -> Party:
        return Party(self.session, self.handle, self.agent, self.intent, self.place, self.person)

    @property
    def stake_fields(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "session": self.session,
            "agent": self.agent,
            "place": self.place,
        }

    @property
    def _on_branch(self) -> str:
        return f" on {word(self.place.branch)}"

    @property
    def _reason(self) -> str:
        return f": {quote(self.intent)}" if self.intent else ""


def about(state: State, stake: Stake) -> dict[str, Any]:
    """The fields that every file event has."""
    session = state.sessions[stake.session]
    return {
        "session": session.key,
        "handle": session.handle,
        "intent": session.intent,
        "path": stake.path,
        "agent": stake.agent,
        "place": stake.place,
        "person": session.client == PERSON,
    }


class Notice(Event, kw_only=True):
    """An event that puts a letter in mailboxes.

    Its id comes from the command, so it is the same whether decided offline or by the relay.
    """

    id: str = ""


# Sessions


class SessionStarted(SessionEvent, kw_only=True):
    name: str
    client: str
    place: Place

    def sentence(self) -> str:
        client = word(self.client or "script")
        return f"{self.handle} started on {word(self.place.branch)} ({client})"


class SessionMoved(SessionEvent, kw_only=True):
    place: Place

    def sentence(self) -> str:
        return f"{self.handle} is now on {word(self.place.branch)}"


class SessionActive(SessionEvent, kw_only=True):
    def sentence(self) -> str:
        return f"{self.handle} is still active"


class IntentDeclared(SessionEvent, kw_only=True):
    intent: str

    def sentence(self) -> str:
        return f"{self.handle} is working on {quote(self.intent)}"


class SessionEnded(SessionEvent, kw_only=True):
    reason: str

    def sentence(self) -> str:
        return f"{self.handle} left" + f" ({because(self.reason)})" * (self.reason != "ended")


# Leases


class ClaimAcquired(FileEvent, kw_only=True):
    seconds: float
    strict: bool = False
    soft: bool = False

    def sentence(self) -> AboutFile:
        terms = f"{self._on_branch} for {duration(self.seconds)}{self._reason}"
        return AboutFile(f"{who(self.party)} claimed ", self.path, terms)


class ClaimAwaited(FileEvent, kw_only=True):
    holder: Party
    expires: datetime
    strict: bool = False
    reserved: bool = False  # `holder` has no lease yet, but it is their turn
    ahead: int = 0  # how many get the file first, not counting one who has a lease

    def sentence(self) -> AboutFile:
        return AboutFile(f"{who(self.party)} waits for ", self.path, self._whose)

    @property
    def _whose(self) -> str:
        return f", reserved for {who(self.holder)}" if self.reserved else _held_by(self.holder)


class ClaimDenied(ClaimAwaited, kw_only=True):
    def sentence(self) -> AboutFile:
        return AboutFile(f"{who(self.party)} was refused ", self.path, self._whose)


class ClaimAbandoned(FileEvent, kw_only=True):
    """It no longer waits for the file, or has let its turn go."""

    reason: str

    def sentence(self) -> AboutFile:
        return AboutFile(f"{who(self.party)} no longer waits for ", self.path)


class ClaimRenewed(SessionEvent, kw_only=True):
    leases: list[int]
    path: str = ""  # set when a write to this file renewed it, not the session's activity

    def sentence(self) -> str | AboutFile:
        if self.path:
            return AboutFile(f"{self.handle} renewed ", self.path)
        return f"{self.handle} renewed {count(len(self.leases), 'lease')}"


class ClaimMoved(FileEvent, kw_only=True):
    """The lease went to another branch, or from a subagent to its parent."""

    lease: int

    def sentence(self) -> AboutFile:
        return AboutFile(f"{who(self.party)} now holds ", self.path, self._on_branch)


class ClaimReleased(FileEvent, kw_only=True):
    lease: int
    reason: str

    def sentence(self) -> AboutFile:
        return AboutFile(f"{who(self.party)} released ", self.path, f" ({because(self.reason)})")


class PathFreed(Notice, kw_only=True):
    path: str
    holder: Party
    reason: str
    waiters: list[Party]
    seconds: float = 0  # for which it is kept for them

    def sentence(self) -> AboutFile:
        return AboutFile("", self.path, f" is free; told {listing([*map(who, self.waiters)], 5)}")


class ClaimTaken(Notice, kw_only=True):
    path: str
    holder: Party
    by: Party

    def sentence(self) -> AboutFile:
        return AboutFile(f"{self.by.handle} took ", self.path, f" from {who(self.holder)}")


class Encounter(Notice, kw_only=True):
    """Two sides met over one file."""

    path: str
    first: Party
    second: Party


class Overlap(Encounter, kw_only=True):
    """Both may write. `why` is `unleased` or, never in the log, `unconfirmed`.

    Stored logs also have `branch`, for two sessions on different branches.
    """

    why: str
    told: list[str]  # the sessions that had not heard of it yet

    def sentence(self) -> AboutFile:
        sides = [f"{who(x)} on {word(x.place.branch)}" for x in (self.first, self.second)]
        ending = "will meet at merge" if self.why == "branch" else "is not leased"
        return AboutFile(f"{' and '.join(sides)} both change ", self.path, f", which {ending}")


class HolderTold(Encounter, kw_only=True):
    """`second` waits for a file that `first` holds."""

    def sentence(self) -> AboutFile:
        return AboutFile(f"{who(self.first)} is told that {who(self.second)} wants ", self.path)


class DoubleClaim(Encounter, kw_only=True):
    """`second` wrote, or carried a lease to, a file that `first` holds."""

    def sentence(self) -> AboutFile:
        return AboutFile(f"{who(self.second)} also claimed ", self.path, _held_by(self.first))


class Deadlock(Encounter, kw_only=True):
    """`second` now waits for `first`, which already waits for it, perhaps through others."""

    awaited: str  # the file `first` waits for

    def sentence(self) -> str:
        return f"{who(self.first)} and {who(self.second)} are waiting on each other"


# Changes


class FileWritten(FileEvent, kw_only=True):
    base: str = ""
    removed: bool = False
    made: datetime | None = None  # by the writer's clock
    inferred: bool = False  # it changed while a command of the session was running
    alongside: list[str] = []  # the handles of others whose commands were running too

    def sentence(self) -> AboutFile:
        if not self.inferred:
            verb = "removed" if self.removed else "wrote"
            return AboutFile(
                f"{who(self.party)} {verb} ", self.path, self._on_branch + self._reason
            )
        fate = "was removed" if self.removed else "changed"
        when = while_running([who(self.party), *self.alongside])
        return AboutFile("", self.path, f" {fate}{self._on_branch} {when}{self._reason}")


class UngatedWrite(Notice, kw_only=True):
    """A file of `holder`'s changed, and no write that knoot let through accounts for it."""

    path: str
    holder: Party
    loss: Loss

    def sentence(self) -> AboutFile:
        whose = "held by" if self.loss.held else "with uncommitted work by"
        return AboutFile("", self.path, f", {whose} {who(self.holder)}, {what_befell(self.loss)}")


class ChangeEvent(Event, kw_only=True):
    path: str
    place: Place

    def _the_change(self, fate: str) -> AboutFile:
        return AboutFile("the change to ", self.path, f" on {word(self.place.branch)} {fate}")


class ChangeCommitted(ChangeEvent, kw_only=True):
    commit: str

    def sentence(self) -> AboutFile:
        where = f"in commit {self.commit[:10]}" if self.commit else "uncommitted again"
        return self._the_change(f"is {where}")


class ChangeMoved(ChangeEvent, kw_only=True):
    branch: str

    def sentence(self) -> AboutFile:
        return self._the_change(f"moved to {word(self.branch)}")


class ChangeSettled(ChangeEvent, kw_only=True):
    """With `back_to`, only the writes since then were discarded, and `commit` keeps the rest."""

    reason: str
    back_to: datetime | None = None
    commit: str = ""

    def sentence(self) -> AboutFile:
        fate = "is a week old" if self.reason == "aged" else f"was {word(self.reason)}"
        rest = f"; an earlier one stays in {self.commit[:10]}" if self.back_to else ""
        return self._the_change(fate + rest)


# Mail


class Message(Notice, kw_only=True):
    sender: Party
    name: str
    to: str
    mailboxes: list[str]
    text: str

    def sentence(self) -> str:
        return f"{self.sender.handle} to {word(self.to)}: {quote(self.text)}"


class MailRead(Event, kw_only=True):
    mailbox: str
    ids: list[str]

    def sentence(self) -> str:
        return f"{word(self.author)} read {count(len(self.ids), 'message')}"


# Memory


class MemoryChanged(Event, kw_only=True):
    """It names entries by their ids alone, so that they can be sealed, and erased."""

    added: list[str] = []
    erased: list[str] = []
    position: int  # of the newest one on the relay

    def sentence(self) -> str:
        counts = {"wrote": len(self.added), "erased": len(self.erased)}
        done = [f"{verb} {count(n, 'memory entry')}" for verb, n in counts.items() if n]
        return f"{word(self.author)} {' and '.join(done)}"


class DeviceAdmitted(Event, kw_only=True):
    email: str
    fingerprint: str

    def sentence(self) -> str:
        device = f"a machine of {word(self.email)} ({word(self.fingerprint)})"
        return f"{device} was admitted to the room's sealed memory"


def _held_by(holder: Party) -> str:
    return f", held by {who(holder)}"


def types(base: type[Event] = Event) -> Iterator[type[Event]]:
    """Those that have been imported. `wire.EVENT_TYPES` has them all."""
    for kind in base.__subclasses__():
        if "sentence" in vars(kind):
            yield kind
        yield from types(kind)


def handle_of(event: Event) -> str:
    """Whose doing an event is, or whose lease it is about."""
    if isinstance(event, SessionEvent):
        return event.handle
    parties = (getattr(event, role, None) for role in ("sender", "by", "second", "holder"))
    return next((party.handle for party in parties if party), "")
