"""A repository's state and log, arranged for drawing. No I/O."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from knoot.core import conflicts, handles
from knoot.core import events as e
from knoot.core.foresight import BranchesCompared, FootprintChanged, FootprintDropped
from knoot.core.needs.rules import NeedsMarked, NeedsReported
from knoot.core.state import BOT, Lease, Session, State, fold
from knoot.core.teamwork import events as team

MAX_SESSIONS = 50
MAX_FILES = 20  # of one session
MAX_ALL_FILES = 100  # shared evenly among the sessions that are shown
MAX_CONTENDED = 6
SPARK_HOURS = 24
_TONES: dict[type[e.Event], str] = {
    **dict.fromkeys((e.ClaimDenied, e.DoubleClaim, e.Deadlock), "bad"),
    **dict.fromkeys((e.Overlap, e.ClaimTaken, e.ClaimAwaited), "warn"),
    **dict.fromkeys((e.ClaimAcquired, e.PathFreed), "good"),
    **dict.fromkeys((e.ClaimRenewed, e.SessionActive, e.MailRead), "quiet"),
    **dict.fromkeys((team.TurnStarted, team.TurnFinished), "quiet"),
    **dict.fromkeys((team.HoldsRenewed, team.LandingHeld), "quiet"),
    **dict.fromkeys((team.TaskInReview, team.TaskReturned, team.TaskFailed), "warn"),
    **dict.fromkeys((team.TaskDelayed, team.TaskStopped, team.TaskOrphaned, team.WorkKept), "warn"),
    team.TaskLanded: "good",
    **dict.fromkeys((NeedsReported, NeedsMarked), "quiet"),
    **dict.fromkeys((FootprintChanged, FootprintDropped, BranchesCompared), "quiet"),
    **dict.fromkeys((e.Message, team.Posted), "mail"),
}


@dataclass(frozen=True)
class Hold:
    lease: int
    path: str
    seconds: float
    expires: datetime
    waiters: list[str]
    branch: str
    is_subagents: bool


@dataclass(frozen=True)
class Presence:
    handle: str
    author: str
    client: str
    branch: str
    intent: str
    idle_since: datetime | None
    holds: list[Hold]
    waits: list[str]
    more_files: int  # that it holds or waits for


@dataclass(frozen=True)
class Recipients:
    sessions: list[tuple[str, str]]  # each one's handle, and the address that reaches it alone
    people: list[str]


@dataclass
class RepoSummary:
    sessions: int
    held: int
    waiting: int
    last: datetime | None = None
    hourly: list[int] = field(default_factory=list)  # percent of the busiest hour, oldest first


def tone(event: e.Event) -> str:
    if isinstance(event, BranchesCompared) and any(x.clashes for x in event.verdicts):
        return "warn"
    return _TONES.get(type(event), "plain")


def presence(state: State, now: datetime, person: str, file: str) -> list[Presence]:
    """`person` comes first, with every file; then those who hold or wait for something.

    With `file`, only those who hold or wait for that one.
    """

    def is_chosen(session: Session) -> bool:
        return person.casefold() in (session.handle.casefold(), session.author.casefold())

    def is_shown(path: str) -> bool:
        return not file or fold(path) == fold(file)

    sessions = _sessions_at(state, file) if file else [*state.sessions.values()]
    sessions.sort(key=lambda x: (not is_chosen(x), not x.held, not x.awaited, x.started))
    views, sessions = [], sessions[:MAX_SESSIONS]
    share = min(
        MAX_FILES, MAX_ALL_FILES // max(1, sum(bool(x.held or x.awaited) for x in sessions))
    )
    for session in sessions:
        most = None if is_chosen(session) else share
        keys = sorted(session.held & {fold(file)} if file else session.held)
        keys.sort(key=lambda key: key not in state.waits)
        leases = [x for key in keys[:most] for x in state.leases[key] if x.session == session.key]
        holds = [
            Hold(
                x.id, x.path, x.seconds, x.expires, waiters(state, x), x.place.branch, x.agent != ""
            )
            for x in leases
        ]
        waits = sorted({x.path for x in state.waits_of(session) if is_shown(x.path)})
        views.append(
            Presence(
                handle=session.handle,
                author=session.author,
                client=session.client,
                branch=session.place.branch,
                intent=session.intent,
                idle_since=session.seen if session.has_gone_quiet(now) else None,
                holds=holds,
                waits=waits[:most],
                more_files=len(keys) + len(waits) - len(keys[:most]) - len(waits[:most]),
            )
        )
    return views


def _sessions_at(state: State, file: str) -> list[Session]:
    stakes = [*state.leases.get(fold(file), ()), *state.waits.get(fold(file), ())]
    return [state.sessions[key] for key in dict.fromkeys(x.session for x in stakes)]


def persons(state: State, members: Iterable[str], chosen: str) -> list[str]:
    """What the log can be filtered by. A member may be in it without ever having had a handle."""
    authors = (person.author for person in state.handles.values())
    return sorted({*state.handles, *authors, *members, chosen} - {""})


def recipients(state: State, members: Iterable[str]) -> Recipients:
    """A bot reads no mail."""
    present = sorted(x.handle for x in state.sessions.values() if x.client != BOT)
    return Recipients([(x, handles.of_one(state, x)) for x in present], sorted(members))


def waiters(state: State, lease: Lease) -> list[str]:
    """In the order of the queue."""
    waits = (x for x in state.waits.get(fold(lease.path), ()) if conflicts.blocks(lease, x))
    return list(dict.fromkeys(state.sessions[x.session].handle for x in waits))


def summary(state: State) -> RepoSummary:
    waiting = sum(bool(session.awaited) for session in state.sessions.values())
    return RepoSummary(len(state.sessions), len(state.leases), waiting)


def hourly(times: Iterable[float], now: datetime) -> list[int]:
    counts = Counter(int((now.timestamp() - at) // 3600) for at in times)
    hours = [counts[ago] for ago in reversed(range(SPARK_HOURS))]
    return [-(-100 * number // max(*hours, 1)) for number in hours]


def contended(events: Sequence[e.Event], clashing: Counter[str]) -> list[tuple[str, int, int]]:
    """Paths by how often they were fought over, each with its percentage of the worst."""
    kinds = (e.ClaimDenied, e.DoubleClaim, e.Overlap)
    paths = Counter(event.path for event in events if isinstance(event, kinds))
    ranked = (paths + clashing).most_common(MAX_CONTENDED)
    return [(path, number, 100 * number // ranked[0][1]) for path, number in ranked]
