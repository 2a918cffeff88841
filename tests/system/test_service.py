"""`knoot service`. No service manager runs in CI, so a stand-in runs what the files describe."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from knoot.machine.services import jobs
from tests.support import service_manager
from tests.support.bots import Farm
from tests.support.programs import program
from tests.support.world import Repo, eventually, is_running

pytestmark = pytest.mark.processes

AUTH = "src/auth.js"
# What systemd, launchd or a shell might take for its own.
ODD = """100% %h %% $HOME ${HOME} $$ "a" \\n \\x41 <&> é ; #\n\t[Service]\\\nend"""
ON_MACOS = (
    "from knoot.machine.services import control; from knoot.cli.app import run\n"
    "control.find_manager = control.Launchd; run()"
)


class Managed:
    """A machine with a service manager."""

    def __init__(self, world, machine, kind):
        self.machine, self.kind, self.state = machine, kind, machine.folder / "manager"
        self.state.mkdir()
        stand_in = shlex.join([sys.executable, "-S", service_manager.__file__, kind])
        (self.state / kind).write_text(f'#!/bin/sh\nexec {stand_in} "$@"\n')
        (self.state / kind).chmod(0o755)
        machine.env["PATH"] = f"{self.state}:{machine.env['PATH']}"
        world.callback(self._kill_jobs)

    def service(self, *arguments, **options):
        knoot = ["knoot"] if self.kind == "systemctl" else [sys.executable, "-c", ON_MACOS]
        return self.machine.run(*knoot, "service", *arguments, **options)

    def files(self):
        places = (".config/systemd/user/*", "Library/LaunchAgents/*")
        return sorted(path for place in places for path in self.machine.folder.glob(place))

    def pid(self, job):
        return int(next(self.state.glob(f"knoot-{job}*.pid")).read_text())

    def _kill_jobs(self):
        for record in sorted(self.state.glob("*.pid")):
            with suppress(ProcessLookupError):
                os.kill(int(record.read_text()), signal.SIGKILL)


@pytest.fixture(params=["systemctl", "launchctl"])
def managed(request, world, repo):
    return Managed(world, repo.machine, request.param)


def test_the_service_takes_over_from_a_hooks_daemon_and_hands_back(managed, repo, ash, bo):
    ash.edit(AUTH)
    pids = [repo.machine.pid()]
    for _ in range(2):
        done = managed.service("install", KNOOT_TOKEN="knt_secret")
        assert f"process {managed.pid('daemon')}" in done.stdout
        assert "KNOOT_TOKEN is not given" in done.stderr
        assert bo.claim(AUTH).refusal and not bo.claim("docs/a.md").refusal
        pids.append(repo.machine.pid())
        assert [*map(is_running, pids)] == [False] * (len(pids) - 1) + [True]
    [file] = managed.files()
    assert b"knt_secret" not in file.read_bytes() and file.stat().st_mode & 0o077 == 0
    assert (repo.machine.home / "daemon.log").read_text().count("is listening") == 3
    assert any("enable" in json.loads(x) for x in (managed.state / "calls").open())

    managed.service("remove")
    assert (managed.files(), is_running(pids[-1])) == ([], False)
    assert "nothing changed" in managed.service("remove").stdout
    assert bo.claim(AUTH).refusal


def test_bots_are_hosted_once_asked_for_and_until_dismissed(world, managed, repo):
    assert "knoot bot add" in managed.service("install", "--bots", status=1).stderr
    assert managed.files() == []
    Farm(world, repo).add("docs")
    managed.service("install", "--bots")
    assert eventually(lambda: "docs" in repo.held(), seconds=60)
    first = managed.pid("bots")
    done = managed.service("install")
    assert f"process {managed.pid('daemon')}" in done.stdout
    second = managed.pid("bots")
    assert (is_running(first), is_running(second), len(managed.files())) == (False, True, 2)
    managed.service("install", "--no-bots")
    assert (is_running(second), len(managed.files())) == (False, 1)


