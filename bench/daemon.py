"""Weigh an idle daemon, and time its cold start and `knoot who`.

    python -m bench.daemon [--samples N] [--idle SECONDS] [--json]

Exits 1 if a target is missed. Needs Linux.
"""

import argparse
import os
import signal
import statistics
import sys
import time
from pathlib import Path

from bench.ratios import conclude_figures
from bench.rig import HOOK, SCRIPTS, Rig, resident_mb, running
from knoot.daemon.upkeep import QUIET_SECONDS

SESSIONS, FILES_EACH = 5, 4
HELD = "src/module/0-0.py"
WARM_UP = 3
# `top` shows tenths of a percent, so less than half of one reads as none.
LIMITS = {"idle_mb": 60, "idle_cpu_percent": 0.05, "cold_start_ms": 500, "who_ratio": 1.5}


def daemon_of(rig: Rig) -> int:
    return int((rig.folder / "home/daemon.lock").read_text().split()[0])


def cpu_seconds(pid: int) -> float:
    """Of all its threads, to the nanosecond: /proc/PID/stat counts in hundredths of a second."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def populate(rig: Rig) -> None:
    """An idle daemon still follows the branches and files of those who have worked."""
    rig.git("add", "-A")
    rig.git("commit", "-q", "-m", "start")
    rig.knoot("remember", "--name", "tests", "Run them with make test")
    for session in range(SESSIONS):
        for path in (f"src/module/{session}-{number}.py" for number in range(FILES_EACH)):
            rig.spawn(HOOK, rig.payload(path, f"session{session}"))
            (rig.repo / path).write_text("changed\n")
            rig.spawn(HOOK, rig.payload(path, f"session{session}", "PostToolUse"))


def idle(rig: Rig, seconds: float) -> dict[str, float]:
    daemon = daemon_of(rig)
    time.sleep(QUIET_SECONDS + 2)
    before = cpu_seconds(daemon)
    time.sleep(seconds)
    share = (cpu_seconds(daemon) - before) / seconds
    return {"idle_mb": resident_mb(daemon), "idle_cpu_percent": 100 * share}


def who(rig: Rig, samples: int) -> dict[str, float]:
    ours, typer = [], []
    for _ in range(WARM_UP + samples):
        typer.append(rig.spawn([sys.executable, "-c", "import typer"], b"")[0])
        seconds, output = rig.spawn([str(SCRIPTS / "knoot"), "who"], b"")
        if output.count(b" left") != SESSIONS * FILES_EACH:
            sys.exit(f"expected every lease, got {output!r}")
        ours.append(seconds)
    who_ms, typer_ms = (statistics.median(times[WARM_UP:]) * 1000 for times in (ours, typer))
    return {"import_typer_ms": typer_ms, "who_ms": who_ms, "who_ratio": who_ms / typer_ms}


def cold_start(rig: Rig) -> float:
    """From a hook that finds no daemon until it has printed the relay's refusal."""
    os.kill(daemon_of(rig), signal.SIGKILL)
    time.sleep(0.2)  # for its lock to be free
    seconds, output = rig.spawn(HOOK, rig.payload(HELD, "rival"))
    if b'"deny"' not in output or b"systemMessage" in output:
        sys.exit(f"expected a refusal by the relay, got {output!r}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=40)
    parser.add_argument("--idle", type=float, default=60, metavar="SECONDS")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with running() as rig:
        os.chdir(rig.repo)
        populate(rig)
        figures = idle(rig, options.idle) | who(rig, options.samples)
        starts = [cold_start(rig) * 1000 for _ in range(options.samples)]
        figures |= {"cold_start_ms": statistics.median(starts), "slowest_start_ms": max(starts)}
        rig.log()  # which fails if the daemon ever lost the relay
    conclude_figures(figures, LIMITS, as_json=options.json)


if __name__ == "__main__":
    main()
