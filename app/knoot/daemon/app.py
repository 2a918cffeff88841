"""The daemon's parts, put together and served on a socket. It needs no process of its own."""

import asyncio
import os
from contextlib import suppress

from knoot.daemon.guard.worker_process import WorkerProcess
from knoot.daemon.handlers.dispatch import Dispatcher
from knoot.daemon.parts import Parts
from knoot.daemon.server import Connection
from knoot.daemon.upkeep import Upkeep

# For the requests that are under way when it stops.
DRAIN_SECONDS = 1.2


class Daemon:
    def __init__(self) -> None:
        self._parts = Parts()
        self.upkeep = Upkeep(self._parts)
        self._dispatcher = Dispatcher(self._parts, self.upkeep.pause)
        self._in_progress: set[asyncio.Task[None]] = set()

    async def start(self, socket_path: str, worker: WorkerProcess | None = None) -> None:
        self._parts.guard.analyser.hire(worker)
        with suppress(FileNotFoundError):
            os.unlink(socket_path)
        umask = os.umask(0o177)
        self._server = await asyncio.get_running_loop().create_unix_server(
            lambda: Connection(self._dispatcher.answer, self._in_progress),
            socket_path,
            backlog=1024,
        )
        os.umask(umask)
        self._upkeep_task = asyncio.create_task(self.upkeep.run())

    async def stop(self, *, has_successor: bool = False) -> None:
        self._server.close()
        self._upkeep_task.cancel()
        self._parts.hosts.close()
        if not has_successor:  # else those that wait find the new daemon by themselves
            self._parts.wakers.close()
        if self._in_progress:
            await asyncio.wait(self._in_progress, timeout=DRAIN_SECONDS)
        self._parts.close()
