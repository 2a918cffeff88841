"""Finding the copies of a database that may know what happened after a backup."""

import glob
import gzip
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from knoot.relay.database import Database
from knoot.relay.errors import Trouble
from knoot.relay.operating import access_states, backups
from knoot.relay.operating.access_states import AccessState, Kind
from knoot.relay.storage import opening
from knoot.relay.storage.sqlite import MOVED, SqliteDatabase

_GZIP, _SQLITE = b"\x1f\x8b", b"SQLite format 3\0"
DAMAGED_ARCHIVE = gzip.BadGzipFile, EOFError, zlib.error


def unpack(file: Path, target: Path) -> None:
    """A snapshot, or a plain database. Raises OSError, or one of DAMAGED_ARCHIVE."""
    with file.open("rb") as stored, gzip.open(stored) as inner, target.open("wb") as sink:
        shutil.copyfileobj(inner if stored.peek(2).startswith(_GZIP) else stored, sink)
    # A database from a dead host's disk has its latest commits in the journal beside it.
    if (journal := Path(f"{file.resolve()}-wal")).exists():
        shutil.copyfile(journal, f"{target}-wal")


def has_moved(database: Database) -> bool:
    return isinstance(database, SqliteDatabase) and database.beside(MOVED).exists()


def in_place(database: Database, scratch: Path) -> Iterator[AccessState]:
    """The one that is about to be replaced."""
    if not isinstance(database, SqliteDatabase):
        yield access_states.read(database, database.name, "present")
    elif opening.exists(database):
        kind: Kind = "moment" if has_moved(database) else "present"
        yield _of_a_copy(database.path, kind, scratch)


def in_files(
    database: Database, folders: Iterable[Path], after: datetime, scratch: Path
) -> Iterator[AccessState]:
    """Backups, and what earlier restores replaced. Newest first."""
    files = {file.resolve() for folder in folders for file in folder.glob("*Z.db.gz")}
    files |= set(replaced_earlier(database))
    dated = [(backups.time_of(file), file) for file in files if backups.is_dated(file)]
    for taken, file in sorted(dated, reverse=True):
        if taken > after:
            yield _of_a_copy(file, "end" if "replaced-" in file.name else "moment", scratch)


def replaced_earlier(database: Database) -> list[Path]:
    """Oldest first."""
    if not isinstance(database, SqliteDatabase):
        return []
    file = database.beside("")
    return sorted(file.parent.glob(f"{glob.escape(file.name)}.replaced-*Z"))


def of_file(file: Path, name: str, kind: Kind) -> AccessState:
    with opening.reaching(str(file)) as database:
        return access_states.read(database, name, kind)


def _of_a_copy(file: Path, kind: Kind, scratch: Path) -> AccessState:
    """Opening the file itself would change it."""
    with backups.scratch_folder(scratch / "unpacked") as folder:
        copy = folder / "copy.db"
        try:
            with suppress(*DAMAGED_ARCHIVE, PermissionError):  # what there is may still tell
                unpack(file, copy)
                _pad(copy)
        except OSError as error:
            raise Trouble(
                f"Cannot read {file} to learn what has been revoked: {error.strerror}. "
                "Nothing was changed. Check the free space, or move that file away."
            ) from None
        return of_file(copy, str(file), kind)


def _pad(file: Path) -> None:
    """SQLite reads nothing of a file that is shorter than its header says."""
    with file.open("rb") as opened:
        header = opened.read(32)
    size = int.from_bytes(header[16:18]) * int.from_bytes(header[28:32])
    if header.startswith(_SQLITE) and size > file.stat().st_size:
        with suppress(OSError):
            os.truncate(file, size)
