"""The picture of who held what when: a lane for each session. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from knoot.core import events as e

TYPES = ("claim_acquired", "claim_released", "claim_denied", "double_claim", "overlap")
LONGEST = timedelta(hours=1)
SHORTEST = timedelta(seconds=30)
MAX_LANES = 12
MAX_ROWS = 4  # of bars within a lane; further holds are drawn over the others
MAX_SHAPES = 80  # of each kind in a lane
NARROWEST = 0.6  # percent, so that a hold of a moment can be seen


@dataclass(frozen=True)
class Held:
    """A lease that is still live."""

    lease: int
    session: str
    handle: str
    path: str
    since: datetime


@dataclass(frozen=True)
class Bar:
    path: str
    left: float
    width: float
    row: int
    is_open: bool


@dataclass(frozen=True)
class Mark:
    left: float
    is_refusal: bool
    sentence: str


@dataclass
class Lane:
    handle: str
    bars: list[Bar] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return max((bar.row for bar in self.bars), default=0) + 1


@dataclass(frozen=True)
class Timeline:
    start: datetime
    end: datetime
    lanes: list[Lane]

    def percent(self, moment: datetime) -> float:
        return round(100 * min(1, max(0, (moment - self.start) / (self.end - self.start))), 1)


def draw(events: Sequence[e.Event], live: Sequence[Held], now: datetime) -> Timeline | None:
    """The last hour in which anything happened. None if nothing ever has."""
    acquired = {x.seq: x.ts for x in events if isinstance(x, e.ClaimAcquired)}
    spans = [
        (Held(x.lease, x.session, x.handle, x.path, acquired.get(x.lease, events[0].ts)), x.ts)
        for x in events
        if isinstance(x, e.ClaimReleased)
    ]
    spans += [(held, now) for held in live]
    meetings = [x for x in events if isinstance(x, e.ClaimDenied | e.DoubleClaim | e.Overlap)]
    if not spans and not meetings:
        return None

    end = max([*(until for _, until in spans), *(x.ts for x in meetings)])
    spans = sorted((x for x in spans if x[1] > end - LONGEST), key=lambda span: span[0].since)
    meetings = [x for x in meetings if x.ts > end - LONGEST]
    first = min([*(held.since for held, _ in spans), *(x.ts for x in meetings)])
    length = min(LONGEST, max(SHORTEST, (end - first) * 1.04))
    picture = Timeline(end - length, end, [])

    lanes: dict[str, Lane] = {}
    for held, until in spans:
        lane = lanes.setdefault(held.session, Lane(held.handle))
        left = min(picture.percent(held.since), 100 - NARROWEST)
        width = round(max(NARROWEST, picture.percent(until) - left), 1)
        taken = {bar.row for bar in lane.bars if bar.left + bar.width > left}
        row = next((x for x in range(MAX_ROWS) if x not in taken), len(lane.bars) % MAX_ROWS)
        lane.bars = [*lane.bars[1 - MAX_SHAPES :], Bar(held.path, left, width, row, until == now)]
    for event in meetings:
        party = event.party if isinstance(event, e.ClaimDenied) else event.second
        lane = lanes.setdefault(party.session, Lane(party.handle))
        mark = Mark(picture.percent(event.ts), not isinstance(event, e.Overlap), event.narrate())
        lane.marks = [*lane.marks[1 - MAX_SHAPES :], mark]
    picture.lanes.extend(list(lanes.values())[-MAX_LANES:])
    return picture
