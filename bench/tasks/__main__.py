"""Take a plan of 50 tasks to main, once in peace and once under kills, and time single tasks.

    python -m bench.tasks [--seed N] [--only alone|calm|kills] [--keep FOLDER]

Exits 1 if a target is missed. Needs Linux.
"""

import argparse
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bench.ratios import Target, conclude_on
from bench.tasks import plan, timing
from bench.tasks.audit import Audit, has_reason
from bench.tasks.team import BOTS, Team, holds_within, running

MAX_OWN_SECONDS = 2
SINGLES = 20
ROUNDS_OF_KILLS = 3  # in each, every process is killed once
CHECKS_A_KILL = 5  # of about 120
QUIET_SECONDS = 2
STUCK_SECONDS = 90
MAX_RUN_SECONDS = 600


def singly(team: Team) -> Iterator[Target]:
    """Each is after the one before. The first on each machine pays for its host's imports."""
    times = []
    for number in range(SINGLES):
        task = plan.Task(f"p{number:02}", needs=(f"p{number - 1:02}",) * bool(number))
        team.add([task])
        if not holds_within(STUCK_SECONDS, lambda: len(team.events("task_landed")) > len(times)):
            raise SystemExit(f"{task.id} did not land: {team.board()[task.id]}")
        times.append(timing.alone(team, task.id))
        time.sleep(0.5)
    detail = f"median of {SINGLES}; slowest {max(times):.2f} s"
    yield Target("own time", statistics.median(times), "s", MAX_OWN_SECONDS, detail=detail)


def kill_at_random(team: Team, seed: int) -> None:
    """Paced by the work, so that they are spread over the plan however fast the machine is."""
    chance, due = random.Random(seed), 0

    def is_due() -> bool:
        return len(team.notes("passed", "failed")) >= due

    victims = [*team.services, *(("daemon", name) for name in BOTS)]
    for _ in range(ROUNDS_OF_KILLS):
        for kind, name in chance.sample(victims, len(victims)):
            due += CHECKS_A_KILL
            holds_within(10, is_due)
            time.sleep(chance.uniform(0, 1))
            team.note(kind, name)
            if kind == "daemon":
                team.machines[name].kill_daemon()
            else:
                team.services[kind, name].kill()
                team.services[kind, name].start()
    team.await_relay()


def wait_for_rest(team: Team) -> None:
    """The board costs a process, so it is read only when the log is quiet."""
    deadline = time.time() + MAX_RUN_SECONDS
    while time.time() < deadline:
        time.sleep(QUIET_SECONDS / 2)
        quiet = time.time() - team.events("task_")[-1]["at"]
        if quiet > STUCK_SECONDS:
            return
        board = team.board() if quiet > QUIET_SECONDS else {}
        if board and all(x["status"] == "landed" or has_reason(x, board) for x in board.values()):
            return


def whole_plan(team: Team, seed: int, *, kills: bool) -> Iterator[Target]:
    team.add(tasks := plan.seeded(seed))
    if kills:
        kill_at_random(team, seed)
    wait_for_rest(team)
    for name, faults in Audit(team, tasks).faults().items():
        yield Target(name, len(faults), "", 0, detail=" | ".join(faults[:5]))
    statuses = Counter(x["status"] for x in team.board().values())
    others = ", ".join(f"{n} {status}" for status, n in statuses.items() if status != "landed")
    yield Target("tasks landed", statuses["landed"], "", detail=others)
    returns = Counter(x.get("rejection") for x in team.events("task_returned"))
    yield Target("sent back for a conflict", returns["conflict"], "", at_least=1)
    yield Target("sent back for the check", returns["check"], "", at_least=1)
    yield Target("turns", len(team.notes("started")), "")
    first, *_, last = (x["at"] for x in team.events("task_"))
    if kills:
        in_time = [x for x in team.notes("host", "daemon", "lander", "relay") if x.at < last]
        yield Target("kills before the plan ended", len(in_time), "")
    begun = len({x.task for x in team.notes("started")})
    detail = f"{last - first:.0f} s in all, with the agent and the check"
    yield Target("clock time a task", (last - first) / begun, "s", MAX_OWN_SECONDS, detail=detail)
    held, landing = (seconds / begun for seconds in timing.summed(team))
    detail = f"{held:.2f} s with a bot, and {landing:.2f} s in the queue"
    yield Target("own time a task", held + landing, "s", MAX_OWN_SECONDS, detail=detail)


def main() -> None:
    parts = "alone", "calm", "kills"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the clones and logs")
    options, targets = parser.parse_args(), list[Target]()
    for part in [options.only] if options.only else parts:
        with ExitStack() as stack:
            scratch = tempfile.TemporaryDirectory(prefix="knoot-bench-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
            team = stack.enter_context(running((options.keep or folder).resolve() / part))
            is_alone, kills = part == "alone", part == "kills"
            found = singly(team) if is_alone else whole_plan(team, options.seed, kills=kills)
            targets += [replace(x, name=f"{part}: {x.name}") for x in found]
    conclude_on(targets)


if __name__ == "__main__":
    main()