def finish_a_task(world, repo, name):
    """In a worktree, so that main stays checked out."""
    repo.git("worktree", "add", "-qb", name, folder := world.place(name))
    tree = Repo(folder, repo.machine)
    tree.knoot("task", "add", name, "--id", name)
    tree.knoot("task", "claim", name)
    tree.write(f"docs/{name}.md", name)
    tree.commit()
    tree.knoot("task", "done", name)


def test_tasks_land_through_the_check_as_it_was_typed_until_that_is_ended(world, managed, repo):
    repo.write("docs/first.md", "")
    repo.commit()
    heard = world.place("check") / "heard"
    check = f"printf %s '{ODD}' > {heard}\ntest ! -e docs/bad.md"
    done = managed.service("install", "--land", "--check", check, cwd=repo.root)
    assert "code that agents wrote" in done.stderr and "consent" in done.stderr
    first, written = managed.pid("land"), managed.files()[1].read_bytes()

    done = managed.service("install")  # from outside the repository
    assert (is_running(first), managed.files()[1].read_bytes()) == (False, written)
    assert "consent" not in done.stderr
    for name in ("good", "bad"):
        finish_a_task(world, repo, name)

    def results():
        return [(task["status"], task["check"]) for task in repo.report("task", "ls")]

    eventually(lambda: results()[1][1] == "failed", seconds=60)
    assert results()[0][0] == "landed" and heard.read_text() == ODD
    assert [(repo.root / f"docs/{x}.md").exists() for x in ("good", "bad")] == [True, False]

    last = managed.pid("land")
    assert "no longer landed" in managed.service("install", "--no-land", cwd=repo.root).stdout
    assert (is_running(last), len(managed.files())) == (False, 1)


def test_each_repository_has_one_queue_whose_options_stay(world, managed, repo):
    def install(*options, cwd=repo.root, **more):
        return managed.service("install", *options, cwd=cwd, **more)

    other = world.repository(repo.machine, "an other $one 100%")
    assert "not set up" in install("--land", cwd=other.root, status=1).stderr
    assert "Add --land" in install("--check", "true", status=2).stderr
    assert "control character" in install("--land", "--check", "a\rb", status=1).stderr
    assert managed.files() == []

    other.knoot("init")
    install("--land", "--check", "true")
    repo.git("worktree", "add", "-q", linked := world.place("linked"))
    shutil.copy(repo.root / ".knoot.toml", linked)
    assert 'and pushed if "true" passes' in install("--land", "--push", cwd=linked).stdout
    assert "and pushed with no check" in install("--land", "--check", "").stdout
    assert install("--land", cwd=other.root).stdout.count("are landed") == 2
    pids = [int(x.read_text()) for x in managed.state.glob("*.pid")]
    assert len(pids) == len(managed.files()) == 3

    managed.service("remove", KNOOT_HOME=str(world.place("another")))
    assert len(managed.files()) == 3
    managed.service("remove")
    assert (managed.files(), [*filter(is_running, pids)]) == ([], [])


def test_a_queue_gets_an_ssh_agent_that_lasts_and_goes_with_its_folder(world, repo):
    managed = Managed(world, repo.machine, "systemctl")
    (gone := world.repository(repo.machine, "gone")).knoot("init")
    passing = str(world.place("ssh") / ".ssh/agent/s.1")
    done = managed.service("install", "--land", "--push", cwd=gone.root, SSH_AUTH_SOCK=passing)
    assert "SSH_AUTH_SOCK lasts only" in done.stderr
    assert not any("SSH_AUTH_SOCK" in file.read_text() for file in managed.files())

    gone.root.rename(gone.root.with_name("moved"))  # in one step, as its queue is writing there
    Farm(world, repo).add("docs")
    lasting = {"SSH_AUTH_SOCK": "/nonexistent/agent"}
    done = managed.service("install", "--land", "--bots", cwd=repo.root, **lasting)
    assert f"{gone.root} are no longer" in done.stdout and "SSH_AUTH_SOCK" not in done.stderr
    given = {x.name.split("-")[1]: "/nonexistent/agent" in x.read_text() for x in managed.files()}
    assert (given, len(managed.files())) == ({"bots": True, "daemon": False, "land": True}, 3)


