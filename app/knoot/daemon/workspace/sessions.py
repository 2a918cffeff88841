"""What only this machine knows about its sessions. Each has a file, to outlive the daemon."""

import hashlib
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
from msgspec import Struct

from knoot.core.commands import MAX_LEASE_SECONDS, session_id
from knoot.core.events import NEVER
from knoot.core.state import Letter, Party, put_newest
from knoot.core.teamwork_state import Tag
from knoot.daemon.clock import uptime
from knoot.daemon.workspace.processes import Process
from knoot.daemon.workspace.reads import Reads
from knoot.daemon.workspace.work import Work
from knoot.git.files import Stamp
from knoot.machine.home import home, write_private
from knoot.shim.alarm import TOLD_FOLDER

log = logging.getLogger(__name__)

FOLDER = "sessions"
MAX_IN_MEMORY = 2_000
MAX_TRACKED = 200
MAX_NOTES = 50
FORGET_AFTER_SECONDS = 14 * 86_400

# By command: when it was refused once, and over which files.
RefusedOnce = dict[str, tuple[float, set[tuple[str, str, str]]]]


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


class FirstWrite(Struct, frozen=True):
    """A write that took a lease, and has not been reported to have happened."""

    call: str
    agent: str
    root: str
    path: str
    real_path: str
    before: Stamp


@dataclass(slots=True)
class LocalSession:
    record: Record
    saved: bytes = b""
    first_writes: dict[tuple[str, str], FirstWrite] = field(default_factory=dict)
    # Those of jobs in the background, which may land long after their call has ended.
    writes_aside: list[FirstWrite] = field(default_factory=list)
    work: Work = field(default_factory=Work)
    saved_work: bytes = msgspec.json.encode(Work())
    heard: float = field(default_factory=uptime)  # its latest hook
    variables: Mapping[str, str] = field(default_factory=dict)  # that hook's
    open_commands: dict[tuple[str, str], str] = field(default_factory=dict)  # by agent and call
    touched: dict[str, None] = field(default_factory=dict)  # files read or written, oldest first
    reads: Reads = field(default_factory=Reads)
    refused_once: RefusedOnce = field(default_factory=dict)
    told_unsaved: set[tuple[str, str]] = field(default_factory=set)
    # Memory entries, by reader and id: whether each was stale when it was given.
    given: dict[str, bool] = field(default_factory=dict)
    deadlines: dict[tuple[str, str], float] = field(default_factory=dict)  # of its open calls
    saying: set[tuple[str, str]] = field(default_factory=set)  # notes that await a receipt
    reminded: set[str] = field(default_factory=set)  # of these answers, which it owes
    wrote_to: dict[str, float] = field(default_factory=dict)  # by handle: when
    is_kept_going: bool = False  # we blocked its last stop
    is_resting: bool = False  # its leases have been released, and it has done nothing since

    def agent_for(self, agent_id: str) -> str:
        """An id that never had a SubagentStart counts as the parent."""
        return agent_id if agent_id in self.record.subagents else ""

    def set_running(self, agent_id: str, is_running: bool) -> None:
        put_newest(self.record.subagents, agent_id, is_running, limit=MAX_TRACKED)

    @property
    def has_running_subagents(self) -> bool:
        return any(self.record.subagents.values())

    @property
    def busy_for(self) -> float:
        """Seconds until the last of its open calls has to have ended."""
        return min(max(0, max(self.deadlines.values(), default=0) - uptime()), MAX_LEASE_SECONDS)

    def reader_of(self, letter: Letter) -> str:
        """A running subagent gets what is for it. All else must reach the main context."""
        return letter.agent if self.record.subagents.get(letter.agent) else ""

    def note(self, agent: str, text: str) -> None:
        """For the model, with the next answer that can carry it."""
        earlier = [note for note in self.record.notes if note != (agent, text)]
        self.record.notes = [*earlier, (agent, text)][-MAX_NOTES:]

    def touch(self, path: str) -> None:
        put_newest(self.touched, path, None, limit=MAX_TRACKED)

    def set_writes_aside(self, agent: str, call: str) -> None:
        keys = [key for key, x in self.first_writes.items() if (x.agent, x.call) == (agent, call)]
        self.writes_aside += map(self.first_writes.pop, keys)

    def recall_writes(self) -> list[FirstWrite]:
        recalled, self.writes_aside = self.writes_aside, []
        for write in recalled:
            self.first_writes.setdefault((write.agent, write.real_path), write)
        return recalled

    def drop_work(self) -> None:
        """Nothing of it runs any more, so its jobs' writes are due to be settled."""
        self.open_commands.clear()
        self.work = Work()
        self.recall_writes()

    def save_work(self) -> None:
        if (content := msgspec.json.encode(self.work)) != self.saved_work:
            self.saved_work = content
            self.save_part("work")

    def save_part(self, part: str) -> None:
        """`reads`, `given` or `work`, which change too often to be saved while a hook waits."""
        try:
            write_private(
                _file_name(self.record.id, part), msgspec.json.encode(getattr(self, part))
            )
        except (OSError, UnicodeError) as error:
            log.warning("cannot save a session: %s", error)


class LocalSessions:
    def __init__(self) -> None:
        self.loaded: dict[str, LocalSession] = {}

    def get(self, session_id: str, name: str) -> LocalSession:
        """A session keeps the name it was first seen with."""
        session = self.loaded.get(session_id) or _load(session_id)
        session = session or LocalSession(Record(1, session_id, name))
        put_newest(self.loaded, session_id, session, limit=MAX_IN_MEMORY)
        return session

    def save(self, session: LocalSession) -> None:
        record = session.record
        if not record.roots and not record.is_helper:
            return  # it has never been in an enrolled repository
        try:
            if (content := msgspec.json.encode(record)) != session.saved:
                write_private(_file_name(record.id), content)
                session.saved = content
        except (OSError, UnicodeError) as error:
            log.warning("cannot save a session: %s", error)

    def tell(self, party: Party, text: str) -> None:
        """For a session of this machine at its next hook, and for its subagent if that runs."""
        session = self.get(session_id(party.session), party.handle)
        if session.record.subagents.get(party.agent):
            session.note(party.agent, text)
        session.note("", text)
        self.save(session)

    def save_reads(self) -> None:
        for session in self.loaded.values():
            if session.reads.is_unsaved:
                session.reads.is_unsaved = False
                session.save_part("reads")


def forget_old_sessions() -> None:
    for path in [*(home() / FOLDER).glob("*"), *(home() / TOLD_FOLDER).glob("*")]:
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > FORGET_AFTER_SECONDS:
                path.unlink()


def _load(session_id: str) -> LocalSession | None:
    try:
        content = (home() / _file_name(session_id)).read_bytes()
        session = LocalSession(msgspec.json.decode(content, type=Record), content)
    except (OSError, ValueError):
        return None
    for part, shape in (("reads", Reads), ("given", dict[str, bool]), ("work", Work)):
        with suppress(OSError, ValueError):
            saved = (home() / _file_name(session_id, part)).read_bytes()
            setattr(session, part, msgspec.json.decode(saved, type=shape))
    session.saved_work = msgspec.json.encode(session.work)
    return session


def _file_name(session_id: str, suffix: str = "json") -> str:
    return f"{FOLDER}/{hashlib.sha256(session_id.encode()).hexdigest()[:32]}.{suffix}"
