"""SQLite files that this machine can do without, and starts afresh when they are damaged."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

log = logging.getLogger(__name__)


def set_aside_if_damaged(path: Path) -> None:
    """Before the first connection. Any other trouble, such as a full disk, is raised."""
    if path.exists() and not _is_sound(path):
        log.warning("%s is damaged; starting a new one", path)
        path.replace(path.with_suffix(".damaged"))
        for suffix in ("-wal", "-shm"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)


def _is_sound(path: Path) -> bool:
    """Opening a file reads its first page only, so it would not show damage further in."""
    try:
        with closing(sqlite3.connect(path)) as database:
            return bool(database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    except UnicodeDecodeError:  # SQLite's complaint quotes the damage
        return False
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return False
        raise
