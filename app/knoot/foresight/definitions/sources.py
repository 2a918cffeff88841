"""One version of a repository, and the ways in which its files are looked for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from posixpath import dirname
from typing import Protocol

from knoot.foresight.definitions.outlines import Outline


class Source(Protocol):
    async def paths(self) -> Collection[str]: ...

    async def read(self, path: str) -> bytes | None:
        """None if it is absent or too big."""

    async def outline(self, path: str) -> Outline | None:
        """None if it is absent, not source, or too hard to parse."""


class Files:
    """A source for the length of one question. An index is built only if something needs it."""

    def __init__(self, source: Source, paths: Collection[str], suspects: Sequence[str]) -> None:
        self._source, self._paths = source, paths
        self._outlines: dict[str, Outline | None] = {}
        self._texts: dict[str, str] = {}
        # Where to look for what could be in any file, such as a method apart from its type.
        self.suspects = suspects

    def __contains__(self, path: str) -> bool:
        return path in self._paths

    def first(self, paths: Iterable[str]) -> str | None:
        return next((path for path in paths if path in self._paths), None)

    def named(self, name: str) -> Sequence[str]:
        return sorted(self._by_name.get(name, ()))

    def inside(self, folder: str) -> Sequence[str]:
        return sorted(self._by_folder.get(folder, ()))

    def has_folder(self, folder: str) -> bool:
        return folder in self._folders

    async def outline(self, path: str) -> Outline | None:
        if path not in self._outlines:
            self._outlines[path] = await self._source.outline(path) if path in self else None
        return self._outlines[path]

    async def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = (await self._source.read(path) or b"").decode(errors="replace")
        return self._texts[path]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        return self._grouped(part=2)

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        return self._grouped(part=0)

    @cached_property
    def _folders(self) -> set[str]:
        return {above for folder in self._by_folder for above in folders_above(f"{folder}/")}

    def _grouped(self, part: int) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for path in self._paths:
            groups[path.rpartition("/")[part]].append(path)
        return groups


def folders_above(path: str) -> list[str]:
    """Nearest first, and last the repository's own, which is empty."""
    folders = [dirname(path.lstrip("/"))]
    while folders[-1]:
        folders.append(dirname(folders[-1]))
    return folders
