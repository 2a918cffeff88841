"""Remembering git's answers. What is asked by an object's id never goes out of date."""

from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from knoot.core.state import put_newest

V = TypeVar("V")


class Memo(Generic[V]):
    """The least recently used answer goes first."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._known: dict[Hashable, V] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._known

    def get(self, key: Hashable) -> V | None:
        return self.put(key, self._known[key]) if key in self._known else None

    def put(self, key: Hashable, value: V) -> V:
        put_newest(self._known, key, value, limit=self._limit)
        return value

    async def of(self, key: Hashable, find: Callable[[], Awaitable[V]]) -> V:
        return self.put(key, self._known[key] if key in self._known else await find())
