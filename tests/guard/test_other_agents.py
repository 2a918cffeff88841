"""Gemini CLI, and any agent that is wired up by hand."""

import json
import re
from pathlib import Path

AUTH, OTHER = "src/auth.js", "src/other.js"
SETTINGS = ".gemini/settings.json"


def call(name, **given):
    return {"tool_name": name, "tool_input": given}


def test_init_adds_and_removes_gemini_only_when_asked(world):
    repo = world.repository(world.machine())
    repo.knoot("init")
    assert not (repo.root / SETTINGS).exists()
    repo.write(SETTINGS, own := json.dumps({"hooks": {"disabled": ["x"]}, "ui": {}}, indent=2))
    repo.knoot("init", "--agent", "gemini")
    hooks = json.loads((repo.root / SETTINGS).read_text())["hooks"]
    assert hooks["BeforeTool"][0]["hooks"][0]["timeout"] == 3000
    assert "Gemini CLI" in repo.report("status", status=None)["checks"][2]["detail"]
    repo.knoot("init", "--remove")
    assert (repo.root / SETTINGS).read_text() == own


def test_gemini_is_refused_in_its_own_shape_and_told_after_the_tool(repo, ash):
    gem = repo.session("gem", "gemini")
    gem.hook("AfterTool", **call("read_file", file_path=AUTH))
    ash.edit(AUTH)
    removal = call("run_shell_command", command="rm auth.js", dir_path="src")
    assert "held by ash" in gem.hook("BeforeTool", **removal).refusal
    write = call("write_file", file_path=OTHER)
    assert not gem.hook("BeforeTool", **write).refusal
    assert "held by gem" in ash.claim(OTHER).refusal
    failure = {"llmContent": "", "error": {"message": "no"}}
    assert "after you read it" in gem.hook("AfterTool", **write, tool_response=failure).context
    assert repo.held()["gem"] == []


def test_the_manuals_example_works_as_written(repo, ash):
    page = (Path(__file__).parents[2] / "docs/reference/other-agents.md").read_text()
    script = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1]

    def answer():
        return repo.machine.run("sh", "-c", script, cwd=repo.root).stdout

    ash.claim(AUTH)
    assert "held by ash" in json.loads(answer())["hookSpecificOutput"]["permissionDecisionReason"]
    ash.stop()
    assert "deny" not in answer()
    assert "held by" in ash.claim(AUTH).refusal
