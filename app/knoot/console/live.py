"""Keeping a page up to date over server-sent events."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from fastapi.sse import EventSourceResponse, format_sse_event
from markupsafe import Markup

from knoot.console import visitors
from knoot.console.inputs import TeamPage
from knoot.relay.admission import REQUESTS_IN_A_PAGE
from knoot.relay.errors import Denied, NotNow

# However busy a repository is, a page is drawn no more often than this.
PAUSE_SECONDS = 0.2
# And however quiet, this often: clocks move on, sessions expire, and proxies drop silent streams.
IDLE_SECONDS = 10
RELOAD = format_sse_event(event="reload", data_str="")


@dataclass(frozen=True)
class Update:
    markup: str
    position: int  # where a reconnecting page resumes
    has_more: bool = False


class Regions:
    """The parts of a page that are sent again whenever they would look different."""

    def __init__(self, shown: dict[str, str] | None = None) -> None:
        self._shown = shown or {}

    def changed(self, regions: dict[str, str]) -> str:
        parts = []
        for name, markup in regions.items():
            if self._shown.get(name) != (mark := fingerprint(markup)):
                self._shown[name] = mark
                parts.append(partial(name, "innerMorph", markup))
        return "".join(parts)


def fingerprint(markup: str) -> str:
    return hashlib.sha256(markup.encode()).hexdigest()[:16]


def partial(target: str, swap: str, markup: str) -> str:
    tag = Markup('<hx-partial hx-target="#{}" hx-swap="{}">{}</hx-partial>')
    return str(tag.format(target, swap, markup))


def stream(page: TeamPage, draw: Callable[[], Awaitable[Update]]) -> EventSourceResponse:
    """`draw` is called whenever something may have changed. It raises Denied to end it all."""
    page.relay.admission.check_room(page.caller.team_id)
    return EventSourceResponse(_follow(page, draw), headers={"X-Accel-Buffering": "no"})


async def _follow(page: TeamPage, draw: Callable[[], Awaitable[Update]]) -> AsyncIterator[bytes]:
    relay, caller, pages = page.relay, page.caller, page.relay.hub.pages
    checked, checked_at = -1, 0.0
    with (
        suppress(NotNow),  # the page keeps what it shows, and connects again
        relay.admission.connection(caller.team_id),
        pages.listen(caller.team_id) as news,
    ):
        while not pages.is_closing:
            news.clear()
            try:
                if checked != pages.access_changes or time.monotonic() - checked_at > IDLE_SECONDS:
                    checked, checked_at = pages.access_changes, time.monotonic()
                    if (await visitors.recognise(page.request, relay)).caller != caller:
                        break
                update = await draw()
            except NotNow:
                raise
            except Denied:
                break
            position = str(update.position)
            yield format_sse_event(data_str=update.markup or None, id=position, comment="live")
            await relay.admission.continuing(caller.team_id, REQUESTS_IN_A_PAGE)
            if not update.has_more:
                await asyncio.sleep(PAUSE_SECONDS)
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), IDLE_SECONDS)
        if not pages.is_closing:
            yield RELOAD  # the page then shows whatever this person may now see
