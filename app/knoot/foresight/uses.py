"""`definitions`, fed from git: what a change breaks, and where another adds a use of that."""

import asyncio
import os
import sys
from collections.abc import Collection, Container, Iterable, Mapping, Sequence

from knoot.core.breaks import Break
from knoot.core.footprints import Clash, FileChange, Layer
from knoot.core.grouping import grouped
from knoot.foresight.definitions import Lost, Outline, is_source, recall
from knoot.foresight.layers import MAX_FILES
from knoot.foresight.objects import Entry, Objects
from knoot.foresight.text import spans


class Version:
    """A commit, with other blobs at some paths. It is listed in full only if it has to be."""

    def __init__(self, objects: Objects, commit: str, blobs: Mapping[str, str]) -> None:
        self._objects, self._commit, self._blobs = objects, commit, blobs
        self._paths: set[str] | None = None

    async def paths(self) -> Collection[str]:
        if self._paths is None:
            others = (await self._objects.listing(self._commit)).keys() - self._blobs.keys()
            self._paths = others | {path for path, blob in self._blobs.items() if blob}
        return self._paths

    async def read(self, path: str) -> bytes | None:
        blob = await self._blob(path)
        return await self._objects.text(blob) if blob else None

    async def outline(self, path: str) -> Outline | None:
        blob = await self._blob(path) if is_source(path) else ""
        return await _outline(self._objects, path, blob) if blob else None

    async def _blob(self, path: str) -> str:
        if path in self._blobs:
            return self._blobs[path]
        return (await self._objects.listing(self._commit)).get(path, "")


async def breaks(
    objects: Objects, base: str, tip: str, sound: Container[str] = ()
) -> dict[str, tuple[Break, ...]]:
    """By path in `base`. Files that are known to be `sound` are passed over."""
    entries = (await objects.entries(base, tip)).values()
    sources = [x for x in entries if x.blob and x.is_regular and is_source(x.path)][:MAX_FILES]
    changed = {x.path: x.new_path if x.new_blob else None for x in sources}
    if not changed:
        return {}
    from knoot.foresight.definitions import breaking

    return await breaking.breaks(*_versions(objects, base, entries), changed, sound)


async def breaks_on_main(objects: Objects, base: str, main: str) -> dict[str, tuple[Break, ...]]:
    """After a fetch, only the files that it changed, or that broke something, are parsed again."""

    async def find() -> dict[str, tuple[Break, ...]]:
        entries, unbroken = await objects.entries(base, main), objects.memos.unbroken
        broken = await breaks(objects, base, main, {x for x in entries if unbroken.get(entries[x])})
        for path, entry in entries.items():
            unbroken.put(entry, path not in broken)
        return broken

    return await objects.memos.breaks.of((base, main), find)


async def lost_on_main(objects: Objects, base: str, main: str) -> list[Lost]:
    entries, broken = await objects.entries(base, main), await breaks_on_main(objects, base, main)
    return await lost_in(
        objects, {x: FileChange(entries[x].blob, breaks=broken[x]) for x in broken}
    )


async def lost_in(objects: Objects, layer: Layer) -> list[Lost]:
    """The names behind its breaks, as far as their base blobs are here."""
    found: list[Lost] = []
    for path, change in layer.items():
        known = objects.memos.lost.get(key := (path, change.blob, change.breaks))
        if change.breaks and known is None and (content := await objects.text(change.blob)):
            outline = await _outline(objects, path, change.blob)
            recalled = recall(path, content, outline, change.breaks) if outline else []
            known = objects.memos.lost.put(key, recalled)
        found += known or ()
    return found


def added_lines(layer: Layer) -> dict[str, list[tuple[int, int]]]:
    """In its source files."""
    added = {
        change.moved_to or path: [(x.new_start, x.new_end) for x in change.hunks]
        if change.blob
        else [(0, sys.maxsize)]
        for path, change in layer.items()
        if change.digest
    }
    return {path: ranges for path, ranges in added.items() if ranges and is_source(path)}


async def clashes(
    objects: Objects, base: str, tip: str, layer: Layer, lost: Sequence[Lost]
) -> list[Clash]:
    """Where `layer`, which leads from `base` to `tip`, adds a use of what was lost."""
    if not (lost and (added := added_lines(layer))):
        return []
    versions = _versions(objects, base, (await objects.entries(base, tip)).values())
    from knoot.foresight.definitions import stale

    found = await stale.stale_uses(*versions, added, lost)
    return [
        Clash(
            "definition",
            path,
            other_path,
            spans(sorted((use.line - 1, use.line) for use in uses)),
            ((uses[0].lost.line, uses[0].lost.line),),
            any(use.is_certain for use in uses),
            position,
        )
        for (path, other_path, position), uses in sorted(
            grouped(((x.path, x.lost.path, x.lost.position), x) for x in found).items()
        )
    ]


def _versions(objects: Objects, base: str, entries: Iterable[Entry]) -> tuple[Version, Version]:
    files = [entry for entry in entries if entry.is_regular]
    before = {x.new_path: "" for x in files} | {x.path: x.blob for x in files}
    after = {x.path: "" for x in files} | {x.new_path: x.new_blob for x in files}
    return Version(objects, base, before), Version(objects, base, after)


async def _outline(objects: Objects, path: str, blob: str) -> Outline | None:
    await asyncio.sleep(0)  # hooks get their turn, however many outlines are known already
    key, memo = (blob, os.path.splitext(path)[1]), objects.memos.outlines
    if key in memo or (content := await objects.text(blob)) is None:
        return memo.get(key)
    return memo.put(key, await objects.store.outliner(path, content))
