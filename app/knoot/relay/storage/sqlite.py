"""One file, for one relay at a time.

Up to 3.51.2, SQLite can corrupt a file when one connection's commit restarts the journal just as
another's checkpoint begins: sqlite.org/wal.html, "The WAL-Reset Bug". Only a journal that is
wholly checkpointed is ever restarted. So one process checkpoints, its writers take turns, and a
checkpoint comes in the same turn as a commit, whose pages no other checkpoint can have taken.
"""

import fcntl
import os
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, QueuePool, create_engine, text
from sqlmodel import Session

from knoot.relay.database import EVENT_COLUMNS, Database, Overtaken, is_writing
from knoot.relay.news import News

REPLICATION_REPORT = ".replication"
MOVED = ".moved"  # its relay has gone on in another database
BUSY_SECONDS = 5
_PRAGMAS = (
    "fullfsync=ON",  # on macOS, a plain fsync leaves the data in the drive's cache
    "journal_mode=WAL",
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",
)
_ROWS_IN_A_STATEMENT = 64
# A longer journal saves a busy relay a tenth of its time. A quiet one keeps SQLite's 1,000 pages,
# since each sync is slower for as long as the file is still growing.
BUSY_STREAMS = 8  # in one commit
BUSY_JOURNAL_PAGES = 4_000


class SqliteDatabase(Database):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_guest = False  # a relay may be running on it, in another process
        self.after_write: Callable[[], None] = lambda: None  # once the next writer has its turn
        self._turn = threading.Lock()
        self._run_id = secrets.token_hex(8)
        engine = create_engine(
            "sqlite://", creator=self.connect, poolclass=QueuePool, hide_parameters=True
        )
        super().__init__(str(path), engine)

    def connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        # With replication, its supervisor alone checkpoints.
        if self.is_guest or self.beside(REPLICATION_REPORT).exists():
            connection.execute("PRAGMA wal_autocheckpoint = 0")
        return connection

    @contextmanager
    def turn(self) -> Iterator[None]:
        """No other thread writes or checkpoints meanwhile."""
        if not self._turn.acquire(timeout=BUSY_SECONDS):
            raise self.outage(TimeoutError("database is locked"))
        try:
            yield
        finally:
            self._turn.release()

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self.turn(), super().write() as session:
            yield session
        self.after_write()

    def beside(self, suffix: str) -> Path:
        return Path(f"{self.path.resolve()}{suffix}")

    def create(self) -> None:
        """Before any connection is open: closing a descriptor drops the process's locks."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))

    def appender(self) -> "_Appender":
        return _Appender(self)

    def fetch(self, query: str, values: Sequence[object]) -> Sequence[Sequence[Any]]:
        with self.read() as db:
            return db.connection().exec_driver_sql(query, tuple(values)).all()

    def relays(self) -> int:
        return int(is_held(self.beside(".lock")))

    def run_id(self, db: Session) -> str:
        return self._run_id

    def tell_peers(self, db: Session, news: News) -> None:
        """There are none."""

    async def listen(self, hear: Callable[[News], None], on_gap: Callable[[], None]) -> None:
        """There is nobody to hear."""

    def last_id(self, db: Session, table: str, column: str) -> int:
        counted = text("SELECT seq FROM sqlite_sequence WHERE name = :table")
        highest = db.scalar(text(f"SELECT max({column}) FROM {table}"))
        return max(highest or 0, db.scalar(counted, {"table": table}) or 0)

    def set_last_id(self, db: Session, table: str, column: str, value: int) -> None:
        connection = db.connection()
        connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, value))

    def _begin(self, connection: Connection) -> None:
        # A writer takes the lock first: one that upgrades a read lock fails instead of waiting.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if is_writing(connection) else "BEGIN")


class _Appender:
    def __init__(self, database: SqliteDatabase) -> None:
        self._database = database
        self._connection = database.connect()
        [pages] = self._connection.execute("PRAGMA wal_autocheckpoint").fetchone()
        self._may_lengthen_journal = pages > 0  # else this process must not checkpoint

    def commit(self, rows: Sequence[tuple[object, ...]], news: Iterable[News]) -> None:
        if self._may_lengthen_journal and len({row[0] for row in rows}) >= BUSY_STREAMS:
            self._connection.execute(f"PRAGMA wal_autocheckpoint = {BUSY_JOURNAL_PAGES}")
            self._may_lengthen_journal = False
        try:
            # Few statements, because after each this thread queues for the interpreter's lock.
            with self._database.turn(), self._connection as connection:
                if len(rows) > _ROWS_IN_A_STATEMENT:
                    connection.execute("BEGIN IMMEDIATE")
                for start in range(0, len(rows), _ROWS_IN_A_STATEMENT):
                    some = rows[start : start + _ROWS_IN_A_STATEMENT]
                    connection.execute(_insert(len(some)), [*chain.from_iterable(some)])
        except sqlite3.IntegrityError as error:
            raise Overtaken(str(error)) from None
        except sqlite3.OperationalError as error:
            raise self._database.outage(error) from None

    def close(self) -> None:
        self._connection.close()


@cache
def _insert(rows: int) -> str:
    values = ", ".join(["(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"] * rows)
    return f"INSERT INTO events ({EVENT_COLUMNS}) VALUES {values}"


@contextmanager
def holding(lock: Path) -> Iterator[int]:
    """Yields the descriptor. Raises BlockingIOError if another process holds it."""
    descriptor = os.open(lock, os.O_CREAT | os.O_RDONLY, 0o644)  # root may make it
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield descriptor
    finally:
        os.close(descriptor)


def is_held(lock: Path) -> bool:
    if not lock.exists():
        return False
    try:
        with holding(lock):
            return False
    except BlockingIOError:
        return True
