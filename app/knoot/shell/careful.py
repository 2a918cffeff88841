"""`exact.parse` for a process that must outlive bad input, which can hold or crash the grammar."""

import pickle
import re
import subprocess
import sys
from functools import lru_cache

from knoot.machine import limited
from knoot.shell import tree as t

# The worst text of this length that is known takes 0.1 s, and the time grows by the square.
MAX_PLAIN_CHARS = 2_000
MAX_PLAIN_HEREDOCS = 4
MAX_CHARS = 200_000
MAX_MEMORY_BYTES = 400 * 2**20
MAX_SECONDS = 0.3
_UNREADABLE = t.Block((t.Unreadable(),))
# The grammar's scanner has tables of a fixed size for the digits in braces, and for delimiters.
_ODD = re.compile(r"""\{[\d.]*[^\0-\x7f]|(?<!<)<<(?!<|-? ?('\w{1,40}'|"\w{1,40}"|\w{1,40})\s)""")


@lru_cache(maxsize=16)  # each call of a tool is looked at several times
def parse(script: str) -> t.Block:
    """Everyday lines are parsed here, and the rest in a process that the kernel can end."""
    is_small = len(script) <= MAX_PLAIN_CHARS and script.count("<<") <= MAX_PLAIN_HEREDOCS
    if is_small and not _ODD.search(script):
        return _parse_here(script)
    return _parse_apart(script) if len(script) <= MAX_CHARS else _UNREADABLE


def _parse_here(script: str) -> t.Block:
    from knoot.shell import exact  # so that only a command loads the grammar

    try:
        return exact.parse(script)
    except RecursionError:
        return _UNREADABLE


def _parse_apart(script: str) -> t.Block:
    program = [sys.executable, "-P", "-m", __name__]
    try:
        done = subprocess.run(program, input=limited.frame(script), capture_output=True, check=True)
        answer = done.stdout.removeprefix(limited.frame(None))
        block: t.Block = pickle.loads(answer[limited.LENGTH_BYTES :])
    except (OSError, subprocess.CalledProcessError, EOFError, RecursionError):
        return _UNREADABLE
    return block


def main() -> None:
    _parse_here("")  # loading is not to count against the limit
    limited.serve(_parse_here, MAX_SECONDS, MAX_MEMORY_BYTES)


if __name__ == "__main__":
    limited.run(main)
