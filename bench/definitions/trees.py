"""Versions of a repository in memory, and what knoot says of two that share a base."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

import msgspec

from knoot.core.breaks import Break
from knoot.foresight.definitions import Outline, parsing, recall
from knoot.foresight.definitions.breaking import breaks
from knoot.foresight.definitions.stale import StaleUse, stale_uses

Files = Mapping[str, bytes]

_outline = lru_cache(maxsize=4096)(parsing.outline)


@dataclass(frozen=True)
class Tree:
    files: Files

    async def paths(self) -> Collection[str]:
        return self.files.keys()

    async def read(self, path: str) -> bytes | None:
        return self.files.get(path)

    async def outline(self, path: str) -> Outline | None:
        return _outline(path, self.files[path]) if path in self.files else None


def broken(
    base: Files, theirs: Files, moves: Mapping[str, str] | None = None
) -> dict[str, tuple[Break, ...]]:
    """As it comes out of the relay."""
    changed = {x: x if x in theirs else None for x in base if base[x] != theirs.get(x)}
    found = asyncio.run(breaks(Tree(base), Tree(theirs), {**changed, **(moves or {})}))
    return msgspec.json.decode(msgspec.json.encode(found), type=dict[str, tuple[Break, ...]])


def stale(base: Files, ours: Files, theirs: Mapping[str, tuple[Break, ...]]) -> list[StaleUse]:
    lost = [
        loss
        for path, changes in theirs.items()
        if (outline := _outline(path, base[path]))
        for loss in recall(path, base[path], outline, changes)
    ]
    added = {x: _added(base.get(x, b""), ours[x]) for x in ours if ours[x] != base.get(x)}
    return asyncio.run(stale_uses(Tree(base), Tree(ours), added, lost))


def _added(old: bytes, new: bytes) -> list[tuple[int, int]]:
    edits = SequenceMatcher(None, old.split(b"\n"), new.split(b"\n")).get_opcodes()
    return [(start, end) for kind, _, _, start, end in edits if kind != "equal"]
