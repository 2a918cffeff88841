"""Team memory."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from knoot.api.base import Request
from knoot.core.state import Party

# The daemon gives the relay a few seconds to take an entry, before it says that it is queued.
RELAY_SECONDS = 5
Kind = Literal["fact", "cache", "plan"]


class Obstacle(Struct):
    """Why a repository's memory is not in step with the relay."""

    kind: Literal[
        "offline",
        "downgraded",  # the relay once sealed, and now says that it does not
        "full",
        "moved",  # to a room that admits devices which were never approved
        "strangers",  # the room has devices that this machine does not know
        "deserted",  # nobody is left in the room to admit this machine
        "unvouched",  # this machine needs a member's approval
        "waiting",  # for any member's daemon to admit it
    ]
    room: str = ""
    own_fingerprint: str = ""
    strangers: list[str] = []  # their fingerprints


class Delivery(Struct):
    is_queued: bool = False
    obstacle: Obstacle | None = None


class Published(Struct):
    id: str
    kind: Kind
    name: str
    supersedes: bool
    missing_paths: list[str]
    delivery: Delivery


class Publish(Request[Published]):
    SECONDS = RELAY_SECONDS
    kind: Kind
    name: str
    text: str
    paths: Sequence[str] = ()


class Forgotten(Struct):
    name: str
    versions: int
    delivery: Delivery


class Forget(Request[Forgotten]):
    SECONDS = RELAY_SECONDS
    name: str


class Staleness(Struct, frozen=True):
    """A file that an entry is about has changed."""

    path: str
    by: Party | None  # None if the log does not say
    is_here: bool  # else the change is on another checkout
    is_gone: bool = False
    committer: str = ""  # if git says what the log does not


class Version(Struct):
    id: str
    kind: str
    name: str
    text: str
    author: str
    handle: str
    created: datetime
    paths: list[str]


class Match(Struct):
    entry: Version
    stale: Staleness | None
    history: list[Version] | None  # if it was asked for


class Recalled(Struct):
    matches: list[Match]
    has_more: bool
    obstacle: Obstacle | None


class Recall(Request[Recalled]):
    SECONDS = RELAY_SECONDS
    query: str = ""
    paths: Sequence[str] = ()
    limit: int = 20
    with_history: bool = False


class Applicant(Struct):
    """A machine that awaits approval for a room."""

    email: str
    fingerprint: str
    room: str
    is_own: bool  # it is in the name of this machine's person


class MemoryStatus(Struct):
    is_sealed: bool
    entries: int
    queued: int
    forged: int
    unreadable: int  # for want of a key
    applicants: list[Applicant]
    obstacle: Obstacle | None
    error: str  # of the last attempt to reach the relay


class GetMemoryStatus(Request[MemoryStatus]):
    pass
