"""A clash on another machine reaching a real client's model."""

import pytest

from knoot.wording.conflicts import OPENING
from tests.support.agent_driver import run_claude, run_codex
from tests.support.mock_model import Call
from tests.support.real_clients import set_up, shell, variables
from tests.support.world import eventually

AUTH = "src/auth.js"
AGENTS = {
    "claude": (run_claude, lambda command: Call("Bash", {"command": command})),
    "codex": (run_codex, shell),
}


@pytest.mark.parametrize("agent", AGENTS)
def test_the_model_hears_of_a_clash_once_and_can_list_it(world, agent):
    _, ours, theirs = set_up(world, "ana", "bo", agents=[agent])
    run_agent, command = AGENTS[agent]
    theirs.git("switch", "-qc", "tokens")
    ours.write(AUTH, "ours\n")

    def after_their_edit(_):
        theirs.session("bo").edit(AUTH)
        eventually(lambda: ours.report("conflicts"))
        return command("ls")

    steps = [command("ls"), after_their_edit, command("knoot conflicts")]
    run = run_agent(ours.root, steps, variables(ours))
    assert run.returncode == 0, run.stderr
    assert ["".join(x.strings()).count(OPENING) for x in run.requests] == [0, 0, 1, 1]
    assert "With bo on branch tokens, on another machine" in run.requests[-1]
