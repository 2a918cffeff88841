"""Reading the log from the relay."""

from typing import Any

from knoot.cli.here import Here
from knoot.cli.output import local_time
from knoot.core import wire

PAGE = 1_000

Row = dict[str, Any]


def newest(here: Here, limit: int, **filters: object) -> list[Row]:
    return here.rows("/api/events", limit=limit, last="true", **filters)


def since(here: Here, after: int, limit: int | None = None) -> list[Row]:
    events: list[Row] = []
    while limit is None or len(events) < limit:
        page = here.rows("/api/events", after=after, limit=PAGE)
        events += page
        if len(page) < PAGE:
            break
        after = page[-1]["seq"]
    return events[:limit]


def lines(rows: list[Row]) -> list[str]:
    events = wire.decode_events(map(wire.encode, rows))
    return [f"{event.seq:>5}  {local_time(event.ts)}  {event.narrate()}" for event in events]
