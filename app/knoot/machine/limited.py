"""A process that answers the daemon's questions one at a time, within limits.

It is apart because 16 KB of bad input can hold tree-sitter for seconds and most of a gigabyte, in
C, where no timeout reaches. Here the kernel ends it, and the daemon starts another.
"""

import gc
import os
import pickle
import resource
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NoReturn

LENGTH_BYTES = 4
# No load explains this long. It is waiting for a disk or a pipe that will never answer.
STUCK_SECONDS = 60


def serve(answer: Callable[[Any], object], max_seconds: float, max_memory_bytes: int) -> None:
    """The seconds are the processor's, so a busy machine gets the same answers as an idle one."""
    with suppress(ValueError, OSError):  # macOS has no such limit; the timer still holds there
        resource.setrlimit(resource.RLIMIT_AS, (max_memory_bytes, max_memory_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.freeze()
    _send(None)  # to say that it is ready
    while length := sys.stdin.buffer.read(LENGTH_BYTES):
        question = pickle.loads(sys.stdin.buffer.read(int.from_bytes(length)))
        signal.setitimer(signal.ITIMER_PROF, max_seconds)
        signal.alarm(STUCK_SECONDS)
        try:
            result = answer(question)
        except MemoryError:
            return
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
        _send(result)


def run(main: Callable[[], None]) -> NoReturn:
    with suppress(ConnectionError):  # the daemon has gone
        main()
    os._exit(0)  # with no second try at flushing


def frame(message: object) -> bytes:
    body = pickle.dumps(message)
    return len(body).to_bytes(LENGTH_BYTES) + body


async def receive(read_exactly: Callable[[int], Awaitable[bytes]]) -> Any:
    return pickle.loads(await read_exactly(int.from_bytes(await read_exactly(LENGTH_BYTES))))


def _send(message: object) -> None:
    sys.stdout.buffer.write(frame(message))
    sys.stdout.buffer.flush()
