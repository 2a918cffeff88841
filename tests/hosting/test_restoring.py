"""A restore gives nobody back what was taken from them, and shuts out nobody else."""

import json
import os
import re
import shlex
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
import typer

from knoot.cli.commands.safekeeping import _moment
from tests.support.databases import on_both, sql
from tests.support.memory import invite, known, remember
from tests.support.web import PASSWORD, Person
from tests.support.world import eventually

pytestmark = pytest.mark.slow

NEW_PASSWORD = "another long password"


@pytest.fixture
def relay(world):
    return world.relay(world.place("host") / "relay.db") if not world.postgres else world.relay()


def restore(relay, file):
    relay.stop()
    done = relay.admin("restore", file)
    relay.start()
    return done


def do(team, method, route, body=None):
    status, answer = team.api(method, route, body)
    assert status == 200, answer
    return answer


def revoke(team, name):
    do(team, "POST", f"tokens/{team.keys[name]['token_id']}/revoke", {})


def roles(team):
    """Of those whose key works."""
    answers = {name: team.api("GET", "whoami", key=x["token"]) for name, x in team.keys.items()}
    return {name: body["role"] for name, (status, body) in answers.items() if status == 200}


def use(team, repo, name=None):
    """As a daemon does, which makes a repository that the relay does not know."""
    key = team.keys[name]["token"] if name else team.key
    return team.api("POST", f"memory?repo={repo}", {"rows": [], "erase": []}, key)[0]


def repos_of(team, name):
    return {x["repo"] for x in team.api("GET", "repos", key=team.keys[name]["token"])[1]}


def with_password(team, name):
    link = do(team, "POST", "invitations", {"email": f"{name}@example.com"})["link"]
    (person := Person(team.relay)).post(link, password=PASSWORD)
    assert person.team == team.name
    return person


def signs_in(team, name, password=PASSWORD):
    (person := Person(team.relay)).sign_in(f"{name}@example.com", password)
    return person.team == team.name


def lose(relay):
    relay.shut_down()
    for file in relay.database.parent.glob("relay.db*"):
        file.unlink()


@on_both
def test_keys_members_roles_invitations_and_teams_stay_taken_away(world, relay, team):
    for name in ("kept", "revoked", "removed", "lowered", "raised"):
        team.add_member(name, "member" if name == "raised" else "admin")
    sent = [do(team, "POST", "invitations", {"email": f"{x}@example.com"}) for x in "abc"]
    doomed = world.team(relay)
    backup = relay.back_up()
    revoke(team, "revoked")
    do(team, "DELETE", "members/removed@example.com")
    do(team, "PUT", "members/lowered@example.com/role", {"role": "member"})
    do(team, "PUT", "members/raised@example.com/role", {"role": "admin"})
    do(team, "DELETE", f"invitations/{sent[0]['id']}")
    Person(relay).post(sent[1]["link"], password=PASSWORD)
    do(doomed, "DELETE", f"team?confirm={doomed.name}")

    for _ in range(2):  # the second time, only the first restore's result knows
        done = restore(relay, backup)
        assert done.stderr == ""
        Path(done.stdout.split()[-1]).unlink()
        assert roles(team) == {"kept": "admin", "lowered": "member", "raised": "member"}
        assert [Person(relay).get(x["link"]).status_code for x in sent] == [404, 404, 200]
        assert doomed.api("GET", "whoami")[0] == 401
    assert "restored the relay" in str(do(team, "GET", "audit"))


@on_both
def test_rooms_and_repositories_stay_as_closed_as_they_were(relay, team):
    for name in ("in", "out"):
        team.add_member(name)
    for room in ("vault", "closed"):
        do(team, "POST", "rooms", {"name": room})
        for name in team.keys:
            do(team, "PUT", f"rooms/{room}/members/{name}@example.com")
    for repo in ("open", "moved", "deleted", "vaulted", "evicted"):
        use(team, repo)
    for repo, room in (("vaulted", "vault"), ("evicted", "closed")):
        do(team, "PUT", f"repos/{repo}/room", {"room": room})
    backup = relay.back_up()
    do(team, "DELETE", "rooms/vault/members/out@example.com")
    do(team, "PUT", "repos/evicted/room", {"room": "vault"})
    do(team, "DELETE", "rooms/closed")
    do(team, "POST", "rooms", {"name": "closed"})  # another, by the same name
    do(team, "PUT", "rooms/closed/members/in@example.com")
    use(team, "newer")
    for repo in ("moved", "newer"):
        do(team, "PUT", f"repos/{repo}/room", {"room": "closed"})
    do(team, "DELETE", "repos/deleted?confirm=deleted")

    restore(relay, backup)
    assert [use(team, "newer", name) for name in ("out", "in")] == [404, 200]
    assert repos_of(team, "out") == {"open"}
    assert repos_of(team, "in") == {"open", "moved", "vaulted", "evicted", "newer"}
    assert sql(relay, "SELECT repo FROM streams WHERE erased IS NOT NULL") == []
    rooms = sql(relay, "SELECT name FROM rooms WHERE team_id != 'local' ORDER BY name")
    assert rooms == [("closed",), ("general",), ("vault",)]


