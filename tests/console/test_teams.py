"""Roles, keys and rooms, and what losing them does to whatever is open."""

import asyncio
import json

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support import databases
from tests.support.web import PASSWORD, Person, new_address, text_of
from tests.support.world import Team, eventually

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"


def socket_of(team, key):
    headers = {"Authorization": f"Bearer {key}"}
    return connect(f"{team.relay.url}?repo={team.repo_id}", additional_headers=headers, proxy=None)


def works(team, key):
    return team.api("GET", "whoami", key=key)[0] == 200


def leave_room(team):
    team.api("POST", "rooms", {"name": "vault"})
    team.api("PUT", "rooms/vault/members/cy@example.com")
    return team.api("PUT", f"repos/{team.repo_id}/room", {"room": "vault"})


@pytest.mark.parametrize(
    "cut_off",
    [
        lambda team: team.api("POST", f"tokens/{team.keys['ash']['token_id']}/revoke", {}),
        lambda team: team.api("DELETE", "members/ASH@example.com"),
        leave_room,
    ],
    ids=["revoked", "removed", "outside the room"],
)
def test_losing_access_closes_what_is_open_and_frees_leases(team, ash, far, cut_off):
    key, page = team.keys["ash"]["token"], f"/app/repos/{team.repo_id}"
    ash.edit(AUTH)
    assert far.claim(AUTH).refusal
    person = Person(team.relay).enter_with(key)
    with socket_of(team, key) as socket, person.stream(f"{page}/live") as messages:
        socket.send(json.dumps({"type": "hello", "version": 1, "machine": "m", "run": "r"}))
        socket.recv(timeout=10)
        assert AUTH in next(messages)["data"]
        assert cut_off(team)[0] == 200
        assert [*messages][-1]["event"] == "reload"
        with pytest.raises(ConnectionClosed):
            socket.recv(timeout=10)
    assert AUTH not in person.get(page).text
    with pytest.raises(InvalidStatus):
        socket_of(team, key).__enter__()
    assert "is free" in far.edit(AUTH).context
    assert "coordination is off" in ash.claim(AUTH).for_person
    verdict = "no access" if cut_off is leave_room else "key refused"
    for _ in ("with its daemon", "and without"):
        status = ash.knoot("status", status=1).stdout
        assert f"[FAIL] relay   {verdict}" in status
        assert (
            ("knoot room admit" in status)
            == ("knoot join" not in status)
            == (cut_off is leave_room)
        )
        ash.repo.machine.stop()


def test_removal_ends_a_password_session_and_rejoining_restores_nothing(team, owner):
    bo, address = Person(team.relay), new_address("bo")
    bo.post(owner.invite(address, "admin"), password=PASSWORD)
    key = bo.mint_key()
    bo.post("/app/rooms", name="vault")
    assert bo.team == team.name
    owner.post("/app/members/remove", email=address)
    assert bo.team is None
    new_key = team.api("POST", "members", {"email": address})[1]["token"]
    bo.sign_in(address)
    assert (bo.team, works(team, key)) == ("No team", False)
    assert [room["name"] for room in team.api("GET", "team", key=new_key)[1]["rooms"]] == [
        "general"
    ]


