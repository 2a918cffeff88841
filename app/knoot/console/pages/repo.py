"""One repository: who is here, its branches and its log."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Header, Query, Response
from pydantic import BaseModel, Field

from knoot.console import activity, branches, render, timeline
from knoot.console.inputs import InRepo
from knoot.console.live import streams
from knoot.console.live.views import Addition, Regions, RepoCanvas, View, draw_for, of_repo
from knoot.console.summaries import RECENT_EVENTS
from knoot.core import wire
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.teamwork.events import LandingHeld
from knoot.relay.errors import Denied
from knoot.relay.repo_views import as_json_lines
from knoot.relay.services import Services
from knoot.relay.store import Selection
from knoot.relay.tables import StreamRow, now

router = APIRouter(prefix="/repos/{repo}")

PAGE = 50
CATCH_UP_PAGE = 500
MAX_CATCH_UP = 2_000
PICTURE_EVENTS = 1_000
PICTURE_SECONDS = 2
EVENT_TYPES = sorted(wire.EVENT_TYPES)
Position = Annotated[int, Field(ge=0, lt=2**62)]


class LogQuery(BaseModel):
    person: str = ""
    type: str = ""
    path: str = ""  # any part of one
    file: str = ""  # exactly this one
    before: Position | None = None
    after: Position = 0
    epoch: str = ""

    def select(self, **bounds: Any) -> Selection:
        return Selection(
            person=self.person.strip(),
            types=[self.type] if self.type else (),
            path_part=self.path.strip(),
            path=self.file,
            **bounds,
        )

    def shown(self, events: list[Event]) -> list[Event]:
        """The merge queue renews its turn every few seconds, which is shown only if asked for."""
        return [x for x in events if self.type or not isinstance(x, LandingHeld)]

    def link(self, **more: object) -> str:
        filters = self.model_dump(include={"person", "type", "path", "file"}, exclude_defaults=True)
        return urlencode(filters | more)


Wanted = Annotated[LogQuery, Query()]


async def _log_page(
    relay: Services, row: StreamRow, wanted: LogQuery, before: int | None, after: int = 0
) -> dict[str, Any]:
    for limit in (PAGE + 1, RECENT_EVENTS):  # the second, if some are not to be shown
        read = await relay.events(
            row, wanted.select(after=after, before=before, limit=limit, newest=True)
        )
        events, oldest = wanted.shown(read), read[0].seq if len(read) == limit else 0
        if len(events) > PAGE or not oldest:
            break
    oldest = events[-PAGE].seq if len(events) > PAGE else oldest
    bounds = {"before": oldest, "after": after} if after else {"before": oldest}
    return {"events": events[-PAGE:], "older": wanted.link(**bounds) if oldest else ""}


async def _draw_presence(file: str, person: str, page: RepoCanvas) -> Regions:
    members = (await page.relay.hub.roster(page.row)).members

    def read(state: State) -> dict[str, dict[str, object]]:
        people = activity.presence(state, now(), person, file)
        parts: dict[str, dict[str, object]] = {
            "presence": {"people": people, "total": len(state.sessions), "file": file},
            "persons": {"persons": activity.persons(state, members, person), "chosen": person},
        }
        if not file:
            parts["recipients"] = {"recipients": activity.recipients(state, members)}
        return parts

    parts = await page.relay.look(page.row, read)
    return await asyncio.to_thread(lambda: {x: page.html(f"parts/{x}", **parts[x]) for x in parts})


async def _draw_pictures(file: str, page: RepoCanvas) -> Regions:
    def read(state: State) -> tuple[int, branches.Snapshot, timeline.Snapshot]:
        return state.seq, branches.snapshot(state), timeline.snapshot(state, file, now())

    head, foreseen, held = await page.relay.look(page.row, read)
    recent = Selection(
        after=0 if file else max(0, head - RECENT_EVENTS),
        before=head + 1,
        path=file,
        types=timeline.TYPES,
        limit=PICTURE_EVENTS,
        newest=True,
    )
    events = await page.relay.events(page.row, recent)

    def draw() -> Regions:
        parts: dict[str, dict[str, object]] = {"timeline": {"picture": timeline.draw(events, held)}}
        if not file:
            comparison = branches.compare(foreseen)
            parts["branches"] = {"comparison": comparison}
            parts["contended"] = {"files": activity.contended(events, comparison.files)}
        return {x: page.html(f"parts/{x}", **parts[x]) for x in parts}

    return await asyncio.to_thread(draw)


def _panels(row: StreamRow, wanted: LogQuery) -> list[View]:
    file, person = wanted.file, wanted.person.strip().lower()
    return [
        of_repo(row, ("presence", file, person), partial(_draw_presence, file, person)),
        of_repo(row, ("pictures", file), partial(_draw_pictures, file), pause=PICTURE_SECONDS),
    ]


def _tail(row: StreamRow, wanted: LogQuery, epoch: str, after: int) -> View:
    """The log from a position on."""

    async def draw(page: RepoCanvas) -> Addition:
        epoch_now, head = await page.head()
        if epoch_now != epoch or head < after:
            raise Denied(409, "The log has been replaced.")
        position = head
        lines: dict[str, Any] = {"events": [], "older": ""}
        if head - after > MAX_CATCH_UP:  # the rest is behind a button, between new and old
            lines = await _log_page(page.relay, row, wanted, head + 1, after)
        elif head > after:
            unseen = wanted.select(after=after, before=head + 1, limit=CATCH_UP_PAGE)
            events = await page.relay.events(row, unseen)
            position = events[-1].seq if len(events) == CATCH_UP_PAGE else head
            lines["events"] = wanted.shown(events)
        markup = page.html("parts/lines", **lines)
        return Addition("log", markup, position, _tail(row, wanted, epoch, position))

    return replace(of_repo(row, ("log", wanted.link(), epoch, after), draw), is_tail=True)


@router.get("")
async def show(page: InRepo, wanted: Wanted) -> Response:
    """With `file`, that file's history."""
    relay, row = page.relay, page.row
    head = await relay.look(row, lambda state: state.seq)
    return render.page(
        page.request,
        "file" if wanted.file else "repo",
        row=row,
        panels=await draw_for(page, _panels(row, wanted)),
        wanted=wanted,
        types=EVENT_TYPES,
        source=f"/app/repos/{row.repo}/live?{wanted.link(after=head, epoch=row.epoch)}",
        **await _log_page(relay, row, wanted, min(wanted.before or head + 1, head + 1)),
    )


@router.get("/log")
async def older_lines(page: InRepo, wanted: Wanted) -> Response:
    values = await _log_page(page.relay, page.row, wanted, wanted.before, wanted.after)
    return render.outcome(page.request, "parts/lines", row=page.row, **values)


@router.get("/live")
async def follow(
    page: InRepo, wanted: Wanted, last_event_id: Annotated[Position | None, Header()] = None
) -> Response:
    """A message's id is the position of the log that it brings the page up to."""
    after = wanted.after if last_event_id is None else last_event_id
    tail = _tail(page.row, wanted, wanted.epoch or page.row.epoch, after)
    return await streams.follow(page, [tail, *_panels(page.row, wanted)])


@router.get("/export")
async def export(page: InRepo) -> Response:
    return as_json_lines(page.relay, page.row)
