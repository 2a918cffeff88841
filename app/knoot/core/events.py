"""What a repository's log holds. This is also the stored and the HTTP form: docs/protocol.md."""

import re
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from knoot.core.state import Loss, Party, Place

ReleaseReason = Literal[
    "finished", "interrupted", "failed", "ended", "lapsed", "unwritten", "released", "paused"
]
NEVER = datetime.fromtimestamp(0, UTC)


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


class SessionMoved(SessionEvent, kw_only=True):
    place: Place


class SessionActive(SessionEvent, kw_only=True):
    pass


class IntentDeclared(SessionEvent, kw_only=True):
    intent: str


class SessionEnded(SessionEvent, kw_only=True):
    reason: str


# Leases


class ClaimAcquired(FileEvent, kw_only=True):
    seconds: float
    strict: bool = False
    soft: bool = False


class ClaimAwaited(FileEvent, kw_only=True):
    holder: Party
    expires: datetime
    strict: bool = False


class ClaimDenied(ClaimAwaited, kw_only=True):
    pass


class ClaimAbandoned(FileEvent, kw_only=True):
    """It no longer waits for the file."""

    reason: str


class ClaimRenewed(SessionEvent, kw_only=True):
    leases: list[int]
    path: str = ""  # set when a write to this file renewed it, not the session's activity


class ClaimMoved(FileEvent, kw_only=True):
    """The lease went to another branch, or from a subagent to its parent."""

    lease: int


class ClaimReleased(FileEvent, kw_only=True):
    lease: int
    reason: str


class PathFreed(Notice, kw_only=True):
    path: str
    holder: Party
    reason: str
    waiters: list[Party]


class ClaimTaken(Notice, kw_only=True):
    path: str
    holder: Party
    by: Party


class Encounter(Notice, kw_only=True):
    """Two sides met over one file."""

    path: str
    first: Party
    second: Party


class Overlap(Encounter, kw_only=True):
    """Both may write. `why` is `branch`, `unleased` or, never in the log, `unconfirmed`."""

    why: str
    told: list[str]  # the sessions that had not heard of it yet


class DoubleClaim(Encounter, kw_only=True):
    """`second` wrote, or carried a lease to, a file that `first` holds."""


class Deadlock(Encounter, kw_only=True):
    """`second` now waits for `first`, which already waits for it, perhaps through others."""

    awaited: str  # the file `first` waits for


# Changes


class FileWritten(FileEvent, kw_only=True):
    base: str = ""
    removed: bool = False
    inferred: bool = False  # it changed while a command of the session was running
    alongside: list[str] = []  # the handles of others whose commands were running too


class UngatedWrite(Notice, kw_only=True):
    """A file of `holder`'s changed, and no write that knoot let through accounts for it."""

    path: str
    holder: Party
    loss: Loss


class ChangeEvent(Event, kw_only=True):
    path: str
    place: Place


class ChangeCommitted(ChangeEvent, kw_only=True):
    commit: str


class ChangeMoved(ChangeEvent, kw_only=True):
    branch: str


class ChangeSettled(ChangeEvent, kw_only=True):
    reason: str


# Mail


class Message(Notice, kw_only=True):
    sender: Party
    name: str
    to: str
    mailboxes: list[str]
    text: str


class MailRead(Event, kw_only=True):
    mailbox: str
    ids: list[str]


# Memory


class MemoryChanged(Event, kw_only=True):
    """It names entries by their ids alone, so that they can be sealed, and erased."""

    added: list[str] = []
    erased: list[str] = []
    position: int  # of the newest one on the relay


class DeviceAdmitted(Event, kw_only=True):
    email: str
    fingerprint: str


def handle_of(event: Event) -> str:
    """Whose doing an event is, or whose lease it is about."""
    if isinstance(event, SessionEvent):
        return event.handle
    parties = (getattr(event, role, None) for role in ("sender", "by", "second", "holder"))
    return next((party.handle for party in parties if party), "")


KnownBaseEvent = (
    SessionStarted
    | SessionMoved
    | SessionActive
    | IntentDeclared
    | SessionEnded
    | ClaimAcquired
    | ClaimAwaited
    | ClaimDenied
    | ClaimAbandoned
    | ClaimRenewed
    | ClaimMoved
    | ClaimReleased
    | PathFreed
    | ClaimTaken
    | Overlap
    | DoubleClaim
    | Deadlock
    | FileWritten
    | UngatedWrite
    | ChangeCommitted
    | ChangeMoved
    | ChangeSettled
    | Message
    | MailRead
    | MemoryChanged
    | DeviceAdmitted
)
