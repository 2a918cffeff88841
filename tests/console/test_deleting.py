"""A deleted repository comes back only if someone works in a clone of it afterwards."""

import pytest
from websockets.exceptions import ConnectionClosed

from knoot.core import wire
from tests.support.socket_client import Client
from tests.support.world import eventually

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"


def delete(team):
    assert team.api("DELETE", f"repos/{team.repo_id}?confirm={team.repo_id}")[0] == 200


def exists(team):
    return bool(team.api("GET", "repos")[1])


def times_turned_away(repo):
    return (repo.machine.home / "daemon.log").read_text().count("starts a new log")


def test_the_relay_goes_by_when_a_clone_was_last_worked_in(world, team):
    Client(world, team, idle=None)  # a new one needs no work
    delete(team)
    for idle in (None, 3600):
        with pytest.raises(ConnectionClosed) as closed:
            Client(world, team, idle=idle)
        assert closed.value.rcvd.code == wire.STAYS_DELETED
    assert team.api("POST", f"memory?repo={team.repo_id}", {"rows": []})[0] == 404
    assert not exists(team)
    Client(world, team, idle=0)
    assert exists(team)


def test_it_stays_deleted_on_every_machine_until_an_agent_works(team, ash, far):
    ash.edit(AUTH)
    ash.knoot("remember", "--name", "fact", "kept here")
    far.edit("src/other.js")
    ash.repo.knoot("init", "--remove")
    delete(team)
    eventually(lambda: times_turned_away(ash.repo) and times_turned_away(far.repo))
    ash.claim(AUTH)  # its hooks are still loaded
    for _ in ("with the daemon that was connected", "and with a new one"):
        assert "was deleted" in far.repo.knoot("who", status=1).stderr
        assert "`knoot up` starts a new log" in far.repo.knoot("status", status=1).stdout
        far.repo.knoot("needs", status=None)
        far.end()
        assert not exists(team)
        far.repo.machine.stop()
    assert not far.repo.session("dee").edit(AUTH).for_person
    assert far.repo.session("ed").claim(AUTH).refusal
    assert exists(team)


def test_a_command_that_an_empty_log_has_no_use_for_leaves_it_deleted(team, repo):
    repo.knoot("say", "earlier")
    delete(team)
    eventually(lambda: times_turned_away(repo))
    for command in ("introduce", "introduce --listen", "task claim nope", "plan foo", "reply hi"):
        assert "was deleted" in repo.knoot(*command.split(), status=1).stderr
    assert not exists(team)
    repo.knoot("introduce", "Knows the billing code")
    assert exists(team)


@pytest.mark.parametrize("command", [["up"], ["say", "hello"], ["remember", "--name", "a", "b"]])
def test_a_command_that_writes_brings_it_back(team, repo, command):
    repo.knoot("say", "earlier")
    delete(team)
    eventually(lambda: times_turned_away(repo))
    assert not exists(team)
    repo.knoot(*command)
    assert exists(team)
