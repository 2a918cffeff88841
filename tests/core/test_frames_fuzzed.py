import random
from collections import Counter

from tests.core import fuzz_frames


def test_odd_frames_are_refused_or_carried_out_and_never_raise():
    counts = sum((fuzz_frames.batch(random.Random(seed)) for seed in range(15)), Counter())
    assert len(counts) == 6
    assert min(counts.values()) > 40
