"""Where the product touches a clock, chance, a socket or a file, it gets the simulation's."""

import logging
import os
from asyncio import get_running_loop as process
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

from knoot.daemon import clock
from knoot.daemon.sync import journal, link, replica
from knoot.daemon.sync.mirror import OutOfStep
from knoot.relay import feed, sequencer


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
            process().kernel.fail("no crash", f"{process().name} raised {error!r}")
            process().kernel.violation.__cause__ = error


def _uptime():
    return process().kernel.uptime


def _now(zone=None):
    return process().host.now()


def _new_id(size=0):
    return f"id{next(process().kernel.serial)}"


def _uniform(low, high):
    return process().kernel.chance.uniform(low, high)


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
        sequencer: {"now": _now, "secrets": SimpleNamespace(token_hex=_new_id)},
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
        for target, names in replacements.items():
            stack.enter_context(mock.patch.multiple(target, **names))
        yield
