"""Who is at work on a side."""

from knoot.core.footprints import Side
from knoot.core.state import State


def handles_at(state: State, side: Side) -> list[str]:
    """Of the sessions in its tree and on its branch, the most recently seen first."""
    if not side.tree:  # the main line is nobody's
        return []
    here = (x for x in state.sessions.values() if Side(x.place.tree, x.place.branch) == side)
    return [session.handle for session in sorted(here, key=lambda x: x.seen, reverse=True)]
