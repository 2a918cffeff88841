"""Where the product touches a clock, chance, a socket or a file, it gets the simulation's."""

import logging
import os
import posixpath
import zlib
from asyncio import get_running_loop as process
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

from knoot.bots import attempt, desks, errands, host, results
from knoot.daemon import clock
from knoot.daemon.bots import hosted, hosts, intake, offers, taskwork
from knoot.daemon.sync import journal, link, replica
from knoot.daemon.sync.mirror import OutOfStep
from knoot.daemon.trust import signer, verifier
from knoot.machine import task_files
from knoot.relay import deciding, feed, sequencer
from knoot.trust import signing
from knoot.work import queue
from tests.simulation import stand_ins


class _JournalFile:
    """KNOOT_HOME, the one file in it that a replica uses, and the calls that reach that."""

    O_WRONLY, O_APPEND = os.O_WRONLY, os.O_APPEND

    def __truediv__(self, name):
        return self

    @property
    def parent(self):
        return self

    def read_bytes(self):
        if process().host.journal is None:
            raise FileNotFoundError
        return process().host.journal

    def replace(self, name, content, sync):
        if process().is_alive:
            process().host.journal = content

    def open(self, path, flags):
        return 3

    def write(self, descriptor, content):
        if process().is_alive:
            process().host.journal += content
        return len(content)

    def close(self, descriptor):
        pass


class _Alarm(logging.Handler):
    """The link survives any exception by reconnecting, which would hide it."""

    def emit(self, record):
        error = record.exc_info and record.exc_info[1]
        if error and process().is_alive and not isinstance(error, OutOfStep):
            process().report(error)


def _uptime():
    return process().kernel.uptime


def _now(zone=None):
    return process().host.now()


def _new_id(size=0):
    return f"id{next(process().kernel.serial)}"


def _uniform(low, high):
    return process().kernel.chance.uniform(low, high)


def _random_bytes(size):
    return next(process().kernel.serial).to_bytes(size)


def _signature(statement, key):
    return f"{key} {zlib.crc32(statement)}"


def _for_bots():
    files, call = stand_ins.File(), stand_ins.call_daemon
    paths = SimpleNamespace(realpath=str, normpath=str, relpath=posixpath.relpath)
    system = SimpleNamespace(urandom=_random_bytes, killpg=stand_ins.Agent.kill, path=paths)
    timer = SimpleNamespace(time=lambda: _now().timestamp(), monotonic=_uptime)
    settings = {
        "os": system,
        "home": lambda: files,
        "Watched": lambda *source: SimpleNamespace(get=lambda: process().host.bots),
    }
    clone = {"clone_of": lambda bot: process().host.clone}
    return {
        hosts: settings | {"uptime": _uptime},
        hosted: {"os": system, "uptime": _uptime},
        intake: {"uptime": _uptime},
        offers: {"uptime": _uptime},
        taskwork: {"os": system},
        signer: {"os": system, "time": timer},
        verifier: {"time": timer, "is_sound": verifier.is_sound.__wrapped__},
        signing: {"sign": _signature, "is_signed": lambda x, key, made: _signature(x, key) == made},
        host: settings | {"call_daemon": call, "Agent": stand_ins.Agent, "Turn": stand_ins.Turn},
        attempt: clone
        | {"OwnTree": stand_ins.Desk, "commands": SimpleNamespace(tail=lambda x: "")},
        desks: clone,
        errands: {"call_daemon": call, "TaskTree": stand_ins.Tree},
        results: {"home": lambda: files, "write_private": stand_ins.File.write},
        task_files: {"folder": lambda: files, "names": set},
        queue: {
            "time": timer,
            "Client": lambda: SimpleNamespace(call_async=call),
            "Merger": stand_ins.Merger,
        },
    }


@contextmanager
def installed():
    file, log = _JournalFile(), logging.getLogger("knoot")
    wall = SimpleNamespace(now=_now)
    replacements = {
        clock: {"uptime": _uptime, "datetime": wall},
        replica: {"uptime": _uptime, "new_id": _new_id, "datetime": wall},
        link: {
            "uptime": _uptime,
            "random": SimpleNamespace(uniform=_uniform),
            "_Connect": lambda *address, **options: process().host.dial(),
        },
        sequencer: {"now": _now},
        deciding: {"now": _now, "secrets": SimpleNamespace(token_hex=_new_id)},
        # The sizes are cut so that short schedules reach snapshots, checkpoints and compaction.
        feed: {"now": _now, "CHECKPOINT_EVERY": 16, "MAX_CATCH_UP": 8},
        journal: {
            "home": lambda: file,
            "os": file,
            "flush": lambda *paths: None,
            "write_private": file.replace,
            "COMPACT_AFTER_BYTES": 8_000,
        },
        log: {"handlers": [_Alarm()], "propagate": False},
    }
    with ExitStack() as stack:
        for target, names in (replacements | _for_bots()).items():
            stack.enter_context(mock.patch.multiple(target, **names))
        yield
