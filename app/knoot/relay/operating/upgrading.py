"""Bringing a database to this release's tables, with a way back."""

import logging

from knoot.relay.database import Database
from knoot.relay.errors import Trouble
from knoot.relay.operating import backups
from knoot.relay.storage import opening, schema
from knoot.relay.storage.sqlite import MOVED, SqliteDatabase

log = logging.getLogger(__name__)


def make_current(database: Database) -> None:
    """For a caller that has claimed it."""
    opening.create(database)
    if isinstance(database, SqliteDatabase):
        database.beside(MOVED).unlink(missing_ok=True)
    revision = schema.revision_of(database)
    if schema.is_current(revision):
        return
    if revision and (folder := backups.folder_beside(database)):
        saved = backups.snapshot(database, folder, "before-upgrade", backups.KEEP_FROM_UPGRADES)
        log.info("took a snapshot before migrating", extra={"file": saved})
    # Asked again, because one that started beside us may have migrated it just now.
    elif revision and database.relays() and schema.revision_of(database) == revision:
        raise Trouble(
            f"Relays of an earlier release are using {database.name}. "
            "Stop them all, run `knoot admin backup`, and then start this one."
        )
    schema.migrate(database)
