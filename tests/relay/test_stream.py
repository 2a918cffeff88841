"""A repository's stream, and the store behind it."""

import json
import random
from urllib.parse import quote

import pytest
from websockets.exceptions import ConnectionClosed

from knoot.core import wire
from knoot.relay.feed import CHECKPOINT_EVERY
from knoot.relay.sequencer import JOBS_IN_A_ROUND
from tests.support.databases import on_both, sql
from tests.support.socket_client import ANNOUNCE, Client, claim, seqs

pytestmark = on_both


def test_events_reach_every_subscriber_in_order(world, team):
    writer, reader = Client(world, team), Client(world, team, "other")
    replies = [writer.ask(ANNOUNCE), writer.ask(claim("a", "b"))]
    assert (
        [*map(seqs, replies)] == [seqs(reader.receive()), seqs(reader.receive())] == [[1], [2, 3]]
    )


def test_a_client_resumes_by_position_or_starts_from_a_snapshot(world, team):
    writer = Client(world, team)
    epoch = writer.welcome["epoch"]
    writer.ask(ANNOUNCE)
    writer.ask(claim("a", "b"))
    resumed = Client(world, team, epoch=epoch, after=1).welcome
    assert (seqs(resumed), "snapshot" in resumed) == ([2, 3], False)
    for position in ({"epoch": epoch, "after": 4}, {"epoch": "other", "after": 1}):
        snapshot = Client(world, team, **position).welcome["snapshot"]
        assert (snapshot["seq"], [*snapshot["leases"]]) == (3, ["a", "b"])


def test_a_retry_does_nothing_twice(world, team):
    Client(world, team).ask(ANNOUNCE)
    message = {"type": "send", "name": "bo", "to": "ash", "text": "hi"}
    assert seqs(Client(world, team).ask(message, id="once", retry=True)) == [2]
    assert seqs(Client(world, team).ask(message, id="once", retry=True)) == []
    assert seqs(Client(world, team, "other").ask(message, id="once", retry=True)) == [3]


def test_each_request_of_a_batch_is_answered_in_order(world, team):
    client, commands = Client(world, team), [ANNOUNCE, claim("../x"), claim("a", "b")]
    requests = [{"type": "request", "id": f"r{n}", "command": x} for n, x in enumerate(commands)]
    client.send(type="batch", requests=requests)
    replies = [client.receive() for _ in requests]
    assert [(x["id"], seqs(x), "error" in x) for x in replies] == [
        ("r0", [1], False),
        ("r1", [], True),
        ("r2", [2, 3], False),
    ]


def test_a_long_flood_on_one_socket_is_answered_in_order_and_then_its_ping(world, team):
    client = Client(world, team)
    client.ask(ANNOUNCE)
    ids = [f"r{number}" for number in range(JOBS_IN_A_ROUND * 2)]
    for name in ids:
        client.send(type="request", id=name, command=claim(name))
    client.send(type="ping", id="last")
    replies = [client.receive() for _ in range(len(ids) + 1)]
    assert [x["id"] for x in replies] == [*ids, "last"]
    assert [seq for x in replies for seq in seqs(x)] == [*range(2, len(ids) + 2)]


def test_what_was_sent_just_before_leaving_is_carried_out(world, team):
    leaver, reader = Client(world, team), Client(world, team, "other")
    leaver.send(type="request", id="1", command=ANNOUNCE)
    leaver.send(type="request", id="2", command=claim("a"))
    leaver.socket.close()
    assert [seqs(reader.receive()), seqs(reader.receive())] == [[1], [2]]


def test_fragments_and_the_sockets_own_pings_are_understood(world, team):
    client = Client(world, team)
    client.socket.send(['{"type": "ping", ', '"id": ', '"parts"}'])
    assert client.socket.ping().wait(10)
    assert client.receive()["id"] == "parts"
    assert seqs(client.ask(ANNOUNCE)) == [1]
    client.socket.send(b'{"type":"request","id":"1","command":{"type":"end","session":"\xff"}}')
    assert "UTF-8" in client.receive()["error"]


