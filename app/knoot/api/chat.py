"""The repository's chat, and asking teammates."""

from typing import Literal

from msgspec import Struct

from knoot.api.base import Act, Request
from knoot.core.proofs import Proofs
from knoot.core.teamwork.view_types import AskView, Caveat, Change, TaskView

ASK_SECONDS = 300
Where = Literal["thread", "subthread", "new"]


class Said(Struct, rename={"sender": "from"}):
    seq: int
    thread: str
    sender: str
    text: str
    proofs: Proofs = ()
    person: bool = False


class WhiteboardLine(Struct):
    handle: str
    status: str
    doing: str
    person: bool = False


class Background(Struct):
    """What a participant needs to know as it starts on a message or a task."""

    thread: str = ""  # empty unless it is new to the reader
    recap: list[Said] = []
    related: list[Said] = []
    whiteboard: list[WhiteboardLine] = []


class Posted(Struct):
    thread: str | None
    message: int | None = None  # None while it is queued for the relay
    ask: str | None = None
    to: list[str] = []
    caveats: list[Caveat] = []
    session: str = ""  # that the caller was taken for


class Say(Act[Posted]):
    text: str
    thread: str = ""
    where: Where = "thread"
    reply_to: int = 0


class Question(Struct):
    to: str
    text: str


class Ask(Act[Posted]):
    questions: list[Question]
    thread: str = ""
    where: Where = "thread"
    seconds: float = ASK_SECONDS
    expects_reply: bool = True


class Reply(Act[Posted]):
    text: str
    to: str = ""  # a ticket, an ask or a question; needed only if several are owed


class CancelAsk(Act[AskView]):
    ask: str


class CollectReplies(Request[AskView]):
    """Wait for an ask to end."""

    SECONDS = None
    ask: str


class Introduction(Struct):
    handle: str
    description: str
    skills: tuple[str, ...]
    listens: bool


class Introduce(Act[Introduction]):
    """What is None stays as it was."""

    description: str | None = None
    skills: list[str] | None = None
    listens: bool | None = None


class Stopped(Struct):
    tasks: list[tuple[Change, TaskView]]  # that are parked by it


class StopTurn(Act[Stopped]):
    """Of a bot, on whichever machine it runs."""

    bot: str
    thread: str = ""  # only its work there
