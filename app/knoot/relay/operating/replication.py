"""Keeping Litestream running beside the relay, and saying how it fares.

Litestream must read every write from SQLite's journal before a checkpoint lets that be overwritten,
and it does not always notice one that it missed. So nothing checkpoints but the supervisor: with
writers held and Litestream caught up or, failing that, in a way that makes it copy the whole file.

A replica has one writer. That writes a heartbeat, so that a newcomer can tell that it is running,
and at each heartbeat looks whether anything in the replica is not its own.
"""

import logging
import os
import sqlite3
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime

import msgspec
from sqlalchemy import Delete, Update, event

from knoot.relay.database import Database
from knoot.relay.errors import Trouble, Unavailable
from knoot.relay.operating import litestream, logs, notes
from knoot.relay.settings import Settings
from knoot.relay.storage import journal
from knoot.relay.storage.sqlite import REPLICATION_REPORT, SqliteDatabase, holding
from knoot.relay.tables import now

log = logging.getLogger(__name__)

LOCK = ".replicating"  # held by Litestream, which outlives a killed relay by one sync
CHECK_SECONDS = 5.0
RETRY_SECONDS = 2.0
STOP_SECONDS = 1.5
HEARTBEAT_SECONDS = 10.0
QUIET_SECONDS = 25.0  # with no heartbeat for this long, a replica's last writer has stopped
CATCH_UP_SECONDS = 3.0
OVERRUN = 4
# Whatever takes access away changes one of these. Ending a key deletes its passes.
_ACCESS = {"accounts", "invitations", "members", "passes", "rooms", "seats", "streams"}


class Report(msgspec.Struct):
    """In a file beside the database. In it, each report would be more to replicate."""

    url: str
    synced: datetime | None = None
    problem: str = ""


def report_of(database: Database) -> Report | None:
    """None if the last relay to run had replication off."""
    if isinstance(database, SqliteDatabase):
        file = database.beside(REPLICATION_REPORT)
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(file.read_bytes(), type=Report)
    return None


@contextmanager
def replicating(database: Database, settings: Settings) -> Iterator[None]:
    with ExitStack() as stack:
        if isinstance(database, SqliteDatabase):
            database.beside(REPLICATION_REPORT).unlink(missing_ok=True)
            if replica := settings.replica:
                as_json = logs.is_json(settings.log_format)
                tool = stack.enter_context(litestream.configured(replica, database.path, as_json))
                journal_bytes = int(settings.replica_journal_mb * 2**20)
                stack.callback(_Supervisor(database, replica.url, tool, journal_bytes).stop)
        yield


