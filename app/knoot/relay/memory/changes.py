"""Telling a team's daemons that its memory, or who may read it, may have changed.

The version is stored, so that a daemon can wait at one relay for a change from what another said.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlmodel import Session, select, update

from knoot.relay.database import Database
from knoot.relay.tables import Team


def note_change(db: Session, team_id: str) -> None:
    db.exec(update(Team).filter_by(id=team_id).values(memory_version=secrets.token_hex(8)))


class MemoryChanges:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._is_closing = False
        self._listeners: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    def notify(self, team_id: str) -> None:
        for news in self._listeners.get(team_id, ()):
            news.set()

    def notify_all(self) -> None:
        for team_id in self._listeners:
            self.notify(team_id)

    def close(self) -> None:
        self._is_closing = True
        self.notify_all()

    async def next(self, team_id: str, seen: str, seconds: float) -> str:
        """The team's version, once it is another than `seen` or the time is up."""
        with self._listen(team_id) as news:
            if seen != (version := await self.version(team_id)) or self._is_closing:
                return version
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), seconds)
        return version if self._is_closing else await self.version(team_id)

    async def version(self, team_id: str) -> str:
        def read(db: Session) -> str:
            stored = db.exec(select(Team.memory_version).filter_by(id=team_id)).one()
            return f"{self._database.run_id(db)}.{stored}"

        return await self._database.query(read)

    @contextmanager
    def _listen(self, team_id: str) -> Iterator[asyncio.Event]:
        self._listeners[team_id].add(news := asyncio.Event())
        try:
            yield news
        finally:
            self._listeners[team_id].discard(news)
            if not self._listeners[team_id]:
                del self._listeners[team_id]
