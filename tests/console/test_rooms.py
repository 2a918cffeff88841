"""What people outside a room are told, and what a deletion lets them see."""

import json

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.socket_client import Client
from tests.support.web import Person
from tests.support.world import eventually

pytestmark = pytest.mark.slow

SECRET = "src/merger.js"


@pytest.fixture
def vault(team, ash):
    """The repository is in a room with the owner and ash, who holds a file."""
    ash.edit(SECRET)
    team.api("POST", "rooms", {"name": "vault"})
    team.api("PUT", "rooms/vault/members/ash@example.com")
    team.api("PUT", f"repos/{team.repo_id}/room", {"room": "vault"})


def delete(team):
    assert team.api("DELETE", f"repos/{team.repo_id}?confirm={team.repo_id}")[0] == 200


def rooms_of_repos(team, key=None):
    return [row["room"] for row in team.api("GET", "repos", key=key)[1]]


def remember(team, key=None):
    return team.api("POST", f"memory?repo={team.repo_id}", {"rows": []}, key)[0]


def test_a_deleted_repository_comes_back_only_in_its_room(team, ash, vault):
    outsider = team.add_member("cy")["token"]
    delete(team)
    eventually(lambda: ash.edit(SECRET) and SECRET in json.dumps(team.events()))
    assert (rooms_of_repos(team), rooms_of_repos(team, outsider)) == (["vault"], [])
    assert team.api("GET", f"events?repo={team.repo_id}", key=outsider)[0] == 404


def test_an_outsider_can_neither_bring_it_back_nor_move_it(world, team, repo, vault):
    outsider = team.add_member("cy", "admin")["token"]
    repo.machine.stop()
    delete(team)
    with pytest.raises(InvalidStatus):
        Client(world, team, key=outsider)
    assert team.api("PUT", f"repos/{team.repo_id}/room", {"room": "general"}, outsider)[0] == 404
    Client(world, team)
    assert rooms_of_repos(team) == ["vault"]


def test_with_its_room_gone_it_is_closed_until_an_admin_gives_it_another(world, team, repo, vault):
    repo.machine.stop()
    delete(team)
    assert team.api("DELETE", "rooms/vault")[0] == 200
    team.api("POST", "rooms", {"name": "vault"})
    assert (remember(team), rooms_of_repos(team)) == (404, [])
    assert "knoot room move" in repo.knoot("status", status=1).stdout
    assert "no such repository" in repo.knoot("room", "move", "general", status=1).stderr
    team.api("PUT", "members/ash@example.com/role", {"role": "admin"})
    repo.knoot("room", "move", "vault")
    Client(world, team)
    assert (remember(team), rooms_of_repos(team)) == (200, ["vault"])
    repo.machine.stop()
    delete(team)
    assert team.api("DELETE", f"team?confirm={team.name}")[0] == 200


def test_the_audit_list_keeps_a_deleted_repository_from_outsiders(team, repo, vault):
    outsider = team.add_member("cy", "admin")["token"]
    repo.machine.stop()
    delete(team)

    def actions_naming_it(key):
        return [x["action"] for x in team.api("GET", "audit", key=key)[1] if team.repo_id in str(x)]

    assert actions_naming_it(team.key) == ["repo.remove", "repo.move", "repo.add"]
    assert actions_naming_it(outsider) == []
    team.api("DELETE", "rooms/vault", key=outsider)
    page = Person(team.relay).enter_with(outsider).get("/app/audit").text
    assert ("deleted a repository" in page, team.repo_id in page) == (True, False)


def test_reading_commands_tell_a_closed_repository_from_an_empty_one(team):
    clone = team.clone("cy")
    assert clone.knoot("log").stdout == "No events yet.\n"
    remember(team)
    team.api("POST", "rooms", {"name": "vault"})
    team.api("PUT", f"repos/{team.repo_id}/room", {"room": "vault"})
    for command in ("log", "log --after 0 --json", f"why {SECRET}", "recall"):
        done = clone.knoot(*command.split(), status=1)
        assert (done.stdout, "knoot room admit" in done.stderr) == ("", True)
        assert "vault" not in done.stderr
