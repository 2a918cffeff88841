"""What only this machine knows about its sessions. Each has a file, to outlive the daemon."""

import hashlib
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct, field

from knoot.core.commands import session_id
from knoot.core.durations import NEVER
from knoot.core.state import Letter, Party, put_newest
from knoot.core.teamwork_state import Tag
from knoot.daemon.clock import uptime
from knoot.daemon.workspace.processes import Process
from knoot.machine.home import home, write_private
from knoot.shim.alarm import TOLD_FOLDER

log = logging.getLogger(__name__)
T = TypeVar("T")

FOLDER = "sessions"
MAX_IN_MEMORY = 2_000
MAX_TRACKED = 200
MAX_NOTES = 50
FORGET_AFTER_SECONDS = 14 * 86_400


class PeerSeen(msgspec.Struct):
    handle: str
    intent: str
    branch: str


class Briefed(msgspec.Struct):
    """What a session knew of a repository after its last brief."""

    handle: str = ""  # empty until it has had the opening brief
    peers: dict[str, PeerSeen] = {}
    newest_lease: int = 0
    newest_write: datetime = NEVER
    assumed: list[datetime | None] = []  # when the writes were made that the log had yet to get
    is_new: bool = True


class Record(msgspec.Struct):
    version: int
    id: str
    name: str
    intent: str = ""
    roots: dict[str, str] = {}  # by replica: the working tree it is in
    subagents: dict[str, bool] = {}  # those that had a SubagentStart: whether each still runs
    turn_is_over: bool = False  # but for its subagents
    stops_blocked: int = 0
    is_helper: bool = False  # the client's own, such as one that writes a title
    briefed: dict[str, Briefed] = {}  # by replica
    tag: Tag | None = None
    wakes: int = 0  # since its person last typed
    chain: set[str] = set()  # the keys of those whose messages and tasks it has had since then
    # What it may be woken for, whoever sends it: its latest asks, and a file that it was refused.
    asks: list[str] = []
    was_refused: bool = False
    notes: list[tuple[str, str]] = []  # by agent: what is yet to be said
    client: Process | None = None


class LocalSession(Struct):
    """What every layer may know of a session. What only one needs is in a `Slot` of its own."""

    record: Record
    heard: float = field(default_factory=uptime)  # its latest hook
    variables: Mapping[str, str] = {}  # that hook's
    open_commands: dict[tuple[str, str], str] = {}  # by agent and call
    touched: dict[str, None] = {}  # files read or written, oldest first
    is_resting: bool = False  # its leases have been released, and it has done nothing since
    saved: dict[str, int] = {}  # by suffix: a hash of what its file has
    slots: "dict[Slot[Any], Any]" = {}

    @property
    def id(self) -> str:
        return self.record.id

    def agent_for(self, agent_id: str) -> str:
        """An id that never had a SubagentStart counts as the parent."""
        return agent_id if agent_id in self.record.subagents else ""

    def set_running(self, agent_id: str, is_running: bool) -> None:
        put_newest(self.record.subagents, agent_id, is_running, limit=MAX_TRACKED)

    @property
    def has_running_subagents(self) -> bool:
        return any(self.record.subagents.values())

    def reader_of(self, letter: Letter) -> str:
        """A running subagent gets what is for it. All else must reach the main context."""
        return letter.agent if self.record.subagents.get(letter.agent) else ""

    def note(self, agent: str, text: str) -> None:
        """For the model, with the next answer that can carry it."""
        earlier = [note for note in self.record.notes if note != (agent, text)]
        self.record.notes = [*earlier, (agent, text)][-MAX_NOTES:]

    def touch(self, path: str) -> None:
        put_newest(self.touched, path, None, limit=MAX_TRACKED)


class Slot(Generic[T]):
    """One layer's own state for each session."""

    def __init__(self, shape: type[T]) -> None:
        self._shape = shape

    def of(self, session: LocalSession) -> T:
        if self not in session.slots:
            session.slots[self] = self._first(session)
        state: T = session.slots[self]
        return state

    def _first(self, session: LocalSession) -> T:
        return self._shape()


class SavedSlot(Slot[T]):
    """One that has a file beside the session's record, and so outlives the daemon."""

    def __init__(self, shape: type[T], suffix: str) -> None:
        super().__init__(shape)
        self._suffix = suffix

    def save(self, session: LocalSession) -> None:
        _save(session, self._suffix, self.of(session))

    def _first(self, session: LocalSession) -> T:
        state = _read(session.id, self._suffix, self._shape) or self._shape()
        session.saved[self._suffix] = hash(msgspec.json.encode(state))
        return state


class LocalSessions:
    def __init__(self) -> None:
        self.loaded: dict[str, LocalSession] = {}

    def get(self, session_id: str, name: str) -> LocalSession:
        """A session keeps the name it was first seen with."""
        if (session := self.loaded.get(session_id)) is None:
            session = LocalSession(_read(session_id, "json", Record) or Record(1, session_id, name))
        put_newest(self.loaded, session_id, session, limit=MAX_IN_MEMORY)
        return session

    def save(self, session: LocalSession) -> None:
        if session.record.roots or session.record.is_helper:  # else it has been in no repository
            _save(session, "json", session.record)

    def tell(self, party: Party, text: str) -> None:
        """For a session of this machine at its next hook, and for its subagent if that runs."""
        session = self.get(session_id(party.session), party.handle)
        if session.record.subagents.get(party.agent):
            session.note(party.agent, text)
        session.note("", text)
        self.save(session)


def forget_old_sessions() -> None:
    for path in [*(home() / FOLDER).glob("*"), *(home() / TOLD_FOLDER).glob("*")]:
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > FORGET_AFTER_SECONDS:
                path.unlink()


def _read(session_id: str, suffix: str, shape: type[T]) -> T | None:
    with suppress(OSError, ValueError):
        content = (home() / _file_name(session_id, suffix)).read_bytes()
        return msgspec.json.decode(content, type=shape)
    return None


def _save(session: LocalSession, suffix: str, state: object) -> None:
    try:
        if hash(content := msgspec.json.encode(state)) != session.saved.get(suffix):
            write_private(_file_name(session.id, suffix), content)
            session.saved[suffix] = hash(content)
    except (OSError, UnicodeError) as error:
        log.warning("cannot save a session: %s", error)


def _file_name(session_id: str, suffix: str) -> str:
    return f"{FOLDER}/{hashlib.sha256(session_id.encode()).hexdigest()[:32]}.{suffix}"
