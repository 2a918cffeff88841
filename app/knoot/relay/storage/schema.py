"""Which release's tables a database has, and migrating them."""

from functools import cache
from pathlib import Path

from sqlalchemy import inspect, text

from knoot.relay.database import Database
from knoot.relay.errors import Trouble

_MIGRATIONS = Path(__file__).parent.with_name("migrations")


@cache
def revisions() -> list[str]:
    """Oldest first. Read from the files' names, since Alembic is slow to import."""
    return sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))


def revision_of(database: Database) -> str | None:
    """None if it is empty. Raises Trouble if it is a newer release's, or not a relay's at all."""
    with database.read() as db:
        tables = inspect(db.connection()).get_table_names()
        stamp = text("SELECT version_num FROM alembic_version")
        found: str | None = db.scalar(stamp) if "alembic_version" in tables else None
    if found is None and set(tables) - {"alembic_version"}:
        raise Trouble(
            f"{database.name} holds tables that are not a relay's. Name another database with --db."
        )
    if found and found not in revisions():
        raise Trouble(
            f"{database.name} was written by a newer release of knoot, and was left as it is. "
            "Upgrade knoot, or restore a backup from before the upgrade."
        )
    return found


def is_current(revision: str | None) -> bool:
    return revision == revisions()[-1]


def migrate(database: Database, revision: str = "head") -> None:
    """In one transaction. Of relays that start together, the first does it."""
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with database.write() as db:
        config.attributes["connection"] = db.connection()
        command.upgrade(config, revision)
