import pytest

from tests.support.bots import Farm


@pytest.fixture
def farm(world, repo):
    return Farm(world, repo)
