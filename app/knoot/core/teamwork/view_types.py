"""Asks and tasks as their readers see them. `views` makes these, and `view_text` words them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from knoot.core.teamwork_state import Call, Status, Work


class ReplyView(Struct):
    id: str
    to: str
    author: str
    person: bool
    question: str
    status: Literal["answered", "waiting", "missing", "cancelled", "left", "failed"]
    reason: str  # that the log gives, if it has left or failed
    is_asleep: bool  # it is idle, and this ask cannot wake it
    text: str | None


class AskView(Struct, rename={"sender": "from"}):
    ask: str
    thread: str
    sender: str
    deadline: datetime
    outcome: Literal["open", "complete", "timeout", "cancelled"]
    replies: list[ReplyView]
    missing: list[str]


ShownStatus = Status | Literal["failed", "blocked"]
Action = Literal[
    "added",
    "bid",
    "assigned",
    "edited",
    "claimed",
    "finished",
    "failed",
    "stopped",
    "accepted",
    "cancelled",
    "retried",
]
# What an assignment took a task out of, to put it back on the board.
Interrupted = Literal["", "parked", "review", "held"]


class Change(Struct):
    """What the log's event says. Its own class would load all the others into each command."""

    action: Action
    by: str
    task: str
    note: str = ""
    score: float = 0
    automatic: bool = False
    assignee: str = ""
    parked: bool = False
    was: Interrupted = ""
    holder: str = ""  # whose work it ended
    unlocked: list[str] = []  # the tasks that waited for nothing else
    held_up: list[str] = []  # those that go on waiting for it


class Progress(Struct):
    """Who has a task, or what it waits for."""

    worker: str  # who holds it, or ended it
    call: Call | None
    absent_assignee: str  # for want of whom it is open to others
    is_asleep: bool  # whoever it is offered to is idle, and it cannot wake them
    unmet: dict[str, str]  # the status of each task that it waits for, to start or to land
    uncommitted: list[str]  # the tasks whose work it needs committed, but in their own checkout
    is_checking: bool
    is_stopped: bool  # it is parked because a person stopped it, and not for its failures
    left_by: str  # or because this member, whose it was, lost access
    work: Work | None


class TaskView(Struct):
    id: str
    title: str
    body: str
    status: ShownStatus
    ready: bool
    progress: Progress
    after: list[str]
    skills: list[str]
    assignee: str | None
    holder: str | None
    expires: datetime | None
    failures: int
    bids: dict[str, float]
    note: str | None
    thread: str | None
    added_by: str
    branch: str | None
    commit: str | None
    check: Literal["passed", "failed"] | None
    landed: str | None  # a commit of the main line that has its work
    kept: list[str]  # branches of other attempts, which do not land by themselves


class Caveat(Struct):
    """What became of a message that its sender may not expect, or why an answer may be slow."""

    kind: Literal[
        "chain_stopped",
        "unknown",
        "away",
        "asleep",
        "no_listener",
        "listeners_asleep",
        "answered",
        "late",
        "to_session",
        "to_person",
    ]
    names: list[str] = []
    hops: int = 0  # after which a chain is stopped
    instead: list[str] = []  # names that may have been meant
