"""Metrics, logs, stopping, retention and quotas."""

import json
import logging
import socket
import subprocess

import msgspec
import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed

from knoot.core.state import State
from knoot.relay.operating.logs import Formatter
from tests.support.databases import on_both, sql
from tests.support.socket_client import ANNOUNCE, Client, claim
from tests.support.web import PASSWORD, Person
from tests.support.world import eventually

pytestmark = pytest.mark.slow

TOKEN = "operator-secret"
AUTH = "src/auth.js"


def metrics(relay):
    page = Person(relay).get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
    samples = (x for family in text_string_to_metric_families(page) for x in family.samples)
    return {(x.name, *x.labels.values()): x.value for x in samples}


@pytest.mark.processes
def test_metrics_and_logs_say_what_happened_and_no_secret(world):
    team = world.team(relay := world.relay(KNOOT_RELAY_TOKEN=TOKEN))
    client, person = Client(world, team), Person(relay).enter_with(team.key)
    client.ask(ANNOUNCE)
    client.ask(claim("a", "b"))
    invitation = person.invite("bo@example.com")
    Person(relay).post(invitation, password=PASSWORD)
    relay.call(f"/api/nothing/{team.key}?token={TOKEN}")
    assert [relay.call("/metrics", key=key)[0] for key in (None, team.key, "wrong")] == [401] * 3

    found = metrics(relay)
    assert found["knoot_events_total",] == 3
    assert found["knoot_commit_seconds_count",] == 2
    assert found["knoot_connections",] == found["knoot_database_up",] == 1
    assert found["knoot_http_requests_total", "POST", "/app/invite/{link}", "303"] == 1
    assert found["knoot_http_requests_total", "GET", "unknown", "404"] == 1
    requests = [x for x in relay.records() if x["message"] == "request"]
    assert {"route": "/api/register", "status": 200, "client": "127.0.0.1"}.items() <= requests[
        0
    ].items()
    for secret in (TOKEN, team.key, PASSWORD, invitation.rpartition("/")[2], team.name):
        assert secret not in relay.log.read_text() + str(found)


@pytest.mark.parametrize("as_json", [True, False])
def test_a_secret_that_reaches_a_log_record_is_hidden(as_json):
    secrets = f"knt_{'a1' * 24}", "b2" * 24, "the-token", "db-pass"
    text = "{} /app/reset/{} {} postgresql://me:{}@db\nforged".format(*secrets)
    error = ValueError, ValueError(text), None
    line = Formatter(as_json, ["the-token"]).format(
        logging.makeLogRecord({"msg": text, "cause": text, "exc_info": error})
    )
    assert line.count("[hidden]") == 12
    assert not [secret for secret in secrets if secret in line]
    assert "ValueError" in line.splitlines()[0 if as_json else 1]


@pytest.mark.processes
def test_with_no_token_metrics_are_closed_and_a_wide_address_gets_a_link_to_loopback(world):
    relay = world.relay()
    assert relay.call("/metrics", headers={"Authorization": "Bearer "})[0] == 401
    # In a network namespace of its own, where there is nobody to reach it.
    command = ["unshare", "--map-root-user", "--net", "knoot", "relay", "--listen", "0.0.0.0:7420"]
    with subprocess.Popen(command, env=relay.machine.env, stdout=subprocess.PIPE) as wide:
        printed = json.loads(wide.stdout.readline())
        wide.kill()
    assert "http://127.0.0.1:7420/app/enter/" in printed["message"]


@pytest.mark.journey  # a forked relay skips the interpreter's own exit
@on_both
def test_it_stops_cleanly_with_streams_open(world):
    team = world.team(relay := world.relay())
    client, person = Client(world, team), Person(relay).enter_with(team.key)
    version = team.api("GET", "memory/changes")[1]["version"]
    request = f"GET /api/memory/changes?seen={version}&wait=50 HTTP/1.1\r\nHost: x\r\n"
    waiting = world.enter_context(socket.create_connection(("127.0.0.1", relay.port)))
    waiting.sendall(f"{request}Authorization: Bearer {team.key}\r\n\r\n".encode())
    with person.stream(f"/app/repos/{team.repo_id}/live") as messages:
        next(messages)
        relay.stop()
        assert not [x for x in messages if x.get("event") == "reload"]
    assert waiting.recv(15) == b"HTTP/1.1 200 OK"
    with pytest.raises(ConnectionClosed, match="1012"):
        client.receive()
    # Only a stop that beats the deadline gets this far, and one that cuts a request off says so.
    assert relay.records()[-1]["message"] == "knoot relay has stopped"
    assert not [x for x in relay.records() if x["level"] == "error"]


