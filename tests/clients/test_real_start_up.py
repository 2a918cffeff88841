"""What the real clients do to knoot's hooks and MCP server as they start them."""

import json
import os

import pytest

from tests.support.agent_driver import run_codex, run_gemini
from tests.support.mock_model import Call
from tests.support.real_clients import set_up, variables
from tests.support.world import SCRIPTS

AUTH = "src/auth.js"


@pytest.mark.parametrize("reason", ["its settings", "GitHub Actions"])
def test_gemini_gets_a_key_from_the_environment_to_knoot_though_it_redacts(world, reason):
    team, peer, repo = set_up(world, "peer", "ci", agents=["gemini"])
    repo.knoot("down")
    (repo.machine.home / "keys.json").unlink()
    peer.session("peer").edit(AUTH)
    given = variables(repo) | {
        "KNOOT_TOKEN": team.keys["ci"]["token"],
        "KNOOT_RELAY_URL": team.relay.http,
    }
    # Pasted into the hook's command, this would end its quotes.
    given["PATH"] += f'{os.pathsep}/opt/5" disks'
    if reason == "GitHub Actions":
        given["GITHUB_SHA"] = "0" * 40
    else:
        file = repo.root / ".gemini/settings.json"
        redacting = {"security": {"environmentVariableRedaction": {"enabled": True}}}
        file.write_text(json.dumps(json.loads(file.read_text()) | redacting))

    write = Call("write_file", {"file_path": str(repo.root / AUTH), "content": "mine\n"})
    tasks = Call("mcp_knoot_tasks", {"action": "add", "tasks": [{"title": "From CI"}]})
    run = run_gemini(repo.root, [write, tasks], given)
    assert run.saw("held by peer") and (repo.root / AUTH).read_text() == "auth\n"
    assert "From CI" in peer.knoot("task", "ls").stdout
    assert not run.saw(given["KNOOT_TOKEN"])


def test_codex_has_the_tools_in_its_first_turn_though_the_server_is_slow(world):
    _, repo = set_up(world, "ana")
    slow = world.place("slow") / "knoot"
    slow.write_text(f'#!/bin/sh\nsleep 2\nexec "{SCRIPTS}/knoot" "$@"\n')
    slow.chmod(0o755)
    given = variables(repo)
    given["PATH"] = f"{slow.parent}{os.pathsep}{given['PATH']}"
    add = Call("tasks", {"action": "add", "tasks": [{"title": "At once"}]}, "mcp__knoot")
    run_codex(repo.root, [add], given)
    assert "At once" in repo.knoot("task", "ls").stdout
