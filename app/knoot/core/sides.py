"""Who is at work on a side."""

from knoot.core.footprints import Side
from knoot.core.grouping import grouped
from knoot.core.state import State


def handles_by_side(state: State) -> dict[Side, list[str]]:
    """Of the sessions in each tree and on each branch, the most recently seen first."""
    sessions = sorted(state.sessions.values(), key=lambda x: x.seen, reverse=True)
    return grouped((Side(x.place.tree, x.place.branch), x.handle) for x in sessions if x.place.tree)
