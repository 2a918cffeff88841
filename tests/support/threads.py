"""Threads that stand in for processes.

Each has its own environment, folder, arguments, streams, clock, log and signal handlers, and
passes them on to the threads and the real processes that it starts. To any other thread, the
patched functions are as they always were.
"""

import gc
import itertools
import logging
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import MutableMapping
from contextlib import contextmanager, suppress
from functools import cache
from types import ModuleType
from weakref import WeakSet

_PIDS = itertools.count(2**30)  # no system gives out ids this high
_monotonic = time.monotonic
RUNNING = {}
STARTED = set()  # the names of real programs, whoever started them


def current():
    return getattr(threading.current_thread(), "stands_in_for", None)


class Clock:
    """A stand-in's `time.monotonic`."""

    def __init__(self):
        self._lock, self._slowdowns = threading.RLock(), []
        self._reading = self._read_at = _monotonic()

    def read(self):
        with self._lock:
            now = _monotonic()
            self._reading += (now - self._read_at) / max(self._slowdowns, default=1)
            self._read_at = now
            return self._reading

    @contextmanager
    def slowed(self, times):
        self.read()
        self._slowdowns.append(times)
        try:
            yield
        finally:
            self.read()
            self._slowdowns.remove(times)


class Process:
    """Has the methods of `subprocess.Popen`. It closes its streams and `files` when it ends."""

    def __init__(self, program, args, env, cwd, streams, files=()):
        install()
        route_streams()
        self.args, self.env, self.cwd = [str(x) for x in args], dict(env), os.path.realpath(cwd)
        self.stdin, self.stdout, self.stderr = streams
        self.pid, self.returncode, self.clock = next(_PIDS), None, Clock()
        self.handlers, self.log_handlers, self.sockets = {}, [], WeakSet()
        self._files = [*streams, *files]
        self._thread = threading.Thread(target=self._run, args=[program], daemon=True)
        self._thread.stands_in_for = RUNNING[self.pid] = self
        self._thread.start()

    def _run(self, program):
        try:
            sys.exit(program())
        except SystemExit as end:
            status = end.code or 0
        except BaseException:
            traceback.print_exc(file=self.stderr)
            status = 1
        for file in self._files:
            with suppress(OSError):  # what it had yet to write has no reader
                file.close()
        for connection in list(self.sockets):  # or its other threads would go on waiting
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.returncode = status
        del RUNNING[self.pid]

    def end(self, status):
        if threading.current_thread() is self._thread:  # no thread can end another
            sys.exit(status)

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._thread.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        while self.returncode is None and not self.handlers:  # it is still starting
            time.sleep(0.001)
        if self.returncode is None:
            if number not in self.handlers:
                raise AssertionError("Only a process takes that signal: use `processes`.")
            self.handlers[number](number, None)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class _Stream:
    def __init__(self, name, usual):
        self._name, self._usual = name, usual

    def __getattr__(self, name):
        return getattr(getattr(current(), self._name, self._usual), name)

    def __iter__(self):
        return self.__getattr__("__iter__")()


def route_streams():
    """pytest puts its own back between the phases of a test, so this is called again and again."""
    for name in "stdin", "stdout", "stderr":
        if not isinstance(usual := getattr(sys, name), _Stream):
            setattr(sys, name, _Stream(name, usual))


class _Environment(MutableMapping):
    def __init__(self, usual):
        self._usual = usual

    def _own(self):
        return getattr(current(), "env", self._usual)

    def __getitem__(self, name):
        return self._own()[name]

    def __setitem__(self, name, value):
        self._own()[name] = value

    def __delitem__(self, name):
        del self._own()[name]

    def __iter__(self):
        return iter(self._own())

    def __len__(self):
        return len(self._own())

    def __or__(self, more):
        return self._own() | more

    def __ror__(self, less):
        return less | self._own()

    def copy(self):
        return self._own().copy()


class _Sys(ModuleType):
    @property
    def argv(self):
        return getattr(current(), "args", vars(self)["argv"])

    @argv.setter
    def argv(self, arguments):
        vars(self)["argv"] = arguments


class _Log(logging.Handler):
    def emit(self, record):
        if (process := current()) and not process.stderr.closed:
            for handler in process.log_handlers or [logging.lastResort]:
                if record.levelno >= handler.level:
                    handler.handle(record)


def _set_up_logging(process, handlers=None, **_):
    process.log_handlers = handlers or [logging.StreamHandler(process.stderr)]


def _set_handler(process, number, handler):
    previous, process.handlers[number] = process.handlers.get(number, signal.SIG_DFL), handler
    return previous


def _change_folder(process, folder):
    process.cwd = os.path.realpath(folder)


def _write(process, descriptor, content, usual=os.write):
    stream = {1: process.stdout, 2: process.stderr}.get(descriptor)
    return stream.buffer.write(content) if stream else usual(descriptor, content)


def _in_stand_ins(module, name, substitute):
    usual = getattr(module, name)

    def either(*arguments, **options):
        if process := current():
            return substitute(process, *arguments, **options)
        return usual(*arguments, **options)

    setattr(module, name, either)


@cache
def install():
    start, spawn, kill = threading.Thread.start, subprocess.Popen.__init__, os.kill

    def start_thread(thread):
        vars(thread).setdefault("stands_in_for", current())
        start(thread)

    def start_process(child, args, *arguments, env=None, cwd=None, **options):
        STARTED.add(os.path.basename("sh" if options.get("shell") else args[0]))
        if parent := current():
            env, cwd = parent.env if env is None else env, os.path.join(parent.cwd, cwd or "")
        spawn(child, args, *arguments, env=env, cwd=cwd, **options)

    def connect(process, *arguments, usual=socket.create_connection, **options):
        process.sockets.add(connection := usual(*arguments, **options))
        return connection

    def send_signal(pid, number):
        RUNNING[pid].send_signal(number) if pid in RUNNING else kill(pid, number)

    threading.Thread.start, subprocess.Popen.__init__ = start_thread, start_process
    os.kill = send_signal
    os.environ, sys.__class__ = _Environment(os.environ), _Sys
    logging.getLogger().addHandler(_Log())
    _in_stand_ins(logging, "basicConfig", _set_up_logging)
    _in_stand_ins(signal, "signal", _set_handler)
    _in_stand_ins(socket, "create_connection", connect)
    _in_stand_ins(os, "getcwd", lambda process: process.cwd)
    _in_stand_ins(os, "_exit", Process.end)
    _in_stand_ins(os, "write", _write)
    _in_stand_ins(os, "chdir", _change_folder)
    _in_stand_ins(time, "monotonic", lambda process: process.clock.read())
    _in_stand_ins(time, "process_time", lambda _: time.thread_time())
    for module, names in [
        (gc, ["freeze", "set_threshold"]),
        (os, ["isatty", "umask"]),
        (resource, ["setrlimit"]),
        (signal, ["alarm", "setitimer"]),
    ]:
        for name in names:
            _in_stand_ins(module, name, lambda *_: False)
