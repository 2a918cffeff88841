"""Copies of files that a command might destroy. They never leave this machine.

Contents are stored once each, named by their SHA-256. A SQLite index says which file each is of.
"""

import hashlib
import json
import os
import sqlite3
import stat
import time
from dataclasses import astuple, dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from knoot.git.files import Stamp
from knoot.machine.damage import set_aside_if_damaged
from knoot.machine.home import home, write_atomically

FOLDER = "rescue"
MAX_FILE_BYTES = 16 * 2**20
MAX_TOTAL_BYTES = 512 * 2**20
MAX_COPIES = 50_000
MAX_AGE_SECONDS = 7 * 86_400

_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA user_version = 1;
    CREATE TABLE IF NOT EXISTS copies (
        id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB, path TEXT, real_path BLOB, digest TEXT,
        size INTEGER, mode INTEGER, stamp TEXT, owner TEXT, origin TEXT, saved REAL, lost REAL
    );
    CREATE INDEX IF NOT EXISTS copies_by_digest ON copies (digest);
"""


class TooBig(Exception):
    pass


class Origin(StrEnum):
    WORK = "work"  # a session's own
    INTRUDER = "intruder"  # what a write that went round the gate left there
    REPLACED = "replaced"  # by a rescue


@dataclass
class Copy:
    id: int | None
    root: bytes
    path: str
    real_path: bytes
    digest: str
    size: int
    mode: int
    stamp: str
    owner: str  # a handle; of a replaced file, whoever ran the rescue
    origin: str
    saved: float
    lost: float | None  # when the file stopped being this; None while it still is

    @property
    def stamp_when_saved(self) -> Stamp:
        modified, changed, size, inode = json.loads(self.stamp)
        return modified, changed, size, inode


class Vault:
    """Its methods raise OSError or sqlite3.Error."""

    def __init__(self) -> None:
        self._folder = home() / FOLDER
        self._added_bytes = 0

    @property
    def exists(self) -> bool:
        return self._folder.exists()

    def save(self, root: str, path: str, real_path: str, owner: str, origin: Origin) -> Copy:
        """Raises TooBig."""
        content, status = _read(real_path)
        stamp = status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
        digest = hashlib.sha256(content).hexdigest()
        copy = Copy(
            *(None, os.fsencode(root), path, os.fsencode(real_path), digest, len(content)),
            *(stat.S_IMODE(status.st_mode), json.dumps(stamp), owner, origin, time.time(), None),
        )
        index = self._index  # which makes the folder
        if not self.is_whole(copy):
            write_atomically(self.file_of(copy), content)
            self._added_bytes += len(content)
        copy.id = index.execute(
            f"INSERT INTO copies VALUES ({'?,' * 11}?)", astuple(copy)
        ).lastrowid
        if self._added_bytes > MAX_TOTAL_BYTES // 16:
            self.prune()
        return copy

    def file_of(self, copy: Copy) -> Path:
        return self._folder / "objects" / copy.digest

    def is_whole(self, copy: Copy) -> bool:
        """Contents are not synced, so a power cut can leave a part of one."""
        return digest_of(str(self.file_of(copy))) == copy.digest

    def mark_lost(self, copy: Copy) -> None:
        self._index.execute("UPDATE copies SET lost = ? WHERE id = ?", (time.time(), copy.id))

    def discard(self, copy: Copy) -> None:
        self._index.execute("DELETE FROM copies WHERE id = ?", (copy.id,))
        if not self._select("digest = ? LIMIT 1", copy.digest):
            self.file_of(copy).unlink(missing_ok=True)

    def current(self) -> list[Copy]:
        return self._select("lost IS NULL") if self.exists else []

    def lost_in(self, root: str) -> list[Copy]:
        """Newest first. With them come those of working trees that are gone."""
        self.prune()
        copies = self._select("lost ORDER BY lost DESC, id DESC")
        roots = {x for x in {copy.root for copy in copies} if not os.path.exists(x + b"/.git")}
        return [copy for copy in copies if copy.root in roots or copy.root == os.fsencode(root)]

    def prune(self) -> None:
        """Keep the newest that fit."""
        self._added_bytes, total, oldest = 0, 0, time.time() - MAX_AGE_SECONDS
        counted: set[str] = set()
        for number, copy in enumerate(self._select("1 ORDER BY coalesce(lost, saved) DESC")):
            total += 0 if copy.digest in counted else copy.size
            counted.add(copy.digest)
            is_old = (copy.lost or copy.saved) < oldest
            if is_old or total > MAX_TOTAL_BYTES or number >= MAX_COPIES:
                self.discard(copy)

    def _select(self, condition: str, *values: object) -> list[Copy]:
        rows = self._index.execute(f"SELECT * FROM copies WHERE {condition}", values)
        return [Copy(*row) for row in rows]

    @property
    def _index(self) -> sqlite3.Connection:
        if not (self._folder / "objects").is_dir():  # someone may have cleared it out
            self.__dict__.pop("_connection", None)
            self._folder.mkdir(mode=0o700, exist_ok=True)
            (self._folder / "objects").mkdir(mode=0o700)
        return self._connection

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        path = self._folder / "index.db"
        set_aside_if_damaged(path)
        path.touch(mode=0o600)
        connection = sqlite3.connect(path, isolation_level=None)
        connection.executescript(_SCHEMA)
        return connection


def digest_of(real_path: str) -> str | None:
    try:
        return hashlib.sha256(_read(real_path)[0]).hexdigest()
    except (OSError, TooBig):
        return None


def _read(real_path: str) -> tuple[bytes, os.stat_result]:
    """It may have become a link or a pipe, which must be neither followed nor waited for."""
    descriptor = os.open(real_path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(f"{real_path} is not an ordinary file")
        if status.st_size > MAX_FILE_BYTES:
            raise TooBig
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(MAX_FILE_BYTES), status
    finally:
        os.close(descriptor)