@on_both
def test_retention_drops_old_events_and_nothing_live(world):
    team = world.team(relay := world.relay())
    ash, cy = (team.clone(name).session(name) for name in ("ash", "cy"))
    ash.edit(AUTH)
    cy.prompt()
    ash.knoot("say", "--new-thread", "Idle talk")
    ash.knoot("ask", "--no-wait", "--new-thread", "cy", "Is the schema final?")
    ash.knoot("task", "add", "Write the docs")
    ash.knoot("msg", "cy", "Mind the gap")
    ash.edit("docs/a.md")
    client = Client(world, team)
    before, state = team.events(), client.welcome["snapshot"]
    for session in (ash, cy):
        session.repo.machine.stop()
    relay.stop()
    sql(relay, "UPDATE events SET at = at - 31 * 86400 WHERE seq < ?", len(before) - 1)
    relay.variables["KNOOT_RETENTION_DAYS"] = "30"
    relay.start()
    eventually(lambda: "dropped old events" in relay.log.read_text())
    relay.stop()
    relay.start()

    [ask] = team.events("ask_opened")
    left = [x for x in before if x.get("thread") == ask["thread"] or x["seq"] >= len(before) - 1]
    assert team.events() == left
    assert "Idle talk" in str(before)
    assert "Idle talk" not in str(left)
    exported = Person(relay).get(
        f"/api/export?repo={team.repo_id}", headers={"Authorization": f"Bearer {team.key}"}
    )
    assert [*map(json.loads, exported.text.splitlines())] == left
    again = Client(world, team, epoch=client.welcome["epoch"], after=1).welcome["snapshot"]
    assert msgspec.convert(again, State) == msgspec.convert(state, State)
    assert "Mind the gap" in cy.prompt().context
    assert "ash" in cy.claim(AUTH).refusal


@on_both
def test_quotas_hold_each_team_by_itself(world):
    limits = {"REPOS": "1", "MEMBERS": "2", "EVENTS_PER_DAY": "4", "MEMORY_MB": "1"}
    relay = world.relay(**{f"KNOOT_QUOTA_{name}": most for name, most in limits.items()})
    team, other = world.team(relay), world.team(relay)
    ash = team.clone("ash").session("ash")
    status, refusal = team.api("POST", "members", {"email": "third@example.com"})
    assert (status, "quota of members (2)" in refusal["error"]) == (402, True)

    ash.edit(AUTH)
    ash.claim("docs/a.md")
    eventually(lambda: len(team.events()) == 4)
    assert "quota of events for a day (4)" in ash.repo.session("bo").claim("b.js").for_person
    assert "quota of events" in ash.knoot("msg", "owner", "hi", status=1).stderr
    ash.stop()
    eventually(lambda: len(team.events("claim_released")) == 2)
    assert Client(world, other).ask(ANNOUNCE)["events"]

    other.repo_id = "second"
    second = other.clone("bo")
    for has_daemon in (False, True):
        if has_daemon:
            second.session("bo").start()
        [failed] = [x for x in second.report("status", status=1)["checks"] if x["name"] == "relay"]
        assert failed["detail"].startswith("over quota")
        assert failed["detail"].endswith("quota of repositories (1)")
        assert failed["fix"] == "Delete one, or ask the relay's operator."
    relay.admin("quota", other.name, "--repos", "2")
    assert Client(world, other).welcome["epoch"]

    raised = json.loads(relay.admin("quota", team.name, "--events-per-day", "0", "--json").stdout)
    assert raised["members"] == {"used": 2, "limit": 2}
    eventually(lambda: ash.knoot("msg", "owner", "hi", status=None).returncode == 0)

    def stored():
        return {x["name"] for x in team.api("GET", f"memory?repo={team.repo_id}")[1]}

    for name in ("big", "secret"):
        ash.knoot("remember", "--name", name, f"The {name} one")
    eventually(lambda: stored() == {"big", "secret"})
    sql(relay, "UPDATE entry_bodies SET content = ? WHERE id = 1", bytes(2**20))
    assert "memory quota" in ash.knoot("remember", "--name", "more", "One too many").stdout
    ash.knoot("forget", "secret")
    eventually(lambda: not stored())
