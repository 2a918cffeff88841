"""Callers with no good key are limited by their address, and nobody else is."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.requests import HTTPConnection

from knoot.relay.auth import client_of
from tests.relay.test_access import socket_status
from tests.support import in_process
from tests.support.web import Person
from tests.support.world import World

pytestmark = pytest.mark.slow

AT_ONCE = 12  # more than a client can save up on the strict relay


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with World(tmp_path_factory.mktemp("strict"), in_process) as world:
        yield world.team(world.relay(KNOOT_CLIENT_RATE="1"))


def statuses(call, times=AT_ONCE):
    with ThreadPoolExecutor(min(times, 100)) as pool:
        return [*pool.map(lambda _: call(), range(times))]


def getter(relay, client, path, **headers):
    headers["X-Forwarded-For"] = client
    return lambda: Person(relay).get(path, headers=headers, allow_redirects=False).status_code


def test_with_no_option_set_a_flood_is_refused_and_a_key_at_its_address_is_not(world):
    team = world.team(relay := world.relay(KNOOT_CLIENT_RATE=""))
    assert set(statuses(lambda: team.api("GET", "whoami")[0], 150)) == {200}
    assert set(statuses(lambda: relay.call("/api/whoami")[0], 300)) == {401, 429}
    assert team.api("GET", "whoami")[0] == relay.call("/healthz")[0] == 200


ROUTES = [
    ("/", {}, 200),
    ("/readyz", {}, 200),
    ("/static/icon.svg", {}, 200),
    ("/nothing", {}, 404),
    ("/status", {"Authorization": "Bearer knt_wrong"}, 200),
    ("/api/team", {"Authorization": "Bearer knt_wrong"}, 401),
    ("/app/keys", {"Cookie": "knoot_session=wrong"}, 303),
]


@pytest.mark.parametrize(("path", "headers", "usual"), ROUTES)
def test_every_kind_of_route_is_limited(strict, path, headers, usual):
    client = f"192.0.2.{ROUTES.index((path, headers, usual))}"
    assert set(statuses(getter(strict.relay, client, path, **headers))) == {usual, 429}


def test_so_is_the_websocket(strict):
    headers = {"X-Forwarded-For": "192.0.2.100"}
    assert set(statuses(lambda: socket_status(strict.relay, headers))) == {401, 429}
    assert socket_status(strict.relay, headers | {"Authorization": f"Bearer {strict.key}"}) == 101


def test_a_flood_shuts_out_no_key_session_health_check_or_other_address(strict):
    relay, client = strict.relay, "192.0.2.101"
    session = Person(relay).enter_with(strict.key).http.cookies["knoot_session"]
    for known in (
        getter(relay, client, "/api/team", Authorization=f"Bearer {strict.key}"),
        getter(relay, client, "/app/keys", Cookie=f"knoot_session={session}"),
    ):
        assert 429 in statuses(getter(relay, client, "/"))
        assert set(statuses(known)) == {200}
    others = [(client, "/healthz"), (client, "/static/icon.svg"), ("192.0.2.102", "/")]
    assert [getter(relay, *x)() for x in others] == [200] * 3


def test_requests_with_a_key_leave_their_address_its_allowance(strict):
    keyed = getter(strict.relay, "192.0.2.103", "/api/team", Authorization=f"Bearer {strict.key}")
    assert {keyed() for _ in range(AT_ONCE)} == {200}
    assert statuses(getter(strict.relay, "192.0.2.103", "/"), 4) == [200] * 4


def test_a_forwarded_address_counts_only_from_a_trusted_proxy(world):
    relay = world.relay(KNOOT_CLIENT_RATE="1", KNOOT_TRUSTED_PROXIES="none")
    claimed = [f"192.0.2.{number}" for number in range(AT_ONCE)]
    assert 429 in statuses(lambda: getter(relay, claimed.pop(), "/")())


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("2001:db8::1", "2001:db8::ffff:2", True),
        ("2001:db8::1", "2001:db8:0:1::1", False),
        ("::ffff:192.0.2.1", "192.0.2.1", True),
        ("::ffff:192.0.2.1", "::ffff:192.0.2.2", False),
        ("fe80::1%eth0", "not:an address", False),
    ],
)
def test_an_ipv6_network_is_one_client(one, other, is_same):
    first, second = (
        client_of(HTTPConnection({"type": "http", "client": (x, 1)})) for x in (one, other)
    )
    assert (first == second) is is_same
