"""The hook in Python.

Only modules that are built in or loaded already may be imported here: `socket` and `signal` would
each cost more than all the rest.
"""

import _signal  # type: ignore[import-not-found]
import os
import sys
import time

from knoot.shim.pipe import DAEMON_SECONDS, MAX_PAYLOAD_BYTES, confirm, connect, exchange

DEADLINE_SECONDS = 2.7
# Kept back from the deadline, to tell the person that coordination is off.
RESERVE_SECONDS = 0.2


def main(arguments: list[str] | None = None) -> None:
    """Never returns, and always exits 0."""
    try:
        arguments = sys.argv[1:] if arguments is None else arguments
        if "--help" in arguments:
            os.execv(sys.executable, [sys.executable, "-P", "-m", "knoot", "hook", "--help"])
        left = float(os.environ.pop("KNOOT_HOOK_MS_LEFT", DEADLINE_SECONDS * 1000)) / 1000
        _signal.signal(_signal.SIGALRM, lambda *_: os._exit(0))
        _signal.setitimer(_signal.ITIMER_REAL, max(left, 0.001))
        deadline = time.monotonic() + left - RESERVE_SECONDS
        payload = _read_payload()
        if payload and os.environ.get("KNOOT_OFF") != "1":
            _pass_on(arguments, payload, deadline)
    finally:
        os._exit(0)


def _read_payload() -> bytes:
    payload = sys.stdin.buffer.read(MAX_PAYLOAD_BYTES)
    if len(payload) < MAX_PAYLOAD_BYTES:
        return payload
    while sys.stdin.buffer.read(2**20):  # the agent must not get a broken pipe
        pass
    return b""


def _pass_on(arguments: list[str], payload: bytes, deadline: float) -> None:
    try:
        if deadline - time.monotonic() < DEADLINE_SECONDS - DAEMON_SECONDS:
            raise TimeoutError  # the compiled hook has waited for the daemon already
        try:
            connection = connect(DAEMON_SECONDS)
        except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
            from knoot.shim import cold_start

            if cold_start.is_paused() and "KNOOT_BOT" in os.environ:
                raise
            if cold_start.is_paused():
                return
            connection = cold_start.start_daemon(deadline)
        connection.settimeout(max(0.001, min(DAEMON_SECONDS, deadline - time.monotonic())))
        if answer := exchange(connection, "hook", arguments, payload):
            _print(answer)
            confirm(connection)
    except OSError:
        from knoot.shim import alarm

        _print(alarm.no_daemon(payload, is_bot="KNOOT_BOT" in os.environ))


def _print(answer: bytes) -> None:
    while answer:
        answer = answer[os.write(1, answer) :]
