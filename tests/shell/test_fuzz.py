import pytest

from tests.shell.fuzz import fuzz

pytestmark = pytest.mark.slow


def test_mangled_commands_never_make_the_analyser_raise():
    counts = fuzz(seed=0, rounds=4_000)
    assert min(counts["read whole"], counts["read in part"]) > 500
