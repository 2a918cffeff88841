"""The bytes of entries, kept so that they can really be erased.

Deleting a row makes SQLite move its neighbours between pages, and `secure_delete` does not reach
the copies that this leaves behind. So a body is only ever appended, and overwritten where it is.
PostgreSQL never overwrites a row, so there it is deleted, and lasts until its room is reused.
"""

import asyncio
from collections.abc import Iterable
from contextlib import closing

from sqlmodel import Session, col, delete, func, update

from knoot.relay.storage import journal
from knoot.relay.storage.sqlite import SqliteDatabase
from knoot.relay.tables import Body, EntryRow

COMPACT_AFTER = 10_000
RETRY_SECONDS = 5


def add(db: Session, content: bytes) -> int:
    db.add(body := Body(content=content))
    db.flush()
    return body.id


def erase(db: Session, rows: Iterable[EntryRow]) -> None:
    for row in rows:
        db.delete(row)
        if db.get_bind().dialect.name == "sqlite":
            zeros = func.zeroblob(func.length(Body.content))
            db.exec(update(Body).where(col(Body.id) == row.body_id).values(content=zeros))
        else:
            db.exec(delete(Body).where(col(Body.id) == row.body_id))
        db.info["erased"] = True
    db.flush()


def was_erased(db: Session) -> bool:
    return bool(db.info.get("erased"))


class Eraser:
    """The write-ahead log holds old versions of each page, so an erasure ends by emptying it."""

    def __init__(self, database: SqliteDatabase) -> None:
        self._database = database
        self._retrying: asyncio.Task[None] | None = None

    async def finish(self) -> None:
        """Now or, if a reader such as a backup is in the way, as soon as it has gone."""
        if not await asyncio.to_thread(journal.empty, self._database):
            if self._retrying:
                self._retrying.cancel()
            self._retrying = asyncio.create_task(self._retry())

    async def _retry(self) -> None:
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            if await asyncio.to_thread(journal.empty, self._database):
                return


def compact(database: SqliteDatabase) -> None:
    """Give back the room of erased bodies, once there are many. For when the relay starts."""
    unused = "FROM entry_bodies WHERE id NOT IN (SELECT body_id FROM entries)"
    with closing(database.connect()) as connection:
        if connection.execute(f"SELECT count(*) {unused}").fetchone()[0] >= COMPACT_AFTER:
            connection.executescript(f"DELETE {unused}; VACUUM;")
