"""Putting a snapshot or the replica in a database's place, with no more access than that gave."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlmodel import delete, select

from knoot.relay.database import Database
from knoot.relay.errors import Trouble
from knoot.relay.operating import (
    access_states,
    backups,
    later_copies,
    litestream,
    narrowing,
    notes,
    replication,
    suspension,
)
from knoot.relay.operating.access_states import AccessState
from knoot.relay.settings import Replica
from knoot.relay.storage import copying, opening, schema
from knoot.relay.storage.sqlite import MOVED, SqliteDatabase, is_held
from knoot.relay.store import new_epoch
from knoot.relay.tables import LatestConnection, SignUp, StreamRow, now

_UNCHANGED = "Nothing was changed. Try an earlier backup."

# A snapshot; or the replica, as of a time or else as it is now.
Source = Path | datetime | None


@dataclass(frozen=True)
class Restored:
    source: str
    kept: Path | None  # what it replaced
    sources: list[str]  # where it learnt what had been taken away
    changes: list[str]
    is_certain: bool  # that there was nothing more
    replica_ends: datetime | None  # if that rests on the replica's word
    suspended: list[suspension.Credential]


def refuse_to_start_empty(database: Database, replica: Replica | None) -> None:
    """In a lost database's place, an empty one's backups would push out the real ones."""
    if opening.exists(database) or not (folder := backups.folder_beside(database)):
        return
    missing = f"There is no database at {database.name}, but"
    if replica:
        with litestream.configured(replica, Path(database.name)) as tool:
            if tool.sent():
                raise Trouble(
                    f"{missing} {replica.url} holds a replica. "
                    "Run `knoot admin restore --replica`, or name an empty KNOOT_REPLICA_URL."
                )
    saved = backups.listed(database, folder) if folder.is_dir() else []
    if copies := saved or later_copies.replaced_earlier(database):
        raise Trouble(
            f"{missing} there is {copies[-1]}. Run `knoot admin restore` on it, "
            "or move the old copies away to start empty."
        )


def restore(
    location: str, source: Source, replica: Replica | None, folder: Path, *, suspend: bool
) -> Restored:
    """All is checked before anything is touched. `folder` has PostgreSQL's backups."""
    with (
        opening.reaching(location) as database,
        opening.alone_with(database, "restore"),
        _scratch_for(database) as scratch,
    ):
        staged, position, newest = scratch / "restored.db", 0, None
        if isinstance(source, Path):
            _unpack(source, staged)
        elif replica:
            position = _download(replica, source, staged)
        name = replica.url if replica and not isinstance(source, Path) else str(source)
        backup = _check(staged, name)

        if source is None:
            newest = backup
        elif replica:
            with suppress(Trouble):  # there may be others that know, and if not it is said
                position = _download(replica, None, copy := scratch / "newest.db")
                newest = later_copies.of_file(copy, replica.url, "present")
        folders = [backups.folder_beside(database) or folder]
        folders += [source.parent] if isinstance(source, Path) else []
        found = [
            *later_copies.in_place(database, scratch),
            *([newest] if newest else []),
            *later_copies.in_files(database, folders, backup.latest, scratch),
        ]
        believed, is_certain = access_states.choose(backup, found)

        with opening.reaching(str(staged)) as restored, restored.write() as db:
            changes = narrowing.carry_over(
                db, backup, believed, is_certain=is_certain and not suspend
            )
            # Daemons know positions that this log will use again for other events.
            for stream in db.exec(select(StreamRow)).all():
                stream.epoch = new_epoch()
            db.exec(delete(LatestConnection))
            db.exec(delete(SignUp))  # its link may have been used since
            notes.write(db, "replica position", str(position))
            suspended = suspension.suspended(db)
        if isinstance(database, SqliteDatabase):
            kept = _swap(database, staged)
        else:
            kept = _copy_into(database, staged, folder)
        ends = newest.latest if newest and any(x is newest for x in believed) else None
        sources = [x.name for x in believed]
        return Restored(name, kept, sources, changes, is_certain, ends, suspended)


def _unpack(file: Path, target: Path) -> None:
    try:
        later_copies.unpack(file, target)
    except later_copies.DAMAGED_ARCHIVE as error:
        raise Trouble(f"{file} is damaged ({error}). {_UNCHANGED}") from None
    except OSError as error:
        raise Trouble(
            f"Cannot unpack {file}: {error.strerror}. Check its path, and the free space."
        ) from None


def _download(replica: Replica, at: datetime | None, target: Path) -> int:
    """Returns how far the replica had got."""
    with litestream.configured(replica, target.with_name("replicated.db")) as tool:
        if not (sent := tool.sent()):
            raise Trouble(f"There is no replica at {replica.url}. Check KNOOT_REPLICA_URL.")
        if at and at < (oldest := min(file.at for file in sent)):
            raise Trouble(
                f"The replica goes back to {oldest:%Y-%m-%d %H:%M:%S} UTC, and not to "
                f"{at:%Y-%m-%d %H:%M:%S} UTC. Give --at a later time, or restore a backup."
            )
        tool.restore(target, at)
    return litestream.position_of(sent)


@contextmanager
def _scratch_for(database: Database) -> Iterator[Path]:
    with ExitStack() as stack:
        try:
            if not isinstance(database, SqliteDatabase):
                yield Path(stack.enter_context(TemporaryDirectory()))
            elif is_held(database.beside(replication.LOCK)):
                raise Trouble(f"Litestream is still using {database.name}. Try again in a moment.")
            else:
                yield stack.enter_context(backups.scratch_folder(database.beside(".restoring")))
        except OSError as error:
            raise opening.cannot_open(database, error) from None


def _check(staged: Path, source: str) -> AccessState:
    """Also brings it to this release's tables."""
    if damage := backups.damage_in(staged):
        raise Trouble(f"{source} is damaged, or is not a backup ({damage}). {_UNCHANGED}")
    with opening.reaching(str(staged)) as database:
        database.name = source
        if schema.revision_of(database) is None:
            raise Trouble(f"{source} is empty. {_UNCHANGED}")
        schema.migrate(database)
        return access_states.read(database, source, "present")


def _swap(database: SqliteDatabase, staged: Path) -> Path | None:
    kept = database.beside(f".replaced-{backups.stamp(now())}")
    target = database.beside("")
    for suffix in ("", "-wal", "-shm"):  # an old journal would be played into the new file
        with suppress(FileNotFoundError):
            Path(f"{target}{suffix}").rename(f"{kept}{suffix}")
    litestream.forget(target)
    database.beside(MOVED).unlink(missing_ok=True)
    backups.put_in_place(staged, target)
    return kept if kept.exists() else None


def _copy_into(database: Database, staged: Path, backup_folder: Path) -> Path | None:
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
