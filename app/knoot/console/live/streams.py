"""The response that keeps a page live."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress

from fastapi import Response
from fastapi.sse import EventSourceResponse

from knoot.console.inputs import RepoPage, TeamPage
from knoot.console.live import views
from knoot.console.live.audience import Audiences
from knoot.console.live.tabs import RELOAD, Rights, Tab
from knoot.console.live.views import Canvas, Regions, View
from knoot.relay import agenda
from knoot.relay.errors import NotNow
from knoot.relay.tables import StreamRow
from knoot.relay.teams import repos
from knoot.relay.teams.caller import Caller

BADGE_SECONDS = 1


async def follow(
    page: TeamPage, wanted: Sequence[View] | Callable[[list[StreamRow]], Sequence[View]]
) -> Response:
    """`wanted` may be made from the repositories that the viewer may use.

    The stream ends when those change, and the page then asks for a new one.
    """
    request, relay, caller = page.request, page.relay, page.caller
    relay.admission.check_room(caller.team_id)
    rows = await page.query(repos.visible)
    tab = Tab(
        session=request.state.visitor.session,
        rights=Rights(caller, views.ids(rows)),
        stream=page.row.id if isinstance(page, RepoPage) else None,
        views=[*(wanted(rows) if callable(wanted) else wanted), _badge(caller, rows)],
    )
    if request.query_params.get("viewer") not in (None, request.state.visitor.viewer):
        tab.end(RELOAD)
    audiences: Audiences = request.app.state.audiences

    async def messages() -> AsyncIterator[bytes]:
        with (
            suppress(NotNow),
            relay.admission.connection(caller.team_id),
            audiences.seat(relay, tab),
        ):
            async for message in tab.messages():
                yield message

    return EventSourceResponse(messages(), headers={"X-Accel-Buffering": "no"})


def _badge(caller: Caller, rows: list[StreamRow]) -> View:
    async def draw(canvas: Canvas) -> Regions:
        return {"badge": str(len(await agenda.waiting(canvas.relay, caller, rows)) or "")}

    streams = views.ids(rows)
    return View(("badge", caller.email, streams), draw, streams, views.beyond_files, BADGE_SECONDS)
