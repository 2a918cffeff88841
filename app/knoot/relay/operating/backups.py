"""Snapshots: a gzipped SQLite file, whichever database it was taken of."""

import fcntl
import gzip
import os
import re
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from knoot.relay.database import Database
from knoot.relay.errors import Trouble, Unavailable
from knoot.relay.operating import notes
from knoot.relay.storage import copying, opening, schema
from knoot.relay.storage.sqlite import SqliteDatabase, holding
from knoot.relay.tables import now

KEEP_FROM_UPGRADES = 3
_STAMP = r"\d{8}T\d{6}\.\d{6}Z"


def folder_beside(database: Database) -> Path | None:
    is_file = isinstance(database, SqliteDatabase)
    return Path(database.name).absolute().with_name("backups") if is_file else None


def back_up(database: Database, folder: Path, keep: int) -> Path:
    """Take a snapshot, and only then delete the oldest."""
    began = now()
    made = snapshot(database, folder, keep=keep)
    if schema.is_current(schema.revision_of(database)):
        # It may be full, which is when a backup to another disk matters most.
        with suppress(Unavailable), database.write() as db:
            notes.write(db, "backup folder", str(made.parent))
            notes.write(db, "backup time", began.isoformat())
    return made


def snapshot(database: Database, folder: Path, occasion: str = "", keep: int | None = None) -> Path:
    """The file appears whole or not at all. Those of each occasion are counted by themselves."""
    folder = folder.absolute()
    made = folder / f"{_prefix(database, occasion)}{stamp(now())}.db.gz"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with holding(folder / ".lock"), scratch_folder(folder / ".partial") as scratch:
            _copy(database, plain := scratch / "copy.db")
            if damage := damage_in(plain):
                raise Trouble(
                    f"{database.name} is damaged ({damage}), so no backup was made and none was "
                    "deleted. Restore the last good one with `knoot admin restore`."
                )
            packed = scratch / "copy.db.gz"
            with plain.open("rb") as source, gzip.open(packed, "wb", compresslevel=6) as sink:
                shutil.copyfileobj(source, sink)
            put_in_place(packed, made)
            others = [path for path in listed(database, folder, occasion) if path != made]
            for old in others[::-1][keep - 1 :] if keep else ():
                old.unlink()
    except BlockingIOError:
        raise Trouble(f"Another backup is being written to {folder}. Wait for it.") from None
    except (OSError, sqlite3.Error) as error:
        raise Trouble(
            f"Cannot back up {database.name} to {folder}: {getattr(error, 'strerror', error)}. "
            "No earlier backup was deleted. Check the folder, its free space and the database."
        ) from None
    return made


def listed(database: Database, folder: Path, occasion: str = "") -> list[Path]:
    """Oldest first."""
    ours = re.compile(rf"{re.escape(_prefix(database, occasion))}{_STAMP}\.db\.gz")
    return sorted(path for path in folder.iterdir() if ours.fullmatch(path.name))


def has_one_within(database: Database, folder: Path, period: timedelta) -> bool:
    with suppress(OSError):
        times = map(time_of, listed(database, folder))
        return any(abs(now() - taken) < period for taken in times)
    return False


def stamp(moment: datetime) -> str:
    return moment.strftime("%Y%m%dT%H%M%S.%fZ")


def is_dated(file: Path) -> bool:
    with suppress(IndexError, ValueError):
        return bool(time_of(file))
    return False


def time_of(backup: Path) -> datetime:
    return datetime.fromisoformat(re.findall(_STAMP, backup.name)[-1])


def damage_in(path: Path) -> str:
    """Empty for a sound file, which is left as a single one with no journal beside it."""
    try:
        with closing(sqlite3.connect(path)) as connection:
            verdict: str = connection.execute("PRAGMA integrity_check(1)").fetchone()[0]
            connection.execute("PRAGMA journal_mode=DELETE")
    except sqlite3.DatabaseError as error:
        return str(error)
    return "" if verdict == "ok" else " ".join(verdict.split())


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """An empty private folder, for a caller that holds a lock. A killed run's is cleared away."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def put_in_place(finished: Path, target: Path) -> None:
    finished.chmod(0o600)
    if os.geteuid() == 0:  # or the relay's own user could not open it
        owner = target.parent.stat()
        os.chown(finished, owner.st_uid, owner.st_gid)
    _sync(finished)
    finished.replace(target)
    _sync(target.parent)


def _prefix(database: Database, occasion: str) -> str:
    name = re.sub(r"[^\w.-]", "_", Path(database.name).stem)
    return f"{name}-{occasion}-" if occasion else f"{name}-"


def _copy(database: Database, target: Path) -> None:
    if isinstance(database, SqliteDatabase):
        # SQLite's online backup, in one step: it reads one moment, and holds up no writer.
        with closing(database.connect()) as live, closing(sqlite3.connect(target)) as copy:
            live.backup(copy)
    else:
        with opening.reaching(str(target)) as file:
            schema.migrate(file, schema.revision_of(database) or "head")
            copying.copy_rows(database, file)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # where that leaves the data in the drive's cache
            with suppress(OSError):  # not every file system can
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
