"""Whether the data is safe: the lines of `knoot admin status`, which the relay logs too."""

import logging
import shutil
from datetime import datetime, timedelta
from pathlib import Path

from sqlmodel import func, select

from knoot.core.checkup import Check, Level
from knoot.core.text import count, duration
from knoot.core.wire import LOCAL_TEAM
from knoot.relay.database import Database
from knoot.relay.operating import backups, notes, replication
from knoot.relay.tables import StreamRow, Team, now

log = logging.getLogger(__name__)

LOW_DISK_MB, FULL_DISK_MB = 500, 10
BACKUP_OVERDUE = timedelta(hours=26)
REPORT_STALE = timedelta(seconds=30)
_TAKE_ONE = "Run `knoot admin backup`, and check the timer that should run it each night."


def examine(database: Database) -> list[Check]:
    relays = database.relays()
    running = Check("relay", "ok", f"{count(relays, 'relay')} running")
    if not relays:
        running = Check("relay", "warn", "not running", "Start it with `knoot relay`.")
    return [_contents(database), running, _backup(database), _replication(database, relays > 0)]


def log_warnings(database: Database) -> None:
    """The replication's supervisor speaks for itself, if there is one."""
    checks = [_backup(database)]
    if replication.report_of(database) is None:
        checks.append(_replication(database, is_running=True))
    for check in checks:
        if check.level != "ok":
            level = logging.WARNING if check.level == "warn" else logging.ERROR
            log.log(level, "%s: %s. %s", check.name.upper(), check.detail, check.fix)


def last_backup(database: Database) -> tuple[datetime | None, Path | None]:
    """When and where. The files have the last word, if their folder can be seen from here."""
    with database.read() as db:
        folder, noted = notes.read(db, "backup folder"), notes.read(db, "backup time")
    found: list[tuple[datetime, Path]] = []
    for place in filter(None, (Path(folder) if folder else None, backups.folder_beside(database))):
        try:
            found += [(backups.time_of(x), place) for x in backups.listed(database, place)[-1:]]
        except OSError:
            found += [(datetime.fromisoformat(noted), place)] if str(place) == folder else []
    return max(found) if found else (None, None)


def _contents(database: Database) -> Check:
    with database.read() as db:
        is_founded = Team.id != LOCAL_TEAM, Team.name != Team.id
        teams = db.exec(select(func.count()).where(*is_founded)).one()
        repos = db.exec(select(func.count()).select_from(StreamRow)).one()
    detail = f"{database.name}: {count(teams, 'team')}, {count(repos, 'repository')}"
    if not database.is_shared:
        free = shutil.disk_usage(database.name).free // 2**20
        if free < LOW_DISK_MB:
            level: Level = "warn" if free >= FULL_DISK_MB else "FAIL"
            return Check("database", level, f"{detail}; {free} MB of disk left", "Free some.")
    return Check("database", "ok", detail)


def _backup(database: Database) -> Check:
    taken, folder = last_backup(database)
    if taken is None:
        with database.read() as db:
            is_new = now() - db.get_one(Team, LOCAL_TEAM).created < BACKUP_OVERDUE
        if is_new:
            return Check("backup", "warn", "NONE has been taken yet", _TAKE_ONE)
        return Check("backup", "FAIL", "OVERDUE: there is none", _TAKE_ONE)
    detail = f"the last was {_ago(taken)}, in {folder}"
    if now() - taken > BACKUP_OVERDUE:
        return Check("backup", "FAIL", f"OVERDUE: {detail}", _TAKE_ONE)
    if not (folder and folder.is_dir()):
        fix = "Check that it is there, on the machine that takes them."
        return Check("backup", "warn", f"{detail}, which cannot be seen from here", fix)
    return Check("backup", "ok", detail)


def _replication(database: Database, is_running: bool) -> Check:
    name = "replication"
    if database.is_shared:
        return Check(name, "ok", "left to PostgreSQL; Litestream is for SQLite")
    if (report := replication.report_of(database)) is None:
        fix = "Set KNOOT_REPLICA_URL, KNOOT_REPLICA_KEY_ID and KNOOT_REPLICA_SECRET for the relay."
        return Check(name, "warn", "OFF: no copy is leaving this machine", fix)
    state = f"to {report.url}, " + (
        f"in sync {_ago(report.synced)}" if report.synced else "not yet in sync"
    )
    if not is_running:
        return Check(name, "warn", f"stopped with the relay ({state})", "Start the relay.")
    if report.problem or (report.synced and now() - report.synced > REPORT_STALE):
        return Check(name, "FAIL", f"FAILING {state}", report.problem or "See the relay's log.")
    if not report.synced:
        return Check(name, "warn", f"starting {state}", "Look again in a moment.")
    return Check(name, "ok", state)


def _ago(moment: datetime) -> str:
    return f"{duration((now() - moment).total_seconds())} ago"
