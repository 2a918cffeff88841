"""Starting a program that cannot outlive us, even if we are killed."""

import asyncio
import os
from asyncio.subprocess import Process
from collections.abc import Sequence
from functools import cache
from typing import Any

# A shell in the program's process group waits on a pipe that only we hold open.
_WATCHING = '(read _ <"$1"; kill -9 0) >/dev/null 2>&1 & shift; exec "$@"'


@cache
def _lifeline() -> int:
    """The end to read from. The other is never closed, and never inherited."""
    return os.pipe()[0]


async def start(argv: Sequence[str], **options: Any) -> Process:
    """In a session of its own. Whoever is done with it kills its group. Raises OSError."""
    watched = "/bin/sh", "-c", _WATCHING, "sh", f"/dev/fd/{_lifeline()}", *argv
    return await asyncio.create_subprocess_exec(
        *watched, pass_fds=[_lifeline()], start_new_session=True, **options
    )
