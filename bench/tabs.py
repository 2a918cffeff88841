"""Open 200 tabs on a repository that has 100 events a second, and time another team's claim.

    python -m bench.tabs [--tabs N] [--rounds N] [--seconds N]

Each round times the claim on the idle relay, beside the busy repository, and beside its tabs too.
Marked events are timed from their sending to each tab of the repository's page. The tabs read
bytes, so a browser's drawing is not counted. Exits 1 if a target is missed.
"""

import argparse
import asyncio
import itertools
import math
import multiprocessing
import random
import statistics
import sys
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import uvloop

from bench import busy_team, open_tabs
from bench import wire_rig as rig
from bench.busy_team import EVENTS_A_SECOND, MARKED_FOLDER, MARKER, REPO, Hold
from bench.ratios import Target, conclude_on
from bench.wire_rig import Server

T = TypeVar("T")

SAMPLE_EVERY_SECONDS = 0.05
SETTLING_SECONDS = 3  # and how long the last mark has to arrive
MAIN_PAGE = f"/app/repos/{REPO}"
# Of every 40 tabs. Each filter lets the marked events through.
PAGES = {
    MAIN_PAGE: 27,
    f"/app/board?repo={REPO}": 3,
    f"/app/chat?repo={REPO}": 3,
    "/app/needs": 2,
    "/app/repos": 2,
    f"{MAIN_PAGE}?person={MARKER}": 1,
    f"{MAIN_PAGE}?type=claim_acquired": 1,
    f"{MAIN_PAGE}?path={MARKED_FOLDER}": 1,
}


@dataclass
class Phase:
    """Summed over the rounds."""

    claims: list[float] = field(default_factory=list)
    seconds: float = 0
    events: int = 0
    loop: float = 0  # these are seconds of the relay's processor time
    threads: float = 0

    @property
    def median(self) -> float:
        return statistics.median(self.claims)

    def __str__(self) -> str:
        times = (
            self.median,
            statistics.quantiles(self.claims, n=20)[-1],
            statistics.mean(self.claims),
        )
        claim = "median {:.2f}, p95 {:.2f}, mean {:.2f} ms".format(*(x * 1000 for x in times))
        loop, threads = self.loop / self.seconds, self.threads / self.seconds
        share = f"{loop:.0%} of a core in its event loop, and {threads:.0%} in other threads"
        return f"{claim}; {self.events / self.seconds:.0f} events a second; the relay uses {share}"


@contextmanager
def apart(work: Callable[[Hold], Coroutine[Any, Any, T]]) -> Iterator[Callable[[], T]]:
    """In a process of its own. Yields once it is under way, with a call that ends it."""
    ours, theirs = multiprocessing.Pipe()

    async def hold() -> None:
        theirs.send(None)
        await asyncio.to_thread(theirs.recv)

    def receive() -> Any:
        try:
            return ours.recv()
        except EOFError:
            sys.exit("the load ended early")

    def finish() -> T:
        ours.send(None)
        result: T = receive()
        return result

    def run() -> None:
        ours.close()  # so that it ends if this program is killed
        theirs.send(uvloop.run(work(hold)))

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    theirs.close()
    try:
        receive()
        yield finish
    finally:
        process.kill()
        process.join()


async def claim_times(relay: Server, key: str, seconds: float) -> list[float]:
    """By the clock, and anywhere in each interval, so as not to keep step with a timer."""
    socket = await rig.join(relay, key, "quiet")
    times, began = [], time.perf_counter()
    for number in range(round(seconds / SAMPLE_EVERY_SECONDS)):
        due = began + (number + random.random()) * SAMPLE_EVERY_SECONDS
        wait = due - time.perf_counter()
        await asyncio.sleep(max(0, wait))
        times.append(await rig.time_claim(socket) + max(0, -wait))
    await rig.ask(socket, {"type": "end", "session": "s"})
    await rig.close(socket)
    return times


def measure(relay: Server, tabs: int, rounds: int, seconds: float) -> list[Target]:
    quiet_key, keys = relay.new_team(), busy_team.furnish(relay)
    cookies = [open_tabs.sign_in(relay, key) for key in keys]
    pages = [page for page, count in PAGES.items() for _ in range(count)]
    pages = random.Random(0).sample(pages * math.ceil(tabs / len(pages)), tabs)
    wanted = list(zip(itertools.cycle(cookies), pages))
    alone, busy, watched = Phase(), Phase(), Phase()
    delays: list[float] = []
    ended, received = 0, 0.0

    def sample(phase: Phase) -> tuple[float, float]:
        """Returns when it began and ended."""
        time.sleep(SETTLING_SECONDS)
        head, used, began = busy_team.head(relay, keys[0]), relay.busy_seconds(), time.monotonic()
        phase.claims += uvloop.run(claim_times(relay, quiet_key, seconds))
        (loop, threads), end = relay.busy_seconds(), time.monotonic()
        phase.events += busy_team.head(relay, keys[0]) - head
        phase.seconds += end - began
        phase.loop += loop - used[0]
        phase.threads += threads - used[1]
        return began, end

    for _ in range(rounds):
        sample(alone)
        with apart(partial(busy_team.work, relay, keys)) as stop_working:
            sample(busy)
            with apart(partial(open_tabs.follow, relay, wanted)) as close_tabs:
                began, end = sample(watched)
                time.sleep(SETTLING_SECONDS)
                results = close_tabs()
            marks = [x for x in stop_working() if began <= x / 1e9 <= end]
        ended += sum(x.has_ended for x in results)
        received += sum(x.bytes_a_second for x in results)
        for tab in (x for x in results if x.page.startswith(MAIN_PAGE)):
            delays += [tab.shown.get(mark, math.inf) - mark / 1e9 for mark in marks]

    print(f"alone:     {alone}\nno tabs:   {busy}\nwith tabs: {watched}")
    print(f"the tabs read {received / rounds / 1e6:.1f} MB a second", end="; ")
    print(f"the relay's peak was {relay.peak_megabytes():.0f} MB")
    shown = f"median {statistics.median(delays):.2f} s; {delays.count(math.inf):,} of "
    shown += f"{len(delays):,} never came"
    rate = min(x.events / x.seconds for x in (busy, watched))
    return [
        Target(
            f"a claim beside {tabs} tabs, against alone", watched.median / alone.median, "x", 1.5
        ),
        Target("the same, against no tabs", watched.median / busy.median, "x"),
        Target("an event to a tab, slowest", max(delays), "s", 1, detail=shown),
        Target("events a second", rate, "", at_least=EVENTS_A_SECOND * 0.97),
        Target("tabs that lost their stream", ended, "", 0),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tabs", type=int, default=200, metavar="N")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    parser.add_argument("--seconds", type=float, default=10, metavar="N", help="of each timing")
    options = parser.parse_args()
    with rig.relay() as relay:
        results = measure(relay, options.tabs, options.rounds, options.seconds)
    conclude_on(results)


if __name__ == "__main__":
    main()
