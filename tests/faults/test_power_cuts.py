"""What is acknowledged has been synced, and SQLite is used so that its own faults cannot bite."""

import asyncio
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from knoot.core.commands import Announce, Send
from knoot.core.state import Place
from knoot.daemon.sync.replica import Replica
from knoot.memory.store import EntryStore
from knoot.relay.errors import Unavailable
from knoot.relay.operating import notes, upgrading
from knoot.relay.storage import journal, opening, sqlite


class Disk:
    """Keeps of each file what it held when it was last synced."""

    def __init__(self, monkeypatch):
        self.synced, self.syncs = {}, 0
        monkeypatch.setattr(os, "fsync", self._sync)
        monkeypatch.setattr("sys.platform", "linux")

    def _sync(self, descriptor):
        self.syncs += 1
        inode = os.fstat(descriptor).st_ino
        for file in Path(os.environ["KNOOT_HOME"]).glob("repos/*"):
            if file.stat().st_ino == inode:
                self.synced[inode] = file.read_bytes()

    def cut_the_power(self):
        for file in Path(os.environ["KNOOT_HOME"]).glob("repos/*"):
            file.write_bytes(self.synced.get(file.stat().st_ino, b""))


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_mail_for_an_absent_relay_is_synced_and_a_hook_waits_for_no_sync(
    tmp_path, monkeypatch, is_rewritten
):
    monkeypatch.setenv("KNOOT_HOME", str(tmp_path))
    monkeypatch.setattr("knoot.daemon.sync.replica.Link", lambda *given: None)  # it never connects
    disk = Disk(monkeypatch)

    def start():
        return Replica("key", None, "repo", "machine", "")

    async def run():
        replica = start()
        await replica.ask(Announce(session="one", name="ash", place=Place()))
        assert disk.syncs == 0
        await replica.ask(Send(name="bo", to="ash", text="the port is 8443"))
        if is_rewritten:
            replica._journal.compact()
        replica._journal.close()
        disk.cut_the_power()
        return start()

    replica = asyncio.run(run())
    assert [x.text for box in replica.state.mail.values() for x in box] == ["the port is 8443"]


@pytest.fixture
def database(tmp_path):
    with opening.reaching(str(tmp_path / "relay.db")) as made:
        upgrading.make_current(made)
        yield made


def setting(connection, name):
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


def test_every_file_is_synced_past_the_drives_cache(database, tmp_path):
    with (
        closing(database.connect()) as relays,
        closing(EntryStore(tmp_path / "store", "r")) as store,
    ):
        assert [setting(x, "fullfsync") for x in (relays, store._db)] == [1, 1]


def test_only_the_relay_checkpoints(database):
    with opening.open_existing(database.name) as admins:
        for who, checkpoints in ((database, True), (admins, False)):
            with closing(who.connect()) as connection:
                assert bool(setting(connection, "wal_autocheckpoint")) == checkpoints


def write_a_note(database):
    with database.write() as db:
        notes.write(db, "address", "here")


def append(database):
    with closing(database.appender()) as appender:
        appender.commit([], [])


@pytest.mark.parametrize("work", [write_a_note, append, journal.empty])
def test_nothing_commits_or_checkpoints_in_anothers_turn(database, monkeypatch, work):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.01)
    with database.turn(), pytest.raises(Unavailable):  # as in a checkpoint, which locks no writer
        work(database)
    work(database)


def test_no_checkpoint_begins_while_another_process_may_commit(database):
    write_a_note(database)
    before = database.path.stat().st_mtime_ns
    with closing(sqlite3.connect(database.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert not journal.empty(database)
        assert database.path.stat().st_mtime_ns == before
    assert journal.empty(database)


def test_a_checkpoint_of_a_journal_that_could_be_restarted_follows_a_commit(database, monkeypatch):
    write_a_note(database)
    journal.fold(database)
    wal, connect, salts = database.beside("-wal"), database.connect, []
    salt = wal.read_bytes()[16:24]

    def watched():
        (connection := connect()).set_trace_callback(
            lambda sql: "checkpoint" in sql and salts.append(wal.read_bytes()[16:24])
        )
        return connection

    monkeypatch.setattr(database, "connect", watched)
    assert journal.empty(database)
    assert len(salts) == 1
    assert salts != [salt]  # it was restarted first, and has a page that no checkpoint has taken


def test_an_entry_stores_checkpoint_keeps_its_other_threads_from_committing(tmp_path):
    store, could_write = EntryStore(tmp_path / "store", "repo"), []

    def try_to_write():
        if is_free := store._writing.acquire(blocking=False):
            store._writing.release()
        could_write.append(is_free)

    with closing(store), ThreadPoolExecutor(1) as other:
        store._db.set_trace_callback(
            lambda sql: "wal_checkpoint" in sql and other.submit(try_to_write).result()
        )
        with store._changing():
            store._local.has_forgotten = True
        other.submit(try_to_write).result()
    assert could_write == [False, True]
