"""Knowing which working trees to look at again, at no cost while nothing is written."""

import asyncio
import os
from collections.abc import Callable, Iterable
from itertools import islice

from msgspec import Struct

from knoot.daemon.pacing import paced
from knoot.daemon.saving.layout import Layout
from knoot.daemon.saving.watcher import Touched, Watcher
from knoot.git.files import read_line
from knoot.git.worktree import Worktree

MAX_FOLDERS = 50_000
MAX_LOOKUPS = 200  # past this many touched files, git is quicker to ask
MANY_FILES = 10
# Of the user's watches. Saving needs its own, and matters more.
WATCHES_SHARE = 0.25


class _Tree(Struct):
    layout: Layout
    touched: Touched
    is_watched: bool


class Triggers:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake, self._watcher = wake, Watcher()
        self._trees: dict[str, _Tree] = {}
        self._git = Touched("")
        allowed = int(read_line("/proc/sys/fs/inotify/max_user_watches") or 0)
        self._most = min(MAX_FOLDERS, int(allowed * WATCHES_SHARE))

    @property
    def unwatched(self) -> list[str]:
        """These have to be polled."""
        return [root for root, tree in self._trees.items() if not tree.is_watched]

    def is_watched(self, root: str) -> bool:
        return root in self._trees and self._trees[root].is_watched

    def take(self) -> list[str]:
        """The trees that have been written to since this was last asked."""
        self._watcher.drain()
        self._git.files.clear()
        self._git.new_folders.clear()
        return [root for root, tree in self._trees.items() if tree.is_watched and _take(tree)]

    def is_being_emptied(self, root: str) -> bool:
        """Whether many of its files have gone since `take`. If so, there will be another round."""
        self._watcher.drain()
        files = islice(self._trees[root].touched.files, MAX_LOOKUPS)
        return sum(not os.path.lexists(file) for file in files) >= MANY_FILES

    def listen(self) -> None:
        """Wake once, at the next write. A build's thousands cost no more than that."""
        watched = (tree.touched for tree in self._trees.values() if tree.is_watched)
        if any(x.files or x.new_folders for x in (self._git, *watched)):
            self._wake()  # they were drained during the round
        elif self._watcher.is_in_use:
            asyncio.get_running_loop().add_reader(self._watcher.fileno(), self._woken)

    async def watch(self, worktree: Worktree) -> None:
        """From now on, including whatever folders it has gained."""
        root = worktree.root
        if root not in self._trees:
            can_watch = self._watcher.can_watch(root)
            self._trees[root] = _Tree(Layout(worktree, {}), Touched(root), can_watch)
        tree = self._trees[root]
        touched = tree.touched
        tops = [*touched.new_folders] if touched.is_complete else [root]
        touched.new_folders.clear()
        touched.is_complete = True
        async for folder in paced(x for top in tops for x in tree.layout.folders(top)):
            if not (tree.is_watched and self._add(touched, folder)):
                self._watcher.forget(touched)
                tree.is_watched = False
                break

    def watch_refs(self, common_dir: str) -> None:
        """A change there only wakes: what has changed is then read from git's files."""
        if self._watcher.can_watch(common_dir):
            for folder in _folders_of(common_dir):
                self._add(self._git, folder)

    def keep_only(self, roots: Iterable[str]) -> None:
        for root in self._trees.keys() - set(roots):
            self._watcher.forget(self._trees.pop(root).touched)

    def close(self) -> None:
        if self._watcher.is_in_use:
            asyncio.get_running_loop().remove_reader(self._watcher.fileno())
            self._watcher.close()

    def _add(self, touched: Touched, folder: str) -> bool:
        return len(self._watcher) < self._most and self._watcher.watch(touched, folder)

    def _woken(self) -> None:
        asyncio.get_running_loop().remove_reader(self._watcher.fileno())
        self._wake()


def _take(tree: _Tree) -> bool:
    touched = tree.touched
    files, touched.files = touched.files, set()
    if any(file.endswith("/.gitignore") for file in files):
        touched.is_complete = False
    if touched.new_folders or not touched.is_complete or len(files) > MAX_LOOKUPS:
        return True
    return not all(map(tree.layout.is_ignored, files))


def _folders_of(common_dir: str) -> Iterable[str]:
    yield common_dir
    for top in ("refs/heads", "refs/remotes", "reftable", "worktrees"):
        for folder, below, _ in os.walk(f"{common_dir}/{top}"):
            yield folder
            if top == "worktrees" and folder != f"{common_dir}/{top}":
                below[:] = [name for name in below if name == "reftable"]
    yield f"{common_dir}/refs"
