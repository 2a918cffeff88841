"""The picture of who held what when: a lane for each session. No I/O."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import chain, islice
from typing import NamedTuple

from knoot.core import events as e
from knoot.core.state import Lease, Session, State, Wait, fold

TYPES = ("claim_acquired", "claim_released", "claim_denied", "double_claim", "overlap")
LONGEST = timedelta(hours=1)
SHORTEST = timedelta(seconds=30)
MAX_LANES = 50
ENOUGH_LANES = 12  # past these, a session needs to hold or wait for something to have one
MAX_ROWS = 4  # of bars within a lane; further holds are drawn over the others
MAX_SHAPES = 100  # of each kind, shared evenly among the lanes
MAX_STAKES = 600  # that are looked at, likewise
NARROWEST = 0.6  # percent, so that a hold of a moment can be seen

Meeting = e.ClaimDenied | e.DoubleClaim | e.Overlap
_Over = e.ClaimReleased | Meeting


class Span(NamedTuple):
    since: datetime
    until: datetime
    path: str
    kind: str  # released, open or awaited


class Present(NamedTuple):
    """A session that holds or waits for something."""

    handle: str
    spans: list[Span]  # no more than can be drawn, those that are waited for first
    stakes: int


@dataclass(frozen=True)
class Snapshot:
    """Unlike the state, it holds still while a thread reads it."""

    now: datetime
    present: dict[str, Present]  # by session; first the waiters, and those whom they wait for
    left_out: set[str]  # the rest of the holders and waiters


class Bar(NamedTuple):
    path: str
    left: float
    width: float
    row: int
    kind: str


class Mark(NamedTuple):
    left: float
    is_refusal: bool
    sentence: str
    others: int  # too close to it to be drawn


@dataclass(frozen=True)
class Lane:
    id: str  # a handle may have been another session's within the hour
    handle: str
    bars: list[Bar]
    marks: list[Mark]
    strip: list[tuple[float, float]]  # when it had the holds that get no bar: left and width
    in_strip: int
    meetings: int

    @property
    def rows(self) -> int:
        return max((bar.row for bar in self.bars), default=0) + 1


@dataclass
class Timeline:
    start: datetime
    end: datetime
    lanes: list[Lane] = field(default_factory=list)
    left_out: int = 0
    active_left_out: int = 0  # those of them that hold or wait for something

    def percent(self, moment: datetime) -> float:
        """Of the way from start to end, to a tenth."""
        if moment <= self.start:
            return 0
        return min(1000, round((moment - self.start) / (self.end - self.start) * 1000)) / 10


@dataclass
class _Past:
    """What the log has of one session."""

    handle: str
    last: datetime
    releases: list[e.ClaimReleased] = field(default_factory=list)
    meetings: list[Meeting] = field(default_factory=list)


def snapshot(state: State, file: str, now: datetime) -> Snapshot:
    """With `file`, of that one alone. Its cost does not grow with the files that are held."""

    def keys_of(keys: set[str]) -> set[str]:
        return keys & {fold(file)} if file else keys

    def urgency(session: Session) -> tuple[bool, float]:
        is_calm = not keys_of(session.awaited) and awaited.isdisjoint(session.held)
        return is_calm, -session.started.timestamp()

    def present(session: Session) -> Present:
        held, waits = keys_of(session.held), keys_of(session.awaited)
        keys = dict.fromkeys(islice(chain(waits, held & awaited, held), MAX_STAKES // len(shown)))
        stakes: list[Lease | Wait] = []
        for key in keys:
            stakes += [*state.waits.get(key, ()), *state.leases.get(key, ())]
        spans = [
            Span(x.since, now, x.path, "open" if isinstance(x, Lease) else "awaited")
            for x in stakes
            if x.session == session.key
        ]
        return Present(session.handle, spans, max(len(spans), len(held) + len(waits)))

    awaited = keys_of({*state.waits})
    active = [x for x in state.sessions.values() if keys_of(x.held) or keys_of(x.awaited)]
    active.sort(key=urgency)
    shown = active[:MAX_LANES]
    return Snapshot(now, {x.key: present(x) for x in shown}, {x.key for x in active[MAX_LANES:]})


def draw(events: Sequence[e.Event], seen: Snapshot) -> Timeline | None:
    """The last hour in which anything happened. None if nothing ever has."""
    over = [x for x in events if isinstance(x, _Over)]
    if not over and not seen.present:
        return None
    end = seen.now if seen.present else over[-1].ts
    earliest = end - LONGEST
    pasts = _pasts(x for x in over if x.ts > earliest)
    gone = [x for x in pasts if x not in seen.present and x not in seen.left_out]
    gone.sort(key=lambda session: pasts[session].last, reverse=True)
    latest = gone[: max(0, ENOUGH_LANES - len(seen.present))]
    lanes = seen.present | {session: Present(pasts[session].handle, [], 0) for session in latest}

    acquired = {x.seq: x.ts for x in events if isinstance(x, e.ClaimAcquired)}
    spans = {session: [*present.spans] for session, present in lanes.items()}
    meetings = {x: pasts[x].meetings if x in pasts else [] for x in lanes}
    for session in lanes.keys() & pasts:
        spans[session] += [
            Span(acquired.get(x.lease, events[0].ts), x.ts, x.path, "released")
            for x in reversed(pasts[session].releases)
        ]
    starts = [x.since for x in chain(*spans.values())] + [x[0].ts for x in meetings.values() if x]
    length = min(LONGEST, max(SHORTEST, (end - min(starts)) * 1.04))

    picture, most = Timeline(end - length, end), MAX_SHAPES // max(len(lanes), MAX_ROWS)
    # By name within each of the two groups, so that lanes keep their places.
    for session in sorted(lanes, key=lambda x: (x not in seen.present, lanes[x].handle, x)):
        present, shown, rest = lanes[session], spans[session][:most], spans[session][most:]
        lane = Lane(
            id=f"{zlib.crc32(session.encode()):x}",
            handle=present.handle,
            bars=_bars(picture, shown),
            marks=_marks(picture, meetings[session], most),
            strip=_strip(picture, rest),
            in_strip=len(rest) + present.stakes - len(present.spans),
            meetings=len(meetings[session]),
        )
        picture.lanes.append(lane)
    picture.active_left_out = len(seen.left_out)
    picture.left_out = len(seen.left_out) + len(gone) - len(latest)
    return picture


def _pasts(events: Iterable[_Over]) -> dict[str, _Past]:
    pasts: dict[str, _Past] = {}
    for event in events:
        by = event.second if isinstance(event, e.Encounter) else event
        if (past := pasts.get(by.session)) is None:
            past = pasts[by.session] = _Past(by.handle, event.ts)
        past.last = event.ts
        if isinstance(event, e.ClaimReleased):
            past.releases.append(event)
        else:
            past.meetings.append(event)
    return pasts


def _extent(picture: Timeline, span: Span) -> tuple[float, float]:
    left = min(picture.percent(span.since), 100 - NARROWEST)
    return left, round(max(NARROWEST, picture.percent(span.until) - left), 1)


def _bars(picture: Timeline, spans: Iterable[Span]) -> list[Bar]:
    bars: list[Bar] = []
    ends = [0.0] * MAX_ROWS
    for span in sorted(spans):
        left, width = _extent(picture, span)
        row = next((x for x in range(MAX_ROWS) if ends[x] <= left), len(bars) % MAX_ROWS)
        ends[row] = max(ends[row], left + width)
        bars.append(Bar(span.path, left, width, row, span.kind))
    return bars


def _strip(picture: Timeline, spans: Iterable[Span]) -> list[tuple[float, float]]:
    runs: list[list[float]] = []
    for left, width in sorted(_extent(picture, span) for span in spans):
        if not runs or left > runs[-1][1] + NARROWEST:
            runs.append([left, left])
        runs[-1][1] = max(runs[-1][1], left + width)
    return [(left, round(right - left, 1)) for left, right in runs]


def _marks(picture: Timeline, meetings: Sequence[Meeting], most: int) -> list[Mark]:
    """If there are too many, one stands for all in its stretch: the last, or the last refusal."""
    stretches: dict[int, list[Meeting]] = {}
    for at, event in enumerate(meetings):
        key = at if len(meetings) <= most else int(picture.percent(event.ts) * most / 100.1)
        stretches.setdefault(key, []).append(event)
    marks = []
    for stretch in stretches.values():
        refusals = [event for event in stretch if not isinstance(event, e.Overlap)]
        last = (refusals or stretch)[-1]
        left, others = picture.percent(last.ts), len(stretch) - 1
        marks.append(Mark(left, bool(refusals), last.narrate(), others))
    return marks
