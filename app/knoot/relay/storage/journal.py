"""SQLite's write-ahead log."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from knoot.relay.storage.sqlite import SqliteDatabase

_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24


def empty(database: SqliteDatabase) -> bool:
    """False if a reader, or another process's writer, is in the way."""
    with closing(database.connect()) as connection, database.turn():
        connection.execute("PRAGMA busy_timeout = 250")  # writers wait while this does
        try:
            # A checkpoint that cannot hold off other processes goes ahead without. So, a commit.
            connection.execute("PRAGMA user_version = 0")
        except sqlite3.OperationalError as error:  # on a full disk, they cannot commit either
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                return False
        return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


def fold(database: SqliteDatabase) -> None:
    """While it is held still, copy it into the database, so that the next writer starts it anew."""
    with closing(database.connect()) as connection:
        connection.execute("PRAGMA wal_checkpoint(PASSIVE)")


@contextmanager
def held_still(database: SqliteDatabase) -> Iterator[None]:
    """Writers in every process wait."""
    with closing(database.connect()) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def is_longer_than(database: SqliteDatabase, size: int) -> bool:
    """The file never shrinks, so look whether the frame at that place has the header's salt."""
    with database.beside("-wal").open("rb") as file:
        header = file.read(_HEADER_BYTES)
        frame_bytes = _FRAME_HEADER_BYTES + int.from_bytes(header[8:12])
        file.seek(_HEADER_BYTES + size // frame_bytes * frame_bytes)
        salt = file.read(_FRAME_HEADER_BYTES)[8:16]
    return bool(salt) and salt == header[16:24]
