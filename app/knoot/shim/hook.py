"""The hook in Python.

Only modules that are built in or loaded already may be imported here: `socket` and `signal` would
each cost more than all the rest.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys
import time

from knoot.shim.agent_table import forwarded
from knoot.shim.pipe import ABRIDGED, DAEMON_SECONDS, MAX_PAYLOAD_BYTES, confirm, connect, exchange

DEADLINE_SECONDS = 2.2
# To print an answer, or to load the module that says there is none.
LAST_WORDS_SECONDS = 0.7
# Parsing more than this could run past the deadline, in C, where no alarm is heard.
MAX_ABRIDGED_BYTES = 4 * MAX_PAYLOAD_BYTES


class _TooBig(Exception):
    pass


class _OutOfTime(BaseException):
    """No handler on the way up may take it for a fault that it can deal with."""


def main(arguments: list[str] | None = None) -> None:
    """Never returns, and always exits 0."""
    try:
        arguments = sys.argv[1:] if arguments is None else arguments
        if "--help" in arguments:
            os.execv(sys.executable, [sys.executable, "-P", "-m", "knoot", "hook", "--help"])
        if arguments == ["--start"]:  # for the compiled hook, which waits by itself
            _connect()
        else:
            _answer(arguments)
    finally:
        os._exit(0)


def _answer(arguments: list[str]) -> None:
    payload, is_on = bytearray(), os.environ.get("KNOOT_OFF") != "1"
    try:
        _signal.signal(_signal.SIGALRM, _run_out_of_time)
        _signal.setitimer(_signal.ITIMER_REAL, DEADLINE_SECONDS)
        while piece := os.read(0, 2**16):  # to the end: the agent must not get a broken pipe
            payload += piece if len(payload) < MAX_ABRIDGED_BYTES else b""
        if not (payload and is_on):
            return
        request = _fitted(bytes(payload))
        connection = _connect()
        answer = exchange(connection, "hook", arguments, request, forwarded())
        _begin_ending()
    except (OSError, _TooBig, _OutOfTime) as error:
        _begin_ending()
        if is_on:
            _print(_no_answer(payload, arguments, is_too_big=isinstance(error, _TooBig)))
        return
    if answer:
        _print(answer)
        confirm(connection)


def _run_out_of_time(*_: object) -> None:
    _begin_ending()
    raise _OutOfTime


def _begin_ending() -> None:
    """From here on the deadline cannot cut an answer short, nor add a second one."""
    _signal.setitimer(_signal.ITIMER_REAL, LAST_WORDS_SECONDS)
    _signal.signal(_signal.SIGALRM, lambda *_: os._exit(0))


def _fitted(payload: bytes) -> bytes:
    if len(payload) >= MAX_PAYLOAD_BYTES:
        from knoot.shim.abridge import abridged

        payload, os.environ[ABRIDGED] = abridged(payload), "1"
    if len(payload) >= MAX_PAYLOAD_BYTES:
        raise _TooBig
    return payload


def _connect() -> _socket.socket:
    try:
        return connect(DAEMON_SECONDS)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        from knoot.shim import cold_start

        if cold_start.is_paused():
            raise
        return cold_start.start_daemon(time.monotonic() + DEADLINE_SECONDS)


def _no_answer(payload: bytearray, arguments: list[str], *, is_too_big: bool) -> bytes:
    from knoot.shim import alarm

    cause = alarm.TOO_BIG if is_too_big else alarm.NO_ANSWER
    try:
        cwd = os.getcwd()
    except OSError:
        cwd = "/"
    del payload[2**20 : -(2**20)]  # there is no time to search the middle of a huge one
    is_bot = "KNOOT_BOT" in os.environ
    return alarm.unanswered(bytes(payload), cause, cwd, is_bot=is_bot, arguments=arguments)


def _print(answer: bytes) -> None:
    while answer:
        answer = answer[os.write(1, answer) :]
