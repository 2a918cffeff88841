"""A daemon that is older than its relay, or than the package that is installed."""

import json
import shutil
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

import knoot
from knoot.api.base import Done, Request
from tests.support.crowd import SECONDS, Crowd, holds, is_refused, request
from tests.support.world import eventually

pytestmark = pytest.mark.processes

AUTH, OTHER = "src/auth.js", "src/other.js"


class InventedLater(Request[Done]):
    pass


class LaterRelay:
    """The real one, heard through a proxy that adds what a later release might."""

    def __init__(self, world, relay):
        self._relay = relay
        self.renamed = set()  # types of event
        self.is_snapshot_changed = False
        self.snapshots = 0
        server = world.enter_context(serve(self._carry, "127.0.0.1", 0, process_request=self._vet))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}/ws"

    def _vet(self, near, request):
        return None if request.path.startswith("/ws") else near.respond(503, "")

    def _carry(self, near):
        url = self._relay.url + near.request.path.removeprefix("/ws")
        key = {"Authorization": near.request.headers["Authorization"]}
        with suppress(ConnectionClosed), connect(url, additional_headers=key, proxy=None) as far:
            threading.Thread(target=self._forward, args=(near, far), daemon=True).start()
            for frame in far:
                near.send('{"type": "weather", "sky": "clear"}')
                near.send(json.dumps(self._modernise(json.loads(frame))))

    def _forward(self, near, far):
        with suppress(ConnectionClosed):
            for frame in near:
                far.send(frame)
        far.close()

    def _modernise(self, frame):
        for event in frame.get("events", ()):
            event["colour"] = "blue"
            event["type"] += "_v2" * (event["type"] in self.renamed)
        if "snapshot" in frame:
            self.snapshots += 1
            frame["snapshot"]["colours"] = {}
            if self.is_snapshot_changed:
                frame["snapshot"]["leases"] = "kept elsewhere"
        return frame | {"colour": "blue"} | ({"version": 2} if "version" in frame else {})


@pytest.fixture
def later(world, relay):
    return LaterRelay(world, relay)


def test_new_fields_frames_and_events_are_passed_over_but_no_refusal_in_silence(team, later, far):
    old = team.clone("ash", url=later.url)
    later.renamed = {"file_written"}
    with Crowd(team, [old, far.repo]).working() as crowd:
        crowd.carries_on()
    assert crowd.written

    holds(team, far, AUTH)
    is_refused(old.session("ash"), AUTH)
    later.renamed = {"claim_denied"}
    eventually(lambda: "upgrade knoot" in old.session("bo").claim(AUTH).for_person, SECONDS)


def test_an_event_that_builds_on_an_unknown_one_brings_a_snapshot(team, later, far):
    ash = team.clone("ash", url=later.url).session("ash")
    holds(team, ash, OTHER)
    later.renamed, before = {"session_started"}, later.snapshots
    holds(team, far, AUTH)
    eventually(lambda: later.snapshots > before, SECONDS)
    assert "held by cy" in is_refused(ash, AUTH)


def test_a_snapshot_that_cannot_be_read_fails_open_and_asks_for_an_upgrade(team, later, far):
    holds(team, far, AUTH)
    later.is_snapshot_changed = True
    old = team.clone("ash", url=later.url)
    old.session("first").start()
    eventually(lambda: "upgrade knoot" in (old.machine.home / "daemon.log").read_text(), SECONDS)
    heard = (ash := old.session("ash")).claim(AUTH)
    assert (heard.refusal, "coordination is off" in heard.for_person) == ("", True)
    is_refused(old.session("bo"), AUTH)
    later.is_snapshot_changed = False
    assert "held by cy" in is_refused(ash, AUTH)


def test_an_upgrade_under_load_loses_nothing(world, team, repo, far):
    package = shutil.copytree(Path(knoot.__file__).parent, world.place("site") / "knoot")
    repo.machine.env["PYTHONPATH"] = str(package.parent)
    log = repo.machine.home / "daemon.log"
    with Crowd(team, [far.repo, repo]).working() as crowd:
        with request(repo, InventedLater()) as line:
            assert b"older than this command" in line.recv(2**16)
        (package / "__init__.py").unlink()  # as an installer does first
        crowd.recovers()
        (package / "__init__.py").write_text('__version__ = "99.0"\n')
        eventually(lambda: "daemon 99.0 is listening" in log.read_text(), SECONDS)
