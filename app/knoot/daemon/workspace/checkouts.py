"""The working trees on this machine, and which file of which one a path names."""

import hashlib
import json
import logging
import os
import re
import stat
import sys
import time
import unicodedata
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec

from knoot.core.names import MAX_PATH_CHARS
from knoot.core.state import Place, nfc, put_newest
from knoot.git.files import Watched, read_line
from knoot.git.ignore import MAX_DEPTH, Globs, Ignores
from knoot.git.submodules import submodules
from knoot.git.worktree import Worktree, find_root
from knoot.machine import project
from knoot.machine.home import CHECKOUTS_FILE, home, write_atomically, write_private

log = logging.getLogger(__name__)

FORGET_AFTER_SECONDS = 8 * 86_400  # by then its changes have aged out
MAX_CACHED = 256
MAX_BRANCH_CHARS = 250
DETACHED = "detached:"  # no branch has a colon in its name

globs = lru_cache(maxsize=32)(Globs)


class Checkout:
    def __init__(self, root: str, machine: str) -> None:
        self.root = root
        self.worktree = worktree = Worktree(root)
        self.ignores = Watched(lambda: Ignores(worktree), f"{worktree.common_dir}/config")
        self.project = Watched(lambda: project.load(worktree), *project.settings_paths(worktree))
        self._caseless = self.ignores.get().caseless
        spelling = nfc(root).casefold() if self._caseless else root
        self._machine = machine
        self._own_id = hashlib.sha256(os.fsencode(f"{machine} {spelling}")).hexdigest()[:16]
        self.outer = _superproject(root)

    @cached_property
    def tree(self) -> str:
        """A folder that two daemons see, as a host's and a container's do, gets the first one's id.

        It is kept in git's folder, under that folder's inode: a copy of a clone is another tree.
        """
        with suppress(OSError):
            git_dir = self.worktree.git_dir
            file = Path(git_dir, f"knoot-tree-{os.stat(git_dir).st_ino}")
            found = re.fullmatch(r"([0-9a-f]{12}) ([0-9a-f]{16})", read_line(str(file)))
            if found and found[1] != self._machine:
                return found[2]
            if not found or found[2] != self._own_id:
                write_atomically(file, f"{self._machine} {self._own_id}\n".encode(), 0o644)
        return self._own_id

    def place(self) -> Place:
        branch = self.worktree.branch() or f"{DETACHED}{self.tree[:8]}"
        return Place(self.tree, as_text(branch)[:MAX_BRANCH_CHARS], self._caseless)

    def name_of(self, real_path: str) -> str:
        """The name by which the log knows a file of this tree."""
        return nfc(as_text(real_path[len(self.root) + 1 :]))

    def leasable(self, real_path: str) -> str | None:
        """The path within this tree, unless it is git's own or git ignores it."""
        path = real_path[len(self.root) :].lstrip("/")
        is_gits = "/.git/" in f"/{path.lower()}/"
        if not path or is_gits or self.ignores.get().is_ignored(path):
            return None
        path = nfc(as_text(path))
        return path if len(path) <= MAX_PATH_CHARS else None  # no system has such a file

    def on_disk(self, path: str) -> str:
        """The real path of a file that the log names, in whichever Unicode form it has here."""
        real = f"{self.root}/{path}"
        if path.isascii() or os.path.lexists(real):
            return real
        decomposed = f"{self.root}/{unicodedata.normalize('NFD', path)}"
        return decomposed if os.path.lexists(decomposed) else real


class KnownTree(msgspec.Struct):
    root: str
    common_dir: str  # outlives a worktree, and can still say whether its branch was merged
    used: float


class _KnownFile(msgspec.Struct):
    version: int
    trees: dict[str, KnownTree]


