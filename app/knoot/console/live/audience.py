"""A team's open pages, brought up to date together in rounds.

A round draws the views that have changed, checks who may still look, and hands the markup out.
The team pays for it from its share of the relay, and then rests, so its pages take a bounded part
however many there are.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from fastapi.sse import format_sse_event
from markupsafe import Markup

from knoot.console.live import tabs
from knoot.console.live.tabs import BEAT_SECONDS, RELOAD, Tab
from knoot.console.live.views import Addition, Canvas, View
from knoot.relay.admission import DRAWING_SECONDS_IN_A_REQUEST
from knoot.relay.errors import Denied, NotNow
from knoot.relay.page_news import Changes
from knoot.relay.services import Services

log = logging.getLogger(__name__)

ROUND_SECONDS = 0.03  # after which the regions that are left wait for the next
SHORTEST_REST, LONGEST_REST = 0.1, 0.45  # in seconds, between two rounds
REST_IN_ROUNDS = 10
REST_IN_DRAWINGS = 15  # a dear view is drawn less often, and holds up no cheap one
FRESH_SECONDS = 10  # however quiet it is, since clocks move on


@dataclass
class _Slot:
    """A view's latest drawing, ready for the wire."""

    view: View
    regions: dict[str, bytes] = field(default_factory=dict)
    addition: Addition | None = None
    added: bytes = b""
    is_stale: bool = True
    began: float = float("-inf")
    rested: float = field(default_factory=time.monotonic)

    @property
    def due(self) -> float:
        return self.rested if self.is_stale else self.began + FRESH_SECONDS

    def is_news_to(self, tab: Tab) -> bool:
        """The page itself may have come with a later drawing."""
        return self.began >= tab.joined or not self.is_stale


class Audiences:
    def __init__(self) -> None:
        self._teams: dict[str, _Audience] = {}

    @contextmanager
    def seat(self, relay: Services, tab: Tab) -> Iterator[None]:
        team_id = tab.rights.caller.team_id
        if team_id not in self._teams or self._teams[team_id].is_over:
            self._teams[team_id] = _Audience(relay, team_id)
        audience = self._teams[team_id]
        audience.tabs.add(tab)
        audience.changes.arrived.set()
        try:
            yield
        finally:
            audience.tabs.discard(tab)
            if not audience.tabs and self._teams.get(team_id) is audience:
                del self._teams[team_id]
                audience.changes.arrived.set()


