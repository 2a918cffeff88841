"""Waking the long polls of a team's daemons when something may have changed."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Notifier:
    def __init__(self) -> None:
        self.access_changes = 0  # a poll that sees this move checks its right to go on
        self.is_closing = False
        self._listeners: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    @contextmanager
    def listen(self, team_id: str) -> Iterator[asyncio.Event]:
        self._listeners[team_id].add(news := asyncio.Event())
        try:
            yield news
        finally:
            self._listeners[team_id].discard(news)
            if not self._listeners[team_id]:
                del self._listeners[team_id]

    def notify(self, team_id: str) -> None:
        for news in self._listeners.get(team_id, ()):
            news.set()

    def access_changed(self) -> None:
        """For every team, since an account's sessions span them."""
        self.access_changes += 1
        for team_id in self._listeners:
            self.notify(team_id)

    def close(self) -> None:
        self.is_closing = True
        self.access_changed()
