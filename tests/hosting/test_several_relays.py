"""Two relays on one PostgreSQL."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text
from websockets.exceptions import ConnectionClosed

from knoot.core import wire
from knoot.relay.storage import opening
from tests.support.caddy import Caddy
from tests.support.databases import dump, sql
from tests.support.load import assert_whole, writing
from tests.support.memory import invite
from tests.support.postgres import PASSWORD, Postgres
from tests.support.socket_client import ANNOUNCE, Client, claim, seqs
from tests.support.web import Person, new_address
from tests.support.world import eventually

pytestmark = pytest.mark.processes

AUTH = "src/auth.js"


def two_on(world, postgres, **variables):
    database = postgres.new_database()
    with ThreadPoolExecutor() as pool:  # together, so that both find it empty
        return [*pool.map(lambda _: world.relay(database, **variables), range(2))]


@pytest.fixture(scope="module")
def pair(shared_world, postgres):
    return two_on(shared_world, postgres)


@pytest.fixture
def team(world, pair):
    return world.team(pair[0])


def joined(world, team, relay, machine, **options):
    client = Client(world, team, machine, relay, **options)
    client.settle(ANNOUNCE)
    return client


def closing_code(client):
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            client.receive()
    return closed.value.rcvd.code


def is_serving(world, team, relay):
    """Just after an outage it may still say to try later, and `writing` gives up at that."""
    try:
        return joined(world, team, relay, f"probe{relay.port}")
    except ConnectionClosed as closed:
        assert closed.rcvd.code == wire.TRY_LATER


def test_sixteen_racers_get_one_winner(world, team, pair):
    racers = [joined(world, team, pair[n % 2], f"m{n}") for n in range(16)]
    start = threading.Barrier(len(racers))

    def race(client, path):
        start.wait()
        return [event["type"] for event in client.settle(claim(path))["events"]]

    with ThreadPoolExecutor(len(racers)) as pool:
        for path in "abcde":
            outcomes = [*pool.map(race, racers, path * len(racers))]
            assert sum("claim_acquired" in types for types in outcomes) == 1
            assert sum("claim_denied" in types for types in outcomes) == 15
    assert [event["path"] for event in team.events("claim_acquired")] == [*"abcde"]


def test_both_deliver_one_gapless_order(world, team, pair):
    readers = [Client(world, team, "reader", relay) for relay in pair]
    with writing(team, pair * 2) as acknowledged:
        eventually(lambda: len(acknowledged) > 100, seconds=60)
    assert_whole(log := team.events(), acknowledged)
    for reader in readers:
        heard = []
        while len(heard) < len(log):
            heard += reader.receive()["events"]
        assert heard == log


def test_an_expiry_is_logged_once(world, team, pair):
    clients = [joined(world, team, relay, f"m{relay.port}") for relay in pair]
    for number in range(6):
        clients[number % 2].settle(claim(f"f{number}") | {"seconds": 1})
    eventually(lambda: len(team.events("claim_released")) >= 6)
    for client in clients:  # each relay does what is due before it answers
        client.settle(claim(f"after-{id(client)}"))
    assert sorted(x["path"] for x in team.events("claim_released")) == [f"f{n}" for n in range(6)]


def test_a_command_sent_to_both_is_done_once(world, team, pair):
    here, there = joined(world, team, pair[0], "m"), Client(world, team, "m", pair[1])
    message = {"type": "send", "name": "bo", "to": "ash", "text": "hi"}
    assert seqs(there.settle(message, id="once", retry=True)) == [2]
    assert seqs(here.settle(message, id="once")) == []  # the original, which was held up
    assert len(team.events()) == 2


def test_a_connection_that_was_replaced_elsewhere_is_not_heard(world, team, pair):
    older = joined(world, team, pair[0], "m", run="same")
    newer = Client(world, team, "m", pair[1], run="same")
    with pytest.raises(ConnectionClosed, match="replaced"):
        older.ask(claim("stale"))
    assert seqs(newer.ask(claim("fresh"))) == [2]


def test_revoking_and_deleting_at_one_are_felt_at_the_other(world, team, pair):
    key = team.add_member("cy")
    revoked = joined(world, team, pair[1], "m", key=key["token"])
    other = joined(world, team, pair[1], "other")
    revoked.settle(claim(AUTH))
    team.api("POST", f"tokens/{key['token_id']}/revoke", {})
    assert closing_code(revoked) == wire.KEY_REFUSED
    assert other.settle(claim(AUTH))["events"][0]["type"] == "claim_acquired"
    team.api("DELETE", f"repos/{team.repo_id}?confirm={team.repo_id}")
    assert closing_code(other) == 1001


def test_a_revocation_is_felt_even_if_the_news_of_it_was_missed(world, team, pair):
    key = team.add_member("cy")
    client = joined(world, team, pair[1], "m", key=key["token"])
    sql(pair[0], "UPDATE device_keys SET revoked = now() WHERE id = ?", key["token_id"])
    sql(
        pair[0],
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE application_name = 'knoot relay' AND datname = current_database()",
    )
    assert closing_code(client) == wire.KEY_REFUSED


def test_a_log_that_lost_its_end_gets_a_new_epoch(world, team, pair):
    client = joined(world, team, pair[0], "m")
    client.settle(claim(lost := f"lost-{team.name}"))
    sql(pair[0], "DELETE FROM events WHERE path = ?", lost)  # as a failover can
    client.send(type="ping", id="1")
    assert closing_code(client) == 1012
    for relay in pair:
        welcome = Client(world, team, "m", relay, epoch=client.welcome["epoch"], after=1).welcome
        assert (welcome["snapshot"]["seq"], welcome["snapshot"]["leases"]) == (1, {})


def test_wrong_passwords_are_counted_across_relays(pair):
    Person(pair[0]).sign_up(address := new_address())
    tries = [Person(pair[n % 2]).sign_in(address, "a guess").status_code for n in range(6)]
    assert tries == [401] * 5 + [429]


def test_a_console_stream_and_a_wait_for_memory_hear_the_other_relay(world, team, pair):
    client = joined(world, team, pair[0], "m")
    key = team.add_member("cy")
    viewer = Person(pair[1]).enter_with(key["token"])
    route = "/api/memory/changes"
    seen = pair[0].call(route, key=team.key)[1]
    assert pair[1].call(route, key=team.key)[1] == seen
    with viewer.stream(f"/app/repos/{team.repo_id}/live") as messages, ThreadPoolExecutor() as pool:
        next(messages)
        client.settle(claim("src/seen.js"))
        assert next(x for x in messages if x.get("id") == "2")["data"].count("src/seen.js")
        waiting = pool.submit(pair[1].call, f"{route}?seen={seen['version']}&wait=50", key=team.key)
        team.api("DELETE", "members/cy@example.com")
        assert [*messages][-1]["event"] == "reload"
        assert waiting.result(timeout=20)[1] != seen


def test_a_relay_is_killed_and_then_postgresql_restarts(world):
    postgres = Postgres(world)
    pair = two_on(world, postgres)
    caddy, team = Caddy(world, pair), world.team(pair[1])
    ash, cy = (team.clone(name, url=caddy.url).session(name) for name in ("ash", "cy"))
    for session in (ash, cy):
        caddy.trusted_by(session.repo.machine)
        session.prompt()

    def assert_one_holder(path):
        for session in (ash, cy):
            eventually(lambda x=session: is_connected(x), seconds=60)
        ash.edit(path)
        eventually(lambda: path in cy.repo.held()["ash"])
        assert "ash" in cy.claim(path).refusal

    def is_connected(session):
        checks = session.repo.report("status", status=None)["checks"]
        return next(x for x in checks if x["name"] == "relay")["level"] == "ok"

    with writing(team, pair * 2) as acknowledged:
        eventually(lambda: len(acknowledged) > 30, seconds=60)
        pair[0].kill()
        so_far = len(acknowledged)
        eventually(lambda: len(acknowledged) > so_far + 30, seconds=60)
    assert_whole(team.events(), acknowledged)
    assert_one_holder(AUTH)

    pair[0].start()
    with writing(team, pair * 2) as later:
        eventually(lambda: len(later) > 30, seconds=60)
        postgres.stop()
        for relay in pair:
            assert (relay.call("/readyz")[0], relay.call("/healthz")[0]) == (503, 200)
        assert "Try again" in team.api("GET", "whoami")[1]["error"]
    postgres.start()
    for relay in pair:
        eventually(lambda x=relay: is_serving(world, team, x), seconds=60)
    with writing(team, pair[:1]) as first, writing(team, pair[1:]) as second:
        eventually(lambda: first and second, seconds=60)
    assert_whole(team.events(), acknowledged | later | first | second)
    assert_one_holder("docs/a.md")
    for relay in pair:
        assert "the database cannot be used" in relay.log.read_text()
        assert PASSWORD not in relay.log.read_text()


def test_a_pooled_connection_that_was_cut_off_in_a_query_is_replaced(postgres):
    with opening.reaching(postgres.new_database()) as database:
        with database.read() as db:
            pooled = db.connection().connection.driver_connection
        pooled.pgconn.send_query(b"SELECT 1")  # as a crash of the server can leave it
        with database.read() as db:
            assert db.connection().connection.driver_connection is not pooled
            assert db.scalar(text("SELECT 2")) == 2


def test_a_sqlite_relay_moves_to_postgresql_whole(world, postgres):
    relay = world.relay(KNOOT_KEY_PROVIDER="mls")
    team, url = world.team(relay), postgres.new_database()
    ash = team.clone("ash").session("ash")
    ash.edit(AUTH)
    ash.knoot("remember", "--name", "port", "The service listens on 8443")
    eventually(lambda: team.api("GET", f"memory?repo={team.repo_id}")[1])
    person = Person(relay)
    person.sign_up(address := new_address())
    epoch = Client(world, team).welcome["epoch"]
    team.repo_id, kept = "deleted", team.repo_id
    Client(world, team)
    team.api("DELETE", "repos/deleted?confirm=deleted")

    def copy(**options):
        return relay.machine.knoot(
            "admin", "copy", "--from", relay.database, "--to", url, **options
        )

    assert "is in use" in copy(status=1).stderr
    relay.stop()
    before, done = dump(relay), copy()
    assert ["events", *[str(len(before["events"])), "of"], str(len(before["events"]))] in [
        line.split() for line in done.stderr.splitlines()
    ]
    assert PASSWORD not in done.stdout + done.stderr
    assert "holds a relay's data already" in copy(status=1).stderr
    assert dump(relay) == before
    relay.database = url
    assert dump(relay) == before

    relay.start()
    Client(world, team)  # which brings the deleted one back, with an id that was never used
    assert sql(relay, "SELECT id FROM streams ORDER BY id") == [(1,), (3,)]
    team.repo_id = kept
    assert Client(world, team).welcome["epoch"] == epoch
    assert person.team == address
    cy = invite(ash.repo, "cy", team).session("cy")
    assert "ash" in cy.claim(AUTH).refusal
    eventually(lambda: "8443" in cy.knoot("recall", "port", status=None).stdout, seconds=60)
    assert json.loads(relay.admin("status", "--json").stdout)["checks"][1]["level"] == "ok"
