"""The console's index of a repository's entries. It is never on the disk, so nothing lingers."""

import sqlite3
from collections.abc import Iterable
from itertools import count

from knoot.core import search
from knoot.core.entries import Entry

_ENTRIES = "CREATE TABLE entries (number INTEGER PRIMARY KEY, id, clock, author, is_current)"


class Index:
    """Any thread may use it, but only one at a time."""

    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._db.executescript(f"PRAGMA temp_store = MEMORY; {search.SCHEMA} {_ENTRIES}")
        self._ids: dict[int, str] = {}
        self._numbers = count(1)

    def __del__(self) -> None:
        self._db.close()

    def hold(self, current: Iterable[Entry]) -> None:
        """Exactly these. Only those that are new to it cost anything."""
        db, new = self._db, {entry.id: entry for entry in current}
        with db:
            db.execute("BEGIN")
            ids = {}
            for number, entry_id in self._ids.items():
                if new.pop(entry_id, None):
                    ids[number] = entry_id
                else:
                    db.execute("DELETE FROM search WHERE rowid = ?", (number,))
                    db.execute("DELETE FROM entries WHERE number = ?", (number,))
            for entry, number in zip(new.values(), self._numbers, strict=False):
                row = number, entry.id, entry.clock, entry.author
                db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, 1)", row)
                db.execute(*search.indexing(number, entry))
                ids[number] = entry.id
        self._ids = ids

    def find(self, query: str) -> list[str]:
        """The ids of those that match, in the order of `knoot recall`."""
        rows = (row for statement in search.finding(query) for row in self._db.execute(*statement))
        return list(dict.fromkeys(self._ids[number] for (number,) in rows))
