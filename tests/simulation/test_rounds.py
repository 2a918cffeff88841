"""Requests that share a commit, on the real sequencer and the simulation's clock and database."""

import asyncio
import itertools
import json
from datetime import timedelta

import pytest
from msgspec import Raw

from knoot.core import rules, wire
from knoot.core.commands import Claim
from knoot.relay import deciding
from knoot.relay.subscriber import Subscriber
from tests.simulation import seams
from tests.simulation.database import Database
from tests.simulation.kernel import Kernel
from tests.simulation.relay import ROW, Relay
from tests.support.socket_client import ANNOUNCE, claim

DELAY = 0.001  # of each read or commit
RELEASE = {"type": "release", "session": "s", "reason": "finished"}
MESSAGE = {"type": "send", "name": "bo", "to": "all", "text": "hi"}


class Scene:
    def __init__(self, *, is_shared):
        self.kernel = Kernel(0)
        self.kernel.delay = lambda: DELAY
        self.database = Database(self.kernel, is_shared=is_shared)
        self.commits, append = [], self.database.append
        self.database.append = lambda appends: self.commits.append(appends) or append(appends)
        self.relays = [
            Relay(self.kernel, x, self.database, frozenset()) for x in "ab"[: 1 + is_shared]
        ]
        for relay in self.relays:
            relay.start()
        self.settle()

    def settle(self):
        self.kernel.run(100 * DELAY)

    def join(self, name, relay=0):
        client = Client(self.relays[relay], name)
        self.settle()
        client.send({f"join{len(self.commits)}": ANNOUNCE | {"name": name}})
        self.settle()
        client.frames.clear()
        return client

    def assert_states_are_the_logs(self):
        for relay in self.relays:
            relay.process.spawn(relay.sequencer.bring_up_to_date)
            self.settle()
            assert relay.sequencer.state == self.database.load(ROW.id).state


class Client:
    """With the relay's end of its socket."""

    backlog_bytes = 0

    def __init__(self, relay, name):
        self.relay, self.frames, self.closed_with = relay, [], None
        self.subscriber = Subscriber(ROW, "key", wire.Identity("team", name, name), "run", self)
        self._sent, self._news = [], asyncio.Event()
        reader = relay.reader(relay.sequencer, self.subscriber)
        relay.process.spawn(reader.run, self, wire.Hello(1, name, "run"))

    def send(self, commands, *, retry=False):
        """By id."""
        for name, command in commands.items():
            self._sent.append(wire.encode(wire.Request(name, Raw(wire.encode(command)), retry)))
        self._news.set()

    async def has_more(self):
        await self._news.wait()
        self._news.clear()
        return True

    def take(self):
        return self._sent.pop(0) if self._sent else None

    def push(self, frame):
        self.frames.append(json.loads(frame))

    def hang_up(self, code, reason):
        self.closed_with = code

    def answers(self):
        """The type of each one's first event."""
        replies = [x for x in self.frames if x["type"] == "reply"]
        return [(x["id"], x["events"][0]["type"] if "events" in x else None) for x in replies]


@pytest.fixture
def scene(request, monkeypatch):
    with seams.installed():
        yield (made := Scene(is_shared=getattr(request, "param", False)))
        for relay in made.relays:
            relay.process.kill()
        made.kernel.unwind()
        monkeypatch.undo()  # or it would put a seam back after the seams have gone


on_two_relays = pytest.mark.parametrize("scene", [True], indirect=True)


def test_waiting_requests_share_a_commit_and_each_sees_those_before_it(scene):
    ash, bo, cy = map(scene.join, ("ash", "bo", "cy"))
    for _ in range(2):  # the second time, on a draft that has fallen behind
        ash.frames.clear(), bo.frames.clear(), scene.commits.clear()
        number = len(scene.database.bodies)
        cy.send({f"{number}": MESSAGE})  # the others come while this is being committed
        ash.send(
            {f"{number}a": claim("f"), f"{number}b": RELEASE, f"{number}c": claim(f"{number}")}
        )
        bo.send({f"{number}d": claim(f"{number}"), f"{number}e": claim("../x")})
        scene.settle()
        assert [len(appends) for appends in scene.commits] == [1, 4]
        assert [x for _, x in ash.answers()] == [
            "claim_acquired",
            "claim_released",
            "claim_acquired",
        ]
        assert [x for _, x in bo.answers()] == ["claim_denied", None]
        heard = [event["seq"] for frame in bo.frames for event in frame.get("events", ())]
        assert heard == [*range(number + 1, len(scene.database.bodies) + 1)]
    scene.assert_states_are_the_logs()


def test_each_request_of_a_round_has_its_own_time(scene, monkeypatch):
    """Daemons tell one write from the next by its time."""
    ash, ticks, now = scene.join("ash"), itertools.count(), deciding.now
    monkeypatch.setattr(deciding, "now", lambda: now() + timedelta(microseconds=next(ticks)))
    scene.commits.clear()
    wrote = {"type": "wrote", "session": "s", "place": ANNOUNCE["place"], "paths": ["f"]}
    ash.send({base: wrote | {"base": base * 40} for base in "abc"})
    scene.settle()
    [change] = ash.relay.sequencer.state.changes["f"]
    assert len(scene.commits) == 1
    assert change.earlier[0].at < change.earlier[1].at < change.at


