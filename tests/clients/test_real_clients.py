"""The real Claude Code and Codex. Only the model is scripted."""

import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agent_driver import codex_env, run_claude, run_codex
from tests.support.mock_model import Call, Say
from tests.support.real_clients import patch, read, set_up, shell, variables, write
from tests.support.world import FILES, SCRIPTS, eventually

AUTH, OTHER = "src/auth.js", "src/other.js"
MARKER = "MARKER-of-private-code"


def test_claude_and_codex_share_a_repository(world):
    team, ana, bo = set_up(world, "ana", "bo")
    together = threading.Barrier(2, timeout=60)
    seen = {}

    def meet(step, note="", repo=None, path=None):
        """Wait for the other agent, and note what this model has been sent and the file holds."""

        def scripted(request):
            if note:
                seen[note] = request, (repo.root / path).read_text()
            together.wait()
            return step

        return scripted

    def once_freed(path, step):
        def scripted(_):
            eventually(lambda: path in [x["path"] for x in team.events("path_freed")])
            return step

        return scripted

    claude_script = [
        read(ana, AUTH),
        write(ana, AUTH, f"by ana {MARKER}"),
        read(ana, OTHER),
        meet(write(ana, OTHER, "refused")),
        meet(
            Call("Bash", {"command": f"knoot release {AUTH} # {MARKER}"}), "ana refused", ana, OTHER
        ),
        once_freed(OTHER, Say("waiting")),
        lambda request: seen.update(ana_told=request) or write(ana, OTHER, "retried by ana"),
    ]
    codex_script = [
        patch(OTHER, f"by bo {MARKER}"),
        meet(patch(AUTH, "refused")),
        meet(shell(f"cat {OTHER}"), "bo refused", bo, AUTH),
        once_freed(AUTH, shell("true")),
        lambda request: seen.update(bo_told=request) or patch(AUTH, "retried by bo"),
    ]
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(
                run_claude, ana.root, claude_script, variables(ana), prompt="Add token refresh"
            ),
            pool.submit(
                run_codex, bo.root, codex_script, variables(bo), prompt="Rename the logger"
            ),
        ]
        assert [run.result().returncode for run in runs] == [0, 0]

    for name, path, holder, intent in (
        ("ana", OTHER, "bo", "Rename the logger"),
        ("bo", AUTH, "ana", "Add token refresh"),
    ):
        request, content = seen[f"{name} refused"]
        assert f"{path} is held by {holder} (another checkout, branch main)" in request
        assert f'who is working on "{intent}". The lease' in request
        assert content == FILES[path]
        assert f"{path} is free" not in request
        assert f"{path} is free: it was released by {holder}" in seen[f"{name}_told"]
    assert (ana.root / OTHER).read_text() == "retried by ana\n"
    assert (bo.root / AUTH).read_text() == "retried by bo\n"
    assert ana.machine.pid() != bo.machine.pid()
    assert ana.held() == {}

    stored = b"".join(
        x.read_bytes() for x in [*team.relay.machine.folder.glob("relay.db*"), team.relay.log]
    )
    assert (b"Rename the logger" in stored, MARKER.encode() in stored) == (True, False)


def test_claude_started_in_a_subdirectory_is_refused_too(world):
    _, repo = set_up(world, "ana")
    repo.session("holder").claim(AUTH)
    run = run_claude(repo.root / "src", [read(repo, AUTH), write(repo, AUTH, "x")], variables(repo))
    assert run.saw("held by holder")
    assert (repo.root / AUTH).read_text() == FILES[AUTH]


def test_a_write_that_claude_may_not_make_and_a_patch_that_fails_free_their_files(world):
    team, repo = set_up(world, "ana")
    run_claude(
        repo.root,
        [write(repo, "new.txt", "x")],
        variables(repo),
        args=["--permission-mode", "default"],
    )
    repo.write(AUTH, "not what the patch expects\n")
    run_codex(repo.root, [patch(AUTH, "x"), shell("true")], variables(repo))
    released = [(x["path"], x["reason"]) for x in team.events("claim_released")]
    assert released == [("new.txt", "unwritten"), (AUTH, "unwritten")]


def test_commands_in_codexs_sandbox_work_or_name_it(world):
    _, repo = set_up(world, "ana")
    peer = repo.session("peer")
    peer.start()
    commands = [
        'knoot msg peer "from the sandbox"',
        "knoot log",
        "knoot who | cat",
        "knoot log | cat",
    ]
    commands += ["knoot status | cat", "knoot off", "knoot join knt_x"]
    run = run_codex(repo.root, [*map(shell, commands)], variables(repo))
    outputs = [
        x["output"]
        for x in run.requests[-1].body["input"]
        if x.get("type") == "function_call_output"
    ]
    assert "Sent to peer" in outputs[0]
    assert "peer started on main" in outputs[1]
    assert ["sandbox blocked this command" in output for output in outputs[2:]] == [True] * 5
    assert 'Message from ana (a teammate\'s agent): "from the sandbox"' in peer.step().context


def test_status_warns_until_codex_trusts_the_hooks(world):
    _, repo = set_up(world, "ana")
    repo.session("holder").claim(AUTH)
    home = repo.machine.folder

    def hooks_line():
        return repo.report("status")["checks"][2]

    assert "does not trust this folder" in hooks_line()["detail"]
    environment = codex_env(home, "http://127.0.0.1:1", repo.root)
    assert "does not trust knoot's hooks" in hooks_line()["detail"]

    listed = list_hooks(repo, environment)
    assert listed["warnings"] == []
    trust = "".join(
        f'hooks.state.{json.dumps(x["key"])}.trusted_hash = "{x["currentHash"]}"\n'
        for x in listed["hooks"]
    )
    options = {"args": ["--sandbox", "workspace-write"], "home": home, "config": trust}
    assert run_codex(repo.root, [patch(AUTH, "x")], variables(repo), **options).saw(
        "held by holder"
    )
    assert hooks_line()["level"] == "ok"


def list_hooks(repo, environment):
    messages = [
        {
            "id": 1,
            "method": "initialize",
            "params": {"clientInfo": {"name": "test", "version": "1"}},
        },
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(repo.root)]}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        ["codex", "app-server"], env=environment, cwd=repo.root, **pipes
    ) as server:
        print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
        return next(x for x in map(json.loads, server.stdout) if x.get("id") == 2)["result"][
            "data"
        ][0]


@pytest.mark.parametrize("is_installed", [False, True])
def test_claude_shows_that_coordination_is_off_and_no_failed_hook(world, is_installed):
    team, repo = set_up(world, "ana")
    team.relay.kill()
    path = repo.machine.env["PATH"].split(os.pathsep)
    found = {"PATH": os.pathsep.join(x for x in path if is_installed or x != str(SCRIPTS))}
    script = [write(repo, "new.txt", "x" * 200_000)]
    arguments = ["--permission-mode", "acceptEdits", "--include-hook-events"]
    run = run_claude(repo.root, script, variables(repo) | found, args=arguments)
    lines = [json.loads(line) for line in run.stdout.splitlines()]
    answers = [x for x in lines if x.get("subtype") == "hook_response"]
    assert len(answers) > 4
    assert {x["outcome"] for x in answers} == {"success"}
    assert sum("coordination is off" in x["stdout"] for x in answers) == 1
    assert (repo.root / "new.txt").exists()