class _Supervisor:
    def __init__(
        self, database: SqliteDatabase, url: str, tool: litestream.Litestream, journal_bytes: int
    ) -> None:
        self._database, self._tool, self._journal_bytes = database, tool, journal_bytes
        self._report = Report(url)
        self._child: subprocess.Popen[bytes] | None = None
        self._has_claimed = False
        self._next_heartbeat = 0.0
        self._writer = threading.local()
        self._is_journal_whole = False  # it has every write that Litestream has yet to read
        self._lifeline, self._our_end = os.pipe()
        self._stopped = threading.Event()
        self._save()
        database.engine.dispose()  # connections from before the report would checkpoint
        self._kept_open = database.connect()  # and so would the last one to close
        event.listen(database.engine, "after_execute", self._note_statement)
        database.after_write = self._await_storage
        threading.Thread(target=self._supervise, name="replication", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        os.close(self._our_end)
        if child := self._child:
            with suppress(subprocess.TimeoutExpired):
                child.wait(STOP_SECONDS)
        self._kept_open.close()

    def _supervise(self) -> None:
        pause = 0.0
        while not self._stopped.wait(pause):
            try:
                if journal.is_longer_than(self._database, self._journal_bytes):
                    self._checkpoint()
                if not self._is_running():
                    self._start()
                elif time.monotonic() >= self._next_heartbeat:
                    self._heartbeat()
                self._tool.sync()
            except (Trouble, Unavailable, OSError, sqlite3.Error) as error:
                self._note(str(error))
                pause = RETRY_SECONDS
            else:
                self._note("")
                pause = CHECK_SECONDS

    def _note_statement(self, connection: object, statement: object, *details: object) -> None:
        if isinstance(statement, Update | Delete) and statement.table.description in _ACCESS:
            self._writer.has_changed_access = True

    def _await_storage(self) -> None:
        """A restore believes the replica, so it gets a revocation before the caller is answered."""
        is_working = self._report.synced and not self._report.problem
        if vars(self._writer).pop("has_changed_access", False) and is_working:
            with suppress(Trouble):  # it is committed, and must not seem to have failed
                self._tool.sync(CATCH_UP_SECONDS)

    def _heartbeat(self) -> None:
        self._next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
        with self._database.write() as db:
            notes.write(db, "heartbeat", now().isoformat())
        if self._has_another_writer(self._tool.sent(level="0")):
            self._kill()
            self._has_claimed = self._is_journal_whole = False
            raise self._taken()

    def _is_running(self) -> bool:
        if self._child and self._child.poll() is not None:
            self._kill()  # what it started
        return self._child is not None

    def _kill(self) -> None:
        if self._child:
            self._tool.kill(self._child)
        self._child = None

    def _checkpoint(self) -> None:
        """Litestream's open read would be in the way, so it is started afresh afterwards."""
        try:
            self._tool.read_journal()  # so that writers wait for little
            with journal.held_still(self._database):
                self._tool.read_journal(promptly=True)
                self._kill()
                journal.fold(self._database)
        except Trouble:
            # It is busy, or failing. The journal may wait for it, but not grow without end.
            if journal.is_longer_than(self._database, OVERRUN * self._journal_bytes):
                self._kill()
                self._is_journal_whole = False
                self._empty_journal()

    def _empty_journal(self) -> None:
        """Litestream takes an emptied journal as the sign to copy the whole file."""
        if not journal.empty(self._database):
            raise Trouble("A long read of the database is in the way. Wait for it to end.")
        self._is_journal_whole = True

    def _start(self) -> None:
        if not self._has_claimed:
            self._claim_replica()
            self._has_claimed = True
        if not self._is_journal_whole:
            self._empty_journal()
        try:
            with holding(self._database.beside(LOCK)) as lock:
                self._child = child = self._tool.start(self._lifeline, lock)
        except BlockingIOError:
            raise Trouble("An earlier Litestream is still running. Wait, or end it.") from None
        for _ in range(250):
            if self._tool.is_ready or child.poll() is not None or self._stopped.wait(0.02):
                break

    def _claim_replica(self) -> None:
        """It must not be buried by a new database, an old host, or a restore beside its relay."""
        url, sent = self._report.url, self._tool.sent()
        own = self._tool.own_position()
        with self._database.write() as db:
            if not sent:
                notes.write(db, "replica", url)
                notes.write(db, "replica position", "0")
            elif notes.read(db, "replica") != url:
                raise self._taken()
            elif not (own or int(notes.read(db, "replica position") or 0)):
                notes.write(db, "replica position", str(litestream.position_of(sent)))
        if sent and not own and not self._has_another_writer(sent):
            quiet_for = max(0, (now() - max(file.at for file in sent)).total_seconds())
            if self._stopped.wait(max(0, QUIET_SECONDS - quiet_for)):
                raise Trouble("The relay is stopping.")
            sent = self._tool.sent()
        if self._has_another_writer(sent):
            raise self._taken()

    def _has_another_writer(self, sent: list[litestream.Sent]) -> bool:
        with self._database.read() as db:
            restored_at = int(notes.read(db, "replica position") or 0)
        is_overtaken = litestream.position_of(sent) > max(self._tool.own_position(), restored_at)
        return is_overtaken or any(map(self._tool.is_overwritten, sent))

    def _taken(self) -> Trouble:
        return Trouble(
            f"{self._report.url} holds another database, or a later one: another relay is writing "
            "to it, or has. This one sends it nothing. To get that database, stop the other relay "
            "and run `knoot admin restore --replica`. To keep this one, name an empty "
            "KNOOT_REPLICA_URL."
        )

    def _note(self, problem: str) -> None:
        if self._stopped.is_set():
            return
        report = self._report
        if problem and not report.problem:
            log.error("REPLICATION IS FAILING. %s", problem)
        elif not problem and (report.problem or not report.synced):
            log.info("replication is on", extra={"replica": report.url})
        report.problem, report.synced = problem, report.synced if problem else now()
        self._save()

    def _save(self) -> None:
        with suppress(OSError):  # an old report is shown as a failure
            draft = self._database.beside(f"{REPLICATION_REPORT}.new")
            draft.write_bytes(msgspec.json.encode(self._report))
            draft.replace(self._database.beside(REPLICATION_REPORT))
