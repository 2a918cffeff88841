"""The shipped Caddyfile, run by the real Caddy in front of real relays."""

import json
import threading
import tomllib
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support import forking
from tests.support.caddy import CADDYFILE, Caddy
from tests.support.programs import program
from tests.support.web import new_address
from tests.support.world import Repo, World, eventually

pytestmark = pytest.mark.processes

AUTH = "src/auth.js"
OFFICE, ELSEWHERE = "127.0.0.2", "127.0.0.3"


@pytest.fixture(scope="module")
def hosting(tmp_path_factory):
    with World(tmp_path_factory.mktemp("proxy"), forking) as shared:
        yield shared


@pytest.fixture(scope="module")
def tokenless(hosting):
    return hosting.relay()


@pytest.fixture(scope="module")
def caddy(hosting, tokenless):
    return Caddy(hosting, [tokenless])


def register(caddy, route="/api/register", **options):
    return caddy.call(route, {"team": "acme", "email": new_address()}, **options)


def test_a_team_registers_joins_is_refused_and_sees_it_in_the_console(world, caddy):
    first = world.repository(caddy.trusted_by(world.machine("ash")))
    first.knoot("register", "through", "ash@example.com", "--relay", caddy.http)
    first.knoot("init", "--relay", caddy.http, "--agent", "claude")
    enrolment = tomllib.loads((first.root / ".knoot.toml").read_text())
    assert enrolment["relay"] == caddy.url
    first.commit()

    machine = caddy.trusted_by(world.machine("bo"))
    machine.run("git", "clone", "-q", first.root, "repo")
    second = Repo(machine.folder / "repo", machine)
    second.knoot("join", first.report("member", "add", "bo@example.com")["join"])
    first.session("ash").edit(AUTH)

    person = caddy.person()
    person.get(first.report("console")["link"])
    assert [cookie.secure for cookie in person.http.cookies] == [True]
    with person.stream(f"/app/repos/{enrolment['repo']}/live?after=0") as messages:
        next(messages)
        assert f"{AUTH} is held by ash" in second.session("bo").claim(AUTH).refusal
        assert any("was refused" in message.get("data", "") for message in messages)


def test_a_machine_that_does_not_trust_the_certificate_sends_nothing(world, caddy):
    command = ("register", "wary", "ana@example.com", "--relay", caddy.http)
    machine = world.machine()
    assert "certificate" in machine.knoot(*command, status=1).stderr
    assert "Created team wary on" in caddy.trusted_by(machine).knoot(*command).stdout


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Host": "localhost", "X-Forwarded-For": "127.0.0.1", "X-Forwarded-Proto": "http"},
        {"Connection": "X-Forwarded-For, X-Forwarded-Proto, X-Forwarded-Host, Via"},
    ],
)
def test_a_keyless_request_gets_nothing_even_with_no_token_set(tokenless, caddy, headers):
    for route in ("/api/whoami", "/api/repos", "/api/team"):
        assert tokenless.call(route)[0] == caddy.call(route, headers=headers)[0] == 401
    assert not caddy.person().get("/metrics", headers=headers).ok
    assert caddy.person().get("/app/repos", headers=headers).url.count("/app/signin") == 1


def test_a_keyless_websocket_is_refused(caddy):
    query = "?repo=repo-0123456789abcdef"
    with pytest.raises(InvalidStatus, match="401"):
        connect(caddy.url + query, ssl=caddy.tls(), proxy=None)


def test_the_relay_counts_by_the_real_address_and_not_a_claimed_one(world):
    caddy = Caddy(world, [world.relay(KNOOT_REGISTER_PER_HOUR="1")])
    assert register(caddy, source=OFFICE)[0] == 200
    assert register(caddy, source=OFFICE, headers={"X-Forwarded-For": ELSEWHERE})[0] == 429
    assert register(caddy, source=ELSEWHERE)[0] == 200


def test_registration_can_be_closed_at_the_proxy(world, tokenless, caddy):
    closed = Caddy(world, [tokenless], KNOOT_REGISTER_FROM=f"{OFFICE} 10.0.0.0/8")
    status, owner = register(closed, source=OFFICE)
    assert status == 200
    assert closed.call("/api/whoami", key=owner["token"], source=ELSEWHERE)[0] == 200
    for route in ("/api/register", "/api/register%0a", "/api/%72egister", "/api/register?x"):
        status, body = register(closed, route, headers={"X-Forwarded-For": OFFICE})
        assert (status, body["error"][:27]) == (403, "Registration is closed here")

    address = new_address()
    assert closed.person().sign_up(address).status_code == 403
    assert caddy.person().sign_up(address).ok
    for proxy, status in ((closed, 403), (caddy, 200)):
        person = proxy.person()
        assert person.sign_in(address).ok
        assert person.post("/app/account/teams", team="second").status_code == status


def test_a_bare_address_can_be_served(world, tokenless):
    assert Caddy(world, [tokenless], KNOOT_DOMAIN="127.0.0.1").call("/healthz")[0] == 200


def test_relays_take_turns_a_dead_one_is_skipped_and_a_restart_is_waited_out(world, tokenless):
    """On separate databases, so that a key's answer tells which relay was reached."""
    other = world.relay()
    key = register(other)[1]["token"]
    caddy = Caddy(world, [tokenless, other])
    alone = Caddy(world, [other])

    def answers():
        return {caddy.call("/api/console-link", {}, key)[0] for _ in range(4)}

    assert answers() == {200, 401}
    other.kill()
    assert answers() == {401}

    with closing(alone.connection()) as waiting:
        waiting.request("GET", "/healthz")
        other.start()
        assert waiting.getresponse().status == 200
    eventually(lambda: answers() == {200, 401})


class HangsUp(BaseHTTPRequestHandler):
    """A relay that is healthy, and dies in the middle of every write."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        self.server.writes += 1


def test_a_failed_write_is_not_repeated_and_is_logged_without_its_secrets(world):
    server = world.enter_context(HTTPServer(("127.0.0.1", 0), HangsUp))
    server.writes = 0
    threading.Thread(target=server.serve_forever).start()
    world.callback(server.shutdown)
    caddy = Caddy(world, [SimpleNamespace(port=server.server_port)])
    headers = {"Cookie": "a=hush", "Referer": f"{caddy.http}/app/invite/hush"}
    assert caddy.call("/app/invite/hush", {}, "knt_hush", headers) == (502, None)
    assert server.writes == 1
    eventually(lambda: '"status":502' in caddy.log.read_text())
    assert "hush" not in caddy.log.read_text()


@pytest.mark.parametrize(
    ("settings", "is_public"), [({}, True), ({"KNOOT_CERTIFICATE": "private"}, False)]
)
def test_the_certificate_is_public_unless_asked_otherwise(world, settings, is_public):
    """Only translated, since running it would call a public authority."""
    command = (program("caddy"), "adapt", "--config", CADDYFILE)
    config = world.machine().run(*command, KNOOT_DOMAIN="relay.example.com", **settings).stdout
    assert ('"module":"internal"' not in config) == is_public
    assert ("Strict-Transport-Security" in config) == is_public
    assert json.loads(config)["admin"] == {"disabled": True}
