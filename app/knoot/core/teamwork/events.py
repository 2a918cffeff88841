"""What teamwork puts in the log. This is also the stored and the HTTP form: docs/protocol.md."""

from datetime import datetime
from typing import Literal

from knoot.core.events import Notice, SessionEvent
from knoot.core.narrate import because
from knoot.core.proofs import Proofs
from knoot.core.teamwork.view_text import for_whom
from knoot.core.teamwork_state import NOBODY, Actor, Call, Cause, Policy, Tag, Task
from knoot.core.text import listing, quote, word

MAX_HOPS = 4
AskOutcome = Literal["complete", "timeout", "cancelled"]


class TurnStarted(SessionEvent, kw_only=True):
    by_person: bool = False
    cause: Cause | None = None

    def sentence(self) -> str:
        return f"{self.handle} started a turn"


class TurnFinished(SessionEvent, kw_only=True):
    """Also logged when only `wakers` changes."""

    outcome: str
    wakers: list[str] = []

    def sentence(self) -> str:
        how = "" if self.outcome == "finished" else f" ({because(self.outcome)})"
        return f"{self.handle} is idle{how}" + ", and can be woken" * bool(self.wakers)


class TeamEvent(Notice, kw_only=True):
    by: Actor = NOBODY
    thread: str = ""


class Introduced(TeamEvent, kw_only=True):
    tag: Tag

    def sentence(self) -> str:
        listens = ", and listens to chat" * self.tag.listens
        return f"{self.by.handle} is {quote(self.tag.description)}{listens}"


class PolicySet(TeamEvent, kw_only=True):
    policy: Policy

    def sentence(self) -> str:
        responder, allocation = self.policy.responder, self.policy.allocation
        return f"{self.by.handle} set responder {responder}, allocation {allocation}"


class HoldsRenewed(TeamEvent, kw_only=True):
    busy_for: float = 0

    def sentence(self) -> str:
        return f"{self.by.handle} made progress"


class StepTaken(TeamEvent, kw_only=True):
    kind: str
    target: str = ""  # a path

    def sentence(self) -> str:
        return f"{self.by.handle}: {word(self.kind)}" + f" {word(self.target)}" * bool(self.target)


class TurnStopped(TeamEvent, kw_only=True):
    bot: Actor

    def sentence(self) -> str:
        return f"{self.by.handle} stopped the turn of {self.bot.handle}"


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

    def sentence(self) -> str:
        verb = f"asked {self.to[0].handle}" if self.ask else "said"
        return f"{self.by.handle} {verb} in {self.thread}: {quote(self.text)}"


class ChainStopped(TeamEvent, kw_only=True):
    untold: list[str]

    def sentence(self) -> str:
        return (
            f"the chain stopped after {MAX_HOPS} agent-to-agent turns without a person: "
            f"{listing(self.untold, 5)} will not be told until one speaks"
        )


class TicketEvent(TeamEvent, kw_only=True):
    ticket: str


class TicketWidened(TicketEvent, kw_only=True):
    def sentence(self) -> str:
        return f"any listener may now answer {self.ticket}"


class TicketTaken(TicketEvent, kw_only=True):
    seconds: float

    def sentence(self) -> str:
        return f"{self.by.handle} took message {self.ticket}"


class TicketPassed(TicketEvent, kw_only=True):
    reason: str

    def sentence(self) -> str:
        return f"{self.by.handle} did not answer {self.ticket}: {self.reason}"


class TicketClosed(TicketEvent, kw_only=True):
    """With no answer."""

    reason: str

    def sentence(self) -> str:
        return f"{self.ticket} goes unanswered: {self.reason}"


# Asks


class AskEvent(TeamEvent, kw_only=True):
    ask: str


class AskOpened(AskEvent, kw_only=True):
    """Its questions follow."""

    deadline: datetime
    cause: Cause
    parent: str = ""
    depth: int = 1

    def sentence(self) -> str:
        return f"{self.by.handle} opened the ask {self.ask}"


class QuestionFailed(AskEvent, kw_only=True):
    question: str
    reason: str
    proofs: Proofs = ()

    def sentence(self) -> str:
        return f"{self.by.handle} did not answer {self.question}: {self.reason}"


class AskFinished(AskEvent, kw_only=True):
    outcome: AskOutcome
    missing: list[str] = []

    def sentence(self) -> str:
        how = {"complete": "is complete", "timeout": "timed out", "cancelled": "was cancelled"}
        missing = f", with no reply from {listing(self.missing, 16)}" * bool(self.missing)
        return f"{self.by.handle}'s ask {self.ask} {how[self.outcome]}{missing}"


# Tasks


class TaskAdded(TeamEvent, kw_only=True):
    added: Task

    def sentence(self) -> str:
        return f"{self.by.handle} added task {self.added.id}: {quote(self.added.title)}"


class TaskEvent(TeamEvent, kw_only=True):
    task: str

    def _did(self, verb: str, note: str = "") -> str:
        return f"{self.by.handle} {verb} task {self.task}" + f": {quote(note)}" * bool(note)


class TaskReady(TaskEvent, kw_only=True):
    """Logged again whenever it changes who may claim it."""

    call: Call

    def sentence(self) -> str:
        return f"task {self.task} is ready {for_whom(self.call)}"


class TaskBid(TaskEvent, kw_only=True):
    score: float
    automatic: bool = False

    def sentence(self) -> str:
        return self._did(f"bid {self.score:g} for") + " (automatic)" * self.automatic


class TaskAssigned(TaskEvent, kw_only=True):
    assignee: str
    cause: Cause

    def sentence(self) -> str:
        return f"{self._did('assigned')} to {word(self.assignee or 'nobody')}"


class TaskDeclined(TaskEvent, kw_only=True):
    note: str

    def sentence(self) -> str:
        return self._did("declined", self.note)


class TaskClaimed(TaskEvent, kw_only=True):
    seconds: float

    def sentence(self) -> str:
        return self._did("claimed")


class TaskDone(TaskEvent, kw_only=True):
    note: str = ""

    def sentence(self) -> str:
        return self._did("finished", self.note)


class TaskFailed(TaskEvent, kw_only=True):
    note: str = ""
    was_taken: bool = False  # its holder did not say so: it left, or made no progress
    parked: bool = False

    def sentence(self) -> str:
        return self._did("failed", self.note) + "; it is parked for a person" * self.parked


class TaskCancelled(TaskEvent, kw_only=True):
    note: str = ""

    def sentence(self) -> str:
        return self._did("cancelled", self.note)


class TaskRetried(TaskEvent, kw_only=True):
    cause: Cause = Cause()

    def sentence(self) -> str:
        return f"{self.by.handle} put task {self.task} back on the board"
