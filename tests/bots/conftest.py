import pytest

from tests.support.bots import Farm


@pytest.fixture
def farm(world, repo):
    repo.held()  # or a host would start the daemon, as a process
    return Farm(world, repo)
