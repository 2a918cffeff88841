"""Whoever starts a relay gets in, and nobody else on its machine does."""

import hashlib
import json
import shutil
import stat

import pytest

from tests.support import databases
from tests.support.memory import known, remember
from tests.support.web import PASSWORD, Person, text_of
from tests.support.world import Relay, eventually

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"
ACME = {"team": "acme", "email": "ana@example.com"}


def enrolled(world, relay):
    """A repository on the machine of whoever started the relay."""
    repo = world.repository(relay.machine)
    repo.knoot("init", "--relay", relay.url)
    return repo


def started(world, machine, port=None, **variables):
    relay = Relay(machine, variables)
    if port:
        relay.port, relay.http = port, f"http://127.0.0.1:{port}"
    world.callback(relay.shut_down)
    relay.start()
    return relay


@pytest.mark.journey
def test_the_starter_needs_no_step_and_another_user_gets_nothing(world):
    repo = enrolled(world, relay := world.relay())
    repo.session("ash").edit(AUTH)
    assert repo.session("bo").claim(AUTH).refusal
    for name in ("keys.json", "relay-token"):
        assert stat.S_IMODE((relay.machine.home / name).stat().st_mode) == 0o600
    assert relay.machine.stored_keys()[0]["token"] not in relay.log.read_text()

    other = world.repository(world.machine("eve"))
    shutil.copy(repo.root / ".knoot.toml", other.root)
    assert "knoot join" in other.knoot("log", status=1).stderr
    assert relay.call("/api/repos")[0] == 401

    console, late = Person(relay), Person(relay)
    assert console.team is None
    for person in (console, late):
        person.get(relay.links("enter")[0])
    assert (console.team, late.team) == ("local", None)

    relay.shut_down(), relay.start()
    late.get(relay.links("enter")[1])
    assert console.team == late.team == "local"
    assert AUTH in repo.knoot("log").stdout
    assert all(record["message"] for record in relay.records())


def test_with_a_token_set_nothing_is_stored_or_logged_and_earlier_sessions_end(world):
    relay = world.relay()
    (console := Person(relay)).get(relay.links("enter")[0])
    earlier = relay.machine.stored_keys()[0]["token"]
    relay.shut_down()
    shutil.rmtree(relay.machine.home)
    relay.variables["KNOOT_RELAY_TOKEN"] = "now-set"
    relay.start()
    assert (len(relay.links("enter")), relay.machine.home.exists()) == (1, False)
    assert relay.call("/api/whoami", key=earlier)[0] == 401
    assert (console.team, Person(relay).enter_with("now-set").team) == (None, "local")


def test_a_home_that_cannot_be_written_still_gets_its_link(world):
    machine = world.machine()
    machine.env["KNOOT_HOME"] = "/dev/null/knoot"  # not even for root
    relay = started(world, machine)
    assert "Set KNOOT_HOME" in relay.log.read_text()
    (console := Person(relay)).get(relay.links("enter")[0])
    assert console.team == "local"


def test_a_key_that_was_joined_on_purpose_is_kept_and_preferred(world):
    relay = world.relay()
    machine = relay.machine
    machine.knoot("register", "acme", "ana@example.com", "--relay", relay.url)
    assert 'team = "acme"' in (enrolled(world, relay).root / ".knoot.toml").read_text()
    local = "--relay", relay.url, "--team", "local"
    made = machine.knoot("member", "add", "bo@example.com", *local, "--json").stdout
    machine.knoot("join", json.loads(made)["token"], "--relay", relay.url)
    joined = machine.stored_keys()
    relay.shut_down(), relay.start()
    assert machine.stored_keys() == joined
    assert "keeps the key that it joined" in relay.log.read_text()


def test_on_the_port_of_knoot_up_one_key_serves_both_relays(world):
    repo = world.repository(machine := world.machine("ash"))
    repo.knoot("init", "--relay", f"127.0.0.1:{(port := Relay(machine, {}).port)}")
    repo.knoot("up"), repo.knoot("down")
    assert "/app/enter/" not in (machine.home / "relay.log").read_text()
    [key] = machine.stored_keys()
    assert started(world, machine, port).call("/api/whoami", key=key["token"])[0] == 200
    assert machine.stored_keys() == [key]


