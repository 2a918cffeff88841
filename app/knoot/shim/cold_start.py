"""Starting the daemon when none runs, unless knoot is paused on this machine."""

import _socket
import os
import time

from knoot.shim.pipe import DAEMON_SECONDS, connect, home_folder
from knoot.shim.service import Service

PAUSE_FILE = "paused"


def paused_until(home: str | None = None) -> float:
    """When `knoot off` ends, in seconds since 1970: 0 if it is not in force, or infinity."""
    path = f"{home or home_folder()}/{PAUSE_FILE}"
    if not os.access(path, os.F_OK):  # the usual case, spared an exception
        return 0
    try:
        with open(path) as file:
            until = float(file.read())
    except (OSError, ValueError):
        return 0
    return until if until > time.time() else 0


def is_paused() -> bool:
    return bool(paused_until())


def start_daemon(deadline: float) -> _socket.socket:
    """Connect to a daemon that this process, or one racing with it, starts. Raises OSError."""
    daemon = Service("daemon")
    child = None
    while time.monotonic() < deadline:
        child = child or daemon.start(["daemon"])
        try:
            return connect(DAEMON_SECONDS)
        except (FileNotFoundError, ConnectionRefusedError):
            if child and child.poll() is not None:
                raise
        time.sleep(0.01)
    raise TimeoutError("the daemon did not start in time")
