"""Other processes of this machine, named so that a reused id is not taken for the same one.

psutil is imported where it is used, to keep it out of the daemon's start.
"""

import os
import re
import sys
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct

from knoot.daemon.clock import uptime
from knoot.git.files import is_within

if TYPE_CHECKING:
    import psutil

MAX_ANCESTORS = 12
# Linux rounds a process's start down to this.
TICK_SECONDS = 0.01
_IS_LINUX = sys.platform == "linux"
_KNOOTS_OWN = re.compile(r"\bknoot(?:-hook\b|\.shell\.| (?:hook|daemon|relay|mcp)\b)")


class Process(Struct, frozen=True):
    pid: int
    started: float  # by `clock`
    namespace: str  # a home can be shared with a container, where the same ids mean others

    @property
    def is_in_sight(self) -> bool:
        return self.namespace == _namespace()

    def exists(self) -> bool:
        """If only as a zombie."""
        return bool(self._status())

    def is_alive(self) -> bool:
        return self._status() not in ("", "zombie", "dead")

    def is_waiting(self) -> bool:
        return self._status() in ("sleeping", "stopped")

    def _status(self) -> str:
        import psutil

        try:
            handle = _handle(self)
            return handle.status() if handle and handle.is_running() else ""
        except psutil.NoSuchProcess:
            return ""
        except (psutil.AccessDenied, OSError):
            return "unknown"


def clock() -> float:
    """Linux dates processes from its boot, so there a change of the time moves none of them."""
    return uptime() if _IS_LINUX else time.time()


def lineage(pid: int, known: Sequence[Process] = ()) -> list[Process]:
    """A process and its ancestors, short of init. `known` spares looking at those in it again."""
    import psutil

    line: list[Process] = []
    with suppress(psutil.Error, OSError):
        while pid > 1 and len(line) <= MAX_ANCESTORS:
            handle = psutil.Process(pid)
            if (process := _named(handle)) in known:
                return [*line, *known[known.index(process) :]]
            line.append(process)
            pid = handle.ppid()
    return line


class Search(Struct, frozen=True):
    """For what a shell command has left running. No client says which processes those are."""

    since: float
    until: float
    session: str
    other_sessions: Container[str]
    client: Process | None
    roots: Sequence[str]  # of the session's working trees
    is_detached: bool  # it was sent to the background, where it may have lost its parent

    def run(self) -> list[Process]:
        line = lineage(self.client.pid) if self.client else []
        adopters = {1, *(process.pid for process in line)}
        return [process for process, handle in self._newcomers() if self._fits(handle, adopters)]

    def _newcomers(self) -> Iterator[tuple[Process, "psutil.Process"]]:
        import psutil

        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = _named(handle := psutil.Process(pid))
                if self.since - TICK_SECONDS <= process.started <= self.until:
                    yield process, handle

    def _fits(self, handle: "psutil.Process", adopters: set[int]) -> bool:
        import psutil

        try:
            if _KNOOTS_OWN.search(" ".join(handle.cmdline())):
                return False
            # Most clients give their commands the session's id in a variable.
            values = handle.environ().values()
            if self.session in values or any(value in self.other_sessions for value in values):
                return self.session in values
            is_here = any(is_within(handle.cwd(), root) for root in self.roots)
            is_clients = self.client in lineage(handle.ppid())
            is_adopted = self.client is None or handle.ppid() in adopters
        except (psutil.Error, OSError):
            return False
        if self.is_detached:
            return is_clients or (is_here and is_adopted)
        return is_clients and is_here


def _named(handle: "psutil.Process") -> Process:
    import psutil

    epoch = psutil.boot_time() if _IS_LINUX else 0
    return Process(handle.pid, round(handle.create_time() - epoch, 2), _namespace())


@lru_cache(maxsize=1024)
def _handle(process: Process) -> "psutil.Process | None":
    import psutil

    handle = psutil.Process(process.pid)
    return handle if _named(handle) == process else None


@cache
def _namespace() -> str:
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""
