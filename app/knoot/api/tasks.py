"""The task board, and the policies."""

from typing import Literal

from msgspec import Struct

from knoot.api.base import Act, Request
from knoot.api.chat import Background
from knoot.core.teamwork.view_types import TaskView
from knoot.core.teamwork_state import Policy

Action = Literal["bid", "assigned", "claimed", "finished", "failed", "cancelled", "retried"]
Outcome = Literal["done", "fail", "cancel", "retry"]


class Board(Struct):
    policy: Policy
    tasks: list[TaskView]
    online: bool


class GetBoard(Request[Board]):
    pass


class NewTask(Struct):
    title: str
    id: str = ""
    after: list[str] = []
    skills: list[str] = []
    assignee: str = ""
    status: Literal["waiting", "done", "cancelled"] = "waiting"
    body: str = ""


class Added(Struct):
    tasks: list[TaskView]


class AddTasks(Act[Added]):
    """All or nothing."""

    tasks: list[NewTask]
    thread: str = ""
    skips_known: bool = False  # one whose id and title are on the board already


class Change(Struct):
    """What the log's event says. Its own class would load all the others into each command."""

    action: Action
    by: str
    note: str = ""
    score: float = 0
    automatic: bool = False
    assignee: str = ""
    parked: bool = False


class TaskChanged(Struct):
    task: TaskView
    change: Change
    background: Background | None = None  # for whoever has claimed it


class ClaimTask(Act[TaskChanged]):
    task: str = ""  # by default, the first that the caller may


class Bid(Act[TaskChanged]):
    task: str
    score: float | None = None  # by default, the automatic one


class Assign(Act[TaskChanged]):
    task: str
    to: str


class Conclude(Act[TaskChanged]):
    task: str
    outcome: Outcome
    note: str = ""


class PolicyChanged(Struct):
    policy: Policy
    absent: str  # a session that it names, and that is not here


class SetPolicy(Act[PolicyChanged]):
    setting: str
    value: str
