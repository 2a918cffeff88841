"""Long loops that leave the daemon free to answer hooks."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")

SLICE_SECONDS = 0.005
# A hook takes several turns of the event loop, so giving up one turn is not enough.
REST_SHARE = 0.2


class Pace:
    def __init__(self) -> None:
        self._began = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._began > SLICE_SECONDS

    async def rest(self) -> None:
        await asyncio.sleep((time.monotonic() - self._began) * REST_SHARE)
        self._began = time.monotonic()


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """Starting one costs more than an edit's hook can spare, so that uses `Pace` itself."""
    pace = Pace()
    for item in items:
        yield item
        if pace.is_due:
            await pace.rest()
