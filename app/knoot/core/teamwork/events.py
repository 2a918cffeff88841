"""What teamwork puts in the log, as it is stored and served. See docs/reference/protocol.md."""

from datetime import datetime
from typing import Literal

from knoot.core.events import Notice, SessionEvent
from knoot.core.gateway_state import Gateway, Link, Offer, Via
from knoot.core.narrate import because
from knoot.core.proofs import Proofs
from knoot.core.teamwork.view_text import assigned, called, ending_work, for_whom
from knoot.core.teamwork.view_types import Interrupted
from knoot.core.teamwork_state import (
    NOBODY,
    Actor,
    Call,
    Cause,
    Feedback,
    Phase,
    Policy,
    Tag,
    Task,
    Work,
)
from knoot.core.text import SHORT_ID, listing, quote, word

MAX_HOPS = 4
AskOutcome = Literal["complete", "timeout", "cancelled"]


class TurnStarted(SessionEvent, kw_only=True):
    by_person: bool = False
    cause: Cause | None = None
    thread: str = ""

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
    phase: Phase = ""

    def sentence(self) -> str:
        doing = {"person": "is waiting for a person", "check": "is having its work checked"}
        return f"{self.by.handle} {doing.get(self.phase, 'made progress')}"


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
    is_late: bool = False  # whoever asked that question had stopped waiting
    to: list[Actor] = []
    # Who owes an answer: one of the listeners, each of `to`, or nobody, as they are only told.
    owed: Literal["", "listener", "named", "told"] = ""
    ask: str = ""  # that it is a question of
    cause: Cause = Cause()
    via: Via | None = None

    def sentence(self) -> str:
        by, *to = (called(x.handle, x.is_person) for x in (self.by, *self.to))
        verb = f"asked {to[0]}" if self.ask else "said"
        return f"{by} {verb} in {self.thread}: {quote(self.text)}"