def test_nothing_is_shown_or_refused_on_the_strength_of_a_commit_in_flight(scene):
    ash, bo = scene.join("ash"), scene.join("bo")
    ash.frames.clear(), scene.commits.clear()
    ash.send({"1": claim("f"), "2": claim("g"), "3": claim("g")})
    scene.kernel.run(DELAY / 2)
    late = Client(scene.relays[0], "late")
    scene.kernel.run(DELAY / 4)
    assert len(scene.commits) == 1
    assert (ash.frames, bo.frames, late.frames, ash.relay.sequencer.state.leases) == (
        [],
        [],
        [],
        {},
    )
    scene.settle()
    assert [*late.frames[0]["snapshot"]["leases"]] == ["f", "g"]


def test_a_failed_commit_takes_the_senders_later_requests_with_it(scene):
    ash, bo = scene.join("ash"), scene.join("bo")
    scene.database.mishap = "fails"
    ash.send({"1": claim("f"), "2": claim("g")})
    scene.kernel.run(DELAY / 2)
    ash.send({"3": claim("h")})
    bo.send({"4": claim("f"), "5": claim("g")})
    scene.settle()
    assert (ash.answers(), ash.closed_with) == ([], wire.TRY_LATER)
    assert bo.answers() == [("4", "claim_acquired"), ("5", "claim_acquired")]
    assert [*bo.relay.sequencer.state.leases] == ["f", "g"]
    scene.assert_states_are_the_logs()


@on_two_relays
def test_an_overtaken_round_is_decided_again(scene):
    ash, bo = scene.join("ash", 0), scene.join("bo", 1)
    scene.commits.clear()
    ash.send({"1": claim("f")})
    bo.send({"2": claim("g"), "3": claim("f"), "4": claim("h")})
    scene.settle()
    assert [len(appends) for appends in scene.commits] == [1, 3, 3]
    assert ash.answers() == [("1", "claim_acquired")]
    assert bo.answers() == [("2", "claim_acquired"), ("3", "claim_denied"), ("4", "claim_acquired")]
    ash.send({"5": claim("i")})
    scene.settle()
    bo.send({"6": claim("j"), "7": claim("i")})  # its draft has followed the other relay
    scene.settle()
    assert bo.answers()[3:] == [("6", "claim_acquired"), ("7", "claim_denied")]
    scene.assert_states_are_the_logs()


@on_two_relays
def test_a_round_that_only_seemed_to_fail_is_not_done_again(scene):
    ash = scene.join("ash")
    scene.database.mishap = "seems to fail"
    ash.send(sent := {"1": MESSAGE, "2": claim("f")})
    scene.settle()
    assert ash.closed_with == wire.TRY_LATER
    (again := scene.join("ash", 1)).send(sent | {"3": MESSAGE}, retry=True)
    scene.settle()
    assert again.answers() == [("1", None), ("2", None), ("3", "message")]
    scene.assert_states_are_the_logs()


def test_a_repeated_id_is_done_once_and_spoils_nothing_beside_it(scene):
    ash = scene.join("ash")
    ash.send({"1": MESSAGE})
    ash.send({"1": MESSAGE})
    scene.settle()
    ash.send({"2": claim("f"), "1": MESSAGE})
    scene.settle()
    assert ash.answers() == [("1", "message"), ("1", None), ("2", "claim_acquired"), ("1", None)]


def test_a_command_that_crashes_drops_its_sender_alone(scene, monkeypatch):
    def decide(state, command, context, decide=rules.decide):
        if isinstance(command, Claim) and command.paths == ["bug"]:
            raise KeyError
        return decide(state, command, context)

    ash, bo = scene.join("ash"), scene.join("bo")
    monkeypatch.setattr(rules, "decide", decide)
    monkeypatch.setattr("knoot.relay.subscriber.log.disabled", True)
    ash.send({"1": claim("f"), "2": claim("bug"), "3": claim("g")})
    bo.send({"4": claim("g")})
    scene.settle()
    assert (ash.answers(), ash.closed_with) == ([("1", "claim_acquired")], wire.RELAY_FAILED)
    assert (bo.answers(), bo.closed_with) == ([("4", "claim_acquired")], None)


def test_requests_that_wait_when_their_sender_is_dropped_are_not_carried_out(scene):
    ash = scene.join("ash")
    ash.send({"1": claim("f")})
    scene.kernel.run(DELAY / 2)
    ash.send({"2": claim("g")})
    ash.subscriber.drop(wire.KEY_REFUSED, "revoked")
    scene.settle()
    assert [*ash.relay.sequencer.state.leases] == ["f"]


def test_a_full_round_leaves_the_rest_for_later_and_others_get_their_turn(scene, monkeypatch):
    monkeypatch.setattr(deciding, "EVENTS_IN_A_ROUND", 2)
    monkeypatch.setattr(deciding, "MAX_UNAPPLIED", 1)
    ash, bo = scene.join("ash"), scene.join("bo")
    scene.commits.clear()
    ash.send({name: claim(name) for name in "abcde"})
    bo.send({"x": claim("x")})
    scene.settle()
    assert ["".join(x.command[-1] for x in each) for each in scene.commits] == ["ab", "xc", "de"]
    assert ash.answers() == [(name, "claim_acquired") for name in "abcde"]
    scene.assert_states_are_the_logs()
