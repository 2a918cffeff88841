"""The live state of teamwork. What was said is not here: it is paged from the log."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from knoot.core.durations import NEVER
from knoot.core.names import Commit, RepoPath
from knoot.core.proofs import Proofs

AWAY = "away "  # starts the id of a person, which is also their mailbox

Word = Annotated[str, Meta(max_length=256)]
Words = Annotated[list[Word], Meta(max_length=100)]
# What a holder waits for: a person, or its own result to be committed and checked.
Phase = Literal["", "person", "check"]
Status = Literal["waiting", "ready", "held", "review", "done", "landed", "cancelled", "parked"]
OVER: tuple[Status, ...] = ("done", "landed", "cancelled")

MAX_SUMMARY_CHARS = 2_000
MAX_UNCOMMITTED = 100


class Actor(Struct, frozen=True):
    """A participant: a session or bot by its key, or a person by their mailbox."""

    id: str
    handle: str
    author: str

    @property
    def is_person(self) -> bool:
        return self.id.startswith(AWAY)

    def is_same(self, other: "Actor") -> bool:
        """A person has one name at the console, and may have another on each machine."""
        is_one_member = self.is_person and other.is_person and self.author == other.author
        return self.id == other.id or is_one_member

    @property
    def sure_name(self) -> str:
        """One that means it and no namesake: a person's address, or a session's numbered handle."""
        is_numbered = self.handle.rpartition("-")[2].isdecimal()
        return self.author if self.is_person else self.handle + "-1" * (not is_numbered)


NOBODY = Actor("", "knoot", "")


class Tag(Struct, frozen=True, omit_defaults=True):
    """How a participant introduces itself."""

    description: Annotated[str, Meta(max_length=500)] = ""
    skills: Annotated[tuple[Word, ...], Meta(max_length=20)] = ()
    listens: bool = False  # it competes to answer what is said to nobody in particular
    proofs: Proofs = ()  # of the description


class Cause(Struct, frozen=True, omit_defaults=True):
    """What led to a turn."""

    senders: tuple[str, ...] = ()  # every member in the chain, from the one who started it
    hops: int = 0  # turns that one agent has started in another since a person spoke
    proofs: Proofs = ()  # of a message; or of a task, and of each step that has passed it on


class Policy(Struct, frozen=True, omit_defaults=True):
    responder: str = "race"
    allocation: str = "free"
    window: float = 20  # seconds for bids, and for a preferred responder to take a ticket


class Hold(Struct, omit_defaults=True):
    """The right to a ticket, a task or the main line. Only progress renews it."""

    by: Actor
    seconds: float
    expires: datetime
    phase: Phase = ""

    @classmethod
    def starting(cls, by: Actor, seconds: float, now: datetime) -> "Hold":
        return cls(by, seconds, now + timedelta(seconds=seconds))


class Note(Struct, omit_defaults=True):
    """A participant's line on a thread's whiteboard."""

    by: Actor
    at: datetime
    doing: str = ""
    outcome: str = ""
    step: str = ""  # a bot's latest: a kind of tool, and a path
    senders: tuple[str, ...] = ()  # whose words `doing` may hold


class Thread(Struct, omit_defaults=True):
    id: str
    title: str
    by: Actor
    at: datetime  # of its last message
    parent: str = ""
    messages: int = 0
    notes: dict[str, Note] = {}  # by participant


class Ticket(Struct, kw_only=True, omit_defaults=True):
    """A message that is owed one answer."""

    id: str
    message: int
    thread: str
    text: str
    sender: Actor
    cause: Cause
    since: datetime  # when it last became free to take
    reader: Actor | None = None  # whom it names
    named: str = ""  # the one session that may take it
    twins: str = ""  # if that is a bot, its name: the same bot on another machine may too
    follows: str = ""  # if it names nobody, the session that was answering in its thread
    expects_reply: bool = True
    is_widened: bool = False  # those who come first have had their time
    hold: Hold | None = None
    passed: list[str] = []  # those who had it and did not answer


class Question(Struct, omit_defaults=True):
    id: str
    message: int
    to: Actor
    text: str
    is_seen: bool = False
    is_overtaken: bool = False  # something else has been put to its reader in the thread since
    outcome: str = ""  # `answered`, or why there will be no answer
    reply: str = ""
    proofs: Proofs = ()  # of the reply, or of why there is none


class Ask(Struct, kw_only=True, omit_defaults=True):
    id: str
    by: Actor
    thread: str
    cause: Cause
    opened: datetime = NEVER
    deadline: datetime
    parent: str = ""  # the ask that its asker was answering
    depth: int = 1
    questions: list[Question] = []
    outcome: Literal["", "complete", "timeout", "cancelled"] = ""


class Call(Struct, frozen=True, omit_defaults=True):
    """Who may claim a task that is ready."""

    mode: Literal["open", "offer", "bids", "lead"]
    to: Actor | None = None
    until: datetime | None = None


class Work(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The result of one hold of a task. The code itself moves only by git."""

    grant: Annotated[int, Meta(ge=0, lt=2**31)] = 0  # the number of that hold
    summary: Annotated[str, Meta(max_length=MAX_SUMMARY_CHARS)] = ""
    branch: Word = ""
    commit: Commit = ""  # empty if it changed nothing
    check: Literal["", "passed", "failed"] = ""
    tree: Word = ""  # the working tree that has `uncommitted`
    uncommitted: Annotated[tuple[RepoPath, ...], Meta(max_length=MAX_UNCOMMITTED)] = ()
    is_pushed: bool = False
    submission: Literal["", "due", "made", "failed"] = ""  # by its bot's `--submit` command
    landed: Commit = ""  # a commit of the main line that has it
    rejection: Literal["", "conflict", "check"] = ""  # why the merge queue sent it back
    proofs: Proofs = ()  # by its maker, then whoever accepted it

    @property
    def text(self) -> str:
        """What is signed."""
        return f"{self.branch}\n{self.commit}\n{self.summary}"

    @property
    def is_unlanded(self) -> bool:
        return bool(self.uncommitted or (self.commit and not self.landed))