class Checkouts:
    def __init__(self, machine: str) -> None:
        self._machine = machine
        self._by_root: dict[str, tuple[object, Checkout]] = {}
        self.known: dict[str, KnownTree] = {}
        with suppress(OSError, ValueError):  # msgspec's own JSON refuses a path that is not UTF-8
            stored = msgspec.convert(json.loads((home() / CHECKOUTS_FILE).read_bytes()), _KnownFile)
            oldest = time.time() - FORGET_AFTER_SECONDS
            self.known = {tree: x for tree, x in stored.trees.items() if x.used > oldest}

    def around(self, real_folder: str) -> Checkout | None:
        """A submodule's files are its superproject's, unless it is enrolled itself."""
        root = None if is_too_deep(real_folder) else find_root(real_folder, self._by_root)
        checkout = self.at(root) if root else None
        if root and not checkout:  # it has been removed
            self._by_root.pop(root, None)
            return self.around(os.path.dirname(root)) if root != "/" else None
        if checkout and checkout.outer and not os.path.lexists(f"{root}/{project.FILE_NAME}"):
            return self.around(checkout.outer)
        return checkout

    def at(self, root: str) -> Checkout | None:
        try:
            dot_git = os.stat(f"{root}/.git")
        except OSError:
            return None
        # A tree that was removed and made again in the same place may belong to another repository.
        identity = dot_git.st_ino, stat.S_ISREG(dot_git.st_mode) and dot_git.st_mtime_ns
        cached = self._by_root.get(root)
        if cached is None or cached[0] != identity:
            cached = identity, Checkout(root, self._machine)
            put_newest(self._by_root, root, cached, limit=MAX_CACHED)
        return cached[1]

    def is_in_use(self, root: str) -> bool:
        """Whether a session has been there. Only then may its settings be acted on."""
        return any(known.root == root for known in self.known.values())

    def of_tree(self, tree: str) -> Checkout | None:
        known = self.known.get(tree)
        return self.at(known.root) if known else None

    def note_use(self, checkout: Checkout) -> None:
        known = self.known.get(checkout.tree)
        if known and known.root == checkout.root and time.time() - known.used < 3600:
            return
        common_dir = checkout.worktree.common_dir
        self.known[checkout.tree] = KnownTree(checkout.root, common_dir, time.time())
        content = json.dumps(msgspec.to_builtins(_KnownFile(1, self.known))).encode()
        try:
            write_private(CHECKOUTS_FILE, content)
        except OSError as error:
            log.warning("cannot write %s: %s", CHECKOUTS_FILE, error)


def _superproject(root: str) -> str | None:
    outer = find_root(os.path.dirname(root)) if root != "/" else None
    return outer if outer and os.path.relpath(root, outer) in submodules(outer) else None


def is_jujutsu_workspace(real_folder: str) -> bool:
    """One that has knoot's settings, and no `.git` for us to go by."""
    folders = [] if is_too_deep(real_folder) else [Path(real_folder), *Path(real_folder).parents]
    top = next((folder for folder in folders if os.path.isdir(folder / ".jj")), None)
    is_enrolled = top and os.path.exists(top / project.FILE_NAME)
    return bool(is_enrolled and not os.path.exists(f"{top}/.git"))


def is_too_deep(path: str) -> bool:
    """Resolving a path takes the square of its depth, and other hooks would wait for that."""
    return path.count("/") > MAX_DEPTH


def real_path(cwd: str, spelled: str) -> str | None:
    """One spelling for each file: absolute, with every link followed. None if it can name none."""
    path = spelled if spelled.startswith("/") else f"{cwd}/{spelled}"
    folder, _, name = path.rpartition("/")
    if is_too_deep(path):
        return None
    try:
        if real := _resolved_by_kernel(path):
            return real
        is_new = name not in ("", ".", "..") and not os.access(path, os.F_OK, follow_symlinks=False)
        if is_new and (real := _resolved_by_kernel(folder)):
            return f"{real.rstrip('/')}/{name}"
        return os.path.realpath(path)
    except (OSError, ValueError):
        return None


def _resolved_by_kernel(path: str) -> str | None:
    """Where it can be had, this is several times faster than `os.path.realpath`."""
    if sys.platform != "linux" or not os.access(path, os.F_OK):
        return None
    file = os.open(path, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{file}")
    except OSError:
        return None
    finally:
        os.close(file)


def as_text(name: str) -> str:
    """A name from the file system, with any bytes that are not UTF-8 spelled out."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
