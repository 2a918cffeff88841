import pytest

from tests.simulation import seams


@pytest.fixture
def simulated():
    with seams.installed():
        yield
