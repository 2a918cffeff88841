"""Bots on the real ACP adapters. Only the model is scripted."""

import pytest

from knoot.agents import codex
from knoot.agents.clients import CODEX
from knoot.core.events import snake_case
from tests.support.agent_driver import claude_env, codex_env, gemini_env, require_offline
from tests.support.bots import Farm, replies, say
from tests.support.mock_model import Call, MockModel, Say
from tests.support.real_clients import patch, read, set_up, write
from tests.support.world import FILES, SCRIPTS, eventually

AUTH = "src/auth.js"


def trust_our_hooks(home, repo):
    """What Codex stores once a person has approved them."""
    with open(home / ".codex/config.toml", "a") as config:
        for event in CODEX.moments:
            key = f"{repo.root / CODEX.hooks_file}:{snake_case(event)}:0:0"
            config.write(f'[hooks.state."{key}"]\ntrusted_hash = "{codex._hash(event)}"\n')


def environment(agent, home, url, repo):
    if agent == "codex":
        variables = codex_env(home, url, repo.root)
        trust_our_hooks(home, repo)
    else:
        variables = {"claude": claude_env, "gemini": gemini_env}[agent](home, url)
    return variables | {"PATH": repo.machine.env["PATH"], "GEMINI_MODEL": "gemini-2.5-pro"}


def slow_down_the_mcp_server(world):
    """As a busy machine does. Codex leaves out the tools of one that takes over a second."""
    knoot = world.place("slow") / "knoot"
    knoot.write_text(f'#!/bin/sh\n[ "$1" != mcp ] || sleep 3\nexec "{SCRIPTS}/knoot" "$@"\n')
    knoot.chmod(0o755)
    world.path.insert(0, knoot.parent)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_bot_edits_under_a_lease_and_picks_up_where_it_left_off(world, agent):
    require_offline()
    slow_down_the_mcp_server(world)
    team, repo, guest = set_up(world, "ana", "gus")
    farm, refusals = Farm(world, repo), []
    for name in ("fixer", "other"):
        repo.knoot("bot", "add", name, "--agent", agent, "--allow", "edit")
    repo.knoot("bot", "guest", "fixer", "gus@example.com")
    edit = (
        [read(repo, AUTH), write(repo, AUTH, "new")] if agent == "claude" else [patch(AUTH, "new")]
    )
    asking = Call("mcp__knoot__who", {}) if agent == "claude" else Call("who", {}, "mcp__knoot")

    def meanwhile(_):
        refusals.append(repo.session("peer").claim(AUTH).refusal)
        return Say("Fixed")

    with MockModel([*edit, Say("I may not"), *edit, asking, meanwhile]) as model:
        variables = environment(agent, world.place("home"), model.url, repo)
        host = farm.host("--daemon", bots=2, **variables)
        assert replies(team, say(guest, "@fixer edit it"), seconds=90) == [("fixer", "I may not")]
        assert "This turn is a guest's" in model.requests[-1]
        assert (repo.root / AUTH).read_text() == FILES[AUTH]

        thread = say(repo, "Please fix the login")
        assert replies(team, thread, seconds=90) == [("fixer", "Fixed")]
        assert "held by fixer" in refusals[0]
        assert "other  main" in model.requests[-1]
        assert (repo.root / AUTH).read_text() == "new\n"
        assert "other | working" not in farm.said

        host.kill()
        eventually(lambda: "fixer" not in repo.held())
        farm.host("--daemon", bots=2, **variables)

        def next_request(number):
            say(repo, "@fixer and now?", thread)
            replies(team, thread, number, seconds=90)
            return model.requests[-1]

        resumed = next_request(2)
        assert ("other  main" in resumed, "Recap of" in resumed) == (True, False)
        repo.knoot("bot", "add", "fixer", "--workspace", "src")
        moved = next_request(3)
        assert ("other  main" in moved, "Recap of" in moved, "fix the login" in moved) == (
            False,
            True,
            True,
        )
    assert [x["handle"] for x in team.events("session_started")].count("ana") == 0


def test_gemini_answers_as_a_bot(world):
    require_offline()
    team, repo = set_up(world, "ana", agents=["gemini"])
    repo.knoot("bot", "add", "gem", "--agent", "gemini", "--allow", "edit")
    with MockModel(
        [Call("write_file", {"file_path": AUTH, "content": "new\n"}), Say("Done")]
    ) as model:
        Farm(world, repo).host(
            bots=1, **environment("gemini", world.place("home"), model.url, repo)
        )
        assert replies(team, say(repo, "Fix it"), seconds=90) == [("gem", "Done")]
    assert [(x["handle"], x["path"]) for x in team.events("claim_acquired")] == [("gem", AUTH)]
