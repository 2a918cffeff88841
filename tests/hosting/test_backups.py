import gzip
import json
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest

from knoot.relay.storage import opening, schema
from tests.support.databases import dump, on_both, sql
from tests.support.load import assert_whole, writing
from tests.support.socket_client import Client
from tests.support.world import Relay, eventually

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"


@pytest.fixture
def relay(world):
    return world.relay()


def standing(relay, name):
    report = json.loads(relay.admin("status", "--json", status=None).stdout)
    [check] = [x for x in report["checks"] if x["name"] == name]
    return report["ok"], check["level"], check["detail"]


@on_both
def test_a_snapshot_under_load_restores_whole(world, relay, team, ash, far):
    def back_up_among_writes():
        """A small backup may fit between two writes, and then shows nothing."""
        before = dict(acknowledged)
        snapshot = relay.back_up()
        return len(acknowledged) > len(before) and (before, snapshot)

    far.edit("docs/a.md")
    with writing(team, [relay] * 3) as acknowledged:
        eventually(lambda: len(acknowledged) > 20)
        before, snapshot = eventually(back_up_among_writes)
    assert stat.S_IMODE(snapshot.stat().st_mode) == 0o600
    epoch = Client(world, team).welcome["epoch"]
    ash.edit(AUTH)
    revoked = team.keys["cy"]
    team.api("POST", f"tokens/{revoked['token_id']}/revoke", {})

    assert "is in use" in relay.admin("restore", snapshot, status=1).stderr
    relay.stop()
    replaced = dump(relay)
    done = relay.admin("restore", snapshot)
    assert f"the key {revoked['token_id']} of cy@example.com is revoked" in done.stdout
    assert done.stderr == ""
    kept = done.stdout.split()[-1]

    relay.start()
    assert_whole(team.events(), before)
    assert Client(world, team).welcome["epoch"] != epoch
    assert team.api("GET", "whoami", key=revoked["token"])[0] == 401
    # The lease is newer than the snapshot. The daemon that held it says so again, unasked.
    eventually(lambda: [x for x in team.events("claim_acquired") if x["path"] == AUTH])
    assert "ash" in team.clone("di").session("di").claim(AUTH).refusal

    relay.stop()
    relay.admin("restore", kept)
    assert dump(relay)["events"] == replaced["events"]


def test_seven_are_kept_and_a_failure_deletes_none(world, relay, team):
    folder = world.place("my backups")
    older = [folder / f"relay-2020010{day}T030000.000000Z.db.gz" for day in range(1, 9)]
    foreign = [folder / "relay-notes.db.gz", folder / "other-20200101T030000.000000Z.db.gz"]
    for path in older + foreign:
        path.touch()
    made = relay.back_up("--to", folder)
    assert set(folder.glob("*.gz")) == {made, *older[2:], *foreign}

    relay.stop()
    [[page]] = sql(relay, "SELECT rootpage FROM sqlite_master WHERE name = 'members'")
    with open(relay.database, "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert "is damaged" in relay.admin("backup", "--to", folder, "--keep", "1", status=1).stderr
    assert set(folder.iterdir()) == {made, *older[2:], *foreign, folder / ".lock"}
    assert "Check the folder" in relay.admin("backup", "--to", made, status=1).stderr

    relay.admin("restore", made)  # over the damaged one
    relay.admin("readmit", "--all")
    relay.start()
    assert team.api("GET", "whoami")[0] == 200


def test_a_damaged_backup_is_refused(relay, team):
    packed = relay.back_up().read_bytes()
    plain = gzip.decompress(packed)
    relay.stop()
    before, file = relay.database.read_bytes(), relay.machine.folder / "given"
    for content, cause in [
        (packed[: len(packed) // 2], "is damaged"),
        (gzip.compress(plain[:8192] + b"\xff" * 8192 + plain[16384:]), "is damaged"),
        (b"a letter, and no database" * 10, "is not a backup"),
        (b"", "is empty"),
    ]:
        file.write_bytes(content)
        assert cause in relay.admin("restore", file, status=1).stderr
    file.write_bytes(plain)
    with closing(sqlite3.connect(file)) as newer, newer:
        newer.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "newer release" in relay.admin("restore", file, status=1).stderr
    folder = relay.machine.knoot("admin", "restore", file, "--db", ".", status=1)
    assert "is not a file" in folder.stderr
    assert "No such file" in relay.admin("restore", "missing.gz", status=1).stderr
    assert relay.database.read_bytes() == before
    assert not [*relay.machine.folder.glob("*.re*")]


@pytest.mark.journey
def test_a_lost_database_is_not_replaced_by_an_empty_one(world, relay, team):
    made = relay.back_up()
    late = team.add_member("late")
    relay.shut_down()
    disk = world.place("old disk")
    for file in relay.database.parent.glob("relay.db*"):
        file.rename(disk / file.name)
    relay.database.touch()
    assert str(made) in relay.machine.knoot("relay", "--db", relay.database, status=1).stderr
    relay.admin("restore", disk / "relay.db")  # whose journal has the late member
    relay.admin("readmit", "late@example.com")
    relay.start()
    assert team.api("GET", "whoami", key=late["token"])[0] == 200


@pytest.mark.processes
def test_a_missing_or_overdue_backup_is_said_loudly(relay):
    def complaints():
        return [x["message"] for x in relay.records() if x["level"] != "info"]

    eventually(lambda: len(complaints()) == 2)
    assert [x.split(":")[0] for x in complaints()] == ["BACKUP", "REPLICATION"]
    assert standing(relay, "replication")[:2] == (True, "warn")
    made = relay.back_up()
    assert standing(relay, "backup")[:2] == (True, "ok")

    made.rename(made.with_name("relay-20200101T030000.000000Z.db.gz"))
    assert "[FAIL] backup       OVERDUE" in relay.admin("status", status=1).stdout
    relay.stop()
    relay.start()
    eventually(lambda: [x for x in complaints() if x.startswith("BACKUP: OVERDUE")])

    daily = ["knoot", "admin", "backup", "--daily", "--db", relay.database]
    with subprocess.Popen(daily, env=relay.machine.env, stdout=subprocess.PIPE) as running:
        assert running.stdout.readline().endswith(b".db.gz\n")
        assert running.poll() is None
        running.kill()
    relay.back_up("--to", "elsewhere").unlink()
    assert standing(relay, "backup")[:2] == (True, "ok")
    shutil.rmtree(relay.back_up("--to", "elsewhere").parent)
    assert "cannot be seen from here" in standing(relay, "backup")[2]


def test_an_upgrade_takes_a_snapshot_first(world):
    world.callback((relay := Relay(world.machine(), {})).shut_down)
    with opening.reaching(str(relay.database)) as database:
        schema.migrate(database, "0003")
    sql(relay, "INSERT INTO own_address VALUES ('https://relay.example.com')")
    before = dump(relay)
    assert "earlier release" in relay.admin("status", status=1).stderr
    (blocker := relay.database.with_name("backups")).touch()
    refusal = relay.machine.knoot("relay", "--db", relay.database, status=1).stderr
    assert "Cannot back up" in refusal
    assert dump(relay) == before

    blocker.unlink()
    relay.start()
    [snapshot] = blocker.glob("relay-before-upgrade-*.db.gz")
    relay.database = relay.database.with_name("unpacked.db")
    relay.database.write_bytes(gzip.decompress(snapshot.read_bytes()))
    assert dump(relay) == before