def test_what_was_sealed_with_no_key_is_opened_with_the_starters(world):
    def digest(text, length):
        return hashlib.sha256(text.encode()).hexdigest()[:length]

    repo = enrolled(world, relay := world.relay(KNOOT_KEY_PROVIDER="mls"))
    remember(repo, "tokens", "They last an hour")
    eventually(lambda: databases.sql(relay, "SELECT 1 FROM entries WHERE room != ''"))
    relay.shut_down(), relay.machine.stop()
    home = relay.machine.home  # is now laid out as 0.1.0 had it, less its copy of the entries
    [folder] = (home / "memory").iterdir()
    [seed] = folder.glob("device-*")
    seed.rename(folder / f"device-{digest('', 16)}")
    for path in (home / "keys.json", home / "relay-token", *folder.glob("repo-*")):
        path.unlink()
    folder.rename(folder.with_name(digest(f"{relay.url} None", 24)))

    relay.start()
    eventually(lambda: known(repo) == {"tokens": "They last an hour"})
    assert len(databases.sql(relay, "SELECT 1 FROM devices")) == 1


def test_leases_that_were_taken_with_no_key_do_not_hold_their_taker_up(world):
    repo = enrolled(world, relay := world.relay())
    repo.session("ash").edit(AUTH)
    relay.shut_down(), relay.machine.stop()
    shutil.rmtree(relay.machine.home / "repos")
    databases.sql(relay, "DELETE FROM checkpoints")
    databases.sql(relay, "UPDATE events SET body = replace(body, 'operator.', 'keyless.')")
    relay.start()
    eventually(lambda: "claim_released" in repo.knoot("log", "--json").stdout)


class TestARelayThatTakesOneTeam:
    @pytest.fixture
    def relay(self, world):
        return world.relay(KNOOT_REGISTRATION="first", KNOOT_RELAY_TOKEN="operator-secret")

    def test_the_first_caller_gets_nothing_and_uses_nothing_up(self, world):
        relay = world.relay(KNOOT_REGISTRATION="first", KNOOT_REGISTER_PER_HOUR="1")
        eve, sign_in_secret = Person(relay), relay.links("enter")[0].rpartition("/")[2]
        for key in (None, "knt_wrong", sign_in_secret):
            status, body = relay.call("/api/register", ACME, key)
            assert (status, "set-up link" in body["error"]) == (403, True)
        for path in ("/app/signup", f"/app/signup/{'0' * 48}"):
            assert "needs the set-up link" in text_of(eve.get(path))
            assert eve.post(path, password=PASSWORD, **ACME).status_code == 403
        command = "register", "acme", "ana@example.com", "--relay", relay.url
        assert "--token" in world.machine().knoot(*command, status=1).stderr
        assert "Created team acme" in relay.machine.knoot(*command).stdout

    @databases.on_both
    def test_its_link_works_once(self, relay):
        [link], ana = relay.links("signup"), Person(relay)
        assert f'action="{link.removeprefix(relay.http)}"' in ana.get(link).text
        ana.post(link, password=PASSWORD, **ACME)
        assert ana.team == "acme"
        assert Person(relay).post(link, password=PASSWORD, **ACME).status_code == 403
        assert relay.call("/api/register", ACME, "operator-secret")[0] == 403
        relay.shut_down(), relay.start()
        assert relay.links("signup") == [link]

    def test_its_link_lapses_and_the_operator_can_still_sign_up(self, relay):
        databases.sql(relay, "UPDATE passes SET expires = '2001-01-01'")
        assert (
            Person(relay).post(*relay.links("signup"), password=PASSWORD, **ACME).status_code == 403
        )
        (ana := Person(relay).enter_with("operator-secret")).sign_up("ana@example.com", "acme")
        assert ana.team == "acme"

    @pytest.mark.parametrize(
        "options", ["--token {link}", "--relay {link}", "--relay {url} --token -"]
    )
    def test_the_command_takes_the_link_or_the_token(self, world, relay, options):
        given = options.format(link=relay.links("signup")[0], url=relay.url).split()
        machine = world.machine()
        machine.knoot("register", "acme", "ana@example.com", *given, stdin="operator-secret\n")
        assert [(x["relay"], x["team"]) for x in machine.stored_keys()] == [(relay.url, "acme")]


@pytest.mark.processes
def test_having_started_a_relay_is_not_having_joined_one(world, team):
    (relay := world.relay()).kill()
    repo = world.repository(relay.machine)
    repo.knoot("join", team.key, "--relay", team.relay.url)
    repo.knoot("init")
    assert team.relay.url in (repo.root / ".knoot.toml").read_text()


def test_the_starters_commands_find_a_relay_on_any_port(world):
    relay = world.relay()
    assert relay.machine.knoot("console").stdout.startswith(f"{relay.http}/app/enter/")
