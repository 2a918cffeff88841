"""Stands in for `subprocess`, running knoot's own programs as threads of the test's process.

They find each other as they always do, by lock files and sockets, and the daemon is started by
whichever first needs it. Other programs, such as git and bash, are real.
"""

import asyncio
import io
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from asyncio.base_subprocess import BaseSubprocessTransport
from concurrent.futures import Future
from contextlib import chdir, closing, nullcontext, suppress
from functools import cache
from importlib import import_module

from knoot.__main__ import main
from knoot.machine import worker_process
from knoot.shim import agent_table, cold_start, pipe
from tests.support import threads

PATIENCE_SECONDS = 60
# How much longer a daemon's deadlines are while it answers a hook, so that a busy machine gets the
# same answers as an idle one.
SLOW_MOTION = 20
_WORKERS = worker_process.SHELL, worker_process.OUTLINES
_DAEMONS = {}  # by their homes


def Popen(command, *, env, cwd=None, stdin=None, stdout=None, stderr=None, pass_fds=(), **_):  # noqa: N802
    streams = _opened(stdin, "r"), _opened(stdout, "w"), _opened(stderr, "w")
    return _start(command, env, cwd, streams, [_opened(x, "r") for x in pass_fds])


def run(command, *, input, cwd, env, text, timeout, **options):  # noqa: A002
    if command[0] not in ("knoot", "knoot-hook"):
        options |= {"input": input, "cwd": cwd, "env": env, "text": text, "timeout": timeout}
        return subprocess.run(command, **options)
    buffers = _Kept(input.encode() if text else input), _Kept(), _Kept()
    streams = [io.TextIOWrapper(x, errors="backslashreplace") for x in buffers]
    # The kernel knows of one folder, in which a relative path is opened. The test's thread has it.
    with chdir(cwd) if threading.current_thread() is threading.main_thread() else nullcontext():
        status = _start(command, env, cwd, streams).wait(timeout)
    output = [x.getvalue().decode() if text else x.getvalue() for x in buffers[1:]]
    return subprocess.CompletedProcess(command, status, *output)


def call(function, env, cwd):
    """What `function` returns or raises, as if a program of knoot's had called it."""
    _catch_knoots_own()
    outcome = Future()

    def program():
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    threads.Process(program, ["knoot"], env, cwd, [_opened(None, mode) for mode in "rww"])
    return outcome.result(PATIENCE_SECONDS)


class _Kept(io.BytesIO):
    def close(self):
        pass


def _opened(file, mode):
    if file in (None, subprocess.DEVNULL):
        return open(os.devnull, mode)
    return open(os.dup(file if isinstance(file, int) else file.fileno()), mode, buffering=1)


def _start(command, env, cwd, streams, files=()):
    _catch_knoots_own()
    assert not [name for name in env if name.startswith("PYTHON")], "use `processes`"
    match command:
        case ["knoot-hook", *_]:
            program = _hook
        case ["knoot", "hook", *options] if options not in (["--wake"], ["--help"]):
            raise AssertionError("The hook in Python ends its process: use `processes`.")
        case ["knoot", "daemon"]:
            program = _daemon
        case [module] if module in _WORKERS:
            program = _worker
        case _:
            program = main
    return threads.Process(program, command, env, cwd or os.getcwd(), streams, files)


@cache
def _catch_knoots_own():
    """What knoot starts in the background is a thread too."""

    class Either(subprocess.Popen):
        def __new__(cls, command, *_, **options):
            if (parent := threads.current()) and (service := _service_in(command)):
                return Popen(service, **{"env": parent.env} | options)
            return super().__new__(cls)

    subprocess.Popen = Either
    # A daemon may stop while its git runs. A process would not live to hear asyncio complain.
    del BaseSubprocessTransport.__del__


def _service_in(command):
    if command[:1] != [sys.executable] or "-m" not in command[:4]:
        return None
    rest = command[command.index("-m") + 1 :]
    is_service = rest[:2] in (["knoot", "daemon"], ["knoot", "relay"]) or rest[0] in _WORKERS
    return rest if is_service else None


def _worker():
    line = socket.socket(fileno=os.dup(sys.stdin.fileno()))

    def hang_up(*_):
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    signal.signal(signal.SIGKILL, hang_up)
    with line, suppress(ConnectionError):
        import_module(sys.argv[0]).main()


def connect():
    try:
        return pipe.connect(PATIENCE_SECONDS)
    except (FileNotFoundError, ConnectionRefusedError):
        assert not cold_start.is_paused(), "use `processes`"
        return cold_start.start_daemon(time.monotonic() + PATIENCE_SECONDS)


def _hook():
    """Only the pipe. What the hook does by itself, when no daemon answers, needs its process."""
    assert "KNOOT_OFF" not in os.environ, "use `processes`"
    connection = connect()
    connection.settimeout(PATIENCE_SECONDS)
    assert pipe.home_folder() in _DAEMONS, "A real program has started the daemon: use `processes`."
    with closing(connection), _DAEMONS[pipe.home_folder()].clock.slowed(SLOW_MOTION):
        payload, variables = sys.stdin.buffer.read(), agent_table.forwarded()
        if answer := pipe.exchange(connection, "hook", sys.argv[1:], payload, variables):
            sys.stdout.buffer.write(answer)
            pipe.confirm(connection)


def _daemon():
    logging.basicConfig()
    logging.getLogger("knoot").setLevel(logging.INFO)
    _DAEMONS[pipe.home_folder()] = threads.current()
    asyncio.run(_serve())


async def _serve():
    loop = asyncio.get_running_loop()
    daemon, stop = import_module("knoot.daemon.app").Daemon(), asyncio.Event()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(stop.set))
    await daemon.start(os.path.join(pipe.home_folder(), pipe.SOCKET_NAME))
    await stop.wait()
    await daemon.stop()
    # Once is not enough for a task that asyncio was starting a process for.
    while rest := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in rest:
            task.cancel()
        await asyncio.wait(rest, timeout=0.01)
