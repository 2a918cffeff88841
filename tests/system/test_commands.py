import fcntl
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import knoot
from knoot.cli.app import build
from knoot.cli.commands.serving import default_port
from knoot.machine import local_relay
from knoot.shim.service import Service
from tests.support.session import SILENCE
from tests.support.world import eventually, free_port, is_running

AUTH = "src/auth.js"


def commands(command=None, path=()):
    command = command or typer.main.get_command(build())
    yield path
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*path, name))


def line(output, name):
    return re.search(rf"^\[(.{{4}})\] {name} +(.*)", output, re.MULTILINE).groups()


@pytest.mark.parametrize("path", [*commands()], ids=" ".join)
def test_every_command_has_help_with_an_example(path):
    output = CliRunner().invoke(build(path), [*path, "--help"], prog_name="knoot").output
    assert f"Example: {' '.join(['knoot', *path])}" in output
    assert not re.search(r"<(list|str|int|float)|[{}]|[a-z,]\.\.\.$", output, re.MULTILINE)


def test_the_example_of_adding_a_bot_runs(repo):
    example = re.search(
        "Example: knoot (.*)", repo.knoot("bot", "add", "--help", COLUMNS="120").stdout
    )
    assert "Added docs" in repo.knoot(*shlex.split(example[1])).stdout


def test_help_is_a_command_too(world):
    assert (
        "Usage: knoot task add [OPTIONS] TEXT"
        in world.machine().knoot("help", "task", "add").stdout
    )


@pytest.mark.parametrize(("own", "is_up", "port"), [(7420, 1, 7421), (7420, 0, 7420), (9, 1, 7420)])
def test_a_relay_steps_aside_for_that_of_up(monkeypatch, own, is_up, port):
    monkeypatch.setattr(local_relay, "load", lambda: local_relay.LocalRelay(1, own, "knt_x"))
    monkeypatch.setattr(Service, "running", lambda _: (1, "") if is_up else None)
    assert default_port() == port


def test_wrong_usage_exits_2(repo):
    for arguments in (["nope"], ["msg"], ["off", "--for", "soon"], ["init", "--agent", "hal"]):
        assert repo.knoot(*arguments, status=2).stdout == ""


def test_who_log_and_why(repo, ash, far):
    assert "No sessions" in repo.knoot("who").stdout
    assert repo.report("log") == repo.report("why", AUTH) == []
    ash.prompt("Add token refresh")
    ash.edit(AUTH)
    ash.edit("src/other.js")
    far.claim(AUTH)
    assert re.sub(r"\d+ s", "_", far.knoot("who").stdout).splitlines() == [
        'ash  main  "Add token refresh"  _',
        "    src/auth.js  10 min left",
        "    src/other.js  10 min left",
        "cy  main  (no intent yet)  _",
        "    waiting for src/auth.js",
    ]
    ash.stop()
    story = repo.machine.knoot("why", "./auth.js", cwd=repo.root / "src").stdout
    assert [text.split("  ")[-1] for text in story.splitlines()] == [
        'ash claimed src/auth.js on main for 10 min: "Add token refresh"',
        'ash wrote src/auth.js on main: "Add token refresh"',
        "cy was refused src/auth.js, held by ash",
        "ash is told that cy wants src/auth.js",
        "ash released src/auth.js (the turn finished)",
        "src/auth.js is free; told cy",
    ]
    assert repo.report("log", "--after", "3") == repo.report("log")[3:]
    assert "not a file of this repository" in repo.knoot("why", "/tmp/x", status=1).stderr
    assert "is a folder" in repo.knoot("why", "src", status=1).stderr


@pytest.mark.processes
def test_off_releases_and_sends_nothing_until_on(team, repo, ash, far):
    ash.edit(AUTH)
    assert far.claim(AUTH).refusal
    repo.knoot("off")
    far.edit(AUTH)

    def sent():
        return [event for event in team.events() if event["author"] == "ash@example.com"]

    before = sent()
    assert ash.claim(AUTH) == SILENCE
    repo.machine.kill()
    assert ash.claim(AUTH) == SILENCE
    assert "knoot on" in repo.knoot("who", status=1).stderr
    assert line(repo.knoot("status", status=1).stdout, "daemon") == ("FAIL", "paused")
    assert (repo.machine.pid(), sent()) == (None, before)
    repo.knoot("on")
    assert ash.claim(AUTH).refusal


@pytest.mark.processes
def test_a_pause_can_end_by_itself(repo, ash, far):
    far.edit(AUTH)
    repo.knoot("off", "--for", "1h")
    assert ash.claim(AUTH) == SILENCE
    repo.knoot("off", "--for", "1s")
    eventually(lambda: ash.claim(AUTH).refusal)


def test_options_take_a_time_with_its_unit(team, repo, ash):
    ash.start()
    assert "nothing came in 0.1 s" in repo.knoot("wait", "--timeout", "100ms", status=1).stderr
    repo.knoot("ask", "ash", "Hi?", "--timeout", "1.5m", "--no-wait", KNOOT_USER="pat")
    (asked,) = team.events("ask_opened")
    opened, deadline = (datetime.fromisoformat(asked[x]) for x in ("ts", "deadline"))
    assert (deadline - opened).total_seconds() == 90
    assert repo.report("policy", "window", "1m 30s")["window"] == 90
    assert "1h30m" in repo.knoot("wait", "--timeout", "soon", status=2).stderr
    assert "out of range" in repo.knoot("ask", "ash", "Hi?", "--timeout", "2d", status=2).stderr
    assert "Give a unit" in repo.knoot("off", "--for", "30", status=2).stderr


