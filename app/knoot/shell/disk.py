"""The file system as a command would find it part-way through. Nothing here changes a file."""

import os
import stat
from collections.abc import Collection, Iterator
from enum import Enum, auto
from functools import cached_property

from msgspec import Struct

from knoot.shell.text import HOLE

MAX_NAMES = 3_000
MAX_TEXT_BYTES = 2**20
MAX_TOTAL_BYTES = 16 * 2**20
MAX_LINKS = 40


class Kind(Enum):
    MISSING = auto()
    FILE = auto()
    FOLDER = auto()
    LINK = auto()
    DEVICE = auto()  # or a pipe, or a socket


class Entry(Struct, frozen=True):
    kind: Kind
    content: str = HOLE  # a file's text, or where a link leads


class Disk:
    """Paths are absolute. Only `resolve` takes one that has links or `..` in it."""

    def __init__(self, watched: Collection[str], *, is_thorough: bool) -> None:
        self.watched = frozenset(watched)
        self.is_thorough = is_thorough  # whether to read and search files for a value
        self.was_skimmed = False  # there was something that a thorough look would have told
        self.was_cut_short = False  # a listing lacked files that are not watched
        self.unlisted: dict[str, None] = {}  # the folders whose listing did
        self.is_stale = False  # something that we could not read has run
        self._made: dict[str, Entry] = {}
        self._names_left = MAX_NAMES
        self._bytes_left = MAX_TOTAL_BYTES

    def put(self, path: str, entry: Entry) -> None:
        if entry.kind is Kind.MISSING and self.kind(path) is Kind.FOLDER:
            self._made = {k: v for k, v in self._made.items() if not k.startswith(f"{path}/")}
        self._made[path] = entry

    def kind(self, path: str) -> Kind:
        return self.entry(path).kind

    def entry(self, path: str) -> Entry:
        if path in self._made:
            return self._made[path]
        if self._is_replaced(os.path.dirname(path)):
            return Entry(Kind.MISSING)
        if path.startswith(("/dev/", "/proc/")) and not path.startswith("/dev/shm"):
            return Entry(Kind.DEVICE)  # which we must not look up: `/dev/stdout` would be ours
        try:
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                return Entry(Kind.LINK, os.readlink(path))
        except (OSError, ValueError):
            return Entry(Kind.MISSING)
        kinds = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.FOLDER}
        return Entry(kinds.get(stat.S_IFMT(mode), Kind.DEVICE))

    def resolve(self, path: str, *, follow: bool = True) -> str:
        """Follow every link on the way. The last part is followed only if `follow`."""
        ahead, resolved, links = path.split("/")[::-1], "/", 0
        while ahead:
            name = ahead.pop()
            step = os.path.normpath(os.path.join(resolved, name))
            entry = self.entry(step) if name.strip(".") and (ahead or follow) else None
            if entry and entry.kind is Kind.LINK and links < MAX_LINKS:
                links += 1
                ahead += entry.content.split("/")[::-1]
                step = "/" if entry.content.startswith("/") else resolved
            resolved = step
        return resolved

    def may_look(self) -> bool:
        """Ask before work that only yields a value, which most commands have no use for."""
        self.was_skimmed |= not self.is_thorough
        return self.is_thorough

    def text(self, path: str) -> str:
        entry = self.entry(path)
        if path == os.devnull:
            return ""
        if path in self._made or entry.kind is not Kind.FILE:
            return entry.content
        if not self.may_look() or (self._bytes_left <= 0 and path not in self.watched):
            return HOLE
        try:
            with open(path, "rb") as file:
                content = file.read(MAX_TEXT_BYTES)
        except OSError:
            return HOLE
        self._bytes_left -= len(content)
        return content.decode(errors="replace") if len(content) < MAX_TEXT_BYTES else HOLE

    def names(self, folder: str) -> list[str]:
        """In the order of `readdir`. Past a budget, only those that lead to watched files."""
        names: list[str] = []
        if self._names_left > 0 and not self._is_replaced(folder):
            try:
                names = os.listdir(folder)
            except (OSError, ValueError):
                return []
        self._names_left -= len(names)
        if self._names_left <= 0:
            self.was_cut_short, self.unlisted[folder] = True, None
            names = [x for x in self.ways.get(folder, ()) if os.path.lexists(f"{folder}/{x}")]
        if not self._made:
            return names
        names += [os.path.basename(x) for x in self._made if os.path.dirname(x) == folder]
        listed = dict.fromkeys(names)
        return [x for x in listed if self.kind(os.path.join(folder, x)) is not Kind.MISSING]

    def files_in(self, top: str) -> Iterator[str]:
        """`top` itself, or all that is below it but folders. Links are not followed."""
        kind = self.kind(top)
        if kind is Kind.FOLDER:
            for name in self.names(top):
                if name != ".git":
                    yield from self.files_in(os.path.join(top, name))
        elif kind is not Kind.MISSING:
            yield top

    def watched_in(self, top: str) -> list[str]:
        below = top.rstrip("/") + "/"
        paths = (path for path in self.watched if path == top or path.startswith(below))
        return sorted(path for path in paths if self.kind(path) is Kind.FILE)

    @cached_property
    def ways(self) -> dict[str, dict[str, None]]:
        """By folder: the names in it that lead to watched files."""
        ways: dict[str, dict[str, None]] = {}
        for path in self.watched:
            folder, name = os.path.split(path)
            while name and name not in ways.setdefault(folder, {}):
                ways[folder][name] = None
                folder, name = os.path.split(folder)
        return ways

    @cached_property
    def watched_and_around(self) -> frozenset[str]:
        return self.watched.union(self.ways)

    def _is_replaced(self, folder: str) -> bool:
        """Whether the command has removed or made this folder, or one around it."""
        while self._made and folder != "/":
            if folder in self._made:
                return True
            folder = os.path.dirname(folder)
        return False
