"""The reminder to answer teammates."""

from collections.abc import Sequence

from knoot.core.text import count, listing


def reminder(owed: Sequence[tuple[str, str]]) -> str:
    """Each is an id, and who is waiting."""
    items = [f'knoot reply --ask {about} "..." for {handle}' for about, handle in owed]
    return (
        f"knoot: you have not answered {count(len(owed), 'message')}, and teammates cannot see "
        f"what you say here. Before you finish, run {listing(items, 8)} (or use the reply tool)."
    )