@pytest.mark.journey
def test_up_starts_a_relay_with_a_token_that_hooks_bring_back(world):
    repo = world.repository(machine := world.machine("ash"))
    output = repo.knoot("up").stdout
    assert output.endswith("coordination is on.\n")
    assert "team local" in output
    assert "this machine only" in output
    assert "nothing changed" in repo.knoot("up").stdout
    ash, bo = repo.session("ash"), repo.session("bo")
    ash.edit(AUTH)

    keyless = world.repository(world.machine("keyless"))
    shutil.copy(repo.root / ".knoot.toml", keyless.root)
    assert "has no key" in keyless.knoot("log", status=1).stderr

    machine.kill("daemon"), machine.kill("relay")  # a reboot
    heard = bo.claim(AUTH)
    assert (bool(heard.refusal), heard.for_person) == (True, "")
    eventually(lambda: repo.knoot("status", status=None).returncode == 0)

    pids = machine.pid("daemon"), machine.pid("relay")
    assert repo.knoot("down").stdout == "Stopped the daemon and the relay.\n"
    eventually(lambda: not any(map(is_running, pids)))
    assert repo.knoot("down").stdout == "Nothing to stop.\n"


@pytest.mark.processes
def test_a_local_relay_that_never_comes_to_listen_is_reported(world):
    repo = world.repository(machine := world.machine("ash"))
    repo.knoot("up")
    machine.kill("daemon"), machine.kill("relay")
    with open(machine.home / "relay.lock") as lock:  # as one that hangs while it starts
        fcntl.flock(lock, fcntl.LOCK_EX)
        ash = repo.session("ash")
        assert ash.edit(AUTH).for_person == ""
        assert "is unreachable" in eventually(lambda: ash.step().for_person, seconds=40)


def test_up_starts_no_relay_if_the_repository_names_one(repo):
    assert repo.knoot("up").stdout.endswith("coordination is on.\n")
    assert (bool(repo.machine.pid("daemon")), repo.machine.pid("relay")) == (True, None)


@pytest.mark.processes
def test_a_foreground_daemon_is_the_only_one_and_is_not_stopped_by_down(world, repo, ash, bo):
    daemon = world.enter_context(subprocess.Popen(["knoot", "daemon"], env=repo.machine.env))
    world.callback(daemon.kill)
    eventually((repo.machine.home / "daemon.sock").exists)
    assert "running already" in repo.knoot("daemon", status=1).stderr
    assert "left running" in repo.knoot("down").stdout
    ash.edit(AUTH)
    assert bo.claim(AUTH).refusal
    assert repo.machine.pid() == daemon.pid
    daemon.terminate()
    assert daemon.wait(timeout=10) == 0


@pytest.mark.processes
def test_the_daemon_replaces_itself_when_the_package_is_upgraded(world, repo, ash, bo):
    package = shutil.copytree(Path(knoot.__file__).parent, world.place("site") / "knoot")
    repo.machine.env["PYTHONPATH"] = str(package.parent)
    ash.edit(AUTH)
    (package / "__init__.py").write_text('__version__ = "99.0"\n')
    eventually(lambda: "daemon 99.0 is listening" in (repo.machine.home / "daemon.log").read_text())
    assert bo.claim(AUTH).refusal


class TestStatus:
    def test_all_is_well(self, team, repo, ash):
        repo.knoot("init", "--agent", "claude")
        assert line(repo.knoot("status").stdout, "daemon")[0] == "warn"
        ash.start()
        output = repo.knoot("status").stdout
        names = ["binary", "repo", "hooks", "daemon", "relay", "memory"]
        assert [text[:13].rstrip() for text in output.splitlines()[:-1]] == [
            f"[ok  ] {x}" for x in names
        ]
        assert output.endswith("coordination is on.\n")
        assert f"team {team.name} as ash@example.com" in line(output, "relay")[1]

    @pytest.mark.slow
    def test_what_is_missing_here(self, world, repo):
        assert line(repo.knoot("status", status=1).stdout, "hooks") == ("FAIL", "not installed")
        repo.knoot("init", "--agent", "claude")
        (repo.root / ".claude/settings.local.json").unlink()
        assert "subdirectory" in line(repo.knoot("status").stdout, "hooks")[1]
        bare = repo.machine.run(
            sys.executable, "-m", "knoot", "status", cwd=repo.root, status=1, PATH=str(world.folder)
        )
        assert line(bare.stdout, "binary") == ("FAIL", "knoot-hook is not on PATH")
        assert line(world.machine().knoot("status", status=1).stdout, "repo")[0] == "FAIL"

    @pytest.mark.processes
    def test_a_frozen_daemon(self, repo, ash):
        ash.start()
        os.kill(repo.machine.pid(), signal.SIGSTOP)
        assert "does not answer" in line(repo.knoot("status", status=1).stdout, "daemon")[1]

    @pytest.mark.processes
    @pytest.mark.parametrize("has_daemon", [True, False])
    def test_connecting_unreachable_and_refused_are_told_apart(self, world, relay, has_daemon):
        silent = world.enter_context(socket.create_server(("127.0.0.1", 0)))
        ports = {
            "connecting": silent.getsockname()[1],
            "unreachable": free_port(),
            "key refused": relay.port,
        }
        for state, port in ports.items():
            repo = world.repository(world.machine())
            repo.configure(repo="repo-x", relay=f"127.0.0.1:{port}")
            repo.machine.env |= {"KNOOT_TOKEN": "knt_x", "KNOOT_RELAY_URL": f"127.0.0.1:{port}"}
            if has_daemon:
                repo.session("ash").start()
            level, detail = line(repo.knoot("status", status=1).stdout, "relay")
            assert (level, detail[: len(state)]) == ("FAIL", state)