class TestLostKeys:
    @pytest.fixture
    def thief(self, team):
        """All that can be made with an admin's key, and with what that made."""
        address = new_address("admin")
        self.stolen = team.api("POST", "members", {"email": address, "role": "admin"})[1]
        by_key, by_password, friend = (Person(team.relay) for _ in range(3))
        by_key.enter_with(self.stolen["token"]).post(
            "/app/account/first-password", password=PASSWORD
        )
        by_password.sign_in(address)
        child = team.api("POST", "tokens", {}, self.stolen["token"])[1]["token"]
        friend.post(by_password.invite(new_address("friend")), password=PASSWORD)
        keys = [child, team.api("POST", "tokens", {}, child)[1]["token"]]
        keys += [by_key.mint_key(), by_password.mint_key(), friend.mint_key()]
        link = by_key.invite(new_address())

        def ways_in():
            signs_in = Person(team.relay).sign_in(address).ok
            sessions = [person.team == team.name for person in (by_password, friend)]
            return [
                *(works(team, key) for key in keys),
                *sessions,
                signs_in,
                Person(team.relay).get(link).ok,
            ]

        self.address = address
        return ways_in

    def test_plain_revoking_ends_only_the_key(self, team, thief):
        team.api("POST", f"tokens/{self.stolen['token_id']}/revoke", {})
        assert all(thief())
        assert not works(team, self.stolen["token"])

    def test_as_lost_it_ends_all_that_came_from_it(self, team, thief):
        unrelated = team.add_member("cy")["token"]
        _, ended = team.api("POST", f"tokens/{self.stolen['token_id']}/revoke", {"lost": True})
        assert [len(ended[kind]) for kind in ("keys", "invitations", "passwords")] == [5, 1, 2]
        assert not any(thief())
        assert works(team, unrelated)

        fresh = team.api("POST", "members", {"email": self.address})[1]["token"]
        Person(team.relay).enter_with(fresh).post(
            "/app/account/first-password", password="a new one!"
        )
        assert Person(team.relay).sign_in(self.address, "a new one!").ok

    def test_a_sole_owner_gets_back_in(self, world, team):
        relay, machine = team.relay, world.machine("owner")
        command = ["admin", "key", " Owner@example.com", "--db", relay.database, "--json", "--team"]
        assert "no team of that name" in relay.machine.knoot(*command, "nope", status=1).stderr
        key = json.loads(relay.machine.knoot(*command, team.name).stdout)["token"]
        machine.knoot("join", key, "--relay", relay.url)
        machine.knoot("key", "revoke", team.key_id, "--lost")
        assert (works(team, team.key), works(team, key)) == (False, True)
        assert "the relay's operator made the key" in machine.knoot("audit").stdout


def test_what_each_role_may_do(team):
    admin, member = (team.add_member(role, role)["token"] for role in ("admin", "member"))
    team.add_member("other")
    on_members = [
        ("POST", "members", {"email": "new@example.com"}),
        ("POST", "invitations", {"email": "newer@example.com"}),
        ("PUT", "members/other@example.com/role", {"role": "admin"}),
        ("POST", f"tokens/{team.keys['other']['token_id']}/revoke", {}),
        ("DELETE", "members/other@example.com", None),
        ("POST", "rooms", {"name": "vault"}),
        ("GET", "audit", None),
    ]
    on_owners = [
        ("POST", "members", {"email": "owner@example.com"}),
        ("POST", "members", {"email": "boss@example.com", "role": "owner"}),
        ("PUT", "members/admin@example.com/role", {"role": "owner"}),
        ("PUT", "members/owner@example.com/role", {"role": "member"}),
        ("POST", f"tokens/{team.key_id}/revoke", {}),
        ("DELETE", "members/owner@example.com", None),
        ("DELETE", f"team?confirm={team.name}", None),
    ]
    assert {team.api(*call, member)[0] for call in on_members + on_owners} == {403}
    assert {team.api(*call, admin)[0] for call in on_owners} == {403}
    assert {team.api(*call, admin)[0] for call in on_members} == {200}
    assert team.api("DELETE", "members/member@example.com", key=member)[0] == 200


def test_the_last_owner_stays(team):
    leaving = [
        ("DELETE", "members/owner@example.com"),
        ("PUT", "members/owner@example.com/role", {"role": "admin"}),
    ]
    assert [team.api(*call)[0] for call in leaving] == [409, 409]
    team.add_member("heir", "owner")
    assert team.api(*leaving[0])[0] == 200


def test_access_that_ends_during_a_hook_is_not_called_an_outage(team, far, monkeypatch):
    async def lose_access(replica, _place):
        await asyncio.to_thread(team.api, "DELETE", "members/cy@example.com")
        await asyncio.to_thread(eventually, lambda: not replica.is_online)

    far.start()
    monkeypatch.setattr("knoot.daemon.workspace.sites.check_branch", lose_access)
    told = far.claim(AUTH).for_person
    assert "Key refused" in told and "unreachable" not in told


