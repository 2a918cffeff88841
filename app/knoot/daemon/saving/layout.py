"""Which folders and ignored files of a working tree can hold work: `.env`, not `node_modules`."""

import itertools
import os
from collections.abc import Iterable, Iterator

from knoot.git.files import Watched, is_within
from knoot.git.ignore import MAX_DEPTH, Ignores
from knoot.git.submodules import submodules
from knoot.git.worktree import Worktree, is_root
from knoot.machine.home import home

MAX_IGNORED_BYTES = 2**20
MAX_IGNORED_FOLDER = 200  # entries; a bigger one is taken for a cache or a build
# These count only for what git ignores.
_GENERATED_NAMES = """
    .DS_Store .cache .coverage .gradle .hypothesis .jj .mypy_cache .next .nox .nuxt .parcel-cache
    .pytest_cache .ruff_cache .svelte-kit .terraform .tox .turbo .venv Pods __pycache__
    bower_components build coverage dist htmlcov node_modules obj target vendor venv
"""
GENERATED_NAMES = frozenset(_GENERATED_NAMES.split())
_GENERATED_ENDINGS = ".a .class .d .dll .dylib .o .obj .pyc .so .swp .tsbuildinfo"
GENERATED_ENDINGS = tuple(_GENERATED_ENDINGS.split())


def is_generated(name: str, *, is_folder: bool) -> bool:
    return name in GENERATED_NAMES or name.endswith(".egg-info" if is_folder else GENERATED_ENDINGS)


class Layout:
    """Paths are real. Walking a tree finds its nested repositories and what is ignored and big."""

    def __init__(self, worktree: Worktree, nested: dict[str, bool]) -> None:
        self.worktree = worktree
        self.nested = nested  # whether each is related
        self.ignores = Watched(lambda: Ignores(worktree), f"{worktree.common_dir}/config")
        self._big_folders: set[str] = set()
        self._passed_over: set[str] = set()
        self._home = os.path.realpath(home())

    def relative(self, real_path: str) -> str:
        return real_path[len(self.worktree.root) + 1 :]

    def is_ignored(self, real_path: str) -> bool:
        return self.ignores.get().is_ignored(self.relative(real_path))

    def is_generated(self, real_path: str, *, is_folder: bool = False) -> bool:
        """Of an ignored path. A folder above it counts only if git ignores that too."""
        *folders, name = self.relative(real_path).split("/")
        return is_generated(name, is_folder=is_folder) or any(
            is_generated(folder, is_folder=True)
            and self.ignores.get().is_folder_excluded("/".join(folders[:depth]))
            for depth, folder in enumerate(folders, 1)
        )

    def is_output(self, real_path: str) -> bool:
        """Whether git ignores it, and by its name a program made it."""
        is_made = real_path.endswith(".log") or self.is_generated(real_path)
        return is_made and self.is_ignored(real_path)

    def is_worth_a_copy(self, real_path: str, size: int, *, has_room: bool) -> bool:
        """Of an ignored file."""
        if self.is_bulk(real_path):
            return False
        # A log changes all the time, so it is saved only when a command is seen to remove it.
        fits = has_room and size <= MAX_IGNORED_BYTES and not real_path.endswith(".log")
        (self._passed_over.discard if fits else self._passed_over.add)(real_path)
        return fits

    def left_out(self) -> list[str]:
        """What is ignored and has no copy, though it may be work."""
        return [path for path in (*self._passed_over, *self._big_folders) if os.path.lexists(path)]

    def is_bulk(self, real_path: str, *, is_folder: bool = False) -> bool:
        if self.is_generated(real_path, is_folder=is_folder):
            return True
        return any(real_path.startswith(f"{folder}/") for folder in self._big_folders)

    def is_ours(self, real_path: str) -> bool:
        """Copies of the copies would never end."""
        return is_within(real_path, self._home)

    def _is_related(self, nested: str) -> bool:
        """Whether a repository in the tree is a worktree or a submodule of this one."""
        is_worktree = Worktree(nested).git_dir.startswith(f"{self.worktree.common_dir}/")
        return is_worktree or self.relative(nested) in submodules(self.worktree.root)

    def note_nested(self, folders: Iterable[str]) -> None:
        inner = (f"{self.worktree.root}/{path}" for path in submodules(self.worktree.root))
        found = {*self.nested, *folders, *inner}
        self.nested = {folder: self._is_related(folder) for folder in found if is_root(folder)}

    def folders(self, top: str) -> Iterator[str]:
        """Each is yielded before it is listed, so that one who watches it misses nothing."""
        ahead, ignores = [top], self.ignores.get()
        while ahead:
            if self._may_hold_work(folder := ahead.pop(), ignores):
                yield folder
                ahead += (x.path for x in entries(folder) if x.is_dir(follow_symlinks=False))

    def _may_hold_work(self, folder: str, ignores: Ignores) -> bool:
        if not (path := self.relative(folder)):
            return True
        if folder.endswith("/.git") or self.is_ours(folder) or path.count("/") >= MAX_DEPTH:
            return False
        if is_root(folder):
            if (is_related := self._is_related(folder)) or not ignores.is_folder_excluded(path):
                self.nested[folder] = is_related
            elif not self.is_generated(folder, is_folder=True):
                self._big_folders.add(folder)
            return False
        if not ignores.is_folder_excluded(path) or ignores.index.has_below(path):
            return True
        self._big_folders.discard(folder)
        if self.is_bulk(folder, is_folder=True):
            return False
        if any(itertools.islice(_all_below(folder), MAX_IGNORED_FOLDER, None)):
            self._big_folders.add(folder)
        return folder not in self._big_folders


def entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except OSError:
        return []


def files_in(folder: str) -> list[str]:
    return [x.path for x in entries(folder) if not x.is_dir(follow_symlinks=False)]


def files_below(top: str) -> Iterator[str]:
    """`top` itself if it is a file. Without git's own, and what is generated."""
    if not os.path.isdir(top) or os.path.islink(top):
        yield top
        return
    for entry in entries(top):
        if entry.name != ".git" and not is_generated(entry.name, is_folder=entry.is_dir()):
            yield from files_below(entry.path) if entry.path.count("/") < MAX_DEPTH else ()


def _all_below(top: str) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        folders[:] = [x for x in folders if not os.access(f"{folder}/{x}/.git", os.F_OK)]
        yield from folders + files
