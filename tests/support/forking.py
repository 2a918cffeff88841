"""Stands in for `subprocess` where the command is `knoot`.

Imports are most of what it costs, so it is forked from a process that has done them. It is still a
process of its own, with the environment it was given, which signals stop and kill.
"""

import multiprocessing
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import NamedTemporaryFile

from knoot.__main__ import main
from knoot.shim import service

SCRIPTS = Path(sysconfig.get_path("scripts"))
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload([__name__, "tests.support.preloaded"])


def can_run(command, env):
    """Not if it has to be another installation, or another interpreter's start.

    The hook is left alone too, since it uses its streams as only pipes allow.
    """
    return (
        command[0] == "knoot"
        and command[1:2] != ["hook"]
        and shutil.which("knoot", path=env["PATH"]) == str(SCRIPTS / "knoot")
        and env.get("LANG") == "C.UTF-8"
        and not [name for name in env if name.startswith(("PYTHON", "LC_", "TZ"))]
    )


def start_daemon(env, home):
    """In the background, as a hook leaves it."""
    home.mkdir(mode=0o700, exist_ok=True)
    own = {name: value for name, value in env.items() if name not in service.PER_SESSION}
    with open(home / "daemon.log", "ab") as log:
        return _Fork(["knoot", "daemon"], env=own, stdout=log, stderr=log, program=_daemon)


def Popen(command, *, env, **options):  # noqa: N802
    if can_run(command, env):
        return _Fork(command, env=env, **options)
    return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, **options)


class _Fork:
    def __init__(self, command, *, env, stdout, stderr, stdin=None, cwd=".", program=main):
        paths = stdin.name if stdin else os.devnull, stdout.name, stderr.name
        self.args = [str(part) for part in command]
        self._process = _SERVER.Process(target=_become, args=(program, self.args, env, cwd, *paths))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def run(command, *, input, cwd, env, capture_output, text, timeout):  # noqa: A002
    if not can_run(command, env):
        options = {"input": input, "cwd": cwd, "env": env, "text": text, "timeout": timeout}
        return subprocess.run(command, capture_output=capture_output, **options)
    mode = "w+" if text else "w+b"
    with (
        NamedTemporaryFile(mode) as stdin,
        NamedTemporaryFile(mode) as stdout,
        NamedTemporaryFile(mode) as stderr,
    ):
        stdin.write(input)
        stdin.flush()
        process = _Fork(command, env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr)
        try:
            status = process.wait(timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


def _become(program, command, env, cwd, stdin, stdout, stderr):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for stream, path, mode in [
        (sys.stdin, stdin, "r"),
        (sys.stdout, stdout, "a"),
        (sys.stderr, stderr, "a"),
    ]:
        with open(path, mode) as file:
            os.dup2(file.fileno(), stream.fileno())
    os.dup2(sys.stdin.fileno(), 0)  # multiprocessing has moved it
    sys.argv = command
    program()


def _daemon():
    os.setsid()
    if service.Service("daemon").become():
        lock = os.environ[service.LOCK_VARIABLE].split()[0]
        os.environ[service.LOCK_VARIABLE] = f"{lock} background"
        service.mend_lock()
        main()
