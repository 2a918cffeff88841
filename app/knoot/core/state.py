"""The live state of one repository. History is not kept here: it is paged from the log."""

import unicodedata
from datetime import datetime, timedelta
from typing import TypeVar

from msgspec import Struct, field

from knoot.core.footprints import Foresight
from knoot.core.gateway_state import Gateways
from knoot.core.names import Label
from knoot.core.need_state import Attention
from knoot.core.teamwork_state import AWAY, Cause, Teamwork

# Raised whenever a stored State would be misread, so that old checkpoints are rebuilt from the log.
# Retention may have dropped that log, so raise it only with a migration of the relay's checkpoints.
STATE_VERSION = 3

BOT = "bot"  # the client of a session that a host keeps, whether or not its agent runs
PERSON = "person"  # the client of a session that is no agent
QUIET_AFTER = timedelta(minutes=20)

K = TypeVar("K")
V = TypeVar("V")


def fold(path: str) -> str:
    """The index key shared by every spelling that could be the same file."""
    return path.lower() if path.isascii() else nfc(nfc(path).casefold())


def write_key(session: str, path: str) -> str:
    return f"{session} {path}"


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def put_newest(table: dict[K, V], key: K, value: V, *, limit: int) -> None:
    """Store `value` as the newest entry, dropping the oldest one past `limit`."""
    table.pop(key, None)
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]


class Place(Struct, frozen=True, omit_defaults=True):
    """A working tree, by an opaque id, and what is checked out in it."""

    tree: Label = ""
    branch: Label = ""
    caseless: bool = False


class Party(Struct, frozen=True, omit_defaults=True):
    """One side of an encounter, as it was at the time. Outlives its session."""

    session: str
    handle: str
    agent: str = ""
    intent: str = ""
    place: Place = Place()
    person: bool = False


class Stake(Struct, kw_only=True, omit_defaults=True):
    """The wish of a session, or of one of its subagents, to write one file."""

    path: str
    session: str
    agent: str = ""
    place: Place
    strict: bool = False  # holders on other branches refuse it too
    soft: bool = False  # an `unleased` file: it neither refuses nor is refused


class Wait(Stake, kw_only=True, omit_defaults=True):
    since: datetime  # when it last asked


class Lease(Stake, kw_only=True, omit_defaults=True):
    id: int  # the sequence number of the event that granted it
    since: datetime
    seconds: float
    expires: datetime
    told_of: list[str] = []  # the sessions that its holder has been told are waiting


class Reservation(Stake, kw_only=True, omit_defaults=True):
    """A free file, kept for the waiter whose turn it is."""

    seconds: float
    expires: datetime
    freed_by: tuple[Party, str]  # the last holder, and why they let go


class Share(Struct, omit_defaults=True):
    """One session's part in a file's uncommitted changes."""

    by: Party
    base: str = ""  # the commit that it last wrote on


class Version(Struct, omit_defaults=True):
    """The last write to a file that was made on one commit."""

    by: Party
    at: datetime
    base: str = ""


class Change(Struct, omit_defaults=True):
    """A write that has been neither merged nor discarded."""

    path: str
    author: str
    by: Party
    at: datetime
    base: str = ""  # the commit it was made on
    commit: str = ""  # the commit that holds it; empty while it is uncommitted
    shares: list[Share] = []  # oldest first
    earlier: list[Version] = []  # oldest first: a commit may keep one if the latest is discarded
    made: datetime | None = None  # by the writer's clock, as git's times are. `at` is the log's

    @property
    def latest(self) -> Version:
        return Version(self.by, self.at, self.shares[-1].base if self.shares else self.base)


class Write(Struct, omit_defaults=True):
    path: str
    by: Party
    at: datetime
    removed: bool = False
    inferred: bool = False  # all we know is that a command of theirs was running
    made: datetime | None = None  # by the writer's clock, and so the same when it is assumed
    is_assumed: bool = False  # by the daemon that sent it. The log will have it with a later `at`


