"""What teamwork puts in the log. This is also the stored and the HTTP form: docs/protocol.md."""

from datetime import datetime
from typing import Literal

from knoot.core.events import Notice, SessionEvent
from knoot.core.proofs import Proofs
from knoot.core.teamwork_state import NOBODY, Actor, Call, Cause, Policy, Tag, Task

AskOutcome = Literal["complete", "timeout", "cancelled"]


class TurnStarted(SessionEvent, kw_only=True):
    by_person: bool = False
    cause: Cause | None = None


class TurnFinished(SessionEvent, kw_only=True):
    """Also logged when only `wakers` changes."""

    outcome: str
    wakers: list[str] = []


class TeamEvent(Notice, kw_only=True):
    by: Actor = NOBODY
    thread: str = ""


class Introduced(TeamEvent, kw_only=True):
    tag: Tag


class PolicySet(TeamEvent, kw_only=True):
    policy: Policy


class HoldsRenewed(TeamEvent, kw_only=True):
    busy_for: float = 0


class StepTaken(TeamEvent, kw_only=True):
    kind: str
    target: str = ""  # a path


class TurnStopped(TeamEvent, kw_only=True):
    bot: Actor


# Chat


class Posted(TeamEvent, kw_only=True):
    """The first with a thread's id opens the thread."""

    text: str
    parent: str = ""  # of the thread that it opens
    reply_to: int = 0
    answers: str = ""  # a ticket or a question
    to: list[Actor] = []
    # Who owes an answer: one of the listeners, each of `to`, or nobody, as they are only told.
    owed: Literal["", "listener", "named", "told"] = ""
    ask: str = ""  # that it is a question of
    cause: Cause = Cause()


class ChainStopped(TeamEvent, kw_only=True):
    untold: list[str]


class TicketEvent(TeamEvent, kw_only=True):
    ticket: str


class TicketWidened(TicketEvent, kw_only=True):
    pass


class TicketTaken(TicketEvent, kw_only=True):
    seconds: float


class TicketPassed(TicketEvent, kw_only=True):
    reason: str


class TicketClosed(TicketEvent, kw_only=True):
    """With no answer."""

    reason: str


# Asks


class AskEvent(TeamEvent, kw_only=True):
    ask: str


class AskOpened(AskEvent, kw_only=True):
    """Its questions follow."""

    deadline: datetime
    cause: Cause
    parent: str = ""
    depth: int = 1


class QuestionFailed(AskEvent, kw_only=True):
    question: str
    reason: str
    proofs: Proofs = ()


class AskFinished(AskEvent, kw_only=True):
    outcome: AskOutcome
    missing: list[str] = []


# Tasks


class TaskAdded(TeamEvent, kw_only=True):
    added: Task


class TaskEvent(TeamEvent, kw_only=True):
    task: str


class TaskReady(TaskEvent, kw_only=True):
    """Logged again whenever it changes who may claim it."""

    call: Call


class TaskBid(TaskEvent, kw_only=True):
    score: float
    automatic: bool = False


class TaskAssigned(TaskEvent, kw_only=True):
    assignee: str
    cause: Cause


class TaskDeclined(TaskEvent, kw_only=True):
    note: str


class TaskClaimed(TaskEvent, kw_only=True):
    seconds: float


class TaskDone(TaskEvent, kw_only=True):
    note: str = ""


class TaskFailed(TaskEvent, kw_only=True):
    note: str = ""
    was_taken: bool = False  # its holder did not say so: it left, or made no progress
    parked: bool = False


class TaskCancelled(TaskEvent, kw_only=True):
    note: str = ""


class TaskRetried(TaskEvent, kw_only=True):
    cause: Cause = Cause()


KnownTeamEvent = (
    TurnStarted
    | TurnFinished
    | Introduced
    | PolicySet
    | HoldsRenewed
    | StepTaken
    | TurnStopped
    | Posted
    | ChainStopped
    | TicketWidened
    | TicketTaken
    | TicketPassed
    | TicketClosed
    | AskOpened
    | QuestionFailed
    | AskFinished
    | TaskAdded
    | TaskReady
    | TaskBid
    | TaskAssigned
    | TaskDeclined
    | TaskClaimed
    | TaskDone
    | TaskFailed
    | TaskCancelled
    | TaskRetried
)
