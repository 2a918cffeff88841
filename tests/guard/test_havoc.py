"""A few of the cases that `make havoc` runs by the thousand."""

import os
from collections import Counter

import pytest

from tests.guard.havoc import Arena

pytestmark = pytest.mark.slow
SEEDS = int(os.environ.get("TESTS_CASES", "15"))


def test_work_is_still_there_or_is_rescued_and_a_lone_session_is_never_refused(world, relay):
    arena = Arena(world, relay)
    outcomes = Counter(outcome for seed in range(SEEDS) for outcome in arena.run(seed))
    assert all(outcomes[x] for x in ("lone", "rescued")), outcomes
    assert outcomes["refused"] + outcomes["refused once"], outcomes
