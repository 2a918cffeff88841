"""What a bot host and the daemon tell each other, and what a bot's owner approves."""

from typing import Literal

from msgspec import Struct

from knoot.api.base import Done, Request
from knoot.api.chat import Background
from knoot.api.work import Source
from knoot.core.teamwork_state import Cause, Work

# The session id of a hook that the host sends for an agent that has none.
STAND_IN = "stand-in"


class Assignment(Struct, kw_only=True):
    """What a turn for a task has besides."""

    grant: int = 0  # the number of its hold
    title: str
    name: str  # of its files on this machine
    tree: str = ""  # the id of the checkout that the bot's own workspace is in
    builders: list[str] = []  # the keys of others whose unlanded work it builds on
    sources: tuple[Source, ...] = ()  # of the tasks that it is after, and of its last attempt
    rejection: Literal["", "conflict", "check"] = ""  # of that attempt, by the merge queue
    feedback: str = ""  # on it, from a person


class Job(Struct, kw_only=True):
    """What one turn is for. A `mention` has no ticket, and a `lead` is asked to assign a task."""

    id: str
    kind: Literal["ticket", "question", "mention", "told", "task", "lead"]
    about: str
    repo: str = ""
    thread: str
    sender: str
    text: str
    message: int = 0
    cause: Cause
    guests: list[str] = []  # those in its chain besides the owner
    keys: list[str] = []  # that signed for it
    stall_seconds: float = 0
    task: Assignment | None = None
    workspace: str = ""  # in its task's tree. Empty for the bot's own


class Errand(Struct, frozen=True):
    """A result of the bot's that is still to be pushed, or submitted."""

    task: str
    title: str
    name: str
    work: Work
    is_done: bool
    submits: bool


class Approval(Struct):
    id: str
    bot: str
    request: str  # all of it, as the owner has to see it


class BotStatus(Struct):
    handle: str = ""
    error: str = ""  # that keeps it from running
    job: Job | None = None
    is_withdrawn: bool = False  # the job is no longer wanted
    is_asking: bool = False
    needs: list[tuple[Source, ...]] = []  # work to fetch, and to say of whether a task can start
    errands: list[Errand] = []


class HostStatus(Struct):
    version: int
    bots: dict[str, BotStatus]
    verdicts: dict[str, bool] = {}  # by approval


class Poll(Request[HostStatus]):
    """Sent again as soon as it is answered, which is how the daemon knows that the host lives."""

    SECONDS = None
    host: str
    bots: list[str]  # those to prefer come first
    running: dict[str, Job]  # for a daemon that has started since
    approvals: list[Approval]
    seen: int  # the version that the host has, or -1


class StayConnected(Request[Done]):
    """Never answered. A host keeps it open, so that its death is known at once."""

    SECONDS = None
    host: str


class ReportReadiness(Request[Done]):
    bot: str
    sources: tuple[Source, ...]
    obstacle: str


class ReportErrand(Request[Done]):
    bot: str
    task: str
    work: Work  # as it is now
    problem: str


class Approvals(Struct):
    waiting: list[Approval]


class ListApprovals(Request[Approvals]):
    ancestors: list[int]  # the caller's processes, among which there must be no bot's agent


class AnswerApproval(Request[Done]):
    ancestors: list[int]
    id: str
    is_allowed: bool


# What a host asks and reports during a turn. Of a turn that is over, nothing is recorded.


class TurnId(Struct):
    bot: str
    job: str


class ReportProcess(Request[Done]):
    turn: TurnId
    process: int  # the agent's


class Briefing(Struct):
    """For the prompt. It lacks the words of anyone whom the bot may not hear."""

    handle: str
    teammates: dict[str, str]  # by handle: what each is for
    background: Background
    newest: int  # the thread's last message


class GetBriefing(Request[Briefing]):
    turn: TurnId
    heard: int  # the last message that the agent's session has had


class HookStatus(Struct):
    is_known: bool = False  # to be installed in the agent
    has_fired: bool = False  # before a tool


class CheckHook(Request[HookStatus]):
    turn: TurnId


class HookVerdict(Struct):
    verdict: Literal["ask", "allow"] | None = None  # None if it left the call to the host


class GetHookVerdict(Request[HookVerdict]):
    turn: TurnId
    call_id: str


class DeferredCall(Struct):
    """One that the hook refused until the owner has approved it."""

    kind: str
    tool: str
    arguments: str  # the agent's own JSON


class Deferred(Struct):
    calls: list[DeferredCall] = []


class TakeDeferred(Request[Deferred]):
    turn: TurnId


class AllowDeferred(Request[Done]):
    turn: TurnId
    call: DeferredCall


class ReportStep(Request[Done]):
    turn: TurnId
    kind: str  # of tool
    path: str = ""


class OpenApproval(Request[Done]):
    turn: TurnId
    approval: Approval


class CloseApproval(Request[Done]):
    turn: TurnId
    id: str


class StopAsOwner(Request[Done]):
    """Through the log, so that the job goes to no other bot."""

    turn: TurnId


class ReportAnswer(Request[Done]):
    """Its agent has answered, and that is on the disk."""

    turn: TurnId


class Result(Struct):
    outcome: Literal["done", "review", "fail"]
    reply: str = ""  # the agent's
    why: str = ""  # it is not done, in knoot's words
    work: Work | None = None


class FinishTurn(Request[Done]):
    """Answered once the result is on the daemon's disk, or the relay's. It may be repeated."""

    turn: TurnId
    result: Result
