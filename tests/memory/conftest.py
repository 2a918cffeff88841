import pytest


@pytest.fixture
def sealed(world, sealing_relay):
    """A team on a relay that seals."""
    return world.team(sealing_relay)
