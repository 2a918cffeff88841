"""`knoot service`. No service manager runs in CI, so a stand-in runs what the files describe."""

import json
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support import service_manager
from tests.support.bots import Farm
from tests.support.programs import program
from tests.support.world import eventually, is_running

pytestmark = pytest.mark.processes

AUTH = "src/auth.js"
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
