"""Work that the relay does by itself, where no caller is there to be told of a failure."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from knoot.relay.errors import Unavailable

log = logging.getLogger(__name__)


async def logging_failure(job: Awaitable[object]) -> None:
    try:
        await job
    except Unavailable:
        pass  # the database has logged why
    except Exception:
        log.exception("a background job failed")


async def repeat(job: Callable[[], Awaitable[object]], seconds: float) -> None:
    """Now, and then at that interval."""
    while True:
        await logging_failure(job())
        await asyncio.sleep(seconds)
