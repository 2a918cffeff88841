"""How far a lost key's cascade reaches: not above the caller's rank, nor into another team."""

import json

import pytest

from tests.support.web import PASSWORD, Person, new_address, text_of

pytestmark = pytest.mark.slow

KINDS = ("keys", "invitations", "passwords", "accounts")


def works(team, key):
    return team.api("GET", "whoami", key=key)[0] == 200


def report_lost(team, key_id, by=None):
    status, reply = team.api("POST", f"tokens/{key_id}/revoke", {"lost": True}, by)
    assert status == 200, reply
    return reply


def recovery_key(team, address):
    command = ["admin", "key", address, "--team", team.name, "--db", team.relay.database, "--json"]
    return json.loads(team.relay.machine.knoot(*command).stdout)["token"]


def set_password(team, key, password=PASSWORD):
    return Person(team.relay).enter_with(key).post("/app/account/first-password", password=password)


def team_opened_by(team, address, password=PASSWORD):
    (person := Person(team.relay)).sign_in(address, password)
    return person.team


@pytest.mark.parametrize("demoted_to", ["member", "admin"])
def test_it_ends_nothing_above_the_callers_rank_until_an_owner_repeats_it(team, demoted_to):
    address, invited = new_address("bo"), new_address()
    bo = team.api("POST", "members", {"email": address, "role": "owner"})[1]
    cy, spare = team.add_member("cy"), team.api("POST", "tokens", {})[1]
    set_password(team, bo["token"])
    team.api("POST", "invitations", {"email": invited, "role": "owner"}, bo["token"])
    team.api("PUT", "members/owner@example.com/role", {"role": demoted_to}, bo["token"])

    reply = report_lost(team, team.key_id)
    manages_cy = demoted_to == "admin"
    assert reply["keys"] == [cy["token_id"]] * manages_cy + [spare["token_id"]]
    left_keys = [bo["token_id"]] + [cy["token_id"]] * (not manages_cy)
    left = dict(zip(KINDS, (left_keys, [invited], [address], []), strict=True))
    assert (reply["left"], reply["left_for"]) == (left, "owner")
    assert [works(team, x) for x in (team.key, spare["token"], bo["token"])] == [False, False, True]
    assert team_opened_by(team, address) == team.name
    assert "for an owner to end" in team.api("GET", "audit", key=bo["token"])[1][0]["detail"]

    reply = report_lost(team, team.key_id, recovery_key(team, address))
    assert [reply[kind] for kind in KINDS] == [left_keys, [invited], [address], [address]]
    assert reply["left_for"] is team_opened_by(team, address) is None
    assert not any(works(team, x["token"]) for x in (bo, cy))


def test_the_command_and_the_console_say_what_was_left(team, repo):
    team.api("PUT", "members/ash@example.com/role", {"role": "admin"})
    key_id = team.keys["ash"]["token_id"]
    made = repo.report("member", "add", "dee@example.com")["token_id"]
    team.api("PUT", "members/ash@example.com/role", {"role": "member"})
    output = repo.knoot("key", "revoke", key_id, "--lost").stdout
    left = f'Your role cannot end the key "device" ({made}) of dee@example.com.'
    assert f"- {left}\n- Ask an admin to report it too" in output
    ash = Person(team.relay).enter_with(team.add_member("ash")["token"])
    notice = text_of(ash.post("/app/keys/revoke", key=key_id, lost="true"))
    assert f"{left} Ask an admin" in notice


@pytest.fixture(params=["from a key", "from an invitation"])
def ed(request, team):
    """Signed in, with a password that descends from the owner's first key and was changed since."""
    person = Person(team.relay)
    person.email = new_address("ed")
    key = team.api("POST", "members", {"email": person.email})[1]["token"]
    if request.param == "from a key":
        set_password(team, key, "the first one")
    else:
        link = team.api("POST", "invitations", {"email": person.email})[1]["link"]
        person.post(link, password="the first one")
    person.sign_in(person.email, "the first one")
    assert person.post("/app/account/password", current="the first one", password=PASSWORD).ok
    assert person.team == team.name
    return person


def test_a_password_made_with_it_ends_and_frees_the_address(team, ed):
    reply = report_lost(team, team.key_id)
    assert reply["passwords"] == reply["accounts"] == [ed.email]
    assert ed.team is team_opened_by(team, ed.email) is None
    assert set_password(team, recovery_key(team, ed.email), "the real one").ok
    assert team_opened_by(team, ed.email, "the real one") == team.name


@pytest.mark.parametrize("has_left", [True, False])
def test_it_shuts_nobody_out_of_another_team(team, ed, has_left):
    ed.post("/app/account/teams", team=ed.email)
    if has_left:
        team.api("DELETE", f"members/{ed.email}")
    reply = report_lost(team, team.key_id)
    assert (reply["passwords"], reply["accounts"]) == ([] if has_left else [ed.email], [])
    assert ed.team == team_opened_by(team, ed.email) == ed.email
    assert team.name not in ed.get("/app/account").text


def test_erasing_a_former_members_account_is_reported(team, ed):
    team.api("DELETE", f"members/{ed.email}")
    assert team_opened_by(team, ed.email) == "No team"
    assert report_lost(team, team.key_id)["accounts"] == [ed.email]
    assert team_opened_by(team, ed.email) is None
