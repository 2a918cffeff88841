"""Who is in a repository, and the files that they hold."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from knoot.api.base import Done, Request


class HeldFile(Struct):
    path: str
    branch: str
    expires: datetime
    seconds_left: int


class SessionView(Struct):
    handle: str
    id: str  # empty unless it is on this machine
    name: str
    author: str
    client: str
    branch: str
    this_checkout: bool
    intent: str
    started: datetime
    age_seconds: int
    held: list[HeldFile]
    description: str
    skills: tuple[str, ...]
    listens: bool
    idle: bool
    wakeable: bool
    tasks: list[str]
    waiting_for: list[str]
    plan: str | None


class PersonView(Struct):
    """One who has introduced themselves."""

    handle: str
    author: str
    description: str


class Overview(Struct):
    repo: str
    online: bool
    people: list[PersonView]
    seq: int
    sessions: list[SessionView]


class Who(Request[Overview]):
    pass


class Watch(Request[Overview]):
    """`Who`, once the log has gone past `after` or the time is up."""

    after: int
    timeout: float

    @property
    def duration(self) -> float:
        return self.timeout


class FreedFile(Struct):
    path: str
    holder: str


class Released(Struct):
    files: list[FreedFile]


class Release(Request[Released]):
    paths: Sequence[str] = ()  # by default, all that the caller holds
    force: bool = False  # also those that others hold


class EndOwnSession(Request[Done]):
    """The one that the daemon began for `Origin.own_session`."""
