"""Time a relay's stop with streams open, and what replication loses when its host vanishes.

    python -m bench.operating

It needs `litestream` and `weed`, as the tests do. Exits 1 if a target is missed.
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from bench.ratios import Target, conclude_on
from tests.support.programs import program
from tests.support.socket_client import ANNOUNCE, Client, claim
from tests.support.storage import Storage, lose_the_host, report
from tests.support.web import Person
from tests.support.world import Team, World, eventually

ROUNDS = 3
SOCKETS, PAGES = 200, 20


def replicating_team(world: World, storage: Storage) -> Team:
    relay = world.relay(world.place("host") / "relay.db", **storage.settings())
    eventually(lambda: report(relay)["synced"], seconds=60)
    return world.team(relay)


def seconds_to_stop(team: Team) -> float:
    with ExitStack() as streams:
        for number in range(SOCKETS):
            Client(streams, team, f"m{number}")
        viewer = Person(team.relay).enter_with(team.key)
        pages = [
            streams.enter_context(viewer.stream(f"/app/repos/{team.repo_id}/live"))
            for _ in range(PAGES)
        ]
        for page in pages:
            next(page)
        began = time.monotonic()
        team.relay.stop()
        seconds = time.monotonic() - began
    if team.relay.records()[-1]["message"] != "knoot relay has stopped":
        sys.exit("the relay was ended by its deadline, and not cleanly")
    return seconds


def seconds_lost(team: Team) -> float:
    """From the last claim that is restored to the moment of the loss."""
    client, acknowledged = Client(team.world, team), {}
    client.ask(ANNOUNCE)
    end = time.monotonic() + random.uniform(12, 17)
    while time.monotonic() < end:
        [event] = client.ask(claim(f"file{len(acknowledged)}"))["events"]
        acknowledged[event["seq"]] = time.monotonic()
        time.sleep(0.01)
    lost_at = time.monotonic()
    lose_the_host(relay := team.relay)
    relay.admin("restore", "--replica", **relay.variables)
    relay.start()
    return lost_at - acknowledged[team.events()[-1]["seq"]]


MEASURES: dict[str, tuple[Callable[[Team], float], float]] = {
    "stop": (seconds_to_stop, 5),
    "lost with the host": (seconds_lost, 10),
}


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="knoot-bench-") as folder, World(Path(folder)) as world:
        world.path.append(Path(program("litestream")).parent)
        storage, results = Storage(world), []
        for name, (measure, limit) in MEASURES.items():
            worst = max(measure(replicating_team(world, storage)) for _ in range(ROUNDS))
            results.append(Target(name, worst, "s", limit, detail=f"the worst of {ROUNDS}"))
    conclude_on(results)


if __name__ == "__main__":
    main()
