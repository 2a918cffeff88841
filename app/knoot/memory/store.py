"""One repository's entries on this machine, in the clear, with a search index.

Only a signed tombstone takes an entry away, so the relay cannot turn back what we have seen.
"""

import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import msgspec

from knoot.core import search, terms
from knoot.core.entries import Entry, Signed
from knoot.core.state import fold, put_newest
from knoot.machine.damage import set_aside_if_damaged

# A term that is in more entries than this says little about which of them a prompt needs.
MAX_HITS_OF_A_TERM = 30
MAX_PROMPT_TERMS = 24
MAX_CACHED = 2_000
IN_THE_CLEAR = "clear"

_SCHEMA = f"""
    PRAGMA user_version = 1;
    CREATE TABLE IF NOT EXISTS entries (
        number INTEGER PRIMARY KEY, id TEXT UNIQUE, topic TEXT, clock INTEGER, kind TEXT,
        created REAL, author TEXT, is_general INTEGER, is_current INTEGER, signed BLOB,
        is_ours INTEGER, -- written here, and never yet accepted by the relay
        stored TEXT -- the room that the relay has it sealed for, or 'clear'; NULL if it lacks it
    );
    CREATE INDEX IF NOT EXISTS by_topic ON entries (topic, clock, id);
    CREATE INDEX IF NOT EXISTS by_kind ON entries (kind, is_general, clock) WHERE is_current;
    CREATE INDEX IF NOT EXISTS by_stored ON entries (stored);
    CREATE TABLE IF NOT EXISTS anchors (path TEXT, number INTEGER, PRIMARY KEY (path, number));
    CREATE INDEX IF NOT EXISTS anchors_by_entry ON anchors (number);
    {search.SCHEMA}
    CREATE TABLE IF NOT EXISTS erased (id TEXT PRIMARY KEY, is_on_relay INTEGER);
    CREATE TABLE IF NOT EXISTS unread (id TEXT PRIMARY KEY, tried TEXT, is_forged INTEGER);
    CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value);
"""
_NEWEST = f"ORDER BY {search.NEWEST}"


