"""What a path is to a bot, and which files a search would open."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from knoot.git.files import read_bytes
from knoot.git.ignore import Ignores
from knoot.git.worktree import Worktree, find_root
from knoot.machine.home import home
from knoot.memory.vetting import is_secret_file

WALK_SECONDS = 1.2  # a hook is waiting
_IGNORE_FILES = (".gitignore", ".ignore", ".rgignore")


class TooBig(Exception):
    pass


class Place(Struct, frozen=True):
    """Paths are absolute."""

    real: str
    spelled: str  # before its links are followed
    is_outside: bool = False
    is_secret: bool = False
    is_ignored: bool = False
    is_in_origin: bool = False  # in the person's checkout, while the bot works in a task's tree


class Sweep(Struct, frozen=True):
    """A search of the contents of a folder.

    Globs are of a name or, from a leading slash, of the path below the folder. One that starts
    with `!` leaves out, and the last that matches decides.
    """

    folder: str
    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    skips_ignored: bool = False
    skips_hidden: bool = False
    follows_links: bool = False


class Workspace:
    """For one decision, since it remembers what it has seen of the disk."""

    def __init__(self, folder: str, origin: str = "") -> None:
        """`origin` is the workspace that the owner gave, if `folder` is a task's copy of it."""
        self.root = os.path.realpath(folder)
        self.origin = os.path.realpath(origin or folder)
        self._home = os.path.realpath(home())
        self._is_in_home = self.root != self._home and is_within(self.root, self._home)
        self._deadline = time.monotonic() + WALK_SECONDS
        self._root_of = cache(find_root)
        self._ignores = cache(lambda root: Ignores(Worktree(root)))

    def place(self, path: str) -> Place:
        real = os.path.realpath(path)
        folder, name = os.path.split(os.path.normpath(path))
        spelled, is_folder = os.path.join(os.path.realpath(folder), name), os.path.isdir(real)
        is_secret = any(self._is_secret(x, is_folder) for x in (real, spelled))
        is_outside = not is_within(real, self.root)
        return Place(real, spelled, is_outside, is_secret, self._is_ignored(real, is_folder))

    def in_origin(self, path: str) -> str:
        """The same place in the origin, for a path in the workspace."""
        if not is_within(path, self.root):
            return path
        return self.origin + path.removeprefix(self.root)

    def for_rules(self, place: Place) -> Place:
        """Rules are written about the origin, so a place in a tree goes by its name there."""
        if self.origin == self.root:
            return place
        real, spelled = self.in_origin(place.real), self.in_origin(place.spelled)
        is_in_origin = place.is_outside and is_within(place.real, self.origin)
        return replace(place, real=real, spelled=spelled, is_in_origin=is_in_origin)

    def opened(self, sweep: Sweep, matters: Callable[[Place], bool]) -> Iterator[Place]:
        """Those of its files that matter. In doubt a file counts as opened. Raises TooBig."""
        top = self.place(sweep.folder)
        if not os.path.isdir(top.real):
            return
        skips_ignored = sweep.skips_ignored and not top.is_ignored  # one that is named is searched
        ahead, seen = [(top.real, "", _exceptions_above(top.real))], {top.real}
        while ahead:
            folder, below, exceptions = ahead.pop()
            entries = _entries(folder)
            if any(entry.name in _IGNORE_FILES for entry in entries):
                exceptions = exceptions + _exceptions_in(folder)
            for entry in entries:
                if time.monotonic() > self._deadline:
                    raise TooBig
                path, is_link = f"{below}/{entry.name}", entry.is_symlink()
                if is_link and not sweep.follows_links:
                    continue
                is_folder = os.path.isdir(entry) if is_link else entry.is_dir()
                is_chosen = _choice(sweep.folders if is_folder else sweep.files, path)
                is_forced = is_chosen or _choice(exceptions, path)
                is_hidden = sweep.skips_hidden and entry.name.startswith(".")
                if is_chosen is False or (is_hidden and not is_forced):
                    continue
                may_skip = skips_ignored and not is_forced
                if is_folder:
                    real = os.path.realpath(entry) if is_link else entry.path
                    if real not in seen and not (may_skip and self._git_ignores(entry.path, True)):
                        seen.add(real)
                        ahead.append((real, path, exceptions))
                    continue
                place = self.place(entry.path) if is_link else self._by_name(entry.path)
                # Asking the ignore rules is the slow part, so it is put off where it can be.
                if not may_skip or "/.git/" in entry.path:
                    place = replace(place, is_ignored=self._is_ignored(place.real, False))
                if matters(place) and not (may_skip and self._git_ignores(entry.path, False)):
                    yield place

    def _by_name(self, file: str) -> Place:
        return Place(file, file, not is_within(file, self.root), self._is_secret(file, False))

    def _is_secret(self, path: str, is_folder: bool) -> bool:
        if is_within(path, self._home) and not (self._is_in_home and is_within(path, self.root)):
            return True
        inner = f"{path}/".removeprefix(f"{self.root}/")
        return is_secret_file(f"{inner}file" if is_folder else inner.removesuffix("/"))

    def _is_ignored(self, path: str, is_folder: bool) -> bool:
        """By any repository between it and the workspace. Git's own folder counts."""
        if ".git" in path.removeprefix(self.root).lower().split("/"):
            return True
        while path != self.root and is_within(path, self.root):
            if self._git_ignores(path, is_folder):
                return True
            path, is_folder = self._root_of(os.path.dirname(path)) or self.root, True
        return False

    def _git_ignores(self, path: str, is_folder: bool) -> bool:
        if not (root := self._root_of(os.path.dirname(path))):
            return False
        ignores, inner = self._ignores(root), path[len(root) :].lstrip("/")
        if is_folder:
            return ignores.is_folder_excluded(inner) and not ignores.index.has_below(inner)
        return ignores.is_ignored(inner)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _choice(globs: Sequence[str], path: str) -> bool | None:
    """Whether the globs take it in or leave it out. None if they do not say."""
    for glob in reversed(globs):
        pattern = glob.removeprefix("!")
        if fnmatchcase(path if pattern.startswith("/") else path.rpartition("/")[2], pattern):
            return pattern == glob
    return None


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as listing:
        return list(listing)
    return []


def _exceptions_in(folder: str) -> list[str]:
    """The names that its ignore files bring back. ripgrep opens those even if they are hidden."""
    text = b"\n".join(read_bytes(f"{folder}/{name}") for name in _IGNORE_FILES)
    lines = (line for line in os.fsdecode(text).splitlines() if line.startswith("!"))
    return [line[1:].rstrip("/ ").rpartition("/")[2].lstrip("!") for line in lines]


def _exceptions_above(folder: str) -> list[str]:
    parent = os.path.dirname(folder)
    return [] if parent == folder else _exceptions_above(parent) + _exceptions_in(parent)
