"""Small files that are consulted on every edit, and so are parsed only when they change."""

import os
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
Stamp = tuple[int, int, int, int] | None
# A file that changed this recently could change again and keep its stamp.
SETTLED_NS = 50 * 10**6


def is_within(path: str, folder: str) -> bool:
    """It is the folder, or is below it. Neither may end with a slash."""
    return f"{path}/".startswith(f"{folder}/")


def stamp(path: str) -> Stamp:
    """Differs whenever the file has changed. None if there is none."""
    try:
        return stamp_of(os.stat(path))
    except (OSError, ValueError):
        return None


def own_stamp(path: str) -> Stamp:
    """As `stamp`, but of a link and not of what it leads to."""
    try:
        return stamp_of(os.lstat(path))
    except (OSError, ValueError):
        return None


def stamp_of(status: os.stat_result) -> Stamp:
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
        self._stamps: dict[str, Stamp] = dict.fromkeys(paths)
        self._made: tuple[T] | None = None

    def get(self) -> T:
        for path, before in self._stamps.items():
            # Most ignore files do not exist, and raising is slow.
            if (before or os.access(path, os.F_OK)) and (now := stamp(path)) != before:
                self._stamps[path], self._made = now, None
        if self._made is None:
            self._made = (self._load(),)
        return self._made[0]
