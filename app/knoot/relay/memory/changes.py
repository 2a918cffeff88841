"""Telling a team's daemons that its memory, or who may read it, may have changed.

The version is stored, so that a daemon can wait at one relay for a change from what another said.
"""

import asyncio
import secrets
from contextlib import suppress

from sqlmodel import Session, select, update

from knoot.relay.database import Database
from knoot.relay.notifier import Notifier
from knoot.relay.tables import Team


def note_change(db: Session, team_id: str) -> None:
    db.exec(update(Team).filter_by(id=team_id).values(memory_version=secrets.token_hex(8)))


class MemoryChanges(Notifier):
    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database

    async def next(self, team_id: str, seen: str, seconds: float) -> str:
        """The team's version, once it is another than `seen` or the time is up."""
        with self.listen(team_id) as news:
            if seen != (version := await self.version(team_id)) or self.is_closing:
                return version
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), seconds)
        return version if self.is_closing else await self.version(team_id)

    async def version(self, team_id: str) -> str:
        def read(db: Session) -> str:
            stored = db.exec(select(Team.memory_version).filter_by(id=team_id)).one()
            return f"{self._database.run_id(db)}.{stored}"

        return await self._database.query(read)
