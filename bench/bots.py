"""Weigh a host of 50 idle bots against a host of one, and time a message's way to a wake.

    python -m bench.bots [--samples N] [--json]

Exits 1 if a target is missed. Needs Linux.
"""

import argparse
import json
import os
import select
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.rig import MACHINE, SCRIPTS, Rig, resident_mb, running
from knoot.api.chat import Say, StopTurn
from knoot.api.client import Client
from knoot.api.status import GetStatus
from knoot.bots import config

BOTS = 50
MAX_ADDED_MB = 10
MAX_WAKE_MS = 100


def children(pid: int) -> list[str]:
    return subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()


@contextmanager
def hosting(rig: Rig, number: int, fifo: Path) -> Iterator[tuple[int, float]]:
    """Yields the host's process, and the megabytes of it and the daemon together."""
    # An agent that says that it has started, and then waits to be stopped.
    agent = shlex.join(["sh", "-c", f"echo > {shlex.quote(str(fifo))}; exec cat >/dev/null"])
    names = (f"bot{index}" for index in range(number))
    config.save({x: config.Bot(name=x, workspace=str(rig.repo), command=agent) for x in names})
    command = [str(SCRIPTS / "knoot"), "bot", "run", "--daemon"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as host:
        try:
            while rig.knoot("who").count("can be woken") < number:
                if host.poll() is not None:
                    sys.exit("the host did not start")
            daemon = Client().call(GetStatus()).pid
            yield host.pid, resident_mb(host.pid) + resident_mb(daemon)
        finally:
            host.terminate()


def time_wake(name: str, fifo: int) -> float:
    """From handing the message to the daemon until the agent's process is running."""
    began = time.perf_counter()
    Client().call(Say(f"@{name} hello"))
    if not select.select([fifo], [], [], 10)[0]:
        sys.exit(f"{name} did not wake")
    seconds = time.perf_counter() - began
    os.read(fifo, 1)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--samples", type=int, default=BOTS, choices=range(2, BOTS + 1), metavar="N"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with running() as rig:
        os.environ.clear()
        os.environ.update(rig.environment)
        os.chdir(rig.repo)
        os.mkfifo(path := rig.folder / "fifo")
        fifo, wakes = os.open(path, os.O_RDWR), []
        with hosting(rig, 1, path) as (_, one):
            pass
        with hosting(rig, BOTS, path) as (host, many):
            started = len(children(host))
            for index in range(options.samples):
                wakes.append(time_wake(f"bot{index}", fifo) * 1000)
                Client().call(StopTurn(f"bot{index}"))
                while children(host):
                    time.sleep(0.05)
    figures = {
        "one_bot_mb": one,
        "added_mb": many - one,
        "children": started,
        "wake_median_ms": statistics.median(wakes),
        "wake_slowest_ms": max(wakes),
    }
    lines = [MACHINE, *(f"{name:18}{value:8.1f}" for name, value in figures.items())]
    print(json.dumps(figures, indent=2) if options.json else "\n".join(lines))
    sys.exit(bool(started) or many - one >= MAX_ADDED_MB or statistics.median(wakes) >= MAX_WAKE_MS)


if __name__ == "__main__":
    main()