def test_old_passwords_ended_sessions_and_used_links_stay_dead(relay, team):
    kept, changed, left = (with_password(team, name) for name in ("kept", "changed", "left"))
    with_password(team, "removed")
    stolen = Person(relay)
    stolen.http.cookies.update(left.http.cookies)
    link = do(team, "POST", "console-link", {})["link"]
    backup = relay.back_up()
    reset = relay.admin("reset-password", "changed@example.com").stdout.strip()
    Person(relay).post(reset, password=NEW_PASSWORD)
    left.post("/app/signout")
    do(team, "DELETE", "members/removed@example.com")
    Person(relay).get(link)

    restore(relay, backup)
    assert [x.team for x in (kept, changed, stolen)] == [team.name, None, None]
    assert Person(relay).get(link).status_code == 404
    assert [signs_in(team, name) for name in ("left", "changed", "removed")] == [True, False, False]
    assert signs_in(team, "changed", NEW_PASSWORD)


def test_a_set_up_link_that_was_used_stays_dead_and_a_new_one_works(world):
    def found_with(link):
        (person := Person(relay)).post(link, team="acme", email="a@example.com", password=PASSWORD)
        return person.team

    relay = world.relay(KNOOT_REGISTRATION="first")
    backup = relay.back_up()
    assert found_with(*relay.links("signup")) == "acme"
    restore(relay, backup)
    assert [found_with(link) for link in relay.links("signup")] == [None, "acme"]


def test_forgotten_memory_stays_erased_with_no_machine_to_say_so(relay, team, repo):
    def stored():
        return b"".join(x for (x,) in sql(relay, "SELECT content FROM entry_bodies"))

    remember(repo, "kept", "the port is 8443")
    remember(repo, "gone", "the customer is Initech")
    eventually(lambda: b"Initech" in stored())
    backup = relay.back_up()
    repo.knoot("forget", "gone")
    eventually(lambda: b"Initech" not in stored())
    repo.machine.stop()
    restore(relay, backup)
    assert b"8443" in stored()
    assert b"Initech" not in relay.database.read_bytes() + stored()


def test_a_team_that_changed_hands_is_its_new_owners(relay, team):
    backup = relay.back_up()
    team.add_member("heir", "owner")
    do(team, "DELETE", "members/owner@example.com")
    said = restore(relay, backup).stdout
    assert "heir@example.com is its owner" in said
    assert "knoot admin key heir@example.com" in said
    assert team.api("GET", "whoami")[0] == 401
    relay.admin("key", "heir@example.com", "--team", team.name)


def test_whoever_has_changed_keys_since_is_named_with_the_way_back(relay, team):
    for name in ("kept", "revoked"):
        team.add_member(name)
    backup = relay.back_up()
    revoke(team, "revoked")
    do(team, "POST", "tokens", {})
    do(team, "POST", f"tokens/{team.key_id}/revoke", {})
    [command] = re.findall("`knoot admin (.*)`", restore(relay, backup).stdout)
    key = json.loads(relay.admin(*shlex.split(command), "--json").stdout)["token"]
    assert team.api("GET", "whoami", key=key)[1]["role"] == "owner"


