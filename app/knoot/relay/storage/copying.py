"""Copying every row from one database to another of the same revision."""

from collections.abc import Callable

from sqlalchemy import Connection, MetaData, Table, func, select
from sqlmodel import Session

from knoot.relay.database import Database
from knoot.relay.errors import Trouble

BATCH = 2_000
# A table, how many of its rows have been copied, and how many it has.
Progress = Callable[[str, int, int], None]


def copy_rows(source: Database, target: Database, progress: Progress = lambda *_: None) -> int:
    """Replaces what the target holds with one moment of the source, all or nothing."""
    with source.read() as reading, target.write() as writing:
        for database, db in ((source, reading), (target, writing)):
            if database.is_shared:  # each waits while the other works
                db.connection().exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        theirs, ours = _tables(reading), _tables(writing)
        for table in reversed(ours.values()):
            writing.connection().execute(table.delete())
        total = 0
        for name, table in ours.items():
            total += _copy(reading, theirs[name], writing, table, progress)
            # An id is never used twice, even that of a row which was deleted before the copy.
            if (column := table.autoincrement_column) is not None:
                last = source.last_id(reading, name, column.name)
                target.set_last_id(writing, name, column.name, last)
        return total


def _tables(db: Session) -> dict[str, Table]:
    """Parents first. As found and not as declared, so that any revision can be copied."""
    (found := MetaData()).reflect(db.connection())
    return {
        table.name: table
        for table in found.sorted_tables
        if not table.name.startswith(("alembic_", "_litestream_"))
    }


def _copy(origin: Session, source: Table, copy: Session, target: Table, progress: Progress) -> int:
    reading, writing = origin.connection(), copy.connection()
    done, total = 0, _count(reading, source)
    progress(source.name, done, total)
    rows = reading.execute(select(source).execution_options(yield_per=BATCH))
    for batch in rows.mappings().partitions():
        writing.execute(target.insert(), [dict(row) for row in batch])
        progress(source.name, done := done + len(batch), total)
    if _count(writing, target) != total:
        raise Trouble(f"The copy of `{source.name}` lacks rows, so nothing was kept. Try again.")
    return total


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()
