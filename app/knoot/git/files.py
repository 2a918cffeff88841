"""Small files that are consulted on every edit, and so are parsed only when they change."""

import os
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
Stamp = tuple[int, int, int, int] | None


def stamp(path: str) -> Stamp:
    """Differs whenever the file has changed. None if there is none."""
    try:
        if not os.access(path, os.F_OK):  # most ignore files do not exist, and raising is slow
            return None
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def own_stamp(path: str) -> Stamp:
    """As `stamp`, but of a link and not of what it leads to."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def read_bytes(path: str) -> bytes:
    """Empty if it cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def read_line(path: str) -> str:
    return os.fsdecode(read_bytes(path)).strip()


class Watched(Generic[T]):
    """What `load` makes of some files, made again when one of them changes."""

    def __init__(self, load: Callable[[], T], *paths: str) -> None:
        self._load = load
        self._paths = paths
        self._cached: tuple[list[Stamp], T] | None = None

    def get(self) -> T:
        stamps = [stamp(path) for path in self._paths]
        if self._cached is None or self._cached[0] != stamps:
            self._cached = stamps, self._load()
        return self._cached[1]
