"""Run the relay and its daemons under seeded faults. See docs/development/simulation.md."""

import argparse
import gc
import multiprocessing
import os
import sys
import time
import traceback

from tests.simulation import seams
from tests.simulation.schedule import Schedule
from tests.simulation.team_schedule import TeamSchedule

BATCH = 100
TEAM_EVERY = 5  # a schedule with bots takes several times as long as one without


def schedule_of(seed):
    return (Schedule if (seed + 1) % TEAM_EVERY else TeamSchedule)(seed)


def failure_of(schedule):
    try:
        schedule.run()
    except Exception as error:
        return error
    return None


def report(seed, error):
    return f'Seed {seed} failed: {error}\nReplay it with: make simulate ARGS="--replay {seed}"'


def replay(seed):
    schedule = schedule_of(seed)
    with seams.installed():
        failure = failure_of(schedule)
    print(schedule.story())
    print("".join(traceback.format_exception(failure)) if failure else f"Seed {seed} passed.")
    return 1 if failure else 0


def _run_batch(seeds):
    with seams.installed():
        for seed in seeds:
            if failure := failure_of(schedule_of(seed)):
                return 0, report(seed, failure)
    return len(seeds), None


def search(seeds, jobs):
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    if jobs == 1:
        return _tally(map(_run_batch, batches))
    with multiprocessing.Pool(jobs) as pool:
        return _tally(pool.imap(_run_batch, batches))


def _tally(results):
    passed, began = 0, time.monotonic()
    for count, failure in results:
        if failure:
            print(failure)
            return 1
        passed += count
        if passed % (10 * BATCH) == 0:
            print(f"{passed:,} so far", file=sys.stderr)
    print(f"{passed:,} schedules passed in {time.monotonic() - began:.0f} s.")
    return 0


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--schedules", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="default: all cores")
    parser.add_argument("--replay", type=int, metavar="SEED", help="print all that happens in one")
    options = parser.parse_args(arguments)
    if options.replay is not None:
        return replay(options.replay)
    return search(range(options.first, options.first + options.schedules), options.jobs)


if __name__ == "__main__":
    gc.freeze()  # or each full collection walks all that the imports made
    sys.exit(main())
