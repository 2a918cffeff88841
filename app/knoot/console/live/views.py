"""The parts of pages that are kept live. Views with one key are drawn once, for all their tabs."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field

from knoot.console import render
from knoot.console.inputs import TeamPage
from knoot.core import events as e
from knoot.relay.services import Services
from knoot.relay.tables import StreamRow

Regions = dict[str, str]  # markup, by the id of the element that it fills
Heeds = Callable[[type[e.Event]], bool]

_ABOUT_FILES = e.FileEvent, e.ChangeEvent, e.Encounter, e.ClaimRenewed, e.PathFreed, e.UngatedWrite


@dataclass(frozen=True)
class Canvas:
    """What a view is drawn with. It does not say who is looking."""

    relay: Services
    tokens: Mapping[str, str] = field(default_factory=dict)  # only for a page's first drawing
    heads: dict[int, tuple[str, int]] = field(default_factory=dict)  # see `RepoCanvas.head`

    def html(self, template: str, **values: object) -> str:
        return render.part(template, {**self.tokens, "me": values.get("me")}, **values)


@dataclass(frozen=True, kw_only=True)
class RepoCanvas(Canvas):
    row: StreamRow

    def html(self, template: str, **values: object) -> str:
        return super().html(template, row=self.row, **values)

    async def head(self) -> tuple[str, int]:
        """The log's epoch and position. They hold for a round, so that its tabs fall in step."""
        if self.row.id not in self.heads:
            async with self.relay.hub.use(self.row) as sequencer:
                await asyncio.shield(sequencer.bring_up_to_date())
                self.heads[self.row.id] = sequencer.epoch, sequencer.state.seq
        return self.heads[self.row.id]


@dataclass(frozen=True)
class Addition:
    """New rows for the top of a list, which is never drawn again as a whole."""

    target: str
    markup: str
    position: int  # where a tab that reconnects goes on from
    successor: "View"  # which goes on from there


@dataclass(frozen=True)
class View:
    """`key` must hold everything that the drawing depends on, a viewer's rights included.

    The first viewer's `draw` serves all who have that key, and outlives them.
    """

    key: Hashable
    draw: Callable[[Canvas], Awaitable[Regions | Addition]] = field(compare=False)
    streams: frozenset[int] = field(default=frozenset(), compare=False)
    heeds: Heeds = field(default=lambda _: True, compare=False)  # which of their events change it
    pause: float = field(default=0, compare=False)  # the least seconds between two drawings
    # It draws an Addition. That never waits, since it would only grow, and fall out of step.
    is_tail: bool = field(default=False, compare=False)

    def is_changed_by(self, stream_id: int, kind: type[e.Event]) -> bool:
        return stream_id in self.streams and (kind is e.Event or self.heeds(kind))


def beyond_files(kind: type[e.Event]) -> bool:
    """Most of a busy log is leases and writes, which most pages do not show."""
    return not issubclass(kind, _ABOUT_FILES)


def of_repo(
    row: StreamRow,
    key: Hashable,
    draw: Callable[[RepoCanvas], Awaitable[Regions | Addition]],
    heeds: Heeds = lambda _: True,
    pause: float = 0,
) -> View:
    """For everyone who may use the repository."""

    def draw_on(canvas: Canvas) -> Awaitable[Regions | Addition]:
        return draw(RepoCanvas(canvas.relay, canvas.tokens, canvas.heads, row=row))

    return View((row.id, key), draw_on, frozenset([row.id]), heeds, pause)


def ids(rows: Iterable[StreamRow]) -> frozenset[int]:
    return frozenset(row.id for row in rows)


async def draw_for(page: TeamPage, views: Iterable[View]) -> Regions:
    """What a page starts with."""
    canvas = Canvas(page.relay, render.tokens(page.request))
    regions: Regions = {}
    for view in views:
        drawing = await view.draw(canvas)
        assert not isinstance(drawing, Addition)
        regions |= drawing
    return regions
