"""Mail: messages between sessions, and the notices that knoot sends them."""

from datetime import datetime

from msgspec import Struct

from knoot.api.base import Request
from knoot.api.chat import Background
from knoot.core.receipts import Delivery
from knoot.core.state import Letter, Party, Place
from knoot.core.teamwork.view_types import AskView, TaskView


class Mail(Struct):
    """A letter, with how things stand as it is read."""

    letter: Letter
    now: datetime
    place: Place  # the reader's
    holder: Party | None = None  # who has since claimed the file that it says is free
    is_reserved: bool = False  # they have not claimed it yet, but it is their turn
    ask: AskView | None = None  # that it is about
    task: TaskView | None = None
    background: Background | None = None


class Inbox(Struct):
    mail: list[Mail]  # most urgent first


class ReadInbox(Request[Inbox]):
    pass


class WaitForMail(Request[Inbox]):
    """Until some is urgent. The inbox is empty if the time is up first."""

    timeout: float | None = None

    @property
    def duration(self) -> float | None:
        return self.timeout


class Sent(Struct, rename={"sender": "from"}, omit_defaults=True):
    idle: list[str]
    sender: str
    to: list[str]
    waiting: bool  # for a reader who is away
    queued: bool  # for the relay
    waits_for: str = ""
    alone: str = ""

    @property
    def delivery(self) -> Delivery:
        return Delivery(self.to, self.idle, self.waits_for, self.alone)


class SendMail(Request[Sent]):
    to: str
    text: str
