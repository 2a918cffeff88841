"""Running a command that the machine's owner has set. Its output stays on the machine."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL, STDOUT
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from knoot.core.text import clean, duration
from knoot.git.worktree import git_environment
from knoot.machine import tether

TAIL_BYTES = 6_000
CANNOT_START = (126, 127)  # as the shell exits
# The code that a check runs is a bot's, and has no use for this machine's key.
_WITHHELD = ("KNOOT_TOKEN", "GIT_OPTIONAL_LOCKS", "GIT_LITERAL_PATHSPECS")


class Ended(Struct, frozen=True):
    status: int | None  # None if it ran out of time
    seconds: float  # that it was given

    @property
    def failure(self) -> str:
        """With none of its output. Empty if it succeeded."""
        if self.status is None:
            return f"it was stopped after {duration(self.seconds)}"
        return f"exit status {self.status}" if self.status else ""


async def run(
    command: str, folder: str, log: Path, seconds: float, variables: Mapping[str, str] = {}
) -> Ended:
    """Whatever it has started ends with it. A task's words reach it only as `variables`.

    The log stays only if it fails, so one that is found is always of a failure.
    """
    inherited = {name: x for name, x in git_environment().items() if name not in _WITHHELD}
    log.parent.mkdir(mode=0o700, exist_ok=True)
    with log.open("wb") as output:
        process = await tether.start(
            ["/bin/sh", "-c", command],
            cwd=folder,
            env=inherited | dict(variables),
            stdin=DEVNULL,
            stdout=output,
            stderr=STDOUT,
        )
    try:
        if not (status := await asyncio.wait_for(process.wait(), seconds)):
            log.unlink(missing_ok=True)
        return Ended(status, seconds)
    except TimeoutError:
        return Ended(None, seconds)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def tail(log: Path) -> str:
    """Empty if there is none."""
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - TAIL_BYTES))
        return clean(file.read().decode(errors="replace")).strip()
    return ""
