"""Whether an entry's files have changed on its branch, as far as the log can tell."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from knoot.core import events as e
from knoot.core.entries import Entry, Line
from knoot.core.narrate import who
from knoot.core.state import Party, Place

TYPES = ("file_written", "change_committed", "change_moved", "change_settled")
# For an entry that does not say which branch it was written on.
MAIN_LINES = [Line(name, is_trunk=True) for name in ("main", "master")]


class Outdating(Struct, frozen=True):
    path: str
    by: Party | None  # None if it was a change that the entry knew of, and that has gone
    at: datetime
    is_gone: bool = False

    @property
    def fate(self) -> str:
        return fate(self.by, is_gone=self.is_gone)


class _Write(Struct):
    event: e.FileWritten
    is_there: bool  # on the entry's branch
    was_there: bool  # when the entry was written
    is_committed: bool = False
    left: datetime | None = None

    def put(self, event: e.Event, entry: Entry, *, is_there: bool) -> None:
        if self.is_there and not is_there:
            self.left = event.ts
        self.is_there = is_there
        if event.ts <= entry.created:
            self.was_there = is_there


def fate(by: Party | None, *, is_gone: bool) -> str:
    """What follows a file's name where an entry is marked, in `recall` and in the console."""
    if by:
        return f"was {'deleted' if is_gone else 'changed'} by {who(by)}"
    return "no longer exists" if is_gone else "has changed since"


def by_the_log(events: Iterable[e.Event], entry: Entry, line: Line) -> Outdating | None:
    """`events` are about the entry's files. The log knows only of merges into the main line."""
    writes = _follow(events, entry, line)
    for write in reversed(writes):
        if write.is_there and not write.was_there:
            event = write.event
            return Outdating(event.path, event.party, event.ts, event.removed)
    for write in reversed(writes):
        is_known = write.was_there and write.event.place.tree == entry.tree
        if is_known and not write.is_there and write.left:
            return Outdating(write.event.path, None, write.left)
    return None


def _follow(events: Iterable[e.Event], entry: Entry, line: Line) -> list[_Write]:
    writes: list[_Write] = []
    unsettled: dict[tuple[str, Place], list[_Write]] = {}
    for event in events:
        match event:
            case e.FileWritten():
                is_there = event.place.branch == line.branch
                writes.append(_Write(event, is_there, is_there and event.ts <= entry.created))
                unsettled.setdefault((event.path, event.place), []).append(writes[-1])
            case e.ChangeCommitted():
                for write in unsettled.get((event.path, event.place), ()):
                    write.is_committed = True
            case e.ChangeMoved():
                moving = unsettled.pop((event.path, event.place), [])
                # A commit stays when later work is carried off, or when its branch gets a new name.
                if moving and not (moving[-1].is_committed and line.is_trunk):
                    moving = [x for x in moving if not (x.is_committed and x.is_there)]
                for write in moving:
                    write.put(event, entry, is_there=event.branch == line.branch)
                place = Place(event.place.tree, event.branch, event.place.caseless)
                unsettled.setdefault((event.path, place), []).extend(moving)
            case e.ChangeSettled():
                for write in unsettled.pop((event.path, event.place), ()):
                    if event.back_to and write.event.ts <= event.back_to:
                        write.is_committed = True
                        unsettled.setdefault((event.path, event.place), []).append(write)
                    elif event.reason == "discarded":
                        write.put(event, entry, is_there=False)
                    elif event.reason == "merged" and line.is_trunk:
                        write.put(event, entry, is_there=True)
    return writes
