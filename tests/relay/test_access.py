import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support import in_process
from tests.support.world import World

NO_KEY = [
    {},
    {"Host": "localhost", "Sec-Fetch-Site": "same-origin"},
    {"Authorization": "Bearer knt_wrong"},
    {"Authorization": "Bearer"},
    {"Authorization": "Basic eDp5"},
    {"Authorization": ""},
]


@pytest.fixture(scope="module")
def open_relay(tmp_path_factory):
    with World(tmp_path_factory.mktemp("open"), in_process) as world:
        yield world.relay()


def socket_status(relay, headers):
    try:
        with connect(f"{relay.url}?repo=r", additional_headers=headers, proxy=None):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


@pytest.mark.parametrize("headers", NO_KEY, ids=str)
def test_a_caller_on_the_relays_own_machine_needs_a_key(open_relay, headers):
    status, body = open_relay.call("/api/whoami", headers=headers)
    assert (status, list(body)) == (401, ["error"])
    assert socket_status(open_relay, headers) == 401


def test_the_operators_token_opens_the_built_in_team(relay):
    assert relay.call("/api/whoami")[0] == socket_status(relay, {}) == 401
    assert relay.call("/api/whoami", key="operator-secret")[1]["team"] == "local"
    assert relay.call("/healthz")[0] == 200


def test_a_revoked_key_is_refused(world, open_relay):
    team = world.team(open_relay)
    key = team.add_member("bo")
    assert open_relay.call("/api/whoami", key=key["token"])[1]["email"] == "bo@example.com"
    assert open_relay.call(f"/api/tokens/{key['token_id']}/revoke", {}, team.key)[0] == 200
    status, body = open_relay.call("/api/whoami", key=key["token"])
    assert (status, "revoked" in body["error"]) == (401, True)
    assert socket_status(open_relay, {"Authorization": f"Bearer {key['token']}"}) == 401


def test_keys_are_stored_hashed(team):
    key = team.add_member("bo")
    stored = b"".join(path.read_bytes() for path in team.relay.machine.folder.glob("relay.db*"))
    assert key["token_id"].encode() in stored
    assert key["token"].removeprefix("knt_").encode() not in stored


def test_a_member_cannot_manage_the_team(team, relay):
    bo, cy = team.add_member("bo"), team.add_member("cy")
    assert relay.call("/api/members", {"email": "x@example.com"}, bo["token"])[0] == 403
    assert relay.call(f"/api/tokens/{cy['token_id']}/revoke", {}, bo["token"])[0] == 403
    assert [x["id"] for x in relay.call("/api/team", key=bo["token"])[1]["keys"]] == [
        bo["token_id"]
    ]


def test_a_team_sees_only_itself(world, relay, team, ash):
    ash.edit("src/auth.js")
    ash.knoot("remember", "--name", "n", "ours")
    other = world.team(relay)
    for route in ("events", "memory"):
        assert relay.call(f"/api/{route}?repo={team.repo_id}", key=team.key)[0] == 200
        assert relay.call(f"/api/{route}?repo={team.repo_id}", key=other.key)[0] == 404
    assert relay.call("/api/repos", key=other.key)[1] == []
    assert relay.call(f"/api/tokens/{team.keys['ash']['token_id']}/revoke", {}, other.key)[0] == 404

    stranger = other.clone("zed").session("zed")
    assert not stranger.claim("src/auth.js").refusal
    assert {event["author"] for event in other.events()} == {"zed@example.com"}
    assert team.clone("cy").session("cy").claim("src/auth.js").refusal
