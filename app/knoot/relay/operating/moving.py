"""Moving a relay whole, as from SQLite to PostgreSQL."""

from sqlmodel import select

from knoot.core.wire import LOCAL_TEAM
from knoot.relay.errors import Trouble
from knoot.relay.operating import upgrading
from knoot.relay.storage import copying, opening
from knoot.relay.tables import Account, Member, StreamRow, Team


def move(origin: str, destination: str, progress: copying.Progress) -> tuple[int, str]:
    """Returns the number of rows, and where they are. Epochs stay, so daemons simply resume."""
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
        upgrading.make_current(source)
        return copying.copy_rows(source, target, progress), target.name
