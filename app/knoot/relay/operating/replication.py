"""Keeping Litestream running beside the relay, and saying how it fares.

Litestream must read every write from SQLite's journal before a checkpoint lets that be overwritten,
and it does not always notice one that it missed. So nothing checkpoints but the supervisor: with
writers held and Litestream caught up or, failing that, in a way that makes it copy the whole file.
"""

import logging
import os
import sqlite3
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime

import msgspec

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
OVERRUN = 4


class Report(msgspec.Struct):
    """In a file beside the database. In it, each report would be more to replicate."""

    url: str
    synced: datetime | None = None
    problem: str = ""


def report_of(database: Database) -> Report | None:
    """None if the last relay to run had replication off."""
    if isinstance(database, SqliteDatabase):
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(
                database.beside(REPLICATION_REPORT).read_bytes(), type=Report
            )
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
        self._is_journal_whole = False  # it has every write that Litestream has yet to read
        self._lifeline, self._our_end = os.pipe()
        self._stopped = threading.Event()
        self._save()
        database.engine.dispose()  # connections from before the report would checkpoint
        self._anchor = database.connect()  # and so would the last one to close
        threading.Thread(target=self._supervise, name="replication", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        os.close(self._our_end)
        if child := self._child:
            with suppress(subprocess.TimeoutExpired):
                child.wait(STOP_SECONDS)
        self._anchor.close()

    def _supervise(self) -> None:
        pause = 0.0
        while not self._stopped.wait(pause):
            try:
                if journal.is_longer_than(self._database, self._journal_bytes):
                    self._checkpoint()
                if not self._is_running():
                    self._start()
                self._tool.sync()
            except (Trouble, Unavailable, OSError, sqlite3.Error) as error:
                self._note(str(error))
                pause = RETRY_SECONDS
            else:
                self._note("")
                pause = CHECK_SECONDS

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
        """It must not be buried by a new database, or by the host that it was restored from."""
        url = self._report.url
        with self._database.read() as db:
            was_ours = notes.read(db, "replica") == url
        if self._tool.is_overtaken() if was_ours else self._tool.has_data():
            raise Trouble(
                f"{url} holds another database, or a later one, and was left as it is. "
                "To get that one back, run `knoot admin restore --replica`. "
                "To keep this one, name an empty KNOOT_REPLICA_URL."
            )
        with self._database.write() as db:
            notes.write(db, "replica", url)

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
