import os
import subprocess
import sys
from pathlib import Path

import pytest

from knoot.core import mail
from tests.simulation.__main__ import failure_of, main, report
from tests.simulation.faults import FAULTS
from tests.simulation.schedule import Schedule

pytestmark = pytest.mark.slow

STORIES = """
from tests.simulation import seams
from tests.simulation.schedule import Schedule
with seams.installed():
    print([Schedule(seed).run().digest() for seed in range(20)])
"""


def test_the_promises_hold_through_every_kind_of_fault(simulated):
    stories = ""
    for seed in range(200):
        failure = failure_of(schedule := Schedule(seed))
        assert failure is None, report(seed, failure)
        stories += schedule.story()
    # A run in which nothing happens would pass too.
    rare = "claim_denied", "double_claim", '"lapsed"', '"silent"', "task_done", '"was_taken"'
    for sign in [*(fault.__name__ for fault in FAULTS), *rare, "relay1 starts"]:
        assert sign in stories


def test_a_seed_gives_the_same_run_in_any_process_and_any_order(simulated):
    here = [Schedule(seed).run().digest() for seed in reversed(range(20))][::-1]
    hash_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    there = subprocess.check_output(
        [sys.executable, "-c", STORIES],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        text=True,
    )
    assert there.strip() == str(here)
    assert len(set(here)) == len(here)


def test_a_failure_prints_its_seed_and_the_command_that_replays_it(monkeypatch, capsys):
    with monkeypatch.context() as planted:
        planted.setattr(mail, "deliver", lambda *letter: None)
        assert main(["--schedules", "100", "--jobs", "1"]) == 1
        verdict, advice = capsys.readouterr().out.splitlines()
        _, seed, _, detail = verdict.split(" ", 3)
        assert advice == f'Replay it with: make simulate ARGS="--replay {seed}"'
        assert main(["--replay", seed]) == 1
        assert detail in capsys.readouterr().out
    assert main(["--replay", seed]) == 0
