"""What a host and its daemon tell each other."""

from typing import Any, Literal

from msgspec import Struct

from knoot.bots.config import Bot
from knoot.core.teamwork_state import Cause

# The session id of a hook that the host sends for an agent that has none.
STAND_IN = "stand-in"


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


class Approval(Struct):
    id: str
    bot: str
    request: str  # all of it, as the owner has to see it


class Attending(Struct):
    """Sent again as soon as it is answered, which is how the daemon knows that the host lives."""

    host: str
    bots: list[Bot]  # those to prefer come first
    running: dict[str, Job] = {}  # for a daemon that has started since
    approvals: list[Approval] = []
    seen: int = -1


class BotStatus(Struct):
    """Of one bot."""

    handle: str = ""
    problem: str = ""
    job: Job | None = None
    is_withdrawn: bool = False  # the job is no longer wanted
    is_asking: bool = False


class Orders(Struct):
    version: int
    bots: dict[str, BotStatus]
    verdicts: dict[str, bool] = {}  # by approval


class Report(Struct, kw_only=True):
    """Of a job. Each action has its own answer."""

    bot: str
    job: str
    action: Literal[
        "material", "started", "step", "approval", "hooked", "stop", "done", "failed",
        "verdict", "referred", "approved",
    ]  # fmt: skip
    text: str = ""  # a reply, a reason, a kind of tool, or a call's id
    call: dict[str, Any] = {}  # one that the hook referred
    path: str = ""
    process: int = 0
    heard: int = 0  # the last message that its session has heard
    approval: Approval | None = None
