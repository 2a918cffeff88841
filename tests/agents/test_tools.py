"""Which tools are read as commands, and which file a call really names."""

import json

import pytest

from knoot.agents import calls, codex, tools
from knoot.agents.gemini import paths as gemini_paths
from knoot.cli.mcp.tools import TOOLS
from knoot.shell import patch

AUTH, WORK = "src/auth.js", "work\n"


def call(name, **given):
    return {"tool_name": name, "tool_input": given, "tool_use_id": name}


def parsed(name, *, agent="claude", cwd="/", variables=None, **given):
    fields = {"hook_event_name": "PreToolUse", "session_id": "s"} | call(name, **given)
    return calls.parse(json.dumps(fields).encode(), ["--agent", agent], str(cwd), variables or {})


def test_every_tool_that_runs_a_command_is_refused_over_a_held_file(ash, bo):
    ash.edit(AUTH)
    for name, key, spell in [
        ("Monitor", "command", "tail -f log > {}".format),
        ("PowerShell", "command", "'x' | Set-Content -Path {}".format),
        ("exec_command", "cmd", "rm {}".format),
        ("shell", "command", lambda path: ["bash", "-lc", f"rm {path}"]),
        ("write_stdin", "chars", "rm {}\n".format),
    ]:
        assert "held by ash" in bo.hook("PreToolUse", **call(name, **{key: spell(AUTH)})).refusal
        assert not bo.hook("PreToolUse", **call(name, **{key: spell("docs/a.md")})).refusal
    assert "git stash" in bo.hook("PreToolUse", **call("PowerShell", command="git stash")).refusal


@pytest.mark.parametrize("name", ["mcp__files__write", "mcp__knoot_files__write", "Skill"])
def test_what_any_other_tool_overwrites_is_reported_and_restored(repo, ash, bo, name):
    ash.edit(AUTH, WORK)
    assert not bo.hook("PreToolUse", **call(name)).refusal
    repo.write(AUTH, "overwritten\n")
    assert f"knoot rescue {AUTH} --restore" in bo.hook("PostToolUse", **call(name)).context
    repo.knoot("rescue", AUTH, "--restore")
    assert (repo.root / AUTH).read_text() == WORK


def test_tools_that_write_no_file_are_no_commands():
    assert set(TOOLS) == tools.OWN
    for name in ("Grep", "Agent", "spawn_agent", "list_directory", "mcp__knoot__who", "Monitor"):
        assert not parsed(name).tools[0].is_command
    for name in ("mcp__knoot_files__write", "ExitWorktree", "take_snapshot", "Write", "Bash"):
        assert parsed(name).tools[0].is_command
    assert parsed("Monitor", command="make watch").tools[0].in_background


@pytest.mark.parametrize(
    ("agent", "variables", "expected"),
    [
        ("claude", {"SHELL": "/bin/zsh"}, "zsh"),
        ("claude", {"SHELL": "/bin/zsh", "CLAUDE_CODE_SHELL": "/opt/bin/bash"}, "bash"),
        ("claude", {"SHELL": "/bin/bash", "CLAUDE_CODE_SHELL": "/bin/fish"}, "bash"),
        ("gemini", {"SHELL": "/bin/zsh"}, "bash"),
        ("codex", {"SHELL": "/bin/bash"}, "zsh"),
    ],
)
def test_each_client_has_its_own_way_to_choose_a_shell(monkeypatch, agent, variables, expected):
    monkeypatch.setattr(codex, "_login_shell", lambda: "/usr/bin/zsh")
    hook = parsed("Bash", agent=agent, variables=variables, command="ls")
    assert (hook.tools[0].dialect or hook.usual_shell) == expected


def test_a_patch_of_too_many_files_is_an_unreadable_command():
    text = "".join(f"*** Delete File: {n}\n" for n in range(patch.MAX_HEADERS))
    assert len(parsed("apply_patch", command=text).tools[0].writes) == patch.MAX_HEADERS
    assert parsed("apply_patch", command=text * 2).tools[0].is_command


def test_only_commands_count_as_background_commands():
    kinds = [("shell", "running"), ("monitor", "running"), ("shell", "completed")]
    tasks = [{"type": kind, "status": status} for kind, status in [*kinds, ("subagent", "running")]]
    stop = {"hook_event_name": "Stop", "session_id": "s"}
    assert (
        calls.parse(
            json.dumps(stop | {"background_tasks": tasks}).encode(), [], "/", {}
        ).background_commands
        == 2
    )
    assert calls.parse(json.dumps(stop).encode(), [], "/", {}).background_commands is None


def test_gemini_is_refused_over_the_file_that_it_would_really_write(repo, ash):
    gem = repo.session("gem", "gemini")
    for ignored in ("build", "old"):
        repo.write(f"{ignored}/auth.js", "another\n")
    repo.write(".gitignore", "build/\n")
    repo.write(".geminiignore", "old/\n")
    ash.edit(AUTH)

    def is_refused(name, path, old="a"):
        return bool(gem.hook("BeforeTool", **call(name, file_path=path, old_string=old)).refusal)

    for path in ("auth.js", "@auth.js", "@src/auth.js", "@/src/auth.js", "src/%61uth.js"):
        assert is_refused("replace", path), path
    assert is_refused("write_file", "@src/auth.js")
    # These make a new file, where they say.
    assert not is_refused("write_file", "auth.js")
    assert not is_refused("replace", "auth.js", old="")
    repo.write("@src/index.js", "a real folder\n")
    assert not is_refused("write_file", "@src/auth.js")
    repo.write("docs/auth.js", "so it is ambiguous, and the edit fails\n")
    assert not is_refused("replace", "auth.js")


def test_geminis_edit_is_unreadable_if_its_file_takes_too_long_to_find(tmp_path, monkeypatch):
    for name in "abcd":
        (tmp_path / name).mkdir()
    assert not parsed("replace", agent="gemini", cwd=tmp_path, file_path="x.js").tools[0].is_command
    monkeypatch.setattr(gemini_paths, "MAX_ENTRIES", 3)
    assert parsed("replace", agent="gemini", cwd=tmp_path, file_path="x.js").tools[0].is_command
