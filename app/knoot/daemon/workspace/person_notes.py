"""What waits to be shown to the person, by the next hook in a working tree that can show it."""

from collections.abc import Iterable

MAX_WAITING = 3


class PersonNotes:
    def __init__(self) -> None:
        self._by_root: dict[str, list[str]] = {}

    def add(self, root: str, text: str) -> None:
        self._by_root[root] = [*self._by_root.get(root, []), f"knoot: {text}"][-MAX_WAITING:]

    def take(self, roots: Iterable[str]) -> list[str]:
        return [text for root in roots for text in self._by_root.pop(root, ())]

    def put_back(self, root: str, taken: list[str]) -> None:
        self._by_root.setdefault(root, [])[:0] = taken
