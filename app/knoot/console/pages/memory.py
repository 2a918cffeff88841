"""A repository's memory, as far as the relay can read it."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from knoot.console import picker
from knoot.console.inputs import InTeam, RepoPage
from knoot.console.live.views import RepoCanvas, View, of_repo
from knoot.core import changes, wire
from knoot.core.entries import Entry, Line
from knoot.core.events import ChangeEvent, FileWritten
from knoot.core.state import fold
from knoot.relay.memory.listing import Item
from knoot.relay.repo_views import list_items
from knoot.relay.store import Selection, Store
from knoot.relay.tables import StreamRow

router = APIRouter(prefix="/memory")

PAGE = 30
WRITES_OF_A_PATH = 200
# For an entry that does not say which branch it was written on.
MAIN_LINES = [Line(name, is_trunk=True) for name in ("main", "master")]
# No index leads from a folder to its files' events, so only this much of the log is searched.
EVENTS_FOR_A_FOLDER = 20_000


class MemoryQuery(picker.RepoQuery):
    q: Annotated[str, Field(max_length=500)] = ""
    skip: Annotated[int, Field(ge=0, lt=2**31)] = 0


Wanted = Annotated[MemoryQuery, Query()]


@dataclass
class _Listing:
    """Reads the entries again only when they may have changed."""

    wanted: MemoryQuery
    _items: list[Item] = field(default_factory=list)
    _read_at: object = None

    async def draw(self, page: RepoCanvas) -> dict[str, str]:
        relay, row, skip = page.relay, page.row, self.wanted.skip
        head, sessions = await relay.look(row, lambda state: (state.seq, set(state.sessions)))
        if (version := (await relay.hub.memory.version(row.team_id), sessions)) != self._read_at:
            words = fold(self.wanted.q).split() if relay.settings.key_provider != "mls" else []
            self._items = [x for x in await list_items(relay, row) if _has_all(x, words)]
            self._read_at = version
        if skip >= len(self._items):
            skip = self.wanted.skip = 0
        shown = self._items[skip : skip + PAGE]

        def markup() -> str:
            writes = {
                item.id: _write_since(relay.store, row, head, entry)
                for item in shown
                for entry in item.versions[:1]
            }
            values = {"items": shown, "total": len(self._items), "writes": writes, "size": PAGE}
            return page.html("parts/memory", wanted=self.wanted, **values)

        return {"region": await asyncio.to_thread(markup)}


def _has_all(item: Item, words: list[str]) -> bool:
    parts = [item.author]
    for entry in item.versions[:1] if words else ():
        parts += [entry.name, entry.text, *(anchor.path for anchor in entry.anchors)]
    text = fold(" ".join(parts))
    return all(word in text for word in words)


def _write_since(store: Store, row: StreamRow, head: int, entry: Entry) -> FileWritten | None:
    """The relay never sees a file's bytes, so it goes by the log of the entry's branch."""
    for anchor in entry.anchors if entry.kind != "plan" else ():
        wanted = Selection(
            after=max(0, head - EVENTS_FOR_A_FOLDER) if anchor.is_folder else 0,
            path="" if anchor.is_folder else anchor.path,
            path_part=f"{anchor.path}/" if anchor.is_folder else "",
            types=("file_written", "change_moved", "change_settled"),
            limit=WRITES_OF_A_PATH,
            newest=True,
        )
        events = [
            event
            for event in wire.decode_events(store.events(row.id, wanted))
            if isinstance(event, FileWritten | ChangeEvent) and anchor.covers(event.path)
        ]
        for line in [entry.line] if entry.line else MAIN_LINES:
            if write := changes.last_write_to(events, line, entry.created):
                return write
    return None


def _views(wanted: MemoryQuery, page: RepoPage) -> list[View]:
    return [of_repo(page.row, ("memory", wanted.link()), _Listing(wanted).draw)]


@router.get("")
async def show(page: InTeam, wanted: Wanted) -> Response:
    return await picker.show(page, "memory", wanted, partial(_views, wanted))


@router.get("/live")
async def follow(page: InTeam, wanted: Wanted) -> Response:
    return await picker.follow(page, wanted, partial(_views, wanted))