@pytest.mark.parametrize(
    ("socket", "lasts"),
    [
        ("/run/user/1000/gnupg/S.gpg-agent.ssh", True),
        ("/home/ana/.1password/agent.sock", True),
        ("/tmp/ssh-XXXXabcd/agent.41", False),
        ("/private/tmp/com.apple.launchd.abcd/Listeners", False),
        ("/var/folders/ab/T/ssh-abcd/agent.41", False),
        ("", False),
    ],
)
def test_which_ssh_agents_outlast_a_login(monkeypatch, socket, lasts):
    monkeypatch.setenv("SSH_AUTH_SOCK", socket)
    assert jobs.has_lasting_ssh_agent() == lasts


def test_systemd_reads_a_check_as_it_was_typed(world, repo):
    managed = Managed(world, repo.machine, "systemctl")
    managed.service("install", "--land", "--check", f"echo '{ODD}'", cwd=repo.root)
    verify = [program("systemd-analyze"), "--user", "verify", managed.files()[1]]
    variables = {"XDG_RUNTIME_DIR": str(world.place("run"))}
    assert repo.machine.run(*verify, **variables).stderr == ""
    parsed = repo.machine.run(*verify, SYSTEMD_LOG_LEVEL="debug", **variables).stdout
    # It prints the word with escapes, and halves each `$$` only when it runs the command.
    printed = re.search(r'Command Line: .* "--check=(.*)"\n', parsed)[1]
    word = re.sub(r"\\(.)", lambda x: {"n": "\n", "t": "\t"}.get(x[1], x[1]), printed)
    assert word == f"echo '{ODD}'".replace("$", "$$")


def test_nothing_is_written_without_a_manager_or_beside_a_daemon_run_by_hand(world, managed):
    (managed.state / "absent").touch()
    assert "(Failed to connect). Log in" in managed.service("install", status=1).stderr
    (managed.state / "absent").unlink()
    by_hand = world.enter_context(subprocess.Popen(["knoot", "daemon"], env=managed.machine.env))
    world.callback(by_hand.kill)
    eventually((managed.machine.home / "daemon.sock").exists)
    assert "started by hand" in managed.service("install", status=1).stderr
    assert (managed.files(), by_hand.poll()) == ([], None)


@pytest.mark.parametrize("folder", ["with space 100%", 'o\'brien "$HOME" \\ é'])
def test_systemd_reads_the_units_as_they_are_meant(world, repo, folder):
    machine, managed = repo.machine, Managed(world, repo.machine, "systemctl")
    (odd := machine.folder / folder).symlink_to(sys.prefix)
    Farm(world, repo).add("docs")
    command = [odd / "bin/python", "-m", "knoot", "service", "install", "--bots"]
    machine.run(*command, SSL_CERT_FILE=f"{folder}/ca.pem")
    verify = [program("systemd-analyze"), "--user", "verify"]
    variables = {"XDG_RUNTIME_DIR": str(world.place("run"))}
    assert machine.run(*verify, *managed.files(), **variables).stderr == ""
    parsed = machine.run(*verify, *managed.files(), SYSTEMD_LOG_LEVEL="debug", **variables).stdout
    assert parsed.count(f"Environment: SSL_CERT_FILE={odd}/ca.pem\n") == 2

    daemon = managed.files()[1]
    daemon.write_text(daemon.read_text().replace('ExecStart="', 'ExecStart="/missing'))
    assert "not executable" in machine.run(*verify, daemon, status=1, **variables).stderr


def test_each_home_has_a_service_of_its_own(world):
    managed = Managed(world, world.machine(), "systemctl")
    managed.service("install")
    managed.service("install", KNOOT_HOME="")
    assert "knoot-daemon.service" in [path.name for path in managed.files()]
    managed.service("remove", KNOOT_HOME="")
    assert len(managed.files()) == 1 and managed.machine.pid() == managed.pid("daemon")
