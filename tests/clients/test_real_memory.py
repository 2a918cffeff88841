"""Memory reaching a real client's model, sealed on the way."""

import pytest

from tests.support.agent_driver import run_claude, run_codex, run_gemini
from tests.support.memory import SEALING, known, remember
from tests.support.mock_model import Call
from tests.support.real_clients import read, set_up, shell, variables
from tests.support.world import eventually

AUTH, FACT = "src/auth.js", "Tokens expire hourly"
PUBLISH = 'knoot remember --name learned "Logins are rate limited"'
AGENTS = {
    "claude": (run_claude, lambda repo: read(repo, AUTH), Call("Bash", {"command": PUBLISH})),
    "codex": (run_codex, lambda _: shell(f"cat {AUTH}"), shell(PUBLISH)),
    "gemini": (
        run_gemini,
        lambda _: Call("read_file", {"file_path": AUTH}),
        Call("run_shell_command", {"command": PUBLISH}),
    ),
}


@pytest.mark.parametrize("agent", AGENTS)
def test_a_fact_reaches_the_model_on_another_machine_and_turns_stale(world, agent):
    _, first, second, third = set_up(world, "ana", "bo", "cy", agents=[agent], **SEALING)
    run_agent, opening, publishing = AGENTS[agent]
    eventually(lambda: [x["state"] for x in first.report("room", "devices")] == ["member"] * 3)
    remember(first, "tokens", FACT, AUTH)

    def after_a_change(_):
        third.session("cy").edit(AUTH)
        return opening(second)

    run = run_agent(second.root, [opening(second), after_a_change, publishing], variables(second))
    assert run.returncode == 0, run.stderr
    stale = f"possibly stale: {AUTH} was changed by cy"
    assert [(FACT in x, stale in x) for x in run.requests[:3]] == [
        (False, False),
        (True, False),
        (True, True),
    ]
    assert "ana@example.com" in run.requests[1]
    assert known(third)["learned"] == "Logins are rate limited"
