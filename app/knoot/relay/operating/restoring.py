"""Putting a snapshot or the replica in a database's place."""

import glob
import gzip
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlmodel import Session, col, delete, select

from knoot.relay.database import Database
from knoot.relay.errors import Trouble
from knoot.relay.operating import backups, litestream, replication
from knoot.relay.settings import Replica
from knoot.relay.storage import copying, opening, schema
from knoot.relay.storage.sqlite import SqliteDatabase, is_held
from knoot.relay.store import new_epoch
from knoot.relay.tables import DeviceKey, LatestConnection, Member, StreamRow, Team, now

_GZIP = b"\x1f\x8b"
_UNCHANGED = "Nothing was changed. Try an earlier backup."

# Writes the database that is to be restored, as a SQLite file at the given path.
Fetch = Callable[[Path], None]


@dataclass(frozen=True)
class Restored:
    kept: Path | None  # what it replaced
    revived_keys: list[str]  # those that the replaced database knew to be revoked


def from_snapshot(file: Path) -> Fetch:
    def unpack(target: Path) -> None:
        try:
            with file.open("rb") as stored, gzip.open(stored) as inner, target.open("wb") as sink:
                shutil.copyfileobj(inner if stored.peek(2).startswith(_GZIP) else stored, sink)
            # A database from a dead host's disk has its latest commits in the journal beside it.
            if (journal := Path(f"{file.resolve()}-wal")).exists():
                shutil.copyfile(journal, f"{target}-wal")
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Trouble(f"{file} is damaged ({error}). {_UNCHANGED}") from None
        except OSError as error:
            raise Trouble(
                f"Cannot unpack {file}: {error.strerror}. Check its path, and the free space."
            ) from None

    return unpack


def from_replica(replica: Replica, at: datetime | None) -> Fetch:
    def download(target: Path) -> None:
        with litestream.configured(replica, target.with_name("replicated.db")) as tool:
            if not tool.has_data():
                raise Trouble(f"There is no replica at {replica.url}. Check KNOOT_REPLICA_URL.")
            tool.restore(target, at)

    return download


def refuse_to_start_empty(database: Database, replica: Replica | None) -> None:
    """In a lost database's place, an empty one would be open to whoever registers first.

    Its backups would also push out the real ones.
    """
    if opening.exists(database) or not (folder := backups.folder_beside(database)):
        return
    missing, path = f"There is no database at {database.name}, but", Path(database.name)
    if replica:
        with litestream.configured(replica, path) as tool:
            if tool.has_data():
                raise Trouble(
                    f"{missing} {replica.url} holds a replica. "
                    "Run `knoot admin restore --replica`, or name an empty KNOOT_REPLICA_URL."
                )
    saved = backups.listed(database, folder) if folder.is_dir() else []
    if copies := saved or sorted(path.parent.glob(f"{glob.escape(path.name)}.replaced-*Z")):
        raise Trouble(
            f"{missing} there is {copies[-1]}. Run `knoot admin restore` on it, "
            "or move the old copies away to start empty."
        )


def restore(location: str, fetch: Fetch, source: str, backup_folder: Path) -> Restored:
    """All is checked before anything is touched. `backup_folder` is for what PostgreSQL held."""
    with (
        opening.reaching(location) as database,
        opening.alone_with(database, "restore"),
        _scratch_for(database) as scratch,
    ):
        fetch(staged := scratch / "restored.db")
        live_keys = _prepare(staged, source)
        if isinstance(database, SqliteDatabase):
            kept = _swap(database, staged)
            revoked = _revoked_in(str(kept)) if kept else set()
        else:
            revoked, kept = _revoked_in(location), _pour(database, staged, backup_folder)
        return Restored(kept, [live_keys[x] for x in live_keys if x in revoked])


@contextmanager
def _scratch_for(database: Database) -> Iterator[Path]:
    with ExitStack() as stack:
        try:
            if not isinstance(database, SqliteDatabase):
                yield Path(stack.enter_context(TemporaryDirectory()))
            elif is_held(database.beside(replication.LOCK)):
                raise Trouble(f"Litestream is still using {database.name}. Try again in a moment.")
            else:
                yield stack.enter_context(backups.workshop(database.beside(".restoring")))
        except OSError as error:
            raise opening.cannot_open(database, error) from None


def _prepare(staged: Path, source: str) -> dict[str, str]:
    """Returns a description of each live key by its id."""
    if damage := backups.damage_in(staged):
        raise Trouble(f"{source} is damaged, or is no backup ({damage}). {_UNCHANGED}")
    with opening.reaching(str(staged)) as database:
        database.name = source
        if schema.revision_of(database) is None:
            raise Trouble(f"{source} is empty. {_UNCHANGED}")
        schema.migrate(database)
        with database.write() as db:
            # Daemons know positions that this log will use again for other events.
            for stream in db.exec(select(StreamRow)).all():
                stream.epoch = new_epoch()
            db.exec(delete(LatestConnection))
            return _live_keys(db)


def _live_keys(db: Session) -> dict[str, str]:
    query = select(DeviceKey.id, Member.email, Team.name).select_from(DeviceKey).join(Member)
    live = db.exec(query.join(Team).where(col(DeviceKey.revoked).is_(None)))
    return {key_id: f"{key_id} of {email} in {team}" for key_id, email, team in live}


def _revoked_in(location: str) -> set[str]:
    """As far as it can still be read."""
    with suppress(Trouble), opening.reaching(location) as database, database.read() as db:
        return set(db.exec(select(DeviceKey.id).where(col(DeviceKey.revoked).is_not(None))))
    return set()


def _swap(database: SqliteDatabase, staged: Path) -> Path | None:
    kept = database.beside(f".replaced-{backups.stamp(now())}")
    target = database.beside("")
    for suffix in ("", "-wal", "-shm"):  # an old journal would be played into the new file
        with suppress(FileNotFoundError):
            Path(f"{target}{suffix}").rename(f"{kept}{suffix}")
    litestream.forget(target)
    backups.put_in_place(staged, target)
    return kept if kept.exists() else None


def _pour(database: Database, staged: Path, backup_folder: Path) -> Path | None:
    try:
        is_used = schema.revision_of(database) is not None
    except Trouble:
        raise Trouble(
            f"{database.name} holds tables that this release does not know, and was left as it is. "
            "Restore into a new, empty database, and give the relays its URL."
        ) from None
    kept = backups.snapshot(database, backup_folder, "replaced") if is_used else None
    schema.migrate(database)
    with opening.reaching(str(staged)) as source:
        copying.copy_rows(source, database)
    return kept
