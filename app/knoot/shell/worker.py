"""The process that reads commands for the daemon, one at a time.

It is apart because 16 KB of bad input can hold tree-sitter for seconds and most of a gigabyte, in
C, where no timeout reaches. Here the kernel ends it, and the daemon starts another.
"""

import gc
import os
import pickle
import resource
import signal
import sys
from contextlib import suppress

from knoot.shell.effects import LENGTH_BYTES, Effects, frame
from knoot.shell.interpreter import analyse

MAX_MEMORY_BYTES = 400 * 2**20
# Of the processor, not the clock, so that a busy machine gets the same answers as an idle one.
MAX_SECONDS = 0.2
# No load explains this long. It is waiting for a disk or a pipe that will never answer.
STUCK_SECONDS = 60


def main() -> None:
    with suppress(ValueError, OSError):  # macOS has no such limit; the timer still holds there
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.freeze()
    _send(Effects())  # to say that it is ready
    while length := sys.stdin.buffer.read(LENGTH_BYTES):
        question = pickle.loads(sys.stdin.buffer.read(int.from_bytes(length)))
        signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)
        signal.alarm(STUCK_SECONDS)
        try:
            effects = analyse(question)
        except MemoryError:
            return
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
        _send(effects)


def _send(effects: Effects) -> None:
    sys.stdout.buffer.write(frame(effects))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(ConnectionError):  # the daemon has gone
        main()
    os._exit(0)  # with no second try at flushing
