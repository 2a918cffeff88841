import os
import subprocess
import sys
from pathlib import Path

import pytest

from knoot.core import mail
from tests.simulation import faults, team_faults
from tests.simulation.__main__ import failure_of, main, report, schedule_of

pytestmark = pytest.mark.slow

STORIES = """
from tests.simulation import seams
from tests.simulation.__main__ import schedule_of
with seams.installed():
    print([schedule_of(seed).run().digest() for seed in range(20)])
"""


def test_the_promises_hold_through_every_kind_of_fault(simulated):
    stories = ""
    for seed in range(200):
        failure = failure_of(schedule := schedule_of(seed))
        assert failure is None, report(seed, failure)
        stories += schedule.story()
    # A run in which nothing happens would pass too.
    rare = "claim_denied", "double_claim", '"lapsed"', '"silent"', "task_done", '"was_taken"'
    of_teams = "task_in_review", "task_returned", "task_landed", "ticket_passed", "ask_finished"
    kinds = [fault.__name__ for fault in [*faults.FAULTS, *team_faults.FAULTS]]
    for sign in [*kinds, *rare, *of_teams, *team_faults.STAGES, "relay1 starts"]:
        assert sign in stories


def test_a_seed_gives_the_same_run_in_any_process_and_any_order(simulated):
    here = [schedule_of(seed).run().digest() for seed in reversed(range(20))][::-1]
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
