"""The task board, and the policies."""

from typing import Literal

from msgspec import Struct

from knoot.api.base import Act, Request
from knoot.api.chat import Background
from knoot.core.teamwork.view_types import Caveat, Change, TaskView
from knoot.core.teamwork_state import Chapter, Policy

Outcome = Literal["done", "fail", "stop", "cancel", "retry", "accept"]


class Board(Struct):
    policy: Policy
    tasks: list[TaskView]
    online: bool


class GetBoard(Request[Board]):
    SECONDS = 30  # it first looks for what git has merged
    shows: Literal["", "titles", "bodies"] = ""  # what its caller will print of the tasks


class Story(Struct):
    task: TaskView
    chapters: list[Chapter]
    tree: str  # on this machine, if there is one
    output: str  # the file here that has what its setup, check or submit command failed with


class GetStory(Request[Story]):
    SECONDS = 30
    task: str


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
    caveats: list[Caveat] = []


class AddTasks(Act[Added]):
    """All or nothing."""

    tasks: list[NewTask]
    thread: str = ""
    skips_known: bool = False  # one whose id and title are on the board already


class TaskChanged(Struct):
    task: TaskView
    change: Change
    background: Background | None = None  # for whoever has claimed it
    absent: dict[str, str] = {}  # and by task, the branches with work that their checkout lacks
    feedback: str = ""
    is_noted: bool = False  # a bot's word counts only when its turn has ended
    caveats: list[Caveat] = []


class EditTask(Act[TaskChanged]):
    """What is None stays."""

    task: str
    title: str | None = None
    body: str | None = None
    after: list[str] | None = None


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
