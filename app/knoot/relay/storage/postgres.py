"""One PostgreSQL database for any number of relays, none of which leads."""

import asyncio
import hashlib
import logging
import queue
import secrets
import select
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import psycopg
from psycopg.abc import Buffer
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, create_engine, event, text
from sqlalchemy.engine import ExceptionContext
from sqlmodel import Session

from knoot.relay.database import EVENT_COLUMNS, Database, Overtaken, is_writing
from knoot.relay.errors import Trouble
from knoot.relay.news import News

log = logging.getLogger(__name__)

CHANNEL = "knoot"
WRITERS_LOCK = 0x6B6E6F6F74  # "knoot"
LISTENER = "knoot relay"  # the application name by which relays are counted
RETRY_SECONDS = 0.25
FETCHERS = 4  # connections, beside those of the pool

# So that a server which has vanished without a word is noticed within seconds.
_DEFAULTS = {
    "application_name": "knoot",
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
# The timeouts keep a frozen relay from holding up the others.
_SET_UP = """
SET timezone = 'UTC';
SET idle_in_transaction_session_timeout = '5s';
SET lock_timeout = '10s';
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off'
"""
# One statement, so one round trip, and no lock is held while a relay thinks.
_APPEND = f"""
WITH appended AS (
    INSERT INTO events ({EVENT_COLUMNS})
    SELECT * FROM unnest(
        %s::bigint[], %s::bigint[], %s::text[], %s::float8[], %s::text[],
        %s::text[], %s::text[], %s::text[], %s::text[], %s::text[]
    )
)
SELECT pg_notify('{CHANNEL}', payload) FROM unnest(%s::text[]) AS payload
"""


class PostgresDatabase(Database):
    is_shared = True

    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(f"postgresql://{url.partition('://')[2]}")
        except psycopg.ProgrammingError:  # whose text may quote the password
            raise Trouble(
                "That is not a PostgreSQL URL. Write it like postgresql://user:password@host/name, "
                "with any @, / or % in the password percent-encoded."
            ) from None
        self._options: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "utf8"}
        self._origin = secrets.token_hex(8)
        engine = create_engine(
            "postgresql+psycopg://", creator=self.connect, pool_pre_ping=True, hide_parameters=True
        )
        event.listen(engine, "handle_error", _replace_after_a_failed_ping)
        place = ":".join(str(given[part]) for part in ("host", "port") if part in given)
        name = f"postgresql://{place}/{given.get('dbname', '')}"
        if "@" in name:  # an unencoded one in the password has made the rest of it the host
            raise Trouble("The PostgreSQL URL has a second @. In a password, write it as %40.")
        super().__init__(name, engine)
        self._lines: queue.LifoQueue[_Line] = queue.LifoQueue()  # so the fewest are ever opened
        for line in (_Line(self) for _ in range(FETCHERS)):
            self._lines.put(line)
            event.listen(engine, "engine_disposed", lambda _, line=line: line.close())

    def connect(self, *, autocommit: bool = False) -> psycopg.Connection[Any]:
        connection = psycopg.connect(**self._options, autocommit=True)
        connection.adapters.register_dumper(str, _TextDumper)
        connection.execute(_SET_UP)
        connection.autocommit = autocommit
        return connection

    def appender(self) -> "_Appender":
        return _Appender(self)

    def fetch(self, query: str, values: Sequence[object]) -> Sequence[Sequence[Any]]:
        line = self._lines.get()
        try:
            return line.execute(query.replace("?", "%s"), values)
        finally:
            self._lines.put(line)

    def payload(self, news: News) -> str:
        return f"{self._origin} {msgspec.json.encode(news).decode()}"

    def relays(self) -> int:
        query = (
            "SELECT count(*) FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name = :name"
        )
        with self.read() as db:
            return int(db.scalar(text(query), {"name": LISTENER}))

    def run_id(self, db: Session) -> str:
        started = db.scalar(text("SELECT pg_postmaster_start_time()::text"))
        return hashlib.sha256(started.encode()).hexdigest()[:16]

    def tell_peers(self, db: Session, news: News) -> None:
        db.connection().exec_driver_sql("SELECT pg_notify(%s, %s)", (CHANNEL, self.payload(news)))

    async def listen(self, hear: Callable[[News], None], on_gap: Callable[[], None]) -> None:
        options: dict[str, Any] = self._options | {"application_name": LISTENER}
        while True:
            with suppress(psycopg.Error):
                listener = await psycopg.AsyncConnection.connect(**options, autocommit=True)
                async with listener:
                    await listener.execute(f"LISTEN {CHANNEL}")
                    on_gap()
                    log.info("listening to the other relays")
                    async for notice in listener.notifies():
                        origin, _, body = notice.payload.partition(" ")
                        with suppress(msgspec.DecodeError):  # from a later release
                            if origin != self._origin:
                                hear(msgspec.json.decode(body, type=News))
            await asyncio.sleep(RETRY_SECONDS)

    def last_id(self, db: Session, table: str, column: str) -> int:
        query = text("SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, :column))")
        return db.scalar(query, {"table": table, "column": column}) or 0

    def set_last_id(self, db: Session, table: str, column: str, value: int) -> None:
        query = text("SELECT setval(pg_get_serial_sequence(:table, :column), :next, false)")
        db.scalar(query, {"table": table, "column": column, "next": value + 1})

    def _begin(self, connection: Connection) -> None:
        if is_writing(connection):
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITERS_LOCK})")
        else:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")


def _replace_after_a_failed_ping(failure: ExceptionContext) -> None:
    """When the server crashes, the driver can still take the connection for open, and busy."""
    if failure.is_pre_ping:
        failure.is_disconnect = True


class _TextDumper(StrDumperUnknown):
    """PostgreSQL's text cannot hold NUL. A name with one should be unknown, and not an error."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


class _Line:
    """A connection of the driver's own, opened when it is needed. Each statement commits."""

    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database
        self._connection: psycopg.Connection[Any] | None = None

    def execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        try:
            return self._connected().execute(statement, values).fetchall()
        except psycopg.IntegrityError as error:
            raise Overtaken(error.diag.message_primary) from None
        except psycopg.Error as error:  # read-only after a failover counts too
            self.close()
            raise self._database.outage(error) from None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _connected(self) -> psycopg.Connection[Any]:
        if self._connection:
            # A commit in doubt cannot be sent again, so look first: an idle connection has
            # something to read only when the server has said goodbye.
            (watch := select.poll()).register(self._connection, select.POLLIN)
            if watch.poll(0):
                self.close()
        self._connection = self._connection or self._database.connect(autocommit=True)
        return self._connection


class _Appender(_Line):
    def commit(self, rows: Sequence[tuple[object, ...]], news: Iterable[News]) -> None:
        columns = [*map(list, zip(*rows, strict=True)), [*map(self._database.payload, news)]]
        self.execute(_APPEND, columns)