class EntryStore:
    """A SQLite file. Any thread may use it, each on its own connection."""

    def __init__(self, path: Path, repo: str) -> None:
        self.repo = repo
        self._path = path
        self._local = threading.local()
        # Up to 3.51.2, SQLite can lose a commit that meets another connection's checkpoint.
        self._writing = threading.RLock()
        self._cache: dict[object, list[Entry]] = {}
        set_aside_if_damaged(path)  # the relay has another copy of all that was sent
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        if db := vars(self._local).pop("db", None):
            db.close()

    # What hooks ask. The answers are kept until something changes.

    @property
    def is_empty(self) -> bool:
        return not self._cached("is_current LIMIT 1")

    def of_kind(self, kind: str, limit: int) -> list[Entry]:
        return self._cached(f"is_current AND kind = ? {_NEWEST} LIMIT ?", kind, limit)

    def general(self, limit: int) -> list[Entry]:
        condition = f"is_current AND kind = 'fact' AND is_general {_NEWEST} LIMIT ?"
        return self._cached(condition, limit)

    def about(self, path: str, limit: int) -> list[Entry]:
        """Those about the file itself first, then those about the folders around it."""
        newest = "SELECT number FROM anchors WHERE path = ? ORDER BY number DESC LIMIT ?"
        found, key = [], fold(path)
        while key:
            found += self._cached(f"number IN ({newest}) {_NEWEST}", key, limit)
            key = key.rpartition("/")[0]
        return found[:limit]

    def matching(self, prompt: str, limit: int) -> list[Entry]:
        """By the prompt's rare terms. Ranking every match would cost a hook too much."""
        hits = "SELECT rowid FROM search WHERE search MATCH ? LIMIT ?"
        scores: dict[int, float] = {}
        common = []
        for term in terms.telling(prompt[:2_000])[:MAX_PROMPT_TERMS]:
            rows = self._db.execute(hits, (f'"{term}"', MAX_HITS_OF_A_TERM + 1)).fetchall()
            common += [f'"{term}"'] * (len(rows) > MAX_HITS_OF_A_TERM)
            for (number,) in rows if len(rows) <= MAX_HITS_OF_A_TERM else ():
                scores[number] = scores.get(number, 0) + 1 + 1 / len(rows)
        if not scores and len(common) > 1:  # together they may say something all the same
            scores = {number: 1 for (number,) in self._db.execute(hits, (" ".join(common), limit))}
        best = sorted(scores, key=lambda number: (scores[number], number), reverse=True)[:limit]
        return [entry for number in best for entry in self._cached("number = ?", number)]

    # What commands ask

    def search(self, query: str) -> Iterator[Entry]:
        """Current entries: the best match first or, with no query, the newest."""
        rows = [row for statement in search.finding(query) for row in self._db.execute(*statement)]
        for (number,) in dict.fromkeys(rows):
            yield from self._select("number = ?", number)

    def versions(self, topic: str) -> list[Entry]:
        """Newest first, down to a tombstone if there is one."""
        return self._select(f"topic = ? {_NEWEST}", topic)

    def count(self, where: str = "is_current AND kind != 'plan'", table: str = "entries") -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {table} WHERE {where}").fetchone()[0])

    def signer_of(self, entry_id: str) -> str:
        rows = self._db.execute("SELECT signed FROM entries WHERE id = ?", (entry_id,))
        return next((msgspec.json.decode(signed, type=Signed).signer for (signed,) in rows), "")

    def is_queued(self, entry_id: str) -> bool:
        return bool(self._select("id = ? AND is_ours", entry_id))

    # Changing

    def add(self, entries: Iterable[tuple[Entry, bytes, str | None]]) -> None:
        """Each with its signed bytes and how the relay has it, which is None for a new one."""
        with self._changing() as db:
            for entry, signed, stored in entries:
                row = entry.id, entry.topic, entry.clock, entry.kind, entry.created.timestamp()
                more = entry.author, not entry.anchors, False, signed, stored is None, stored
                db.execute(f"INSERT OR IGNORE INTO entries VALUES (NULL{', ?' * 11})", row + more)
                db.execute("DELETE FROM unread WHERE id = ?", (entry.id,))
                self._settle(entry.topic)

    def erase(self, ids: Iterable[str]) -> None:
        with self._changing():
            for entry in [x for entry_id in ids for x in self._select("id = ?", entry_id)]:
                self._erase(entry.id)
                self._settle(entry.topic)

    def erase_before(self, moment: datetime) -> None:
        self.erase(entry.id for entry in self._select("created < ?", moment.timestamp()))

    # Keeping in step with the relay

    def note(self, name: str) -> str | int | None:
        row = self._db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set_note(self, name: str, value: str | int) -> None:
        if self.note(name) != value:
            with self._writing:
                self._db.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))

    def start_listing(self, source: str) -> None:
        """Forget what the relay was known to have: it may have been restored or reset."""
        with self._changing() as db:
            db.execute("UPDATE entries SET stored = NULL")
            db.execute("DELETE FROM unread")
            self.set_note("cursor", 0)
            self.set_note("source", source)

    def take_listing(self, stored: dict[str, str], cursor: int) -> None:
        """The relay has these rows. Those that are new to us are noted as unread."""
        with self._changing() as db:
            for entry_id, how in stored.items():
                known = "UPDATE entries SET stored = ?, is_ours = 0 WHERE id = ?"
                erased = "UPDATE erased SET is_on_relay = 1 WHERE id = ?"
                is_known = db.execute(known, (how, entry_id)).rowcount
                if not is_known and not db.execute(erased, (entry_id,)).rowcount:
                    db.execute("REPLACE INTO unread VALUES (?, NULL, 0)", (entry_id,))
            self.set_note("cursor", cursor)

    def unread(self, means: str, limit: int) -> list[str]:
        """Rows that have not been tried with these `means`: the keys and names that we have."""
        query = "SELECT id FROM unread WHERE tried IS NOT ? LIMIT ?"
        return [entry_id for (entry_id,) in self._db.execute(query, (means, limit))]

    def leave_unread(self, means: str, ids: Collection[str], forged: Collection[str]) -> None:
        with self._changing() as db:
            query = "UPDATE unread SET tried = ?, is_forged = ? WHERE id = ?"
            db.executemany(query, [(means, entry_id in forged, entry_id) for entry_id in ids])

    def drop_unread(self, ids: Collection[str]) -> None:
        with self._changing() as db:
            db.executemany("DELETE FROM unread WHERE id = ?", [(x,) for x in ids])

    def unsent(self, how: str, author: str | None, limit: int) -> list[tuple[Entry, bytes]]:
        """What the relay lacks, or does not have sealed as it should be. Tombstones go first."""
        is_amiss = "stored IS NULL"
        if how != IN_THE_CLEAR:
            is_amiss = "(stored IS NULL OR stored < :how OR stored > :how)"
        query = f"""
            SELECT signed FROM entries WHERE {is_amiss} AND coalesce(author = :author, 1)
            ORDER BY kind != 'tombstone' LIMIT :limit
        """
        rows = self._db.execute(query, {"how": how, "author": author, "limit": limit})
        return [(_opened(signed), signed) for (signed,) in rows.fetchall()]

    def unerased(self, limit: int) -> list[str]:
        query = "SELECT id FROM erased WHERE is_on_relay LIMIT ?"
        return [entry_id for (entry_id,) in self._db.execute(query, (limit,))]

    def mark_sent(self, how: str, stored: Collection[str], erased: Collection[str]) -> None:
        with self._changing() as db:
            sent = "UPDATE entries SET stored = ?, is_ours = 0 WHERE id = ?"
            db.executemany(sent, [(how, entry_id) for entry_id in stored])
            db.executemany("UPDATE erased SET is_on_relay = 0 WHERE id = ?", [(x,) for x in erased])

    # Inside

    def _settle(self, topic: str) -> None:
        """Make a topic's newest entry its current one, and erase all below a tombstone."""
        query = f"SELECT number, id, kind, is_current FROM entries WHERE topic = ? {_NEWEST}"
        versions, is_superseded = self._db.execute(query, (topic,)).fetchall(), False
        for at, (number, entry_id, kind, was_current) in enumerate(versions):
            if is_superseded:
                self._erase(entry_id)
                self._local.has_forgotten = kind == "fact" or self._local.has_forgotten
            elif was_current != (at == 0 and kind != "tombstone"):
                self._index(number, is_current=not was_current)
            is_superseded |= kind == "tombstone"

    def _index(self, number: int, *, is_current: bool) -> None:
        db = self._db
        db.execute("UPDATE entries SET is_current = ? WHERE number = ?", (is_current, number))
        db.execute("DELETE FROM anchors WHERE number = ?", (number,))
        db.execute("DELETE FROM search WHERE rowid = ?", (number,))
        for entry in self._select("number = ? AND is_current", number):
            paths = [anchor.path for anchor in entry.anchors]
            db.executemany("REPLACE INTO anchors VALUES (?, ?)", [(fold(x), number) for x in paths])
            db.execute(*search.indexing(number, entry))

    def _erase(self, entry_id: str) -> None:
        rows = self._db.execute("SELECT number FROM entries WHERE id = ?", (entry_id,))
        for (number,) in rows.fetchall():
            self._index(number, is_current=False)
        self._db.execute("DELETE FROM entries WHERE id = ?", (entry_id,))
        self._db.execute("REPLACE INTO erased VALUES (?, 1)", (entry_id,))

    def _cached(self, condition: str, *values: object) -> list[Entry]:
        cache, key = self._cache, (condition, values)  # which a change replaces, and not clears
        if (found := cache.get(key)) is None:
            put_newest(cache, key, found := self._select(condition, *values), limit=MAX_CACHED)
        return found

    def _select(self, condition: str, *values: object) -> list[Entry]:
        rows = self._db.execute(f"SELECT signed FROM entries WHERE {condition}", values)
        return [_opened(signed) for (signed,) in rows.fetchall()]

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self._writing:
            with self._db as db:
                self._local.has_forgotten = False
                db.execute("BEGIN IMMEDIATE")
                yield db
            self._cache = {}
            if self._local.has_forgotten:  # its words linger in the index, and its pages in the log
                db.execute("INSERT INTO search (search) VALUES ('optimize')")
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @property
    def _db(self) -> sqlite3.Connection:
        if not hasattr(self._local, "db"):
            if not self._path.exists():
                self._path.touch(mode=0o600)
            db = sqlite3.connect(self._path, timeout=20, isolation_level=None)
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA fullfsync = ON"
            )
            self._local.db = db
        connection: sqlite3.Connection = self._local.db
        return connection


def _opened(signed: bytes) -> Entry:
    return msgspec.json.decode(signed, type=Signed).open()
