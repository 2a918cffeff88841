"""What participants may ask of the log."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from knoot.core.commands import MAX_LEASE_SECONDS, Command
from knoot.core.gateway_state import Via
from knoot.core.names import Commit
from knoot.core.proofs import Proofs
from knoot.core.teamwork_state import Cause, Phase, Tag, Word, Words, Work

Seconds = Annotated[float, Meta(gt=0, le=MAX_LEASE_SECONDS)]
Text = Annotated[str, Meta(max_length=100_000)]
Grant = Annotated[int, Meta(ge=0, lt=2**31)]
Outcome = Literal["done", "review", "fail", "stop", "cancel", "retry", "accept"]
TurnState = Literal["started", "finished", "interrupted", "failed"]


class Act(Command, kw_only=True):
    """By a session or, with none, by the person who uses that name."""

    session: Word = ""
    name: Word = ""
    proofs: Proofs = ()  # one for each of its texts


class Introduce(Act, kw_only=True):
    tag: Tag


class Turn(Act, kw_only=True):
    """Yields events only for what is news."""

    state: TurnState
    by_person: bool = False  # it started with something that a person typed
    cause: Cause | None = None  # a bot says which of the messages that wait for it this is for
    thread: Word = ""  # and where that is
    wakers: Words = []  # the members whose messages can wake it now


class Progress(Act, kw_only=True):
    busy_for: Annotated[float, Meta(ge=0, le=MAX_LEASE_SECONDS)] = 0  # an open call's time left
    phase: Phase = ""


class Step(Act, kw_only=True):
    """What a bot is doing just now."""

    thread: Word
    kind: Word
    path: Word = ""


class StopTurn(Act, kw_only=True):
    bot: Word
    thread: Word = ""  # only its work there


class SetPolicy(Act, kw_only=True):
    setting: Word
    value: Word


class Speak(Act, kw_only=True):
    thread: Word = ""
    where: Literal["thread", "subthread", "new"] = "thread"


class Say(Speak, kw_only=True):
    text: Text
    reply_to: Annotated[int, Meta(ge=0, lt=2**62)] = 0
    via: Via | None = None  # a gateway passes it on for a member


class Query(Struct, frozen=True):
    to: Word
    text: Text


class Inquire(Speak, kw_only=True):
    questions: Annotated[list[Query], Meta(max_length=1_000)]
    seconds: Seconds = 300
    expects_reply: bool = True


class Reply(Act, kw_only=True):
    text: Text
    to: Word = ""  # a ticket, an ask or a question; needed only if several are owed


class DeclineTask(Act, kw_only=True):
    """It will not claim a task that is meant for it."""

    task: Word
    reason: Word


class Decline(Act, kw_only=True):
    """It will not answer a ticket or a question after all."""

    to: Word
    reason: Word


class CancelAsk(Act, kw_only=True):
    ask: Word


class TakeTicket(Act, kw_only=True):
    ticket: Word
    seconds: Seconds


class Draft(Struct, omit_defaults=True):
    title: Text
    id: Word = ""
    after: Words = []
    skills: Words = []
    assignee: Word = ""
    status: Literal["waiting", "done", "cancelled"] = "waiting"
    body: Text = ""


class Assigning(Act, kw_only=True):
    bots: Words = []  # of its sender's machine, which can be named before they have ever run


class AddTasks(Assigning, kw_only=True):
    """All or nothing."""

    tasks: Annotated[list[Draft], Meta(max_length=10_000)]
    thread: Word = ""
    seconds: Seconds = 600
    skips_known: bool = False  # one whose id and title are on the board already


class EditTask(Act, kw_only=True):
    """Its title and body are signed as one, so they come together."""

    task: Word
    text: tuple[Text, Text] | None = None
    after: Words | None = None


class ClaimTask(Act, kw_only=True):
    task: Word = ""  # by default, the first that it may
    seconds: Seconds = 600
    tree: Word = ""  # the working tree that it would be done in
    branch: Word = ""  # of a tree of its own


class ResumeTask(Act, kw_only=True):
    """Its hold has lapsed, but its turn is still running."""

    task: Word
    grant: Grant
    seconds: Seconds


class Bid(Act, kw_only=True):
    task: Word
    score: Annotated[float, Meta(ge=0, le=10**9)] | None = None  # None: the automatic one


class Assign(Assigning, kw_only=True):
    task: Word
    to: Word


class Conclude(Act, kw_only=True):
    task: Word
    outcome: Outcome
    note: Text = ""
    work: Work | None = None  # if it names a hold, it may come after that has ended


class ReviseWork(Act, kw_only=True):
    """A result has been committed, pushed or submitted since."""

    task: Word
    work: Work


class DelayTask(Act, kw_only=True):
    """Says why it is not starting or landing."""

    task: Word
    reason: Text


class Land(Act, kw_only=True):
    """What came of merging a task's work."""

    task: Word
    grant: Grant
    outcome: Literal["landed", "conflict", "check", "review"]
    commit: Commit = ""  # of the main line
    note: Text = ""


class HoldLanding(Act, kw_only=True):
    """Takes or renews the turn to move the main line. With no seconds, it gives that up."""

    clone: Word
    seconds: Annotated[float, Meta(ge=0, le=600)]


class JoinChannel(Act, kw_only=True):
    """This machine is its gateway."""

    platform: Word
    channel: Word
    label: Word


class LeaveChannel(Act, kw_only=True):
    platform: Word
    channel: Word


class OfferLink(Act, kw_only=True):
    """Whichever gateway shows the secret that has this digest may speak for the member."""

    check: Word


class LinkAccount(Act, kw_only=True):
    platform: Word
    account: Word
    label: Word
    key: Word  # that signed the offer
    secret: Word


class UnlinkAccounts(Act, kw_only=True):
    pass


class Settle(Command, kw_only=True):
    """Issued by the relay: whatever follows from the last events, or from the time."""

    is_resuming: bool = False  # it has been away, and news of progress may still be on its way


TeamCommand = (
    Introduce
    | Turn
    | Progress
    | Step
    | StopTurn
    | SetPolicy
    | Say
    | Inquire
    | Reply
    | Decline
    | DeclineTask
    | CancelAsk
    | TakeTicket
    | AddTasks
    | EditTask
    | ClaimTask
    | ResumeTask
    | Bid
    | Assign
    | Conclude
    | ReviseWork
    | DelayTask
    | Land
    | HoldLanding
    | JoinChannel
    | LeaveChannel
    | OfferLink
    | LinkAccount
    | UnlinkAccounts
)