@on_both
def test_with_nothing_to_go_by_all_is_suspended_until_it_is_readmitted(world, relay, team, ash):
    for name in ("revoked", "removed"):
        team.add_member(name)
    person = with_password(team, "bo")
    with_password(team, "removed")
    invitation = do(team, "POST", "invitations", {"email": "new@example.com"})["link"]
    ash.edit("a.md")
    backup = relay.back_up()
    relay.stop()
    relay.database = world.postgres.new_database() if world.postgres else world.place("new") / "db"
    said = relay.admin("restore", backup).stderr
    assert "every key and password is suspended" in said
    assert "knoot admin readmit" in said
    relay.start()
    assert (roles(team), person.team, signs_in(team, "bo")) == ({}, None, False)
    assert Person(relay).get(invitation).status_code == 404
    reset = relay.admin("reset-password", "removed@example.com").stdout.strip()
    Person(relay).post(reset, password=NEW_PASSWORD)
    assert not signs_in(team, "removed", NEW_PASSWORD)

    # Restoring again is no way round it.
    assert "locked out" in restore(relay, backup).stderr
    assert "bo@example.com: password is suspended" in relay.admin("readmit").stdout
    slip = relay.admin("readmit", "--all", "--except", "removd@example.com", status=1)
    assert "nobody was let in" in slip.stderr
    assert roles(team) == {}

    relay.admin("readmit", " Owner@example.com", "--team", team.name.upper())
    revoke(team, "revoked")
    do(team, "DELETE", "members/removed@example.com")
    relay.admin("readmit", "--all", "--except", "bo@example.com")
    assert (roles(team), signs_in(team, "bo")) == ({"ash": "member"}, False)
    assert "Nothing is suspended" in relay.admin("readmit", "--all").stdout
    assert signs_in(team, "bo")
    assert not signs_in(team, "removed", NEW_PASSWORD)
    eventually(lambda: ash.knoot("who", status=None).returncode == 0, seconds=60)
    assert eventually(lambda: ash.repo.report("who")["online"])


def suspend_all(relay):
    backup = relay.back_up()
    relay.stop()
    relay.admin("restore", backup, "--suspend")
    relay.start()


@on_both
def test_a_suspended_member_is_told_so_and_loses_nothing_by_a_reset(relay, team):
    (squatter := Person(relay)).sign_up("bo@example.com", password="the squatter's")
    with_password(team, "bo")
    suspend_all(relay)
    bo = Person(relay)
    assert "knoot admin readmit" in bo.sign_in("bo@example.com").text
    bo.post(relay.admin("reset-password", "bo@example.com").stdout.strip(), password=NEW_PASSWORD)
    assert bo.team == "No team"

    relay.admin("readmit", "\uff42o@example.com.", "--team", team.name)
    assert (signs_in(team, "bo", NEW_PASSWORD), squatter.team) == (True, None)
    relay.admin("readmit", "--all")
    assert "knoot admin readmit" not in bo.get("/app/account").text


def test_one_teams_lost_key_does_not_end_a_place_that_is_suspended_in_another(world, relay, team):
    with_password(team, "bo")
    link = do(other := world.team(relay), "POST", "invitations", {"email": "bo@example.com"})[
        "link"
    ]
    Person(relay).post(link, password=PASSWORD)
    suspend_all(relay)
    relay.admin("readmit", "--all", "--team", team.name)
    do(team, "POST", f"tokens/{team.key_id}/revoke", {"lost": True})
    relay.admin("readmit", "--all")
    assert signs_in(other, "bo")


def test_a_readmitted_machine_reads_sealed_memory_with_no_approval(world):
    team = world.team(relay := world.relay(KNOOT_KEY_PROVIDER="mls"))
    remember(ash := team.clone("ash"), "first", "one")
    bo = invite(ash, "bo", team)
    eventually(lambda: known(bo) == {"first": "one"}, 60)
    backup = relay.back_up()
    lose(relay)
    relay.admin("restore", backup)
    relay.start()
    assert roles(team) == {}
    relay.admin("readmit", "--all")
    eventually(lambda: all(x.knoot("who", status=None).returncode == 0 for x in (ash, bo)), 60)
    remember(ash, "second", "two")
    eventually(lambda: known(bo) == {"first": "one", "second": "two"}, 60)


