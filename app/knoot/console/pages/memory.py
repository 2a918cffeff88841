"""A repository's memory, as far as the relay can read it."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from knoot.console import memory_copy, picker
from knoot.console.inputs import InTeam, RepoPage
from knoot.console.live.views import Regions, RepoCanvas, View, of_repo
from knoot.core import events as e
from knoot.core.text import clean

router = APIRouter(prefix="/memory")

PAGE = 30
_HEEDED = e.MemoryChanged, e.FileWritten, e.ChangeEvent, e.SessionStarted, e.SessionEnded


class MemoryQuery(picker.RepoQuery):
    q: Annotated[str, Field(max_length=500)] = ""
    skip: Annotated[int, Field(ge=0, lt=2**31)] = 0


Wanted = Annotated[MemoryQuery, Query()]


async def _draw(wanted: MemoryQuery, page: RepoCanvas) -> Regions:
    relay, row = page.relay, page.row
    epoch, _ = await page.head()
    head, sessions = await relay.look(row, lambda state: (state.seq, set(state.sessions)))
    moment = memory_copy.Moment(await relay.hub.memory.version(row.team_id), head, sessions)
    query = clean(wanted.q).strip() if relay.settings.key_provider != "mls" else ""
    copy = memory_copy.of(relay, row, epoch)

    def markup() -> str:
        found = copy.find(moment, query, wanted.skip, PAGE)
        return page.html("parts/memory", wanted=wanted, query=query, found=found, size=PAGE)

    return {"region": await asyncio.to_thread(markup)}


def _views(wanted: MemoryQuery, page: RepoPage) -> list[View]:
    key, draw = ("memory", wanted.link()), partial(_draw, wanted)
    return [of_repo(page.row, key, draw, heeds=lambda kind: issubclass(kind, _HEEDED))]


@router.get("")
async def show(page: InTeam, wanted: Wanted) -> Response:
    return await picker.show(page, "memory", wanted, partial(_views, wanted))


@router.get("/live")
async def follow(page: InTeam, wanted: Wanted) -> Response:
    return await picker.follow(page, wanted, partial(_views, wanted))
