"""Backing up, restoring and moving the relay's database."""

import re
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from knoot.cli.commands.admin import as_problems
from knoot.cli.options import DatabaseOption, JsonFlag, database_location
from knoot.cli.output import say, show_checks, warn
from knoot.core.text import count, one_line
from knoot.machine.home import Problem, home

DAY = timedelta(days=1)
LOOK_EVERY_SECONDS = 600


def backup(
    db: DatabaseOption = None,
    to: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder to write to. Default: `backups` beside the database, or in "
            "KNOOT_HOME for PostgreSQL.",
        ),
    ] = None,
    keep: Annotated[int, typer.Option(min=1, metavar="N", help="How many backups to keep.")] = 7,
    daily: Annotated[
        bool, typer.Option("--daily", help="Keep running, and take one backup a day.")
    ] = False,
) -> None:
    """Write a checked, gzipped backup of the relay's database.

    Example: knoot admin backup --db /var/lib/knoot/relay.db --to /var/backups/knoot

    The relay may be running. The command prints the new file's path, and deletes older backups only
    after it has succeeded.
    """
    location = database_location(db)
    if not daily:
        return _back_up(location, to, keep)
    while True:
        try:
            _back_up(location, to, keep, unless_within=DAY)
        except Problem as problem:
            warn(f"BACKUP FAILED. {problem}")
        time.sleep(LOOK_EVERY_SECONDS)


def restore(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A file that `knoot admin backup` wrote."),
    ] = None,
    replica: Annotated[
        bool,
        typer.Option(
            "--replica", help="Restore from the storage that the KNOOT_REPLICA_* variables name."
        ),
    ] = False,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="With --replica, the moment to go back to, such as 2030-01-31T14:00 (UTC). "
            "Default: the newest state.",
        ),
    ] = None,
    suspend: Annotated[
        bool,
        typer.Option(
            "--suspend",
            help="Suspend every key and password, even if knoot can tell what was revoked.",
        ),
    ] = False,
    db: DatabaseOption = None,
) -> None:
    """Replace the relay's database with a backup or the replica.

    Example: knoot admin restore backups/relay-20300131T030000.000000Z.db.gz --db relay.db

    Stop the relay first. The database that is replaced is kept, and daemons resynchronise by
    themselves.

    Access that was revoked after the backup stays revoked. If knoot cannot tell what was revoked,
    it suspends every key and password until you run `knoot admin readmit`.
    """
    if file and replica and at and re.fullmatch(r"\d\d?:\d\d\S*", str(file)):
        file, at = None, f"{at} {file}"  # a date and a time, typed without quotes
    if bool(file) == replica or (at is not None and not replica):
        raise typer.BadParameter(
            "Name a backup file, or else pass --replica, with or without --at."
        )
    source = file if at is None else _moment(at)

    from knoot.relay.operating import restoring
    from knoot.relay.settings import Settings

    with as_problems():
        storage = Settings.from_environment().replica
        if not (file or storage):
            raise Problem(
                "No replica is set up. Set KNOOT_REPLICA_URL, KNOOT_REPLICA_KEY_ID and "
                "KNOOT_REPLICA_SECRET as the relay had them."
            )
        done = restoring.restore(
            database_location(db), source, storage, home() / "backups", suspend=suspend
        )
    when = f" as of {source:%Y-%m-%d %H:%M:%S} UTC" if isinstance(source, datetime) else ""
    say(f"Restored {done.source}{when}. Start the relay, and daemons will resynchronise.")
    if done.sources:
        sources = ", ".join(done.sources)
        say(f"Later revocations and removals were read from {sources}, and still apply.")
    for change in done.changes:
        say(f"  {one_line(change)}")
    if done.replica_ends and not done.suspended:
        say(
            f"The replica ends at {done.replica_ends:%Y-%m-%d %H:%M:%S} UTC. If the relay ran on "
            "after that, later revocations are unknown: restore again with --suspend."
        )
    if done.kept:
        say(f"The old database is kept as {done.kept}")
    if not done.is_certain:
        warn(
            "WARNING: knoot cannot tell what was revoked or removed after that backup. "
            "So every key and password is suspended, and sign-ins and invitations have ended."
        )
    if done.suspended:
        people = count(len({credential.email for credential in done.suspended}), "member")
        warn(
            f"`knoot admin readmit` lists the {people} locked out. First readmit the owners with "
            "`knoot admin readmit EMAIL`, so that they can repeat any revocations. Then run "
            "`knoot admin readmit --all`."
        )


