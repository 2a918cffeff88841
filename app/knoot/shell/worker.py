"""The process that reads commands for the daemon, one at a time."""

from knoot.machine import limited
from knoot.shell.interpreter import analyse

MAX_MEMORY_BYTES = 400 * 2**20
MAX_SECONDS = 0.2


def main() -> None:
    limited.serve(analyse, MAX_SECONDS, MAX_MEMORY_BYTES)


if __name__ == "__main__":
    limited.run(main)
