"""The real Litestream, to S3 on loopback."""

import os
import shutil
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from knoot.relay.storage.sqlite import is_held
from tests.support.load import assert_whole, writing
from tests.support.programs import program
from tests.support.storage import SECRET, Storage, litestream_of, lose_the_host, report
from tests.support.world import eventually

pytestmark = pytest.mark.processes

AUTH = "src/auth.js"


@pytest.fixture(scope="module")
def storage(shared_world):
    return Storage(shared_world)


@pytest.fixture
def settings(world, storage):
    world.path.append(Path(program("litestream")).parent)
    return storage.settings()


def await_sync(relay):
    """Until one that began after this call has ended."""
    for _ in range(2):
        last = report(relay)["synced"]
        eventually(lambda last=last: report(relay)["synced"] != last, seconds=60)


def test_the_hosts_folder_is_lost_and_restored_and_daemons_carry_on(world, settings):
    relay = world.relay(world.place("host") / "data" / "relay.db", **settings)
    team = world.team(relay)
    ash, cy = (team.clone(name).session(name) for name in ("ash", "cy"))
    ash.edit(AUTH)
    ash.knoot("remember", "--name", "port", "The service listens on 8443")
    cy.prompt()
    daemons = [x.repo.machine.pid() for x in (ash, cy)]
    await_sync(relay)
    assert "[ok  ] replication  to s3://" in relay.admin("status").stdout
    before = team.events()

    old_host = shutil.copytree(relay.database.parent, world.folder / "old host")
    lose_the_host(relay)
    cy.edit("docs/a.md")  # while there is no relay
    empty = relay.machine.knoot("relay", "--db", relay.database, status=1, **settings)
    assert "knoot admin restore --replica" in empty.stderr
    assert relay.admin("restore", "--replica", **settings).stderr == ""
    relay.start()

    eventually(lambda: [x for x in team.events("claim_acquired") if x["path"] == "docs/a.md"])
    assert team.events()[: len(before)] == before
    eventually(lambda: "docs/a.md" in ash.repo.held().get("cy", ()))
    assert "cy" in ash.claim("docs/a.md").refusal
    assert "ash" in cy.claim(AUTH).refusal
    assert "8443" in cy.knoot("recall", "port").stdout
    assert [x.repo.machine.pid() for x in (ash, cy)] == daemons

    # The restored one replicates in turn. A killed relay's last writes get out, and then
    # Litestream ends by itself.
    eventually(lambda: report(relay)["synced"], seconds=60)
    late = team.add_member("late")
    relay.kill()
    eventually(lambda: not is_held(Path(f"{relay.database}.replicating")))
    shutil.rmtree(relay.database.parent)
    relay.admin("restore", "--replica", **settings)
    relay.start()
    assert team.api("GET", "whoami", key=late["token"])[0] == 200
    assert SECRET not in relay.log.read_text()

    # Neither the old host coming back nor a new database buries it.
    relay.stop()
    returned = world.relay(old_host / "relay.db", **settings)
    assert "a later one" in eventually(lambda: report(returned)["problem"])
    other = world.relay()
    other.stop()
    other.variables |= settings
    other.start()
    assert "holds another database" in eventually(lambda: report(other)["problem"])
    assert "FAILING" in other.admin("status", status=1).stdout


def test_it_turns_itself_on_with_credentials_and_says_when_it_fails(world, settings):
    relay = world.relay(**settings | {"KNOOT_REPLICA_SECRET": ""})
    assert "[warn] replication  OFF" in relay.admin("status").stdout
    relay.stop()
    assert "no replica at" in relay.admin("restore", "--replica", status=1, **settings).stderr

    relay.variables["KNOOT_REPLICA_SECRET"] = "a-wrong-secret"
    relay.start()
    eventually(lambda: "REPLICATION IS FAILING" in relay.log.read_text(), seconds=60)
    assert "KNOOT_REPLICA_*" in relay.admin("status", status=1).stdout
    relay.stop()

    relay.variables |= settings
    relay.start()
    eventually(lambda: report(relay)["synced"], seconds=60)
    os.killpg(first := litestream_of(relay), signal.SIGKILL)
    synced = report(relay)["synced"]
    eventually(lambda: report(relay)["synced"] != synced, seconds=60)
    assert litestream_of(relay) != first


