import pytest
from starlette.requests import HTTPConnection
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from knoot.relay.auth import is_local
from tests.support.world import World

NOT_LOCAL = [
    {"X-Forwarded-For": "127.0.0.1"},
    {"X-Forwarded-Host": "localhost"},
    {"X-Forwarded-Proto": "https"},
    {"Forwarded": "for=127.0.0.1"},
    {"X-Real-IP": "127.0.0.1"},
    {"CF-Connecting-IP": "127.0.0.1"},
    {"Via": "1.1 proxy"},
    {"Origin": "https://evil.example"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "null"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Authorization": "Bearer knt_wrong"},
    {"Authorization": "Bearer"},
    {"Authorization": "Basic eDp5"},
    {"Authorization": ""},
]


@pytest.fixture(scope="module")
def open_relay(tmp_path_factory):
    with World(tmp_path_factory.mktemp("open")) as world:
        yield world.relay()


def socket_status(relay, headers):
    try:
        with connect(f"{relay.url}?repo=r", additional_headers=headers, proxy=None):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


def test_a_local_caller_needs_no_key(open_relay):
    own = f"127.0.0.1:{open_relay.port}"
    for headers in ({}, {"Host": "localhost:1"}, {"Host": "[::1]"}, {"Origin": f"http://{own}"}):
        assert open_relay.call("/api/whoami", headers=headers)[1]["team"] == "local"
    assert socket_status(open_relay, {}) == 101


@pytest.mark.parametrize("headers", NOT_LOCAL, ids=str)
def test_anyone_else_does(open_relay, headers):
    status, body = open_relay.call("/api/whoami", headers=headers)
    assert (status, list(body)) == (401, ["error"])
    assert socket_status(open_relay, headers) == 401


@pytest.mark.parametrize(
    "host", ["evil.example", "127.0.0.1.evil.example", "localhost@x", "0.0.0.0"]
)
def test_the_host_must_be_loopback(open_relay, host):
    assert open_relay.call("/api/whoami", headers={"Host": host})[0] == 401


@pytest.mark.parametrize(
    ("peer", "local"), [("127.0.0.9", True), ("::ffff:127.0.0.1", True), ("192.0.2.1", False)]
)
def test_the_peer_must_be_loopback(peer, local):
    scope = {"type": "http", "client": (peer, 1), "headers": [(b"host", b"localhost")]}
    assert is_local(HTTPConnection(scope)) is local


def test_a_token_ends_keyless_access(relay):
    assert relay.call("/api/whoami")[0] == socket_status(relay, {}) == 401
    assert relay.call("/api/whoami", key="operator-secret")[1]["team"] == "local"
    assert relay.call("/healthz")[0] == 200


def test_a_revoked_key_is_refused_and_not_taken_for_keyless(world, open_relay):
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