class Session(Struct, omit_defaults=True):
    key: str  # device and session id
    author: str
    name: str
    handle: str
    client: str
    place: Place
    started: datetime
    seen: datetime
    renewal_due: datetime  # saves looking at every lease on every tool call
    prompt: str = field(default="", name="intent")  # what may be told of its latest
    task: str = ""  # the title of one that it holds
    held: set[str] = set()  # keys of State.leases
    awaited: set[str] = set()  # keys of State.waits
    warned: dict[str, None] = {}  # overlaps it has been told of, oldest first
    is_idle: bool = False  # between turns
    wakers: list[str] = []  # the members whose messages can wake it then

    @property
    def intent(self) -> str:
        return self.task or self.prompt

    def has_gone_quiet(self, now: datetime) -> bool:
        return not self.held and now - self.seen > QUIET_AFTER

    def party(self, agent: str = "", place: Place | None = None) -> Party:
        place, is_person = place or self.place, self.client == PERSON
        return Party(self.key, self.handle, agent, self.intent, place, is_person)


class Person(Struct, frozen=True):
    """A label as one member uses it. The same label from another member is someone else."""

    author: str
    name: str

    @property
    def mailbox(self) -> str:
        """Where their mail waits while they have no session."""
        return f"{AWAY}{self.author} {self.name}"

    @classmethod
    def of_mailbox(cls, mailbox: str) -> "Person | None":
        """None for a session's."""
        author, _, name = mailbox.removeprefix(AWAY).rpartition(" ")
        return cls(author, name) if mailbox.startswith(AWAY) else None


class Loss(Struct, omit_defaults=True):
    """What is known of a change that went round the gate."""

    place: Place  # where the file changed
    running: list[Party] = []  # those who had a tool call open just then
    held: bool = False  # else it only had uncommitted work in it
    removed: bool = False
    after_refusal: bool = False  # the open calls had been refused
    copy: str = ""  # see `commands.Keeping`


class Letter(Struct, omit_defaults=True):
    """Something a session has yet to be told. Flat, so that old readers can skip new kinds."""

    id: str
    kind: str
    at: datetime
    other: Party
    agent: str = ""  # the subagent it is for
    path: str = ""
    text: str = ""
    loss: Loss | None = None
    about: str = ""  # a ticket, a question, an ask or a task
    thread: str = ""
    is_new_thread: bool = False  # to its reader, who then needs a recap
    message: int = 0
    cause: Cause | None = None


class State(Struct):
    seq: int = 0
    sessions: dict[str, Session] = {}
    handles: dict[str, Person] = {}  # kept after a session ends, so that mail can wait
    mail: dict[str, list[Letter]] = {}
    # These four are indexed by fold(path), so a claim looks at its own file only.
    leases: dict[str, list[Lease]] = {}
    waits: dict[str, list[Wait]] = {}  # each in the order of asking
    reservations: dict[str, list[Reservation]] = {}
    changes: dict[str, list[Change]] = {}
    writes: dict[str, Write] = {}  # the most recent ones, oldest first
    memory: int = 0  # the position of the newest entry, which tells a daemon that it is behind
    teamwork: Teamwork = field(default_factory=Teamwork)
    foresight: Foresight = field(default_factory=Foresight)
    attention: Attention = field(default_factory=Attention)
    gateways: Gateways = field(default_factory=Gateways)

    def leases_of(self, session: Session) -> list[Lease]:
        return [
            lease
            for key in sorted(session.held)
            for lease in self.leases[key]
            if lease.session == session.key
        ]

    def waits_of(self, session: Session) -> list[Wait]:
        return [
            wait
            for key in sorted(session.awaited)
            for wait in self.waits[key]
            if wait.session == session.key
        ]

    def reservations_of(self, session: Session) -> list[Reservation]:
        return [x for kept in self.reservations.values() for x in kept if x.session == session.key]

    def is_awaited(self, key: str) -> bool:
        return key in self.waits or key in self.reservations

    def holds_on(self, key: str) -> list[Lease | Reservation]:
        return [*self.leases.get(key, ()), *self.reservations.get(key, ())]

    def party(self, stake: Stake) -> Party:
        return self.sessions[stake.session].party(stake.agent, stake.place)


def replace_entries(index: dict[str, list[V]], key: str, entries: list[V]) -> None:
    """Keep an index free of empty lists."""
    if entries:
        index[key] = entries
    else:
        index.pop(key, None)
