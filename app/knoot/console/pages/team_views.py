"""The team's own pages. Each has one region, which is kept live."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal, get_args

from fastapi import APIRouter, Response

from knoot.console import render, summaries
from knoot.console.inputs import InTeam, TeamPage
from knoot.console.live import streams
from knoot.console.live.views import Canvas, Regions, View, draw_for, ids
from knoot.core.events import ClaimAcquired, SessionStarted
from knoot.relay.tables import StreamRow
from knoot.relay.teams import overview, repos

router = APIRouter()

Name = Literal["start", "repos", "members", "keys", "rooms"]
SUMMARY_SECONDS = 0.5


async def _draw_repos(logs: frozenset[int], canvas: Canvas) -> Regions:
    """Shared by all who may use just these, so it asks nothing about any one of them."""
    found = await summaries.of_repos(canvas.relay, logs)
    return {"region": canvas.html("parts/repos", repos=found)}


def _view(page: TeamPage, name: Name, rows: list[StreamRow]) -> View:
    caller, base_url, logs = page.caller, page.relay.base_url(page.request), ids(rows)

    async def draw(canvas: Canvas) -> Regions:
        query = canvas.relay.database.query
        values: dict[str, object] = {"base_url": base_url, "me": caller}
        if name == "start":
            values["progress"] = await query(summaries.progress, caller)
        else:
            values["team"] = await query(overview.team, caller)
            values["repos"] = await query(overview.repositories, caller)
        return {"region": canvas.html(f"parts/{name}", **values)}

    if name == "repos":
        return View((name, logs), partial(_draw_repos, logs), logs, pause=SUMMARY_SECONDS)
    steps = (SessionStarted, ClaimAcquired) if name == "start" else ()
    return View((name, caller, base_url), draw, logs, lambda kind: kind in steps)


def _page(name: Name) -> Callable[..., Awaitable[Response]]:
    async def show(page: InTeam) -> Response:
        regions = await draw_for(page, [_view(page, name, await page.query(repos.visible))])
        return render.page(page.request, name, 200, source=f"/app/live?view={name}", **regions)

    return show


for _name in get_args(Name):
    router.add_api_route(f"/{_name}", _page(_name))


@router.get("")
async def home(page: InTeam) -> Response:
    has_repos = await page.query(repos.visible)
    return render.redirect(page.request, "/app/repos" if has_repos else "/app/start")


@router.get("/live")
async def follow(page: InTeam, view: Name | None = None) -> Response:
    """With no `view`, only the count in the menu."""
    return await streams.follow(page, lambda rows: [_view(page, view, rows)] if view else [])
