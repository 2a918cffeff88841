"""The process that parses files for the daemon, one at a time."""

import gc
import os
from contextlib import suppress

from knoot.foresight.definitions.outlines import Outline
from knoot.foresight.definitions.parsing import outline
from knoot.machine import limited

MAX_MEMORY_BYTES = 2**30
MAX_SECONDS = 10
NICENESS = 10
YOUNG_OBJECTS = 10**6  # a parse makes a great many, and no cycles to collect


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    limited.serve(_answer, MAX_SECONDS, MAX_MEMORY_BYTES)


def _answer(question: tuple[str, bytes]) -> Outline | None:
    return outline(*question)


if __name__ == "__main__":
    with suppress(OSError):
        os.nice(NICENESS)
    limited.run(main)