def readmit(
    who: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[EMAIL|KEY_ID]...",
            help="The people or keys to let back in. Default: only list those that are suspended.",
        ),
    ] = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="Let in everyone who is suspended.")
    ] = False,
    but: Annotated[
        list[str] | None,
        typer.Option(
            "--except", metavar="EMAIL|KEY_ID", help="Leave this person or key suspended."
        ),
    ] = None,
    team: Annotated[
        str,
        typer.Option("--team", metavar="NAME", help="Act only on this team. Default: every team."),
    ] = "",
    db: DatabaseOption = None,
) -> None:
    """Let people back in whose keys and passwords a restore has suspended.

    Example: knoot admin readmit --all --except left@example.com

    The relay may be running.
    """
    if (who and everyone) or (but and not (who or everyone)):
        raise typer.BadParameter("Name people or keys, or else pass --all.")

    from knoot.relay.operating import suspension
    from knoot.relay.storage.opening import open_existing

    with as_problems(), open_existing(database_location(db)) as database, database.write() as rows:
        credentials = suspension.choose(suspension.suspended(rows), team, who or [], but or [])
        if who or everyone:
            suspension.readmit(rows, credentials)
        left = len(suspension.suspended(rows))
    for credential in credentials:
        state = "works again" if who or everyone else "is suspended"
        say(one_line(f"{credential.team}: {credential.email}: {credential.what} {state}"))
    say(f"Still suspended: {left}." if left else "Nothing is suspended now.")


def copy(
    origin: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="PATH|URL",
            help="The database to copy: a SQLite file, or a postgresql:// URL.",
        ),
    ],
    destination: Annotated[
        str,
        typer.Option(
            "--to", metavar="PATH|URL", help="The database to fill, which has to be empty."
        ),
    ],
) -> None:
    """Copy all of a relay's data to another database.

    Example: knoot admin copy --from relay.db --to postgresql://knoot@db.internal/knoot

    Stop the relay first. The source keeps its data. If the copy fails, the new database is left
    empty.
    """
    from knoot.relay.operating import moving

    with as_problems():
        rows, name = moving.move(origin, destination, _show_progress)
    say(f"Copied {rows:,} rows to {name}. Start the relay with that as its --db.")


def status(db: DatabaseOption = None, as_json: JsonFlag = False) -> None:
    """Check that the relay's data is safe, and say how to fix what is not.

    Example: knoot admin status --db /var/lib/knoot/relay.db

    It exits with 1 if a backup is overdue, replication is failing or the disk is full.
    """
    from knoot.relay.operating import health
    from knoot.relay.storage.opening import open_existing

    with as_problems(), open_existing(database_location(db)) as database:
        checks = health.examine(database)
    raise typer.Exit(0 if show_checks(checks, as_json) else 1)


def _back_up(
    location: str, to: Path | None, keep: int, unless_within: timedelta | None = None
) -> None:
    from knoot.relay.operating import backups
    from knoot.relay.storage.opening import open_existing

    with as_problems(), open_existing(location, may_be_old=True) as database:
        folder = to or backups.folder_beside(database) or home() / "backups"
        if not (unless_within and backups.has_one_within(database, folder, unless_within)):
            say(str(backups.back_up(database, folder, keep)))


def _moment(text: str) -> datetime:
    """With no zone it is in UTC, like the log and the backups' names, whatever this shell's is."""
    tidy = re.sub(r"\s*(UTC|GMT)$", "Z", " ".join(text.upper().split()))
    tidy = re.sub(r"(?<=[ T])(?=\d:)", "0", re.sub(r" (?=[Z+-])", "", tidy))
    try:
        moment = datetime.fromisoformat(re.sub(r"^([\d-]+)Z$", r"\1", tidy))
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            "Write it like 2030-01-31T14:00Z, or with an offset such as +02:00.", param_hint="--at"
        ) from None
    if moment > datetime.now(UTC):
        raise typer.BadParameter(
            f"{moment:%Y-%m-%d %H:%M:%S} UTC is in the future. For local time, add its offset, "
            "such as +02:00. For the newest state, leave --at out.",
            param_hint="--at",
        )
    return moment


def _show_progress(table: str, done: int, total: int) -> None:
    """In a terminal each table has one line. Elsewhere, one for each tenth of it."""
    from knoot.relay.storage.copying import BATCH

    line = f"{table:<16}{done:>12,} of {total:,}"
    if sys.stderr.isatty() and total:
        print(f"\r{line}", end="\n" if done == total else "", file=sys.stderr, flush=True)
    elif done and done * 10 // total != (done - BATCH) * 10 // total:
        warn(line)