class _Audience:
    def __init__(self, relay: Services, team_id: str) -> None:
        self.tabs: set[Tab] = set()
        self.changes = Changes()
        self._relay = relay
        self._team_id = team_id
        self._slots: dict[View, _Slot] = {}
        self._has_session_news = False
        self._task = asyncio.create_task(self._run())

    @property
    def is_over(self) -> bool:
        return self._task.done()

    async def _run(self) -> None:
        pages = self._relay.hub.pages
        try:
            with pages.listen(self._team_id, self.changes):
                while self.tabs and not pages.is_closing:
                    spent = _stopwatch()
                    await self._draw_what_is_due()
                    await self._check_rights()
                    await self._hand_out()
                    await self._rest(spent())
        except NotNow:
            pass  # the pages keep what they show, and connect again
        except Exception:
            log.exception("a team's pages could not be kept live")
        finally:
            for tab in self.tabs:
                tab.end()

    def _note_changes(self) -> None:
        logged, kinds = self.changes.take()
        self._has_session_news |= "sessions" in kinds
        for tab in self.tabs if kinds & {"team", "narrowed"} else ():
            tab.check_due = 0
        for slot in self._slots.values():
            is_logged = any(slot.view.is_changed_by(*x) for x in logged)
            slot.is_stale |= is_logged or bool(kinds - {"sessions"})

    async def _draw_what_is_due(self) -> None:
        viewers = self._viewers()
        self._slots = {view: self._slots.get(view) or _Slot(view) for view in viewers}
        self._note_changes()
        canvas, now = Canvas(self._relay), time.monotonic()
        due = [slot for slot in self._slots.values() if slot.due <= now]
        # By the waiting that each causes: the many come first, and the few are not forgotten.
        due.sort(key=lambda x: viewers[x.view] * (now - x.due + SHORTEST_REST), reverse=True)
        for slot in (x for x in due if x.view.is_tail):
            await self._try_to_draw(slot, canvas)
        spent = _stopwatch()
        for slot in (x for x in due if not x.view.is_tail):
            if spent() < ROUND_SECONDS:
                await self._try_to_draw(slot, canvas)

    async def _try_to_draw(self, slot: _Slot, canvas: Canvas) -> None:
        try:
            await _draw(slot, canvas)
        except NotNow:
            raise
        except Denied:
            self._end_viewers(slot.view, RELOAD)  # the page then says why
        except Exception:
            log.exception("a page could not be drawn")
            self._end_viewers(slot.view, b"")

    def _viewers(self) -> Counter[View]:
        return Counter(view for tab in self.tabs if tab.is_ready for view in tab.views)

    def _end_viewers(self, view: View, last: bytes) -> None:
        for tab in self.tabs:
            if view in tab.views:
                tab.end(last)

    async def _check_rights(self) -> None:
        """After drawing and before sending, so nobody sees what came after their access ended."""
        self._note_changes()
        query, seated, gone = self._relay.database.query, [*self.tabs], set()
        if self._has_session_news:
            self._has_session_news = False
            gone = await query(tabs.gone_from, self._team_id, {x.session for x in seated})
        if due := gone | {x.session for x in seated if x.check_due <= time.monotonic()}:
            rights = await query(tabs.rights_of, due, self._relay.settings.operator_token)
            for tab in seated:
                if tab.session in due:
                    tab.hold_to(rights.get(tab.session))

    async def _hand_out(self) -> None:
        for tab in [x for x in self.tabs if x.check_due]:
            slots = [self._slots.get(view) for view in tab.views]
            if tab.is_ready and all(slots):
                _update(tab, [x for x in slots if x and x.is_news_to(tab)])
                await asyncio.sleep(0)  # other teams' claims go in between

    async def _rest(self, cost: float) -> None:
        await self._relay.admission.continuing(self._team_id, cost / DRAWING_SECONDS_IN_A_REQUEST)
        await asyncio.sleep(min(LONGEST_REST, max(SHORTEST_REST, cost * REST_IN_ROUNDS)))
        slots, now = [self._slots.get(view) for view in self._viewers()], time.monotonic()
        wait = min([BEAT_SECONDS, *(slot.due - now if slot else 0 for slot in slots)])
        with suppress(TimeoutError):
            await asyncio.wait_for(self.changes.arrived.wait(), wait)


async def _draw(slot: _Slot, canvas: Canvas) -> None:
    slot.is_stale, slot.began, spent = False, time.monotonic(), _stopwatch()
    drawing = await slot.view.draw(canvas)
    if isinstance(drawing, Addition):
        slot.addition = drawing
        slot.added = _data(drawing.target, "afterbegin", drawing.markup) if drawing.markup else b""
    else:
        slot.regions = {x: _data(x, "innerMorph", markup) for x, markup in drawing.items()}
    slot.rested = slot.began + min(FRESH_SECONDS, max(slot.view.pause, spent() * REST_IN_DRAWINGS))


def _update(tab: Tab, slots: list[_Slot]) -> None:
    data, position = [], None
    for slot in slots:
        data += [x for name, x in slot.regions.items() if tab.shown.get(name) != x]
        tab.shown |= slot.regions
        if addition := slot.addition:
            data += filter(None, [slot.added])
            position = addition.position
            tab.views[tab.views.index(slot.view)] = addition.successor
    if data or len(slots) == len(tab.views):  # or it would be called live with nothing drawn
        tab.send(data, position)


def _data(target: str, swap: str, markup: str) -> bytes:
    """The `data` lines of a message, less the blank line that would end it."""
    tag = Markup('<hx-partial hx-target="#{}" hx-swap="{}">{}</hx-partial>')
    return format_sse_event(data_str=str(tag.format(target, swap, markup)))[:-1]


def _stopwatch() -> Callable[[], float]:
    """The processor's time, less any wait for the database or for other programs."""
    wall, processor = time.monotonic(), time.process_time()
    return lambda: min(time.monotonic() - wall, time.process_time() - processor)
