import pytest

from tests.simulation import seams


@pytest.fixture(autouse=True)
def _alone(threaded_relays):
    """The seams are the whole process's, and would break the timers of a relay that is a thread."""
    threaded_relays.close()


@pytest.fixture
def simulated():
    with seams.installed():
        yield
