import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.web import Person


@pytest.fixture
def owner(team):
    """Signed in by a link made from the owner's key."""
    return Person(team.relay).enter_with(team.key)


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH; .ci/run installs it")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def axe():
    """The source of axe-core, which npm installs beside the agent CLIs."""
    source = Path(os.environ.get("TESTS_AGENT_BIN", "none")).parent / "axe-core/axe.min.js"
    if not source.is_file():
        pytest.skip("needs axe-core from npm; .ci/run installs it")
    return source.read_text()
