"""What has changed for the teams that have console pages open."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from knoot.core.events import Event
from knoot.relay.news import Kind

# A stream's id, and a type of event that was added to it. `Event` itself stands for any.
Logged = tuple[int, type[Event]]


class Changes:
    """They gather until their reader takes them, so a burst costs it no more than one does."""

    def __init__(self) -> None:
        self.arrived = asyncio.Event()
        self.logged: set[Logged] = set()
        self.kinds: set[Kind] = set()

    def take(self) -> tuple[set[Logged], set[Kind]]:
        taken, self.logged, self.kinds = (self.logged, self.kinds), set(), set()
        self.arrived.clear()
        return taken


class PageNews:
    def __init__(self) -> None:
        self.is_closing = False
        self._teams: dict[str, Changes] = {}

    @contextmanager
    def listen(self, team_id: str, changes: Changes) -> Iterator[None]:
        """A team has one listener, for all its pages. A new one takes the place of the last."""
        self._teams[team_id] = changes
        try:
            yield
        finally:
            if self._teams.get(team_id) is changes:
                del self._teams[team_id]

    def logged(self, team_id: str, stream_id: int, events: Sequence[Event] | None) -> None:
        """`events` is None if they are not known."""
        if changes := self._teams.get(team_id):
            changes.logged.update(
                (stream_id, x) for x in (map(type, events) if events else [Event])
            )
            changes.arrived.set()

    def tell(self, kind: Kind, team_id: str = "") -> None:
        """Every team, unless one is named."""
        for team in {team_id} & self._teams.keys() if team_id else self._teams:
            self._teams[team].kinds.add(kind)
            self._teams[team].arrived.set()

    def close(self) -> None:
        self.is_closing = True
        self.tell("glance")
