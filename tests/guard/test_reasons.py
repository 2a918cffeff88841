"""A write that is logged late still has the intent under which it was made."""

import pytest

from tests.support.session import edit_call
from tests.support.world import eventually

AUTH = "src/auth.js"


@pytest.mark.parametrize("command", ["", f"echo new > {AUTH}", "./generate"])
def test_an_interrupted_calls_write_does_not_get_the_next_prompt(team, repo, ash, command):
    ash.prompt("Add token refresh")
    ash.hook("PreToolUse", **(ash.shell_call(command) if command else edit_call(AUTH)))
    repo.write(AUTH, "new\n")
    ash.prompt("Update the docs")
    ash.stop()
    writes = eventually(lambda: team.events("file_written"))
    assert {write["intent"] for write in writes} == {"Add token refresh"}
