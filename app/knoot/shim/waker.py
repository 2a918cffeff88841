"""`knoot hook --wake`: waits beside an agent's idle session, and exits 2 to wake it."""

import os
import signal
import sys
import time

from knoot.shim import agent_table, cold_start, pipe
from knoot.shim.hook import DEADLINE_SECONDS

WAKE = 2
MAX_DAEMONS = 20
PARENT_CHECK_SECONDS = 5


def main() -> None:
    """Never returns. Whatever goes wrong, it exits 0."""
    status = 0
    try:
        payload = sys.stdin.buffer.read(pipe.MAX_PAYLOAD_BYTES)
        _end_with_parent()
        is_off = os.environ.get("KNOOT_OFF") == "1" or cold_start.is_paused()
        if payload and not is_off and (notice := _wait(payload)):
            os.write(2, notice)
            status = WAKE
    finally:
        os._exit(status)


def _wait(payload: bytes) -> bytes:
    """A daemon that hangs up without a word has crashed or been upgraded, so ask the next."""
    for _ in range(MAX_DAEMONS):
        try:
            connection = pipe.connect(pipe.DAEMON_SECONDS)
        except (FileNotFoundError, ConnectionRefusedError):
            connection = cold_start.start_daemon(time.monotonic() + DEADLINE_SECONDS)
        try:
            # One that is frozen must not hold up a headless run, so it has to show that it is not.
            pipe.ping(connection)
            connection.close()
            connection = pipe.connect(None)
            return pipe.exchange(connection, "wake", [], payload, agent_table.forwarded())
        except ConnectionError:
            time.sleep(0.2)
        finally:
            connection.close()
    return b""


def _end_with_parent() -> None:
    parent = os.getppid()
    signal.signal(signal.SIGALRM, lambda *_: os.getppid() == parent or os._exit(0))
    signal.setitimer(signal.ITIMER_REAL, PARENT_CHECK_SECONDS, PARENT_CHECK_SECONDS)
