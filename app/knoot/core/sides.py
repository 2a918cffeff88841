"""Who is at work on a side."""

from collections.abc import Iterable

from knoot.core.footprints import Side
from knoot.core.grouping import grouped
from knoot.core.state import Session, State


def handles_at(state: State, side: Side) -> list[str]:
    """Of the sessions in its tree and on its branch, the most recently seen first."""
    return _handles(x for x in state.sessions.values() if side.tree and _side_of(x) == side)


def handles_by_side(state: State) -> dict[Side, list[str]]:
    """`handles_at` for every side that has any, in one pass."""
    groups = grouped((_side_of(x), x) for x in state.sessions.values() if x.place.tree)
    return {side: _handles(sessions) for side, sessions in groups.items()}


def _side_of(session: Session) -> Side:
    return Side(session.place.tree, session.place.branch)


def _handles(sessions: Iterable[Session]) -> list[str]:
    return [x.handle for x in sorted(sessions, key=lambda x: x.seen, reverse=True)]
