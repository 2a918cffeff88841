"""What the console keeps of a repository's memory between drawings, for all who look at it."""

import asyncio
import threading
from collections.abc import Collection
from dataclasses import dataclass

from knoot.console.memory_index import Index
from knoot.core import staleness, wire
from knoot.core.entries import Anchor, Entry
from knoot.core.events import ChangeEvent, FileWritten
from knoot.core.staleness import Outdating
from knoot.core.state import put_newest
from knoot.relay.memory import listing, rows
from knoot.relay.memory.listing import Item
from knoot.relay.services import Services
from knoot.relay.store import Selection
from knoot.relay.tables import StreamRow

MAX_COPIES = 16
UNUSED_SECONDS = 60  # after which a copy is dropped, with whatever has been forgotten since
MAX_EVENTS = 2_000  # of one path
# No index leads from a folder to its files' events, so only this much of the log is searched.
EVENTS_FOR_A_FOLDER = 20_000

_Change = FileWritten | ChangeEvent


@dataclass(frozen=True)
class Moment:
    """How things stand at one drawing."""

    version: str  # of the team's memory
    head: int
    sessions: Collection[str]


@dataclass(frozen=True)
class Found:
    items: list[tuple[Item, Outdating | None]]
    skip: int  # 0 if there are no longer as many as were to be skipped
    total: int


class Copy:
    def __init__(self, relay: Services, row: StreamRow) -> None:
        self._relay, self._row = relay, row
        self._lock = threading.Lock()
        self._version, self._head = "", 0
        self._items: dict[str, Item] = {}  # newest first
        self._sessions: dict[str, str] = {}  # by item: that of a plan, which ends with it
        self._index = Index()
        self._is_indexed = False
        self._verdicts: dict[str, Outdating | None] = {}

    def find(self, moment: Moment, query: str, skip: int, most: int) -> Found:
        """What `knoot recall` gives on each entry's own branch. It blocks."""
        with self._lock:
            self._read_entries(moment.version)
            self._follow_log(moment.head)
            read: dict[Anchor, list[_Change]] = {}
            items = [
                item
                for item in self._matching(query)
                if item.id not in self._sessions or self._sessions[item.id] in moment.sessions
                if not (_kind(item) == "cache" and self._verdict(item, read))
            ]
            skip = skip if skip < len(items) else 0
            shown = [(item, self._verdict(item, read)) for item in items[skip : skip + most]]
            return Found(shown, skip, len(items))

    def _read_entries(self, version: str) -> None:
        """Plans that are over too: they weigh on the ranking until a machine erases them."""
        if version == self._version:
            return
        with self._relay.database.read() as db:
            sessions = {x.id: x.session for x in rows.listed(db, self._row) if x.session}
            provider = self._relay.settings.key_provider
            items = listing.items(db, self._row, provider, {*sessions.values()})
        items.sort(key=lambda x: x.versions[0].rank if x.versions else (0, ""), reverse=True)
        self._items, self._sessions = {item.id: item for item in items}, sessions
        self._verdicts = {x: verdict for x, verdict in self._verdicts.items() if x in self._items}
        self._version, self._is_indexed = version, False

    def _matching(self, query: str) -> list[Item]:
        if not query.strip():
            return [*self._items.values()]
        if not self._is_indexed:
            self._index.hold(entry for x in self._items.values() for entry in x.versions[:1])
            self._is_indexed = True
        return [self._items[entry_id] for entry_id in self._index.find(query)]

    def _follow_log(self, head: int) -> None:
        """Drop the verdicts on entries whose files the log has news of."""
        if self._verdicts and head > self._head:
            news = self._events(after=self._head, before=head + 1)
            paths = {event.path for event in news}
            self._verdicts = {
                item_id: verdict
                for item_id, verdict in self._verdicts.items()
                if len(news) < MAX_EVENTS
                if not any(x.covers(y) for x in _anchors(self._items[item_id]) for y in paths)
            }
        self._head = max(self._head, head)

    def _verdict(self, item: Item, read: dict[Anchor, list[_Change]]) -> Outdating | None:
        """The relay never sees a file's bytes, so it goes by the log."""
        if item.id not in self._verdicts:
            found = (self._judge(item.versions[0], x, read) for x in _anchors(item))
            self._verdicts[item.id] = next(filter(None, found), None)
        return self._verdicts[item.id]

    def _judge(
        self, entry: Entry, anchor: Anchor, read: dict[Anchor, list[_Change]]
    ) -> Outdating | None:
        anchor = Anchor(anchor.path, is_folder=anchor.is_folder)
        if anchor not in read and anchor.is_folder:
            inside = self._events(self._head - EVENTS_FOR_A_FOLDER, path_part=f"{anchor.path}/")
            read[anchor] = [event for event in inside if anchor.covers(event.path)]
        elif anchor not in read:
            read[anchor] = self._events(0, path=anchor.path)
        lines = [entry.line] if entry.line else staleness.MAIN_LINES
        found = (staleness.by_the_log(read[anchor], entry, line) for line in lines)
        return next(filter(None, found), None)

    def _events(
        self, after: int, before: int | None = None, path: str = "", path_part: str = ""
    ) -> list[_Change]:
        wanted = Selection(
            after=max(0, after),
            before=before,
            path=path,
            path_part=path_part,
            types=staleness.TYPES,
            limit=MAX_EVENTS,
            newest=True,
        )
        events = wire.decode_events(self._relay.store.events(self._row.id, wanted))
        return [event for event in events if isinstance(event, _Change)]


_copies: dict[tuple[Services, int, str], tuple[Copy, asyncio.TimerHandle]] = {}


def of(relay: Services, row: StreamRow, epoch: str) -> Copy:
    key = relay, row.id, epoch
    if kept := _copies.get(key):
        kept[1].cancel()
    copy = kept[0] if kept else Copy(relay, row)
    timer = asyncio.get_running_loop().call_later(UNUSED_SECONDS, _copies.pop, key, None)
    put_newest(_copies, key, (copy, timer), limit=MAX_COPIES)
    return copy


def _kind(item: Item) -> str:
    """Empty if it is sealed."""
    return item.versions[0].kind if item.versions else ""


def _anchors(item: Item) -> list[Anchor]:
    """Those by which it can go stale."""
    return item.versions[0].anchors if _kind(item) in ("fact", "cache") else []
