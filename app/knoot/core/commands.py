"""What a daemon may ask of the log, and the context in which it is decided."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from knoot.core.events import ReleaseReason, snake_case
from knoot.core.names import Commit, Label, RepoPath
from knoot.core.state import Place, Session, State

MAX_INTENT_CHARS = 160
MAX_PATHS = 5_000
MAX_RUNNING = 20
MAX_LEASE_SECONDS = 86_400

Paths = Annotated[list[RepoPath], Meta(max_length=MAX_PATHS)]
Fate = Literal["committed", "moved", "merged", "discarded"]
Keeping = Literal["saved", "too_big", "failed", "none"]  # none: there was no file to save


class Refused(Exception):
    """The command cannot be carried out. The message says why, and what to do instead."""


class Context(Struct, frozen=True, kw_only=True):
    """Everything a decision depends on that the client has no say in."""

    now: datetime
    id: str  # the command's
    author: str
    device: str
    members: frozenset[str] = frozenset()  # the addresses of those who may use the repository
    outsiders: frozenset[str] = frozenset()  # of the team's others, who are not in its room
    removed: frozenset[str] = frozenset()  # of those who are no longer in the team
    offline: bool = False  # deciding on a daemon, which can vouch for its own sessions only

    def key(self, session_id: str) -> str:
        return session_key(self.device, session_id)

    def owns(self, key: str) -> bool:
        return key.startswith(f"{self.device}/")

    def decides_for(self, key: str) -> bool:
        return not self.offline or self.owns(key)

    def session(self, state: State, session_id: str) -> Session:
        if session := state.sessions.get(self.key(session_id)):
            return session
        raise Refused("This session has ended. It joins again with its next prompt or tool call.")


def session_key(device: str, session_id: str) -> str:
    return f"{device}/{session_id}"


def session_id(key: str) -> str:
    return key.partition("/")[2]


class Command(Struct, tag=snake_case, tag_field="type", kw_only=True, omit_defaults=True):
    pass


class Announce(Command, kw_only=True):
    """The session is active, here, doing this. Yields events only for what is news."""

    session: Label
    name: Label
    client: Label = ""
    place: Place
    intent: Annotated[str, Meta(max_length=MAX_INTENT_CHARS)] = ""


class End(Command, kw_only=True):
    session: Label
    reason: ReleaseReason = "ended"


class Claim(Command, kw_only=True):
    """Lease files.

    `ask` comes before a write and is all or nothing. `made` comes after one that could not
    wait for the relay, and takes what is free. `await` only registers interest.
    """

    session: Label
    agent: Label = ""
    place: Place
    paths: Paths
    mode: Literal["ask", "made", "await"] = "ask"
    seconds: Annotated[float, Meta(ge=1, le=MAX_LEASE_SECONDS)] = 600
    strict: bool = False
    soft: Paths = []


class Release(Command, kw_only=True):
    session: Label
    reason: ReleaseReason
    paths: Paths | None = None  # None: all of them
    agent: Label | None = None  # None: the subagents' too
    tree: Label | None = None  # None: in every working tree


class HandOver(Command, kw_only=True):
    """A subagent has finished: its parent keeps the leases until the turn ends."""

    session: Label
    agent: Label


class Take(Command, kw_only=True):
    """Free files that others hold."""

    session: Label = ""  # empty for a person
    name: Label
    place: Place
    paths: Paths
    lease: int | None = None  # only this one, of the several that a file may have


class Switch(Command, kw_only=True):
    """A working tree is on another branch now."""

    place: Place


class Wrote(Command, kw_only=True):
    session: Label
    agent: Label = ""
    place: Place
    paths: Paths
    base: Commit = ""
    removed: Paths = []  # those of `paths` that are gone
    made: datetime | None = None  # by the writer's clock: it reaches the log later
    inferred: bool = False
    alongside: Annotated[list[Label], Meta(max_length=MAX_RUNNING)] = []  # session ids
    # As it was when the call began. None for the session's present one.
    intent: Annotated[str, Meta(max_length=MAX_INTENT_CHARS)] | None = None


class Runner(Struct, frozen=True, omit_defaults=True):
    session: Label
    agent: Label = ""


class Report(Command, kw_only=True):
    """A file that a session holds, or has uncommitted work in, changed outside the gate."""

    place: Place
    path: RepoPath
    holder: Annotated[str, Meta(max_length=512)]  # a session's key: it may be on any machine
    running: Annotated[list[Runner], Meta(max_length=MAX_RUNNING)]
    held: bool = False
    removed: bool = False
    after_refusal: bool = False
    copy: Keeping


class Finding(Struct, omit_defaults=True):
    path: RepoPath
    place: Place
    at: datetime  # of the change that was examined; a later write makes the finding void
    fate: Fate
    commit: Commit = ""
    branch: Label = ""
    back_to: datetime | None = None  # of a discarded change: the earlier write that `commit` keeps


class Review(Command, kw_only=True):
    """What git says has become of changes made on this machine."""

    findings: Annotated[list[Finding], Meta(max_length=MAX_PATHS)]


class Send(Command, kw_only=True):
    session: Label = ""  # empty for a person
    name: Label
    to: Label
    text: str


class MarkRead(Command, kw_only=True):
    session: Label = ""  # empty for a person
    name: Label = ""
    ids: Annotated[list[Label], Meta(max_length=MAX_PATHS)]


class Expire(Command, kw_only=True):
    """Issued by whoever keeps the clock, never by a client."""


class Evict(Command, kw_only=True):
    """Issued by the relay when a key is revoked."""

    key_id: str


class OrphanTasks(Command, kw_only=True):
    """Issued by the relay when someone loses access: no task stays with one who is no member."""


class NoteMemory(Command, kw_only=True):
    """Issued by the relay once it has stored or erased entries."""

    added: list[str]
    erased: list[str]
    position: int


class NoteAdmission(Command, kw_only=True):
    """Issued by the relay when a room's group has let a device in."""

    email: str
    fingerprint: str


BaseCommand = (
    Announce
    | End
    | Claim
    | Release
    | HandOver
    | Take
    | Switch
    | Wrote
    | Report
    | Review
    | Send
    | MarkRead
)
