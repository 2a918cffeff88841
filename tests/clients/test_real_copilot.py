"""The real Copilot CLI. Only the model is scripted."""

import pytest

from tests.support.agent_driver import run_copilot
from tests.support.mock_model import Call, Say
from tests.support.real_clients import OTHER, assert_takes_part, patch, set_up, variables
from tests.support.world import FILES


def edit(path, text):
    return Call("edit", {"path": path, "old_str": FILES[path], "new_str": f"{text}\n"})


def bash(command):
    return Call("bash", {"command": command, "description": "Run it"})


@pytest.mark.parametrize(
    ("agent", "model", "edit"),
    [("copilot", "gpt-5.4", patch), ("claude", "claude-sonnet-4.5", edit)],
    ids=["its own hooks", "claude's hooks"],
)
def test_it_takes_part(world, agent, model, edit):
    """It ends its turn waiting for a file, which is when Claude Code's waking hook would stay."""
    team, repo = set_up(world, "ana", agents=[agent])

    def run(script):
        return run_copilot(repo.root, script, variables(repo, wake="on"), model=model)

    assert_takes_part(team, repo, "copilot", run, edit=edit, bash=bash, release="knoot-release")


def test_with_both_sets_of_hooks_it_keeps_its_subagents_file_while_mail_keeps_it_going(world):
    team, repo = set_up(world, "ana", agents=["claude", "copilot"])
    peer, held = repo.session("peer"), []
    peer.start()

    def task(name):
        given = {"agent_type": "general-purpose", "mode": "sync", "prompt": "Go on"}
        return Call("task", given | {"name": name, "description": name})

    script = [task("child"), task("grandchild"), edit(OTHER, "x"), Say(), Say()]
    script += [lambda _: peer.knoot("msg", "ana", "PEER-WORDS") and Say()]
    script += [lambda _: held.append(repo.held()) or Say()]
    requests = run_copilot(repo.root, script, variables(repo)).requests
    assert ["\n".join(x.strings()).count("PEER-WORDS") for x in requests[5:]] == [0, 1]
    assert held == [{"peer": [], "ana": [OTHER]}]
    assert "PEER-WORDS" not in str(team.events("intent_declared"))
    assert repo.held() == {"peer": []}