def test_a_revocation_outlives_the_host_and_a_restore_to_before_it(world, settings):
    relay = world.relay(world.place("host") / "relay.db", **settings)
    team = world.team(relay)
    revoked = team.add_member("cy")
    backup = relay.admin("backup", "--to", world.place("elsewhere")).stdout.strip()
    await_sync(relay)
    before = datetime.now(UTC) + timedelta(seconds=1)
    eventually(lambda: datetime.now(UTC) > before)
    team.api("POST", f"tokens/{revoked['token_id']}/revoke", {})
    lose_the_host(relay)  # at once

    early = relay.admin("restore", "--replica", "--at", "2020-01-31", status=1, **settings)
    assert "not to 2020-01-31 00:00:00 UTC" in early.stderr
    unquoted = "--at", f"{before:%Y-%m-%d}", f"{before:%H:%M:%S}"
    for way, owners in [
        (["--replica"], 200),
        ([backup], 200),
        (["--replica", *unquoted], 200),
        (["--replica", "--suspend"], 401),
    ]:
        relay.database = world.place("new host") / "relay.db"
        done = relay.admin("restore", *way, TZ="Asia/Tokyo", **settings)
        assert ("is revoked" in done.stdout) == (backup in way or "--at" in way)
        restored = world.relay(relay.database)
        statuses = [restored.call("/api/whoami", key=x)[0] for x in (team.key, revoked["token"])]
        assert statuses == [owners, 401]


def test_a_restore_beside_a_running_relay_leaves_it_the_replica(world, settings):
    relay = world.relay(**settings)
    team = world.team(relay)
    eventually(lambda: report(relay)["synced"], seconds=60)
    drill = world.place("drill") / "relay.db"
    relay.machine.knoot("admin", "restore", "--replica", "--db", drill, **settings)
    second = world.relay(drill, **settings)
    assert "another relay is writing" in eventually(lambda: report(second)["problem"], seconds=60)
    assert "FAILING" in second.admin("status", status=1).stdout
    assert (report(second)["synced"], report(relay)["problem"]) == (None, "")

    late = team.add_member("late")
    relay.stop()
    relay.database = world.place("new host") / "relay.db"
    relay.admin("restore", "--replica", **settings)
    relay.start()
    assert team.api("GET", "whoami", key=late["token"])[0] == 200


def test_two_that_have_both_begun_to_write_notice(world, settings):
    relay = world.relay(world.place("host") / "relay.db", **settings)
    eventually(lambda: report(relay)["synced"], seconds=60)
    processes = relay.process.pid, litestream_of(relay)
    for pid in processes:  # as when a running machine is cloned
        os.kill(pid, signal.SIGSTOP)
    clone = shutil.copytree(relay.database.parent, world.folder / "clone")
    second = world.relay(clone / "relay.db", **settings)
    eventually(lambda: report(second)["synced"], seconds=60)
    for pid in processes:
        os.kill(pid, signal.SIGCONT)

    def have_given_way():
        return [x for x in (relay, second) if "another relay is writing" in report(x)["problem"]]

    loser = eventually(have_given_way, seconds=60)[0]
    eventually(lambda: not is_held(Path(f"{loser.database}.replicating")))


def test_checkpoints_under_load_leave_the_replica_whole(world, settings):
    relay = world.relay(world.place("host") / "relay.db", KNOOT_REPLICA_JOURNAL_MB="2", **settings)
    team, salts = world.team(relay), set()

    def has_checkpointed_twice():
        with open(f"{relay.database}-wal", "rb") as journal:
            salts.add(journal.read(32)[16:24])
        return len(salts - {b""}) > 2

    eventually(lambda: report(relay)["synced"], seconds=60)
    with writing(team, [relay] * 2) as acknowledged:
        eventually(has_checkpointed_twice, seconds=120)
    await_sync(relay)
    lose_the_host(relay)
    relay.admin("restore", "--replica", **settings)
    relay.start()
    assert_whole(team.events(), acknowledged)
