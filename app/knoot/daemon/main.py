"""The daemon's process: start, serve, and stop or replace itself."""

import asyncio
import gc
import logging
import os
import signal
import sys
import sysconfig
from contextlib import suppress

import uvloop

import knoot
from knoot.daemon import hook_requests, requests
from knoot.daemon.guard.worker_process import WorkerProcess
from knoot.daemon.parts import Parts
from knoot.daemon.server import Connection, Request, Response
from knoot.daemon.upkeep import QUIET_ROUND_SECONDS, Upkeep
from knoot.git.files import Stamp, own_stamp, stamp
from knoot.machine import local_relay
from knoot.shim.cold_start import paused_until
from knoot.shim.pipe import SOCKET_NAME, home_folder
from knoot.shim.service import Service, certificate_paths, mend_lock

log = logging.getLogger(__name__)

WATCH_SECONDS = 2.0
_FOR_HOOKS = {"hook": hook_requests.answer_hook, "wake": hook_requests.answer_waker}


def serve(worker: WorkerProcess | None = None) -> int:
    """Run until stopped. Returns the exit status."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.raiseExceptions = False  # on a full disk, the complaint has nowhere to go either
    logging.getLogger("knoot").setLevel(logging.INFO)
    try:
        if not Service("daemon").become():
            print("A daemon is running already. Stop it first with `knoot down`.", file=sys.stderr)
            return 1
        os.environ.update(certificate_paths(), KNOOT_HOME=home_folder())
        os.chdir(home_folder())  # the socket's address is then short, wherever the home is
        was_upgraded = uvloop.run(Daemon().run(worker))
    except OSError as error:
        print(f"The daemon cannot use {home_folder()}: {error}. Set KNOOT_HOME.", file=sys.stderr)
        return 1
    if was_upgraded:
        os.execv(sys.executable, [sys.executable, "-P", "-m", "knoot", "daemon"])
    return 0


class Daemon:
    def __init__(self) -> None:
        self._home = home_folder()
        self._parts = Parts()
        self._upkeep = Upkeep(self._parts)
        self._stop = asyncio.Event()

    async def run(self, worker: WorkerProcess | None) -> bool:
        """Returns whether it stopped because the package was upgraded."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._stop.set)
        self._parts.guard.analyst.hire(worker)
        in_progress: set[asyncio.Task[None]] = set()
        with suppress(FileNotFoundError):
            os.unlink(SOCKET_NAME)
        umask = os.umask(0o177)
        server = await loop.create_unix_server(
            lambda: Connection(self._handle, in_progress), SOCKET_NAME, backlog=1024
        )
        os.umask(umask)
        gc.freeze()  # a collection during a hook then skips all that was imported
        log.info("knoot daemon %s is listening in %s", knoot.__version__, self._home)

        upkeep = asyncio.create_task(self._upkeep.run())
        was_upgraded = await self._watch_own_files()
        if was_upgraded:
            await asyncio.to_thread(local_relay.restart)
        server.close()
        upkeep.cancel()
        self._parts.hosts.close()
        if not was_upgraded:  # else those that wait find the new daemon by themselves
            self._parts.wakers.close()
        if in_progress:
            await asyncio.wait(in_progress, timeout=1.2)
        self._parts.close()
        return was_upgraded

    async def _handle(self, request: Request) -> Response:
        if request.kind == "pause":
            await self._upkeep.pause()
            return Response(b'{"ok": null}')
        if paused_until(self._home):
            paused = "knoot is paused on this machine. Run `knoot on`."
            if request.kind == "hook" and "KNOOT_BOT" in request.variables:
                return hook_requests.unanswered(request, paused)
            return Response(b"") if request.kind in _FOR_HOOKS else requests.failure(paused)
        return await _FOR_HOOKS.get(request.kind, requests.answer_request)(self._parts, request)

    async def _watch_own_files(self) -> bool:
        installed = latest = _installation()
        while True:
            is_settled = latest == installed and self._upkeep.is_quiet
            with suppress(TimeoutError):
                async with asyncio.timeout(QUIET_ROUND_SECONDS if is_settled else WATCH_SECONDS):
                    await self._stop.wait()
            # With its socket gone no hook can reach this daemon, and its lock would bar another.
            if self._stop.is_set() or not os.path.exists(f"{self._home}/{SOCKET_NAME}"):
                return False
            mend_lock()
            previous, latest = latest, _installation()
            if latest and latest == previous != installed:  # the installer has finished
                log.info("the package has changed; restarting")
                return True


def _installation() -> Stamp:
    """Changes with an upgrade. None while one is under way."""
    # install.sh points a link at a new environment, whose Python may keep the package elsewhere.
    is_moved = os.path.islink(sys.prefix) and not os.path.isdir(sysconfig.get_path("purelib"))
    return own_stamp(sys.prefix) if is_moved else stamp(knoot.__file__)
