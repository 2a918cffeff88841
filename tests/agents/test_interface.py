"""An agent is one module: nothing else knows it, and nothing else has to change for a new one."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import knoot
from knoot.agents import calls, environment, summary
from knoot.agents.base import Installed, Moment
from knoot.agents.registry import CLIENTS, ENROLLABLE
from knoot.cli import hook_checks
from knoot.git.worktree import Worktree
from knoot.shim import agent_table
from tests.agents.acme import ACME
from tests.support.world import SCRIPTS

PACKAGE = Path(knoot.__file__).parent
AUTH = "src/auth.js"
HOOKS = {
    "installed": [str(SCRIPTS / "knoot-hook")],
    "script": [sys.executable, str(PACKAGE / "shim/knoot-hook")],
}


@pytest.mark.parametrize("client", [*ENROLLABLE.values(), ACME], ids=lambda client: client.name)
def test_what_an_agent_needs_is_added_once_and_removed_whole(tmp_path, client):
    files = client.files()
    assert files[0].hooks(tmp_path) is Installed.NONE
    assert all(file.update(tmp_path, is_wanted=True) for file in files)
    assert files[0].hooks(tmp_path) is Installed.ALL
    assert not any(file.update(tmp_path, is_wanted=True) for file in files)
    assert all(file.update(tmp_path, is_wanted=False) for file in files)
    assert not any(file.update(tmp_path, is_wanted=False) for file in files)
    assert [x for x in tmp_path.rglob("*") if x.is_file()] == []


def test_a_flat_hooks_file_keeps_its_owners_hooks_and_shows_what_it_lacks(tmp_path):
    file, path = ACME.files()[0], tmp_path / ".acme/hooks.json"
    path.parent.mkdir()
    owners, old = {"command": "make lint"}, {"command": "knoot-hook --agent acme"}
    for hooks, expected in [
        ({"may-i": [owners]}, Installed.NONE),
        ({"may-i": [owners, old]}, Installed.SOME),
        ({"may-i": [old, owners], "hello": [old]}, Installed.OLD),
    ]:
        path.write_text(json.dumps({"version": 1, "hooks": hooks}))
        assert file.hooks(tmp_path) is expected
        assert file.update(tmp_path, is_wanted=True)
        assert json.loads(path.read_text())["hooks"]["may-i"][:-1] == [owners]
        assert file.update(tmp_path, is_wanted=False)
        assert json.loads(path.read_text()) == {"version": 1, "hooks": {"may-i": [owners]}}


def test_the_unreadable_settings_of_an_agent_that_was_never_set_up_are_left_alone(repo):
    repo.knoot("init")
    names = [x.files()[0].name for x in ENROLLABLE.values() if not x.is_default]
    for name in [name for name in names if name.endswith(".json")]:
        repo.write(name, "{not JSON")
    assert repo.call(hook_checks.check, Worktree(str(repo.root))).level != "FAIL"
    repo.knoot("init", "--remove")
    repo.write(".gemini/settings.json", '{"hooks": "knoot-hook"')
    assert "not valid JSON" in repo.knoot("init", "--remove", status=1).stderr


@pytest.mark.parametrize("client", CLIENTS.values(), ids=lambda client: client.name)
def test_every_agent_can_be_refused_without_a_daemon(client):
    table = agent_table.AgentTable(summary.table(CLIENTS.values()))
    events = [event for event, moment in client.moments.items() if moment is Moment.BEFORE_TOOL]
    assert events
    for event in events:
        assert agent_table.TEXT in table.answer("refusal", event, client.name)


def test_the_fallback_table_is_what_its_agents_say():
    """TESTS_RECORD=1 writes it afresh. A new agent works without being in it."""
    names = ["claude", "codex", "copilot", "cursor", "gemini", "opencode", "other"]
    table = summary.table(CLIENTS[name] for name in names)
    if os.environ.get("TESTS_RECORD"):
        Path(agent_table.FALLBACK).write_text(table)
    assert Path(agent_table.FALLBACK).read_text() == table


@pytest.mark.processes
@pytest.mark.parametrize("program", HOOKS)
def test_with_no_home_each_agent_is_still_answered_in_its_own_shape(tmp_path, program):
    def ask(tool, agent="gemini", event="BeforeTool", **variables):
        fields = {"hook_event_name": event, "session_id": "s", "tool_name": tool}
        done = subprocess.run(
            [*HOOKS[program], "--agent", agent],
            input=json.dumps(fields).encode(),
            cwd=tmp_path,
            env={"KNOOT_HOME": "/dev/null/knoot", **variables},
            capture_output=True,
        )
        return json.loads(done.stdout or "{}")

    (tmp_path / ".knoot.toml").touch()
    assert "not checked" in ask("write_file")["systemMessage"]
    assert ask("read_file") == {}
    assert ask("read_file", KNOOT_BOT="bot")["decision"] == "deny"
    assert ask("Write", "cursor", "preToolUse", KNOOT_BOT="bot")["permission"] == "deny"


def test_a_commands_agent_is_known_before_any_daemon_has_run_and_after(tmp_path, monkeypatch):
    monkeypatch.setenv("KNOOT_HOME", str(tmp_path))
    for prepare in (lambda: None, summary.publish):
        prepare()
        assert environment.session_ids({"CODEX_SESSION_ID": "s", "OTHER_ID": "t"}) == ["s"]
        assert [environment.lends_terminal({x: "1"}) for x in ("GEMINI_CLI", "TERM")] == [1, 0]
    assert agent_table.stored()


def test_a_tool_that_its_agent_does_not_list_is_not_taken_for_a_third_agents():
    for name in {name for x in CLIENTS.values() for name in x.tools} - set(CLIENTS["other"].tools):
        fields = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": name}
        call = calls.parse(json.dumps(fields).encode(), ["--agent", "other"], "/", {})
        assert call.tools[0].kind == "unknown"


@pytest.mark.processes
def test_the_daemon_loads_nothing_that_installs_and_a_command_no_agent(repo, ash):
    code = "import sys, knoot.daemon.main; print(*sys.modules)"
    loaded = set(repo.machine.run(sys.executable, "-c", code).stdout.split())
    later = {"tomlkit", "cryptography", "knoot.agents.install", "knoot.foresight.definitions.stale"}
    assert ("knoot.agents.codex" in loaded, loaded & later) == (True, set())
    ash.start()
    report = repo.knoot("who", PYTHONVERBOSE="1").stderr
    assert re.findall(r"^import 'knoot\.agents\.(\w+)'", report, re.M) == ["environment"]


@pytest.mark.processes
@pytest.mark.parametrize("program", HOOKS)
def test_a_hook_sends_the_variables_that_an_agent_asks_for_and_no_others(tmp_path, program):
    (tmp_path / agent_table.FILE_NAME).write_text(summary.table([*CLIENTS.values(), ACME]))
    sent = {"KNOOT_HOME": str(tmp_path), "ACME_RUNS": "zsh", "CODEX_HOME": "/c", "SHELL": "/s"}
    kept = {"ACME_RUNS_KEY": "secret", "ACME": "secret", "ANTHROPIC_API_KEY": "secret"}

    def serve():
        with server.accept()[0] as connection:
            request = connection.recv(2**16)
            connection.sendall(b"0\n")
        return request

    with socket.socket(socket.AF_UNIX) as server, ThreadPoolExecutor() as pool:
        server.settimeout(15)
        server.bind(str(tmp_path / "daemon.sock"))
        server.listen()
        request = pool.submit(serve)
        subprocess.run(HOOKS[program], input=b"{}", env=sent | kept, check=True)
    assert dict(re.findall(r"\0E(\w+)=([^\0]*)", request.result().decode())) == sent


@pytest.mark.processes
def test_a_new_agent_is_one_new_file(world, repo):
    site, machine = world.place("site"), repo.machine
    shutil.copytree(PACKAGE, site / "knoot", ignore=shutil.ignore_patterns("vendor"))
    shutil.copy(Path(__file__).with_name("acme.py"), site / "knoot/agents")
    machine.kill()
    machine.env["PYTHONPATH"] = str(site)

    def ask(tool, path, *arguments, program="installed", **variables):
        given = {"where": path, "changes": [{"where": path}]}
        fields = {"hook_event_name": "may-i", "chat": "c1", "cwd": str(repo.root)}
        stdin = json.dumps(fields | {"tool_name": tool, "tool_input": given})
        done = machine.run(*HOOKS[program], *arguments, stdin=stdin, KNOOT_USER="acy", **variables)
        return json.loads(done.stdout or "{}")

    assert "acme" in repo.knoot("init", "--agent", "hal", status=2).stderr
    assert "wrote .acme/hooks.json" in repo.knoot("init", "--agent=claude", "--agent=acme").stdout
    assert "Acme" in repo.knoot("status").stdout
    repo.session("ash").edit(AUTH)
    for arguments in (["--agent", "acme"], ["--agent", "claude"], []):
        assert "held by ash" in ask("mend", AUTH, *arguments)["no"]
    assert ask("mend", "docs/a.md") == {}
    assert repo.held()["acy"] == ["docs/a.md"]
    repo.knoot("release", ACME_CHAT="c1")
    assert (repo.held().get("acy", []), repo.held()["ash"]) == ([], [AUTH])

    repo.knoot("init", "--remove", "--agent", "acme")
    assert [(repo.root / x).exists() for x in (".acme", ".mcp.json")] == [False, True]

    machine.kill()
    (machine.home / "daemon.sock").unlink()
    (machine.home / "daemon.sock").mkdir()
    for program in HOOKS:
        assert "not checked" in ask("mend", AUTH, program=program)["aside"]
        assert ask("peek", AUTH, program=program) == {}
        assert "cannot check" in ask("mend", AUTH, program=program, KNOOT_BOT="bot")["no"]
