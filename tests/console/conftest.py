import os
from pathlib import Path

import pytest

from tests.support.web import Person


@pytest.fixture
def owner(team):
    """Signed in by a link made from the owner's key."""
    return Person(team.relay).enter_with(team.key)


@pytest.fixture
def axe():
    """The source of axe-core, which npm installs beside the agent CLIs."""
    source = Path(os.environ.get("TESTS_AGENT_BIN", "none")).parent / "axe-core/axe.min.js"
    if not source.is_file():
        pytest.skip("needs axe-core from npm; .ci/run installs it")
    return source.read_text()