class ChainStopped(TeamEvent, kw_only=True):
    untold: list[str]

    def sentence(self) -> str:
        return (
            f"the chain stopped after {MAX_HOPS} agent-to-agent turns without a person: "
            f"{listing(self.untold, 5)} will not get this until a person posts"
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


# Gateways


class ChannelJoined(TeamEvent, kw_only=True):
    gateway: Gateway

    def sentence(self) -> str:
        return f"{word(self.gateway.author)} joined the chat to {_channel(self.gateway)}"


class ChannelLeft(TeamEvent, kw_only=True):
    gateway: Gateway

    def sentence(self) -> str:
        return f"the chat no longer goes to {_channel(self.gateway)}"


class LinkOffered(TeamEvent, kw_only=True):
    offer: Offer

    def sentence(self) -> str:
        return f"{word(self.author)} made a code to link a chat account"


class AccountLinked(TeamEvent, kw_only=True):
    link: Link

    def sentence(self) -> str:
        link = self.link
        return f"{word(link.label)} on {word(link.platform)} now speaks for {word(link.member)}"


class AccountsUnlinked(TeamEvent, kw_only=True):
    member: str
    key_id: str = ""  # only those that this key made

    def sentence(self) -> str:
        which = " that an ended key had linked" * bool(self.key_id)
        return f"no chat account{which} speaks for {word(self.member)} any more"


def _channel(gateway: Gateway) -> str:
    return f"{word(gateway.label)} on {word(gateway.platform)}"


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


PassedOn = (  # by a gateway
    Posted | TicketTaken | TicketPassed | TicketClosed | ChainStopped | TurnStopped | AskFinished
)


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
    was: Interrupted = ""
    is_for_a_person: bool = False

    def __post_init__(self) -> None:
        self.is_for_a_person |= "@" in self.assignee  # which is all that earlier logs have

    def sentence(self) -> str:
        return f"{self.by.handle} {assigned(self.task, self.assignee, self.was)}"


class TaskDeclined(TaskEvent, kw_only=True):
    note: str

    def sentence(self) -> str:
        return self._did("declined", self.note)


class TaskDelayed(TaskEvent, kw_only=True):
    reason: str

    def sentence(self) -> str:
        return f"task {self.task} is held up: {quote(self.reason)}"


class TaskEdited(TaskEvent, kw_only=True):
    title: str
    body: str
    after: list[str]
    cause: Cause

    def sentence(self) -> str:
        return self._did("edited")


class TaskClaimed(TaskEvent, kw_only=True):
    seconds: float
    branch: str = ""
    is_resumed: bool = False  # the hold that lapsed goes on, under the same number

    def sentence(self) -> str:
        where = f" on {word(self.branch)}" * bool(self.branch)
        return self._did("went on with" if self.is_resumed else "claimed") + where


class TaskRetried(TaskEvent, kw_only=True):
    cause: Cause = Cause()
    feedback: Feedback | None = None

    def sentence(self) -> str:
        note = f": {quote(self.feedback.text, 500)}" if self.feedback else ""
        return f"{self.by.handle} put task {self.task} back on the board{note}"


# How a task ends


class TaskOutcome(TaskEvent, kw_only=True):
    note: str = ""


class TaskDone(TaskOutcome, kw_only=True):
    work: Work | None = None

    def sentence(self) -> str:
        return self._did("finished", self.note) + _where(self.work)


class TaskInReview(TaskOutcome, kw_only=True):
    work: Work | None = None

    def sentence(self) -> str:
        return self._did("asks for a review of", self.note) + _where(self.work)


class TaskAccepted(TaskOutcome, kw_only=True):
    proofs: Proofs = ()

    def sentence(self) -> str:
        return self._did("accepted", self.note)


class TaskFailed(TaskOutcome, kw_only=True):
    was_taken: bool = False  # its holder did not say so: it left, or made no progress
    parked: bool = False
    work: Work | None = None

    def sentence(self) -> str:
        parked = "; it is parked for a person" * self.parked
        return self._did("failed", self.note) + _where(self.work) + parked


class TaskStopped(TaskOutcome, kw_only=True):
    """By a person. It is parked, and that is no failure of its holder's."""

    holder: str

    def sentence(self) -> str:
        return f"{self._did('stopped', self.note)}{ending_work(self.holder)}; it is parked"


class TaskOrphaned(TaskOutcome, kw_only=True):
    """The member who held it, or was assigned it, may no longer use the repository."""

    member: str
    parked: bool = False  # not if it was going nowhere anyway

    def sentence(self) -> str:
        parked = "; it is parked for a person" * self.parked
        return f"{word(self.member)} lost access, so task {self.task} is unassigned{parked}"


class TaskCancelled(TaskOutcome, kw_only=True):
    holder: str = ""  # if someone else had it

    def sentence(self) -> str:
        return self._did("cancelled", self.note) + ending_work(self.holder)


class WorkKept(TaskOutcome, kw_only=True):
    work: Work

    def sentence(self) -> str:
        late = f"{self.by.handle} no longer held task {self.task}, so its work will not land"
        return late + _where(self.work)


class WorkRevised(TaskOutcome, kw_only=True):
    work: Work

    def sentence(self) -> str:
        how = {"made": "was submitted", "failed": "could not be submitted"}
        usual = "was pushed" if self.work.is_pushed else "was committed"
        return f"the work of task {self.task} {how.get(self.work.submission, usual)}" + _where(
            self.work
        )


class TaskLanded(TaskOutcome, kw_only=True):
    commit: str

    def sentence(self) -> str:
        return f"task {self.task} is on the main line, at {word(self.commit[:SHORT_ID])}"


class TaskReturned(TaskOutcome, kw_only=True):
    """By the merge queue."""

    rejection: Literal["", "conflict", "check"] = ""
    for_review: bool = False

    def sentence(self) -> str:
        review = "; it is for a person to review" * self.for_review
        return f"task {self.task} did not land: {quote(self.note)}{review}"


class LandingHeld(TeamEvent, kw_only=True):
    seconds: float  # none, if the turn is given up

    def sentence(self) -> str:
        return f"{self.by.handle} {'is' if self.seconds else 'has finished'} landing"


def _where(work: Work | None) -> str:
    if not (work and work.commit):
        return ""
    facts = [word(work.branch or "no branch"), word(work.commit[:SHORT_ID])]
    facts += [f"check {work.check}"] * bool(work.check) + ["not committed"] * bool(work.uncommitted)
    return f" ({', '.join(facts)})"
