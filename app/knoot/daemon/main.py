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
from knoot.daemon.app import Daemon
from knoot.daemon.upkeep import QUIET_ROUND_SECONDS, Upkeep
from knoot.git.files import Stamp, own_stamp, stamp
from knoot.machine import local_relay
from knoot.machine.worker_process import WorkerProcess
from knoot.shim.pipe import SOCKET_NAME, home_folder
from knoot.shim.service import Service, certificate_paths, command, mend_lock

log = logging.getLogger(__name__)

WATCH_SECONDS = 2.0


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
        was_upgraded = uvloop.run(_run(worker))
    except OSError as error:
        print(f"The daemon cannot use {home_folder()}: {error}. Set KNOOT_HOME.", file=sys.stderr)
        return 1
    if was_upgraded:
        os.execv(sys.executable, command("daemon"))
    return 0


async def _run(worker: WorkerProcess | None) -> bool:
    """Returns whether it stopped because the package was upgraded."""
    daemon, stop = Daemon(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await daemon.start(SOCKET_NAME, worker)
    gc.freeze()  # a collection during a hook then skips all that was imported
    log.info("knoot daemon %s is listening in %s", knoot.__version__, home_folder())
    if was_upgraded := await _watch_own_files(daemon.upkeep, stop):
        await asyncio.to_thread(local_relay.restart)
    await daemon.stop(has_successor=was_upgraded)
    return was_upgraded


async def _watch_own_files(upkeep: Upkeep, stop: asyncio.Event) -> bool:
    """Until it is time to stop. Returns whether the package was upgraded."""
    installed = latest = _installation()
    while True:
        is_settled = latest == installed and upkeep.is_quiet
        with suppress(TimeoutError):
            async with asyncio.timeout(QUIET_ROUND_SECONDS if is_settled else WATCH_SECONDS):
                await stop.wait()
        # With its socket gone no hook can reach this daemon, and its lock would bar another.
        if stop.is_set() or not os.path.exists(f"{home_folder()}/{SOCKET_NAME}"):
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