def test_a_client_cannot_speak_for_another(world, team):
    holder, forger = Client(world, team), Client(world, team, "other")
    holder.ask(ANNOUNCE | {"author": "ceo@example.com"})
    holder.ask(claim("a"))
    forger.receive(), forger.receive()
    for session in ("s", team.events()[0]["session"]):
        assert seqs(forger.ask({"type": "end", "session": session})) == []
    assert {event["author"] for event in team.events()} == {"owner@example.com"}


@pytest.mark.parametrize(
    "command",
    [
        *(claim(path) for path in ("../x", "/etc/passwd", "a//b", "a/./b", "a/..", "", "a\0")),
        claim("a") | {"seconds": 1e30},
        {"type": "expire"},
        {"type": "evict", "key_id": "x"},
        ANNOUNCE | {"intent": "x" * 161},
        7,
    ],
    ids=range(12),
)
def test_a_bad_command_is_refused_and_the_connection_lives(world, team, command):
    client = Client(world, team)
    client.ask(ANNOUNCE)
    assert "cannot accept" in client.ask(command)["error"]
    assert seqs(client.ask(claim("..a/b.."))) == [2]


def batch_of(size):
    requests = [{"type": "request", "id": str(n), "command": ANNOUNCE} for n in range(size)]
    return json.dumps({"type": "batch", "requests": requests})


@pytest.mark.parametrize(
    "garbage", ["[" * 10_000, batch_of(0), batch_of(wire.MAX_BATCH + 1)], ids=range(3)
)
def test_garbage_closes_the_connection(world, team, garbage):
    client = Client(world, team)
    client.socket.send(garbage)
    with pytest.raises(ConnectionClosed) as closed:
        client.receive()
    assert closed.value.rcvd.code == wire.BAD_FRAME


def test_a_newer_connection_of_one_run_replaces_the_older(world, team):
    older = Client(world, team, run="same")
    Client(world, team, run="same")
    with pytest.raises(ConnectionClosed, match="replaced"):
        older.receive()


@pytest.mark.processes
def test_a_restart_loads_the_checkpoint_and_what_came_after(world):
    team = world.team(world.relay())
    client = Client(world, team)
    client.ask(ANNOUNCE)
    client.ask(claim(*map(str, range(CHECKPOINT_EVERY))))
    client.ask(claim("after"))
    before = Client(world, team).welcome["snapshot"]
    team.relay.kill()
    sql(team.relay, "DELETE FROM events WHERE seq <= ?", CHECKPOINT_EVERY)
    team.relay.start()
    after = Client(world, team).welcome["snapshot"]
    assert (after["seq"], after["leases"]) == (before["seq"], before["leases"])
    assert len(after["leases"]) == CHECKPOINT_EVERY + 1


def test_a_failed_commit_changes_nothing(world):
    team = world.team(world.relay())
    client = Client(world, team)
    client.ask(ANNOUNCE)
    sql(team.relay, "CREATE UNIQUE INDEX in_the_way ON events (type)")
    with pytest.raises(ConnectionClosed, match="relay failed"):
        client.ask(claim("good", "bad"))
    client = Client(world, team)
    assert client.welcome["snapshot"]["leases"] == {}
    assert seqs(client.ask(claim("good"))) == [2]
    assert "unique constraint" in team.relay.log.read_text().lower()
    team.relay.log.write_text("")


def test_a_path_too_long_for_an_index_is_claimed_and_found(world, team):
    rng = random.Random(1)  # so that it does not compress
    path = "/".join(
        "".join(chr(rng.randrange(0x4E00, 0x9FFF)) for _ in range(80)) for _ in range(15)
    )
    client = Client(world, team)
    client.ask(ANNOUNCE)
    assert seqs(client.ask(claim(path, f"{path}2"))) == [2, 3]
    _, found = team.api("GET", f"events?repo={team.repo_id}&path={quote(path)}")
    assert [event["seq"] for event in found] == [2]


def test_a_nul_is_text_like_any_other(world, team):
    client = Client(world, team)
    assert seqs(client.ask(ANNOUNCE | {"name": "a\0b", "session": "\0"})) == [1]
    assert team.api("DELETE", "members/owner%00@example.com")[0] == 404
    assert team.api("GET", f"events?repo={team.repo_id}&path=%00&after={2**63 - 1}") == (200, [])
