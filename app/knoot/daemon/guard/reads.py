"""What a session has read, and which of it a peer has changed since. It stays on this machine."""

import itertools
from collections.abc import Iterator
from datetime import datetime

import msgspec

from knoot.core import conflicts
from knoot.core.changes import MAX_RECENT_WRITES
from knoot.core.durations import NEVER
from knoot.core.state import Party, Place, State, Write, fold, put_newest
from knoot.git.files import Stamp, stamp

MAX_FILES = 1_000


class Read(msgspec.Struct, omit_defaults=True):
    agent: str
    path: str
    real_path: str
    place: Place
    stamp: Stamp
    since: Write | None = None  # the peer's write that has made it stale
    was_told: bool = False
    was_reminded: bool = False  # with a write
    was_refused: bool = False
    met: str = ""  # a session whose lease on the file has refused this one

    @property
    def is_here(self) -> bool:
        """Whether the change was made in the working tree that was read."""
        return self.since is not None and self.since.by.place.tree == self.place.tree

    @property
    def bars_overwrite(self) -> bool:
        """A change made elsewhere cannot be lost here, so it is enough to have heard of it."""
        if self.since is None or self.was_refused:
            return False
        has_heard = self.was_told or self.met == self.since.by.session
        return self.is_here or not has_heard


class Reads(msgspec.Struct):
    version: int = 1
    files: dict[str, list[Read]] = {}  # by replica and folded path, oldest first
    marks: dict[str, datetime] = {}  # by replica: the newest write that has been looked at
    is_unsaved: bool = False
    has_news: bool = False

    def note(self, replica: str, read: Read, *, is_whole: bool) -> None:
        if not is_whole and self.find(replica, read.agent, read.path, read.real_path):
            return
        key = _key(replica, read.path)
        others = [x for x in self.files.get(key, ()) if not _is_same(x, read.agent, read.real_path)]
        put_newest(self.files, key, [*others[-7:], read], limit=MAX_FILES)
        self.is_unsaved = True

    def find(self, replica: str, agent: str, path: str, real_path: str) -> Read | None:
        reads = self.files.get(_key(replica, path), ())
        return next((read for read in reads if _is_same(read, agent, real_path)), None)

    def catch_up(self, replica: str, state: State, session: str) -> None:
        """Mark what peers have written since the last call. Call it before `note`."""
        newest = next(reversed(state.writes.values()), None)
        mark = self.marks.get(replica)
        if newest is None or newest.at == mark:
            self.marks.setdefault(replica, NEVER)
            return
        logged = (write.at for write in reversed(state.writes.values()) if not write.is_assumed)
        self.marks[replica] = max(next(logged, NEVER), mark or NEVER)
        for write in _writes_after(state, mark) if mark and self.files else ():
            for read in self.files.get(_key(replica, write.path), ()):
                if _is_outdated_by(read, write, session):
                    self._outdate(read, write)

    def __iter__(self) -> Iterator[Read]:
        return itertools.chain.from_iterable(self.files.values())

    def check_tree(self, by: Party, since: int, now: datetime) -> None:
        """A peer has been running git in a tree. What that changed is logged as nobody's write."""
        for read in self:
            if read.place.tree == by.place.tree and not read.is_here:
                current = stamp(read.real_path)
                if current != read.stamp and (current is None or current[1] >= since):
                    self._outdate(read, Write(read.path, by, now, current is None, inferred=True))

    def _outdate(self, read: Read, write: Write) -> None:
        known, read.since = read.since, write
        if known and known.made and known.made == write.made:
            return  # it was assumed, and this is the same one again
        read.was_told = read.was_reminded = read.was_refused = False
        self.is_unsaved = self.has_news = True

    def news(self, agent: str, *, is_writing: bool) -> list[Read]:
        """Each stale read comes once as soon as it can, and once more with the next write."""
        if not self.has_news:
            return []
        stale = [read for read in self if read.since and not read.was_reminded]
        due = [x for x in stale if x.agent == agent and (is_writing or not x.was_told)]
        for read in due:
            read.was_told, read.was_reminded, self.is_unsaved = True, is_writing, True
        self.has_news = any(not read.was_reminded for read in stale)
        return due


def _writes_after(state: State, mark: datetime) -> Iterator[Write]:
    newest_first = reversed(state.writes.values())
    recent = list(itertools.takewhile(lambda x: x.is_assumed or x.at > mark, newest_first))
    if len(recent) >= MAX_RECENT_WRITES:  # some have dropped out
        changes = (change for on_path in state.changes.values() for change in on_path)
        yield from (Write(x.path, x.by, x.at) for x in changes if x.at > mark)
    yield from reversed(recent)


def _is_outdated_by(read: Read, write: Write, session: str) -> bool:
    place = write.by.place
    is_peers = conflicts.rivals(write.by, Party(session, "", read.agent))
    if not is_peers or not conflicts.same_file(write.path, place, read.path, read.place):
        return False
    if place.tree == read.place.tree:
        return stamp(read.real_path) != read.stamp  # a write can be logged after it was read
    # A change in the tree that was read is the more pressing, and is not replaced.
    return conflicts.same_line(place, read.place) and not read.is_here


def _is_same(read: Read, agent: str, real_path: str) -> bool:
    return (read.agent, read.real_path) == (agent, real_path)


def _key(replica: str, path: str) -> str:
    return f"{replica} {fold(path)}"
