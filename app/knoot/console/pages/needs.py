"""What waits for the person, in all their repositories, and its count on every other page."""

import asyncio
from functools import partial

from fastapi import APIRouter, Request, Response

from knoot.console import cards, forms, render
from knoot.console.inputs import InTeam, Typed
from knoot.console.live import streams
from knoot.console.live.views import Canvas, Regions, View, beyond_files, draw_for, ids
from knoot.console.visitors import Anyone
from knoot.core.grouping import grouped
from knoot.core.needs import finding, wording
from knoot.core.needs.rules import DISMISSIBLE
from knoot.core.state import State
from knoot.core.teamwork import views
from knoot.relay import agenda, anonymous
from knoot.relay.dependencies import Relay
from knoot.relay.errors import Denied
from knoot.relay.tables import StreamRow
from knoot.relay.teams import repos
from knoot.relay.teams.caller import Caller

router = APIRouter(prefix="/needs")

MAX_SHOWN = 200
LEAVES_THE_LIST = "It is removed from your list for good, and nothing is done about it."


async def count_for_badge(request: Request, visitor: Anyone, relay: Relay) -> None:
    """Before a whole page is drawn."""
    is_part = render.is_htmx(request) or request.url.path.endswith(("/live", "/needs/count"))
    if visitor.caller and request.method == "GET" and not is_part:
        request.state.needs = len((await agenda.read(relay, visitor.caller)).waiting)


async def _draw(caller: Caller, rows: list[StreamRow], canvas: Canvas) -> Regions:
    waiting = await agenda.waiting(canvas.relay, caller, rows)
    shown, tasks = waiting[:MAX_SHOWN], {}
    wanted = grouped((x.repo, x.need.about) for x in shown if x.need.kind in ("review", "parked"))
    for row in rows:
        if row.repo in wanted:
            tasks[row.repo] = await canvas.relay.look(row, partial(_cards, wanted[row.repo]))
    values = {"items": [(finding.key_of(x), x) for x in shown], "total": len(waiting)}
    values |= {"cards": tasks, "words": wording, "dismissible": DISMISSIBLE}
    return {"region": await asyncio.to_thread(canvas.html, "parts/needs", **values)}


def _views(caller: Caller, rows: list[StreamRow]) -> list[View]:
    logs = ids(rows)
    return [View(("needs", caller.email, logs), partial(_draw, caller, rows), logs, beyond_files)]


def _cards(ids: list[str], state: State) -> dict[str, cards.Card]:
    found = filter(None, map(state.teamwork.tasks.get, ids))
    return {task.id: cards.of_task(task, views.task(state, task)) for task in found}


@router.get("")
async def show(page: InTeam) -> Response:
    regions = await draw_for(page, _views(page.caller, await page.query(repos.visible)))
    return render.page(page.request, "needs", 200, source="/app/needs/live", **regions)


@router.get("/live")
async def follow(page: InTeam) -> Response:
    return await streams.follow(page, partial(_views, page.caller))


@router.get("/count")
async def count(request: Request, visitor: Anyone, relay: Relay) -> int:
    """A hidden tab has no stream and asks now and then, at the cost of a call of the API."""
    if visitor.caller is None:
        return 0
    await anonymous.admit_known(request, relay, visitor.caller, 1)
    return len((await agenda.read(relay, visitor.caller)).waiting)


@router.post("/dismiss")
async def dismiss(page: InTeam, need: Typed = "") -> Response:
    for item in (await agenda.read(page.relay, page.caller)).waiting:
        if finding.key_of(item) == need and item.need.kind in DISMISSIBLE:
            effects = [f"{wording.heading(item.need)}.", LEAVES_THE_LIST]
            forms.confirm(page.request, forms.Preview("Dismiss this?", effects, "Dismiss"))
    if not await agenda.mark(page.relay, page.caller, [need], "dismiss"):
        raise Denied(409, "That is not waiting to be dismissed, so nothing was changed.")
    return page.notice("Dismissed.")
