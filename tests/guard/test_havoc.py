"""A few of the cases that `make havoc` runs by the thousand."""

from collections import Counter

import pytest

from tests.guard.havoc import Arena

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seeds", [range(40), range(40, 80)], ids=["first", "second"])
def test_work_is_still_there_or_is_rescued_and_a_lone_session_is_never_refused(world, relay, seeds):
    arena = Arena(world, relay)
    outcomes = Counter(outcome for seed in seeds for outcome in arena.run(seed))
    assert all(outcomes[x] for x in ("lone", "rescued")), outcomes
    assert outcomes["refused"] + outcomes["refused once"], outcomes
