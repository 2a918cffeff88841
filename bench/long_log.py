"""Compare a log of 1,000,000 events with one of 10,000, and 10,000 live leases with 100.

    python -m bench.long_log [--json]

Exits 1 if a target is missed.
"""

import http.cookiejar
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import uvloop
from sqlmodel import select

from bench import wire_rig as rig
from bench.ratios import Timings, conclude
from bench.rig import SCRIPTS
from bench.wire_rig import Server
from knoot.core import rules, wire
from knoot.core.commands import Announce, Claim, Command, Context, End, Release, Wrote
from knoot.core.state import Place, State
from knoot.relay.appending import Append
from knoot.relay.feed import CHECKPOINT_EVERY
from knoot.relay.storage.opening import open_existing
from knoot.relay.store import Store
from knoot.relay.tables import StreamRow, now

SIZES = {"10,000": 10_000, "1,000,000": 1_000_000}
FILES = [f"src/module{n % 20}/file{n}.py" for n in range(500)]
ROUNDS = 9
MEASURES = "start-up", "first snapshot", "claim", "why", "console page"


def work(rng: random.Random) -> Iterator[Command]:
    """Sessions of five turns, each of which edits three files."""
    place = Place("tree", "main")
    for session in map(str, itertools.count()):
        for turn in range(5):
            yield Announce(session=session, name="ash", place=place, intent=f"Step {turn}")
            for path in rng.sample(FILES, 3):
                yield Claim(session=session, place=place, paths=[path])
                yield Wrote(session=session, place=place, paths=[path])
            yield Release(session=session, reason="finished")
        yield End(session=session)


def fill(path: Path, size: int) -> str:
    """By the real rules, with the checkpoint as far behind as it can be. Returns the team's key."""
    with rig.relay(path) as relay:
        uvloop.run(rig.greet(relay, key := relay.new_team(), "repo"))
    with open_existing(str(path)) as database, closing(database.appender()) as appender:
        with database.read() as db:
            stream = db.exec(select(StreamRow)).one()
        state, rows, saved = State(), [], None
        for number, command in enumerate(work(random.Random(1))):
            moment = now() - timedelta(seconds=size - state.seq)
            context = Context(now=moment, id=f"{number:09}", author="bench@example.com", device="d")
            events = [(x, wire.encode(x)) for x in rules.decide(state, command, context)]
            rows += Append(stream.team_id, stream.id, state.seq, context.id, events).rows()
            for event, _ in events:
                rules.apply(state, event)
            if saved is None and state.seq > size - CHECKPOINT_EVERY + 500:
                saved = state.seq, wire.encode(state)
            if len(rows) > 20_000 or state.seq >= size:
                appender.commit(rows, [])
                rows = []
            if saved and state.seq >= size:
                break
        (store := Store(database)).save_checkpoint(stream.id, *saved)
        store.writer.close()
    return key


def seconds_of(action: Callable[[], bytes], sign: bytes) -> float:
    began = time.perf_counter()
    if sign not in (answer := action()):
        sys.exit(f"expected {sign!r}, got {answer[:300]!r}")
    return time.perf_counter() - began


async def snapshot_and_claim(relay: Server, key: str) -> tuple[float, float]:
    began = time.perf_counter()
    first, welcome = await rig.greet(relay, key, "repo")
    snapshot = time.perf_counter() - began
    if FILES[0].encode() not in welcome:
        sys.exit("the snapshot lacks the log's changes")
    socket = await rig.join(relay, key, "repo")
    claims = sorted([await rig.time_claim(socket) for _ in range(21)])
    await rig.ask(socket, {"type": "end", "session": "s"})
    await rig.close(first, socket)
    return snapshot, claims[10]


def why(relay: Server, key: str, folder: Path) -> bytes:
    address = f"ws://127.0.0.1:{relay.port}/ws"
    (folder / ".knoot.toml").write_text(f'repo = "repo"\nrelay = "{address}"\n')
    variables = {"KNOOT_HOME": str(folder / "home"), "PATH": os.environ["PATH"]}
    variables |= {"KNOOT_TOKEN": key, "KNOOT_RELAY_URL": address}
    return subprocess.check_output([SCRIPTS / "knoot", "why", FILES[0]], cwd=folder, env=variables)


def one_round(path: Path, key: str) -> list[float]:
    began = time.perf_counter()
    with rig.relay(path) as relay:
        start_up = time.perf_counter() - began
        snapshot, claim = uvloop.run(snapshot_and_claim(relay, key))
        story = seconds_of(lambda: why(relay, key, path.parent), FILES[0].encode())
        cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)
        link = relay.call("/api/console-link", key, {})["link"]

        def sign_in_and_open() -> bytes:
            browser.open(link).read()
            return bytes(browser.open(f"http://127.0.0.1:{relay.port}/app/repos/repo").read())

        return [start_up, snapshot, claim, story, seconds_of(sign_in_and_open, b"src/module")]


async def among_leases(relay: Server, timings: Timings) -> None:
    key, sockets = relay.new_team(), {}
    for name, leases in {"100": 100, "10,000": 10_000}.items():
        sockets[name] = socket = await rig.join(relay, key, f"repo{leases}")
        for _ in range(leases // 100):
            await rig.ask(socket, rig.claim(100))
    for _ in range(300):
        for name, socket in sockets.items():
            command = rig.claim()
            timings[f"claim, {name} leases"].append(await rig.time_claim(socket, command))
            await rig.ask(socket, rig.release() | {"paths": command["paths"]})
    await rig.close(*sockets.values())


def main() -> None:
    timings: Timings = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="knoot-bench-") as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        paths = {name: Path(folder, f"{size}.db") for name, size in SIZES.items()}
        keys = {name: fill(paths[name], size) for name, size in SIZES.items()}
        for _, name in itertools.product(range(ROUNDS), SIZES):
            for measure, seconds in zip(MEASURES, one_round(paths[name], keys[name]), strict=True):
                timings[f"{measure}, {name}"].append(seconds)
    with rig.relay() as relay:
        uvloop.run(among_leases(relay, timings))
    limits = {f"{x}, 1,000,000": (f"{x}, 10,000", 2.0) for x in MEASURES}
    limits["claim, 10,000 leases"] = "claim, 100 leases", 1.5
    conclude(timings, limits, warm_up=0, as_json="--json" in sys.argv)


if __name__ == "__main__":
    main()
