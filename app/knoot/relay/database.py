"""What the relay asks of a database. `storage` has the two that there are."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar, TypeVarTuple

import sqlalchemy.exc
from sqlalchemy import Connection, Engine, event
from sqlmodel import Session

from knoot.relay.errors import Unavailable
from knoot.relay.news import News

log = logging.getLogger(__name__)

Args = TypeVarTuple("Args")
T = TypeVar("T")

# The order of the values in a row that is handed to an `Appender`.
EVENT_COLUMNS = "stream_id, seq, command, at, type, author, handle, path, thread, body"
WARN_EVERY_SECONDS = 10


class Overtaken(Exception):
    """The log is not where an append expected it, has its command already, or is gone."""


class Appender(Protocol):
    """The hot path, on the driver itself. It belongs to one thread."""

    def commit(self, rows: Sequence[tuple[object, ...]], news: Iterable[News]) -> None:
        """All or nothing, and durable on return. Raises Overtaken or Unavailable."""

    def close(self) -> None: ...


class Database(ABC):
    """Writers take turns, and a reader sees one moment. Both may raise Unavailable.

    `query`, `transact` and `listen` are awaited on the event loop. The rest block.
    """

    is_shared = False  # other relays may be writing to it

    def __init__(self, name: str, engine: Engine) -> None:
        self.name = name  # safe to show
        self.engine = engine
        self._writer = engine.execution_options(writing=True)
        self._warned = float("-inf")
        event.listen(engine, "begin", self._begin)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self._noticing_outage(), Session(self.engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        with (
            self._noticing_outage(),
            Session(self._writer, expire_on_commit=False) as session,
            session.begin(),
        ):
            yield session

    async def query(self, action: Callable[[Session, *Args], T], *args: *Args) -> T:
        def run() -> T:
            with self.read() as session:
                return action(session, *args)

        return await asyncio.to_thread(run)

    async def transact(self, action: Callable[[Session, *Args], T], *args: *Args) -> T:
        def run() -> T:
            with self.write() as session:
                return action(session, *args)

        return await asyncio.to_thread(run)

    def outage(self, error: BaseException) -> Unavailable:
        """What to raise for a driver's error. Every request meets it, so few log it."""
        cause = " ".join(str(error).partition("\n")[0].split())
        if time.monotonic() - self._warned > WARN_EVERY_SECONDS:
            self._warned = time.monotonic()
            log.error("the database cannot be used", extra={"cause": cause})
        return Unavailable(cause)

    @abstractmethod
    def appender(self) -> Appender: ...

    @abstractmethod
    def fetch(self, query: str, values: Sequence[object]) -> Sequence[Sequence[Any]]:
        """The rows of one query, with a `?` for each value, at less cost than `read`."""

    @abstractmethod
    def relays(self) -> int:
        """How many are running on it."""

    @abstractmethod
    def run_id(self, db: Session) -> str:
        """Changes whenever the data may have been put back to an earlier state behind our back."""

    @abstractmethod
    def tell_peers(self, db: Session, news: News) -> None:
        """The other relays hear it if and when this transaction commits."""

    @abstractmethod
    async def listen(self, hear: Callable[[News], None], on_gap: Callable[[], None]) -> None:
        """To the other relays, until cancelled. `on_gap` follows any time that was not heard."""

    @abstractmethod
    def last_id(self, db: Session, table: str, column: str) -> int:
        """The highest that was ever generated, whether or not its row is still there."""

    @abstractmethod
    def set_last_id(self, db: Session, table: str, column: str, value: int) -> None: ...

    @abstractmethod
    def _begin(self, connection: Connection) -> None: ...

    @contextmanager
    def _noticing_outage(self) -> Iterator[None]:
        try:
            yield
        except sqlalchemy.exc.DBAPIError as error:
            if isinstance(error, sqlalchemy.exc.OperationalError) or error.connection_invalidated:
                raise self.outage(error.orig or error) from None
            raise
        except sqlalchemy.exc.TimeoutError as error:  # no connection came free
            raise self.outage(error) from None


def is_writing(connection: Connection) -> bool:
    return bool(connection.get_execution_options().get("writing"))
