"""Moving a relay whole, as from SQLite to PostgreSQL."""

from pathlib import Path

from sqlmodel import select

from knoot.core.wire import LOCAL_TEAM
from knoot.relay.errors import Trouble
from knoot.relay.operating import backups, later_copies, upgrading
from knoot.relay.storage import copying, opening
from knoot.relay.storage.sqlite import MOVED, SqliteDatabase
from knoot.relay.tables import Account, Member, StreamRow, Team


def move(origin: str, destination: str, progress: copying.Progress) -> tuple[int, str]:
    """Returns the number of rows, and where they are. Epochs stay, so daemons simply resume."""
    if backups.is_dated(Path(origin)):
        raise _out_of_date(Path(origin).name, "is a backup")
    with (
        opening.open_existing(origin, may_be_old=True) as source,
        opening.alone_with(source, "copy"),  # or what it commits meanwhile would be left behind
        opening.reaching(destination) as target,
        opening.alone_with(target, "copy"),
    ):
        upgrading.make_current(target)
        with target.read() as db:
            teams = db.exec(select(Team.id).where(Team.id != LOCAL_TEAM)).first()
            if teams or any(db.scalar(select(table)) for table in (Account, Member, StreamRow)):
                raise Trouble(
                    f"{target.name} holds a relay's data already. Name an empty database."
                )
        if later_copies.has_moved(source):
            raise _out_of_date(source.name, "was copied elsewhere, and has not been used since")
        upgrading.make_current(source)
        rows = copying.copy_rows(source, target, progress)
        if isinstance(source, SqliteDatabase):
            source.beside(MOVED).touch()
        return rows, target.name


def _out_of_date(name: str, why: str) -> Trouble:
    return Trouble(
        f"{name} {why}, so a copy could undo revocations. Copy the database that the relay "
        "last ran on, or give this one to `knoot admin restore`."
    )
