"""At a limit it works. Past it there is a refusal that says why, and other teams go on."""

import json
import re
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from knoot.core import leases, mail, sessions, wire
from knoot.core.commands import MAX_PATHS, Refused
from knoot.core.teamwork.chat import MAX_BOT_BYTES
from knoot.relay.app import MAX_BODY_BYTES
from knoot.relay.settings import Settings
from tests.support.log import Log
from tests.support.socket_client import ANNOUNCE, Client, claim
from tests.support.web import Person
from tests.support.world import eventually

pytestmark = pytest.mark.slow


def refusal_of(world, team):
    try:
        Client(world, team)
    except InvalidStatus as refusal:
        return refusal.response.status_code, json.loads(refusal.response.body)["error"]


def test_frames_text_and_paths(world, team):
    client = Client(world, team)
    client.ask(ANNOUNCE)
    paths = [f"src/{number}.js" for number in range(MAX_PATHS + 1)]
    assert "limit of 5,000 items. Send it in parts" in client.ask(claim(*paths))["error"]
    assert "limit of 4,096 characters" in client.ask(claim("x" * 4_097))["error"]
    assert len(client.ask(claim(*paths[1:]))["events"]) == MAX_PATHS
    message = {"type": "send", "name": "bo", "to": "ash"}
    assert client.ask(message | {"text": "x" * (mail.MAX_MESSAGE_BYTES - 10)})["events"]
    assert "the limit is" in client.ask(message | {"text": "x" * mail.MAX_MESSAGE_BYTES})["error"]
    assert (
        "the limit is"
        in client.ask(message | {"text": "x" * (wire.MAX_FRAME_BYTES - 200)})["error"]
    )
    with pytest.raises(ConnectionClosed):
        client.ask(message | {"text": "x" * wire.MAX_FRAME_BYTES})


def test_sessions_and_leases(monkeypatch):
    monkeypatch.setattr(sessions, "MAX_SESSIONS", 2)
    monkeypatch.setattr(leases, "MAX_LEASED_FILES", 3)
    log = Log()
    log.join("ash"), log.join("bo")
    with pytest.raises(Refused, match="2 sessions"):
        log.join("cy")
    assert log.claim("ash", "a", "b", "c") == ["claim_acquired"] * 3
    with pytest.raises(Refused, match="3 files leased"):
        log.claim("bo", "d")
    assert "claim_denied" in log.claim("bo", "a")  # a full table still protects what is in it


def test_connections(world):
    relay = world.relay(KNOOT_TEAM_CONNECTIONS="2", KNOOT_CONNECTIONS="3")
    team, other = world.team(relay), world.team(relay)
    first, viewer = Client(world, team), Person(relay).enter_with(team.key)
    live = f"/app/repos/{team.repo_id}/live"
    with viewer.stream(live) as messages:
        next(messages)
        assert refusal_of(world, team) == (429, "Your team has 2 connections open. Close some.")
        assert viewer.get(live).status_code == team.api("GET", "memory/changes")[0] == 429
        assert refusal_of(world, other) is None
        assert "The relay has 3 connections" in refusal_of(world, other)[1]
        first.socket.close()
        eventually(lambda: refusal_of(world, team) is None)


def test_rate(world):
    relay = world.relay(KNOOT_TEAM_RATE="20")
    team, other = world.team(relay), world.team(relay)
    loud, quiet = Client(world, team), Client(world, other)
    loud.ask(ANNOUNCE)
    quiet.ask(ANNOUNCE)
    assert loud.ask(claim(*map(str, range(MAX_PATHS))))["events"]
    quiet.send(type="ping", id="1")
    quiet.receive()
    with pytest.raises(ConnectionClosed, match=r"1013.*more than its share"):
        loud.ask(claim("more"))
    assert quiet.ask(claim("a"))["events"]

    answers = (other.api("GET", "whoami") for _ in range(1_000))
    assert "Slow down" in next(body["error"] for status, body in answers if status == 429)


@pytest.mark.parametrize("is_paid_ahead", [True, False])
def test_a_batch_is_held_to_the_rate_like_separate_frames(world, is_paid_ahead):
    relay = world.relay(KNOOT_TEAM_RATE="20")
    loud = Client(world, team := world.team(relay))
    loud.ask(ANNOUNCE)
    commands = [claim(*map(str, range(2_000))), claim("more")]
    if not is_paid_ahead:  # a release names no path, so its cost is known only afterwards
        loud.ask(commands[0])
        loud.ask(claim("forgiven"))  # since no other team is there yet
        commands[0] = {"type": "release", "session": "s", "reason": "finished"}
    Client(world, world.team(relay)).ask(ANNOUNCE)
    requests = [{"type": "request", "id": f"r{n}", "command": x} for n, x in enumerate(commands)]
    loud.send(type="batch", requests=requests)
    assert len(loud.receive()["events"]) >= 2_000
    with pytest.raises(ConnectionClosed, match=r"1013.*more than its share"):
        loud.receive()
    assert team.api("GET", f"events?repo={team.repo_id}&path=more") == (200, [])


def test_an_id_that_is_repeated_costs_the_teams_turn_unless_it_is_a_retry(world):
    relay = world.relay(KNOOT_TEAM_RATE="20")
    loud = Client(world, world.team(relay))
    loud.ask(ANNOUNCE, id="once")
    loud.ask(ANNOUNCE | {"intent": "retried"}, id="once", retry=True)
    Client(world, world.team(relay)).ask(ANNOUNCE)
    assert loud.ask(claim("allowed"))["events"]
    loud.ask(ANNOUNCE | {"intent": "repeated"}, id="once")
    with pytest.raises(ConnectionClosed, match=r"1013.*more than its share"):
        loud.ask(claim("refused"))


def test_the_manual_states_the_limits_that_the_code_has():
    page = (Path(__file__).parents[2] / "docs/reference/limits.md").read_text()
    stated = dict(re.findall(r"^\| (.+?) \| ([\d,]+)", page, re.MULTILINE))
    defaults = Settings.model_construct()
    for name, value in {
        "A WebSocket frame": wire.MAX_FRAME_BYTES // 2**20,
        "An HTTP body": MAX_BODY_BYTES // 2**10,
        "A message": mail.MAX_MESSAGE_BYTES,
        "A bot's message": MAX_BOT_BYTES,
        "Paths in one claim": MAX_PATHS,
        "Sessions": sessions.MAX_SESSIONS,
        "Leased files": leases.MAX_LEASED_FILES,
        "`KNOOT_CONNECTIONS`": defaults.connections,
        "`KNOOT_TEAM_CONNECTIONS`": defaults.team_connections,
        "`KNOOT_TEAM_RATE`": int(defaults.team_rate),
    }.items():
        assert stated[name] == f"{value:,}"