def test_members_keys_and_rooms_from_the_command_line(team, repo, far):
    team.api("PUT", "members/ash@example.com/role", {"role": "admin"})
    repo.knoot("room", "add", "Pay Roll")
    repo.knoot("room", "move", "pay roll")
    ash = repo.session("ash")
    ash.edit(AUTH)
    assert "coordination is off" in far.claim(AUTH).for_person
    assert "still holds" in repo.knoot("room", "rm", "pay roll", status=1).stderr
    assert (
        "always holds everyone"
        in repo.knoot("room", "dismiss", "general", "cy@example.com", status=1).stderr
    )
    assert [room["name"] for room in far.repo.report("room", "ls")] == ["general"]
    # Not even the owner sees into a room that they are not in.
    assert team.api("GET", "repos")[1] == []
    assert team.repo_id not in json.dumps([team.api("GET", "audit"), team.api("GET", "team")])

    repo.knoot("room", "admit", "pay roll", "cy@example.com")
    assert "[ok  ] relay" in far.knoot("status", status=None).stdout
    assert far.claim(AUTH).refusal
    repo.knoot("room", "dismiss", "pay roll", "cy@example.com")
    assert "not a member of this repository" in far.claim(AUTH).for_person
    repo.knoot("room", "move", "general")
    repo.knoot("room", "rm", "pay roll")
    repo.knoot("member", "add", "dee@example.com")
    assert "dee@example.com  member  never connected" in repo.knoot("member", "ls").stdout
    assert "/app/invite/" in repo.knoot("member", "invite", "eli@example.com").stdout
    repo.knoot("member", "role", "dee@example.com", "admin")
    repo.knoot("member", "rm", "dee@example.com")
    assert [x["action"] for x in repo.report("audit") if x["actor"] == "ash@example.com"] == [
        *("room.add", "repo.add", "repo.move", "room.admit", "room.dismiss", "repo.move"),
        *("room.remove", "member.add", "key.add", "invitation.add", "member.role", "member.remove"),
    ]


class TestCommands:
    @pytest.fixture
    def knoot(self, team, repo):
        team.api("PUT", "members/ash@example.com/role", {"role": "admin"})
        return repo.knoot

    @pytest.mark.parametrize("verb", ["add", "invite"])
    def test_a_role_that_would_be_ignored_is_refused(self, team, knoot, verb):
        team.add_member("bo", "admin")
        command = ["member", verb, "bo@example.com"]
        assert "knoot member role" in knoot(*command, "--role", "member", status=1).stderr
        knoot(*command, "--role", "admin")
        knoot(*command)
        assert "bo@example.com  admin" in knoot("member", "ls").stdout

    def test_invitations_are_listed_and_withdrawn(self, team, knoot):
        link = knoot("member", "invite", "bo@example.com", "--role", "admin").stdout.split()[-1]
        team.api("POST", "invitations", {"email": "boss@example.com", "role": "owner"})
        assert "bo@example.com  admin  until" in knoot("member", "invitations").stdout
        assert Person(team.relay).get(link).ok
        knoot("member", "withdraw", " Bo@example.com")
        assert Person(team.relay).get(link).status_code == 404
        for address, why in (("bo", "No open invitation"), ("boss", "Only an owner")):
            assert why in knoot("member", "withdraw", f"{address}@example.com", status=1).stderr

    def test_a_name_cannot_lead_to_another_route(self, knoot):
        for command in (
            ("member", "rm", ""),
            ("member", "rm", "ash@example.com/"),
            ("key", "revoke", " "),
            ("room", "rm", "general/members/ash@example.com"),
        ):
            assert "is not an address" in knoot(*command, status=2).stderr


@databases.on_both
def test_deleting_needs_confirmation_and_erases(world):
    relay = world.relay(KNOOT_REGISTRATION="first", KNOOT_RELAY_TOKEN="t")
    registration = "/api/register", {"team": "acme", "email": "owner@example.com"}, "t"
    team = Team(world, relay, relay.call(*registration)[1])
    owner, ash = Person(team.relay).enter_with(team.key), team.clone("ash").session("ash")
    ash.edit("src/erase-me.js")
    ash.stop()
    ash.knoot("remember", "--name", "fact", "erase-me")

    def dump():
        return str(databases.dump(team.relay))

    assert "Nothing was deleted" in text_of(
        owner.post(f"/app/repos/{team.repo_id}/delete", confirm="x")
    )
    assert "erase-me" in dump()
    assert owner.post(f"/app/repos/{team.repo_id}/delete", confirm=team.repo_id).ok
    assert "erase-me" not in dump()
    ash.edit(AUTH)  # a machine that still uses it starts a new log
    assert ash.repo.session("bo").claim(AUTH).refusal

    assert owner.post("/app/account/delete-team", confirm="").status_code == 409
    assert owner.post("/app/account/delete-team", confirm=team.name).url.endswith("/app/signin")
    assert not [x for x in (team.name, "example.com", AUTH, team.repo_id) if x in dump()]
    assert "coordination is off" in ash.repo.session("cy").step().for_person
    assert relay.call(*registration)[0] == 403
