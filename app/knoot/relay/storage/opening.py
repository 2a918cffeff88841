"""From what was typed after `--db` to a database, or to a sentence that says why not."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from knoot.relay.database import Database
from knoot.relay.errors import Trouble, Unavailable
from knoot.relay.storage import schema
from knoot.relay.storage.sqlite import SqliteDatabase, holding

_POSTGRES_SCHEMES = "postgresql", "postgres", "postgresql+psycopg"
# Meant for PostgreSQL. Taken as a file's name, it would start an empty relay.
_MISTYPED = re.compile(r"(?i)^\W*postgres[\w+]*(:|//)|(^|\s)(host|dbname|user|password|service)=")


@contextmanager
def reaching(location: str) -> Iterator[Database]:
    """Touches nothing by itself. What goes wrong with the database in the block is a Trouble."""
    database = _at(location)
    try:
        yield database
    except (Unavailable, DBAPIError, sqlite3.Error) as error:
        cause = error.cause if isinstance(error, Unavailable) else getattr(error, "orig", error)
        fix = "Check that it runs, and the URL" if database.is_shared else "Check the path"
        first_line = str(cause).partition("\n")[0]
        raise Trouble(f"Cannot use {database.name}: {first_line}. {fix} in --db.") from None
    finally:
        database.engine.dispose()


@contextmanager
def open_existing(location: str, *, may_be_old: bool = False) -> Iterator[Database]:
    """Beside relays that may be running."""
    with reaching(location) as database:
        if isinstance(database, SqliteDatabase):
            database.is_guest = True
        revision = schema.revision_of(database) if exists(database) else None
        if revision is None:
            raise Trouble(
                f"There is no database at {database.name}. Name the relay's with --db. The relay "
                "of `knoot up` has local-relay.db in KNOOT_HOME."
            )
        if not (may_be_old or schema.is_current(revision)):
            raise Trouble(
                f"{database.name} is from an earlier release. Start the relay, which migrates it."
            )
        yield database


@contextmanager
def claiming(database: Database) -> Iterator[None]:
    """Keep other processes from a SQLite file. PostgreSQL is there to be shared."""
    with ExitStack() as stack:
        if isinstance(database, SqliteDatabase):
            try:
                database.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(holding(database.beside(".lock")))
            except BlockingIOError:
                raise Trouble(
                    f"Another relay is using {database.name}. "
                    "Stop it, or name another file with --db."
                ) from None
            except OSError as error:
                raise cannot_open(database, error) from None
        yield


@contextmanager
def alone_with(database: Database, doing: str) -> Iterator[None]:
    """For work that no relay may run beside."""
    if database.relays():
        raise Trouble(f"{database.name} is in use. Stop every relay on it, then {doing} again.")
    with claiming(database):
        yield


def exists(database: Database) -> bool:
    if not isinstance(database, SqliteDatabase):
        return True
    return database.path.is_file() and database.path.stat().st_size > 0


def create(database: Database) -> None:
    """An empty file that only its owner can read, if that is what is missing."""
    try:
        if isinstance(database, SqliteDatabase) and not exists(database):
            database.create()
    except OSError as error:
        raise cannot_open(database, error) from None


def cannot_open(database: Database, error: OSError) -> Trouble:
    return Trouble(f"Cannot open {database.name}: {error.strerror}. Name another file with --db.")


def _at(location: str) -> Database:
    scheme, is_url, _ = location.removeprefix("sqlite:///").partition("://")
    if not (is_url or _MISTYPED.search(location)):
        path = Path(location.removeprefix("sqlite:///")).expanduser()
        if os.path.exists(path) and not os.path.isfile(path):
            raise Trouble(f"{path} is not a file. Give --db one, such as {path / 'relay.db'}.")
        return SqliteDatabase(path)
    if scheme.lower() not in _POSTGRES_SCHEMES:  # it may hold a password, so it is not repeated
        raise Trouble("Give --db the path of a SQLite file, or a postgresql:// URL.")
    try:
        from knoot.relay.storage.postgres import PostgresDatabase
    except ImportError:
        raise Trouble("PostgreSQL needs a driver. Run: pip install 'knoot[postgres]'") from None
    return PostgresDatabase(location)