def damage(relay, table):
    relay.stop()
    [[page]] = sql(relay, "SELECT rootpage FROM sqlite_master WHERE name = ?", table)
    with open(relay.database, "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


def cut_short(world, relay):
    relay.stop()
    size = relay.database.stat().st_size
    sql(relay, "INSERT INTO notes VALUES ('long', hex(zeroblob(50000)))")
    os.truncate(relay.database, size + 4096)


def only_a_later_backup(world, relay):
    relay.back_up()
    lose(relay)


def an_older_database_and_a_later_backup(world, relay):
    only_a_later_backup(world, relay)
    shutil.copy(world.folder / "standby.db", relay.database)


def another_relays_database_and_a_later_backup(world, relay):
    only_a_later_backup(world, relay)
    world.team(other := world.relay())
    other.stop()
    shutil.copy(other.database, relay.database)


def a_file_that_was_moved_from(world, relay):
    relay.stop()
    relay.machine.knoot("admin", "copy", "--from", relay.database, "--to", "elsewhere.db")


@pytest.mark.parametrize(
    ("mishap", "is_known"),
    [
        (lambda world, relay: damage(relay, "events"), True),
        (lambda world, relay: damage(relay, "members"), False),
        (cut_short, False),
        (only_a_later_backup, False),
        (an_older_database_and_a_later_backup, False),
        (another_relays_database_and_a_later_backup, False),
        (a_file_that_was_moved_from, False),
    ],
)
def test_revocations_are_taken_from_wherever_they_survive(world, relay, team, mishap, is_known):
    for name in ("kept", "revoked"):
        team.add_member(name)
    with_password(team, "kept")
    backup = relay.back_up()
    relay.stop()
    shutil.copy(relay.database, world.folder / "standby.db")
    relay.start()
    revoke(team, "revoked")
    mishap(world, relay)
    assert ("suspended" not in relay.admin("restore", backup).stderr) == is_known
    relay.start()
    assert roles(team) == ({"kept": "member"} if is_known else {})
    relay.admin("readmit", "--all")
    assert roles(team) == {"kept": "member"}
    assert signs_in(team, "kept")


def test_going_too_far_back_and_then_less_far_revives_and_loses_nothing(relay, team):
    team.add_member("early")
    first = relay.back_up()
    for name in ("kept", "revoked"):
        team.add_member(name)
    person = with_password(team, "bo")
    second = relay.back_up()
    revoke(team, "revoked")
    restore(relay, first)
    revoke(team, "early")

    assert restore(relay, second).stderr == ""
    assert (roles(team), person.team) == ({"kept": "member"}, team.name)

    restore(relay, first)
    for file in relay.database.parent.glob("*.replaced-*"):
        file.unlink()
    assert "suspended" in restore(relay, second).stderr
    assert roles(team) == {}


def test_what_an_earlier_restore_replaced_does_not_outweigh_what_came_after(relay, team):
    with_password(team, "bo")
    first = relay.back_up()
    team.add_member("cy")
    second = relay.back_up()
    for backup in (first, second):
        restore(relay, backup)
    reset = relay.admin("reset-password", "bo@example.com").stdout.strip()
    Person(relay).post(reset, password=NEW_PASSWORD)
    for backup in (second, first):
        assert restore(relay, backup).stderr == ""
        assert [signs_in(team, "bo", x) for x in (PASSWORD, NEW_PASSWORD)] == [False, True]


def test_copying_is_no_way_to_bring_back_an_earlier_state(relay, team):
    def copy(origin, to, status=1):
        return relay.machine.knoot("admin", "copy", "--from", origin, "--to", to, status=status)

    replaced = restore(relay, packed := relay.back_up()).stdout.split()[-1]
    relay.stop()
    for origin in (packed, replaced):
        assert "is a backup" in copy(origin, "first.db").stderr
    copy(relay.database, "first.db", status=0)
    assert "has not been used since" in copy(relay.database, "second.db").stderr
    relay.start()  # it was only a rehearsal
    relay.stop()
    copy(relay.database, "second.db", status=0)


@pytest.mark.parametrize(
    ("typed", "hour"),
    [
        ("2020-01-31T09:00Z", 9),
        ("2020-01-31T09:00", 9),
        (" 2020-01-31  9:00 ", 9),
        ("2020-01-31t09:00:00z", 9),
        ("2020-01-31 09:00 UTC", 9),
        ("2020-01-31 11:00 +02:00", 9),
        ("20200131T090000.000000Z", 9),
        ("2020-01-31", 0),
        ("2020-01-31 UTC", 0),
    ],
)
def test_a_time_is_read_as_people_type_it(typed, hour):
    assert _moment(typed) == datetime(2020, 1, 31, hour, tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "Write it"),
        ("31/01/2020", "Write it"),
        ("2020-01-31 09:00 CET", "offset"),
        ("2999-01-31", "in the future"),
    ],
)
def test_a_time_that_cannot_be_meant_is_refused(typed, cause):
    with pytest.raises(typer.BadParameter, match=cause):
        _moment(typed)
