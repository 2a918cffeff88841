"""What a request did, told from the rows of a relay's database, whatever the request was."""

import sqlite3
from contextlib import closing

# These change by themselves, or with any request.
RESTLESS_TABLES = {"attempts", "checkpoints", "connections", "notes", "sqlite_sequence", "vouches"}
RESTLESS_COLUMNS = {"last_used", "last_hook", "enrolled", "seen", "memory_version"}


def rows(relay):
    """Of the log, only the first event of each command. What follows from it may come later."""
    with closing(sqlite3.connect(f"file:{relay.database}?mode=ro", uri=True)) as database:
        database.execute("BEGIN")
        tables = {
            x for (x,) in database.execute("SELECT name FROM sqlite_master WHERE type='table'")
        }
        events = "SELECT body FROM events WHERE command IS NOT NULL AND author LIKE '%@%'"
        found = {("events", *row) for row in database.execute(events)}
        for table in tables - RESTLESS_TABLES - {"events"}:
            names = {x[1] for x in database.execute(f"PRAGMA table_info({table})")}
            columns = ", ".join(f'"{x}"' for x in sorted(names - RESTLESS_COLUMNS))
            found |= {(table, *row) for row in database.execute(f"SELECT {columns} FROM {table}")}
        return found
