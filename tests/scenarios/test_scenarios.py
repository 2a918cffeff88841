"""What agents and people are told, word for word. `TESTS_RECORD=1` records it afresh."""

import difflib
import os
from pathlib import Path

import pytest

from tests.scenarios.runner import play

SCENARIOS = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * (path.stem == "mcp_tools"))
    for path in sorted(Path(__file__).parent.glob("*.txt"))
]


@pytest.mark.parametrize("path", SCENARIOS)
def test_what_is_said_is_what_was_recorded(request, path):
    team = request.getfixturevalue("sealed" if path.name.startswith("sealed") else "team")
    recorded = path.read_text("utf-8")
    played = play(recorded, team)
    if os.environ.get("TESTS_RECORD"):
        path.write_text(played, "utf-8")
    elif played != recorded:
        lines = recorded.splitlines(), played.splitlines()
        diff = difflib.unified_diff(*lines, path.name, "now", lineterm="")
        pytest.fail("\n".join([*diff, "If that is meant, run again with TESTS_RECORD=1."]), False)
