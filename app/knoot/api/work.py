"""A task's work as a bot's host and the merge queue see it, and what the queue reports."""

from typing import Literal

from msgspec import Struct

from knoot.api.base import Act, Done, Request
from knoot.core.teamwork_state import Status

# Who had a part in it, by their signatures: this machine's owner alone, others whom the machine
# knows, or someone else.
Standing = Literal["own", "known", "unknown"]


class Source(Struct, frozen=True, kw_only=True):
    """The work of a task, for another attempt or task to start from, or for the queue to land."""

    task: str
    branch: str = ""
    commit: str = ""
    landed: str = ""  # a commit of the main line that is said to have it
    standing: Standing = "unknown"
    is_reviewed: bool = False  # a person made it, or has accepted it
    is_pushed: bool = False
    title: str = ""  # this and the next are empty unless the listener may hear them
    summary: str = ""


class Entry(Struct, kw_only=True):
    """A task, to the merge queue."""

    work: Source
    title: str
    status: Status
    grant: int
    name: str  # of its files on this machine
    awaits_landing: bool
    waits_for: dict[str, Status]
    was_returned: bool  # by the queue, since a person last looked
    is_uncommitted: bool
    is_guests: bool  # its maker acted on someone else's word
    is_submitted: bool


class Queue(Struct):
    entries: list[Entry]  # each after those that it depends on
    abandoned: dict[str, str]  # by commit: the task, of work that is not to land as it is
    landed: int  # how many tasks have
    position: int
    online: bool


class GetQueue(Request[Queue]):
    SECONDS = 60
    names: tuple[
        str, ...
    ] = ()  # ids or branches of tasks to list, whether or not they await landing
    follows: bool = False  # first look for what git has merged, and tidy up after it
    after: int = -1  # with a position, it waits a while for the log to move on from there


class Turn(Struct):
    refusal: str = ""  # who has it instead


class HoldLanding(Act[Turn]):
    """With no relay to ask, nobody is known to have the turn."""

    seconds: float  # none gives it up


class ReportLanding(Act[Done]):
    task: str
    grant: int
    outcome: Literal["landed", "conflict", "check", "review", "delayed"]
    commit: str = ""
    note: str = ""