class Feedback(Struct, frozen=True, omit_defaults=True):
    """What a person said on sending a task back."""

    text: str
    proofs: Proofs = ()


class Chapter(Struct, frozen=True):
    at: datetime
    text: str


class Task(Struct, kw_only=True, omit_defaults=True):
    id: str
    title: str
    body: str = ""
    by: Actor
    cause: Cause
    seconds: float  # how long an offer of it stands
    after: list[str] = []
    skills: list[str] = []
    thread: str = ""
    assignee: str = ""  # a session's handle, or a person's address
    # Then it is theirs, however long they take, until a person assigns it otherwise.
    is_for_a_person: bool = False
    handoffs: int = 0
    status: Status = "waiting"
    since: datetime = NEVER  # when that last changed
    call: Call | None = None
    bids: dict[str, float] = {}  # by handle, earliest first
    passed: list[str] = []  # handles that failed it, or let an offer of it lapse
    hold: Hold | None = None
    failures: int = 0
    last: str = ""  # the handle that last worked on it
    note: str = ""  # how that ended
    delay: str = ""  # why it is not starting or landing just now
    grant: int = 0  # the number of its latest hold
    granted: datetime | None = None
    branch: str = ""  # of that hold, if knoot made one
    lapsed: str = ""  # who had that hold, if it was taken from them and nothing has happened since
    work: Work | None = None  # the result that counts, or that the next attempt goes on from
    kept: list[Work] = []  # results that came too late, and those of failed attempts
    feedback: Feedback | None = None
    returns: int = 0  # by the merge queue, since a person last looked
    story: list[Chapter] = []
    left_by: str = ""  # the member who lost access while it was theirs, if it still awaits a person

    def __post_init__(self) -> None:
        self.is_for_a_person |= "@" in self.assignee  # which is all that earlier logs have

    @property
    def text(self) -> str:
        """What is signed."""
        return task_text(self.title, self.body)

    @property
    def is_done(self) -> bool:
        return self.status in ("done", "landed")

    @property
    def is_over(self) -> bool:
        return self.status in OVER

    @property
    def person(self) -> str:
        """The address of the member who holds it in person, or is assigned it."""
        if self.hold and self.hold.by.is_person:
            return self.hold.by.author
        return self.assignee if self.is_for_a_person else ""

    def is_held_by(self, actor: Actor) -> bool:
        return self.hold is not None and self.hold.by.is_same(actor)

    @property
    def awaits_landing(self) -> bool:
        return self.status == "done" and self.work is not None and self.work.is_unlanded


def task_text(title: str, body: str) -> str:
    """A title has one line, so no two tasks give the same."""
    return f"{title}\n{body}" if body else title


class Teamwork(Struct, omit_defaults=True):
    policy: Policy = field(default_factory=Policy)
    tags: dict[str, Tag] = {}  # by participant
    people: dict[str, str] = {}  # by a handle that a person has acted under: their address
    causes: dict[str, Cause] = {}  # by session
    given: dict[str, str] = {}  # by session: the last thing to answer that it heard of, and has not
    turns: dict[str, str] = {}  # by bot: the thread that its turn is for
    threads: dict[str, Thread] = {}  # least recently used first
    tickets: dict[str, Ticket] = {}
    asks: dict[str, Ask] = {}  # finished ones stay a while, for late replies
    tasks: dict[str, Task] = {}  # in the order they were added
    held_tasks: set[str] = set()  # saves looking at every task on every tool call
    tasks_added: int = 0
    landing: Hold | None = None  # the turn to move the main line. Its holder's id names a clone

    def open_asks(self) -> list[Ask]:
        return [ask for ask in self.asks.values() if not ask.outcome]

    def tasks_of(self, holder: str) -> list[Task]:
        held = (self.tasks[task_id] for task_id in sorted(self.held_tasks))
        return [task for task in held if task.hold and task.hold.by.id == holder]

    def tickets_of(self, holder: str) -> list[Ticket]:
        return [x for x in self.tickets.values() if x.hold and x.hold.by.id == holder]

    def held_by(self, holder: str) -> list[Ticket | Task]:
        return [*self.tickets_of(holder), *self.tasks_of(holder)]

    def questions_for(self, participant: str) -> list[tuple[Ask, Question]]:
        """Those that someone is still waiting for it to answer."""
        return [
            (ask, question)
            for ask in self.open_asks()
            for question in ask.questions
            if question.to.id == participant and not question.outcome
        ]

    def is_asking(self, participant: str) -> bool:
        return any(ask.by.id == participant for ask in self.open_asks())
