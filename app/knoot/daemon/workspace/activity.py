"""The tool calls that are open on this machine, and those that were lately."""

import asyncio
import sys
import time
from collections import deque
from collections.abc import Iterator
from enum import Enum, auto
from itertools import chain, takewhile

from msgspec import Struct

from knoot.core.state import Party
from knoot.git.files import Stamp
from knoot.git.pathspec import Pathspecs
from knoot.shell.effects import How

MAX_OPEN = 200  # of one session
MAX_ENDED = 500
MAX_JOBS = 20
# A client that is killed never says that its call is over.
MAX_OPEN_NS = 3_600 * 10**9
MAX_SILENCE_NS = 30 * 10**9
# Linux dates files by this clock, which lags the real one by a few milliseconds.
_FILE_CLOCK = 5 if sys.platform == "linux" else time.CLOCK_REALTIME


class Kind(Enum):
    EDIT = auto()  # an edit tool
    COMMAND = auto()  # a shell command whose writes are all listed
    UNREADABLE = auto()  # one that may write anything
    REFUSED = auto()
    EDITOR = auto()  # a person's


class Activity(Struct, eq=False):
    session: str
    agent: str
    kind: Kind
    began: int  # nanoseconds, as files are dated
    party: Party
    call: str = ""
    signature: int = 0  # finds the call again if its client gives it no id
    ended: int | None = None
    heard: int = 0  # of an editor: when its person's command last called
    was_refused: bool = False
    is_doubtful: bool = False  # its agent has gone on to other calls, so it may well be over
    has_landed: bool = False  # its client has said that it ran
    targets: dict[str, Stamp] = {}  # as they were before it
    touches: dict[str, How] = {}  # those, and ignored files too
    mentions: dict[str, Stamp] = {}  # if it is unreadable: as they were
    unlogged: dict[str, Stamp] = {}  # those with no write on record yet
    reverts: set[str] = set()  # its session's own files that git may put back
    discards: list[Pathspecs] = []  # whatever git may put back or remove
    reads: dict[str, bool] = {}
    heads: dict[str, str] = {}  # by each tree it runs in: HEAD before it
    surveyed: set[str] = set()  # the trees where it may write of its own
    saved: set[str] = set()  # the trees that were saved before it
    runs_git: bool = False
    brings_commits: bool = False
    stashes: bool = False
    outlives_call: bool = False
    is_turn_over: bool = False  # of a job
    next_survey: int = 0

    @property
    def is_command(self) -> bool:
        return self.kind in (Kind.COMMAND, Kind.UNREADABLE)

    def is_script_in(self, root: str) -> bool:
        return self.kind is Kind.UNREADABLE and root in self.heads

    def spans(self, since: int, until: int) -> bool:
        return self.began <= until and (self.ended is None or since <= self.ended)


class Activities:
    def __init__(self) -> None:
        self._open: dict[str, list[Activity]] = {}
        self._ended: deque[Activity] = deque(maxlen=MAX_ENDED)
        self._began = time.time_ns()
        self.jobs: deque[Activity] = deque(maxlen=MAX_JOBS)  # ended, but may have left one running
        # While one of these is open, a file can change at any moment.
        self.loose: set[Activity] = set()

    def __iter__(self) -> Iterator[Activity]:
        return chain(self._ended, *self._open.values())

    @property
    def known_since(self) -> int:
        return (len(self._ended) == MAX_ENDED and self._ended[0].ended) or self._began

    def begin(self, activity: Activity) -> Activity:
        mine = self._open.setdefault(activity.session, [])
        mine.append(activity)
        if activity.kind in (Kind.UNREADABLE, Kind.REFUSED):
            self.loose.add(activity)
        if len(mine) > MAX_OPEN:
            self.end(mine[0])
        return activity

    def end(self, activity: Activity) -> None:
        if activity.ended is None:
            activity.ended = time.time_ns()
            self._ended.append(activity)
            if activity.outlives_call:
                self.jobs.append(activity)
            self.loose.discard(activity)
            self._open[activity.session].remove(activity)
            if not self._open[activity.session]:
                del self._open[activity.session]

    def end_turn(self, session: str) -> None:
        for job in self.jobs:
            job.is_turn_over |= job.session == session

    def end_forgotten(self) -> None:
        now = time.time_ns()
        for activity in list(self):
            patience = MAX_SILENCE_NS if activity.kind is Kind.EDITOR else MAX_OPEN_NS
            if now - max(activity.began, activity.heard) > patience:
                self.end(activity)

    def since(self, moment: int) -> list[Activity]:
        """Those that were still open then, or have begun since."""
        ended = takewhile(lambda x: (x.ended or 0) >= moment, reversed(self._ended))
        return [*ended, *self.open()]

    def running_at(self, moment: int, *kinds: Kind) -> list[Activity]:
        return [x for x in self if x.kind in kinds and x.spans(moment, moment)]

    def open_of(self, session: str) -> list[Activity]:
        return list(self._open.get(session, ()))

    def open(self) -> list[Activity]:
        return [activity for activities in self._open.values() for activity in activities]

    def edits_of(self, real_path: str) -> list[Activity]:
        """The open calls of edit tools that were let through to a file."""
        return [x for x in self.open() if x.kind is Kind.EDIT and real_path in x.targets]

    def find(self, session: str, call: str, signature: int) -> Activity | None:
        alike = [x for x in reversed(self._open.get(session, ())) if x.signature == signature]
        return next((x for x in alike if x.call == call), alike[0] if alike else None)


async def after_tick(moment: int) -> None:
    """Return once whatever changes a file is sure to date it later than `moment`."""
    for _ in range(20):
        if time.clock_gettime_ns(_FILE_CLOCK) > moment:
            return
        await asyncio.sleep(0.001)


def file_time() -> int:
    """The earliest date that a file changed from now on can get."""
    return time.clock_gettime_ns(_FILE_CLOCK)
