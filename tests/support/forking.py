"""Stands in for `subprocess` where the command is `knoot relay` or `knoot admin`.

Imports are most of what those cost, so each is forked from a process that has done them. It is
still a process of its own, with the environment it was given, which signals stop and kill.
"""

import multiprocessing
import os
import subprocess
import sys
from tempfile import NamedTemporaryFile

from knoot.__main__ import main

_SERVER = multiprocessing.get_context("forkserver")
_SLOW = ["knoot.cli.app", "knoot.console.site", "knoot.relay.server", "alembic.command", "psycopg"]
_SERVER.set_forkserver_preload([__name__, "tests.support.cheap_hashes", *_SLOW])


class Popen:
    def __init__(self, command, *, env, stdout, stderr, stdin=None, cwd="."):
        # The interpreter has started already, so these would silently do nothing.
        assert not [name for name in env if name.startswith("PYTHON")], "use subprocess"
        paths = stdin.name if stdin else os.devnull, stdout.name, stderr.name
        self.args = [str(part) for part in command]
        self._process = _SERVER.Process(target=_become, args=(self.args, env, cwd, *paths))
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
    assert capture_output
    mode = "w+" if text else "w+b"
    with (
        NamedTemporaryFile(mode) as stdin,
        NamedTemporaryFile(mode) as stdout,
        NamedTemporaryFile(mode) as stderr,
    ):
        stdin.write(input)
        stdin.flush()
        process = Popen(command, env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr)
        try:
            status = process.wait(timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


def _become(command, env, cwd, stdin, stdout, stderr):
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
    sys.argv = command
    main()
