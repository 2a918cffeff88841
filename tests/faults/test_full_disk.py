"""The relay's disk fills, or the one that holds KNOOT_HOME, and later has room again."""

import shutil
from contextlib import closing

import pytest

from tests.support.cable import Cable
from tests.support.crowd import SECONDS, Crowd, holds, is_refused
from tests.support.memory import known, remember
from tests.support.small_disk import SmallDisk
from tests.support.world import Relay, eventually

pytestmark = pytest.mark.processes

AUTH, OTHER = "src/auth.js", "src/other.js"


@pytest.fixture
def disk(world):
    return SmallDisk(world)


def move_home(world, machine, disk):
    machine.home = shutil.copytree(machine.home, disk.from_outside / "knoot")
    machine.env["KNOOT_HOME"] = str(disk.path / "knoot")
    disk.attach(machine)
    machine.starts_cold = True  # its socket is out of the test's sight
    world.callback(machine.shut_down)  # while the disk is still there


def test_a_relay_acknowledges_nothing_that_it_cannot_store(world, disk):
    relay = Relay(world.machine("relay"), {})
    relay.database = disk.path / "relay.db"
    disk.attach(relay.machine)
    world.callback(relay.kill)
    relay.start()
    team = world.team(relay)
    repos = [team.clone("ash"), team.clone("cy")]
    ash, bo, far = repos[0].session("ash"), repos[0].session("bo"), repos[1].session("cy")
    with Crowd(team, repos).working() as crowd:
        disk.fill()
        eventually(lambda: "disk is full" in relay.log.read_text(), SECONDS)
        crowd.carries_on()
        ash.edit(AUTH)
        is_refused(bo, AUTH)
        disk.free()
    holds(team, ash, AUTH)
    is_refused(far, AUTH)


def test_a_daemon_coordinates_without_its_disk_and_can_start_so(world, disk, team, repo, ash, far):
    move_home(world, repo.machine, disk)
    holds(team, far, AUTH)
    holds(team, ash, OTHER)
    remember(repo, "first", "one")
    repo.session("bo").start()  # with a neighbour, what it writes is copied
    ash.edit(OTHER)
    with Crowd(team, [repo, far.repo]).working() as crowd:
        disk.fill()
        crowd.recovers()
        repo.machine.kill()
        disk.fill()  # with whatever it has let go of
        crowd.recovers()
        is_refused(repo.session("bo"), AUTH)
        assert repo.held()["ash"] == [OTHER]
        assert "Cannot use" in remember(repo, "second", "two " * 2000, status=1).stderr
        disk.free()
    remember(repo, "second", "two")
    assert known(repo) == {"first": "one", "second": "two"}
    assert (repo.machine.home / "rescue/index.db").exists()
    assert not [*repo.machine.home.rglob("*.damaged")]  # being full is not being damaged


def test_mail_that_could_not_be_saved_is_saved_once_there_is_room(world, disk, team):
    cable = world.enter_context(closing(Cable(team.relay.port)))
    repo = team.clone("ash", url=cable.url)
    move_home(world, repo.machine, disk)
    holds(team, repo.session("ash"), AUTH)
    cable.cut()
    disk.fill()
    text = "in the dark " * 500 + "."  # more than fits in the journal's last block
    assert "queued in memory only" in repo.knoot("msg", "ash", text, status=1).stderr
    disk.free()
    [journal] = repo.machine.home.glob("repos/*.journal")
    eventually(lambda: text in journal.read_text(), SECONDS)
    repo.machine.kill()
    cable.mend()
    is_refused(repo.session("bo"), AUTH)
    assert [x["text"] for x in eventually(lambda: team.events("message"), SECONDS)] == [text]
