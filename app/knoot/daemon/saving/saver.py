"""Saving the working trees that a call can reach, before it runs."""

import asyncio
import os
import time
from collections.abc import Callable, Collection, Iterable

from msgspec import Struct
from msgspec.structs import astuple

from knoot.core.commands import Keeping
from knoot.daemon.clock import uptime
from knoot.daemon.saving.copies import Copy, Fate
from knoot.daemon.saving.tree import Round, SavedTree
from knoot.daemon.saving.vault import Vault, tolerating
from knoot.daemon.saving.versions import Change, Versions
from knoot.daemon.saving.watcher import Watcher
from knoot.git.files import is_within
from knoot.git.worktree import find_root, is_root

# After this long, files are also looked for without git.
GIT_PATIENCE_SECONDS = 0.4
MAX_WORKTREES = 20
IDLE_SECONDS = 3_600
PRUNE_SECONDS = 3_600


class Shortfall(Struct):
    """What has no copy, though git could not give it back."""

    files: dict[str, Keeping] = {}  # by real path
    crowded_out: set[str] = set()
    is_late: bool = False  # so there may be others
    has_failed: bool = False  # so any of them may be missing from the index
    ignored: set[str] = set()  # too big, and a command is seen to reach them

    def __bool__(self) -> bool:
        return any(astuple(self))

    def reasons(self) -> dict[str, str]:
        crowded_out = dict.fromkeys(self.crowded_out, "crowded_out")
        return {**self.files, **crowded_out, **dict.fromkeys(self.ignored, "ignored")}


class Saver:
    def __init__(self, vault: Vault, on_change: Callable[[Change], None]) -> None:
        self.vault = vault
        self.trees: dict[str, SavedTree] = {}  # by root; a submodule is a tree of its own
        self._watcher = Watcher()
        self._on_change = on_change
        self._pruned = uptime() - PRUNE_SECONDS
        self._setbacks = 0

    def start(self, roots: Iterable[str], only_for: Collection[str] | None = None) -> list[Round]:
        """Begin to save the files that have been touched, in the trees that are watched.

        With `only_for`, a tree in which none of those files needs it is saved a moment later.
        """
        trees = self._behind([x for x in self.within(roots) if x.can_watch], even_by_head=False)
        urgent = [tree for tree in trees if only_for is None or tree.may_lack(only_for)]
        for tree in {*trees}.difference(urgent):
            tree.catch_up_soon()
        return [tree.catch_up() for tree in urgent]

    def start_in_full(self, roots: Iterable[str]) -> None:
        for tree in self._behind(self.within(roots), even_by_head=True):
            tree.catch_up()

    async def save(self, roots: Iterable[str], seconds: float) -> Shortfall:
        roots, done = list(roots), set[SavedTree]()
        shortfall = Shortfall()
        try:
            async with asyncio.timeout(seconds):
                # Saving a tree can find more inside it.
                while trees := [tree for tree in self.within(roots) if tree not in done]:
                    done.update(trees)
                    if behind := self._behind(trees, even_by_head=True):
                        await asyncio.gather(*map(_catch_up, behind))
        except TimeoutError:
            shortfall.is_late = True
        shortfall.has_failed = self.vault.setbacks() != self._setbacks
        for versions in (tree.versions for tree in done):
            shortfall.files |= {path: copy.keeping for path, copy in versions.unsaved.items()}
            shortfall.crowded_out |= versions.crowded_out
        return shortfall

    def within(self, roots: Iterable[str]) -> list[SavedTree]:
        """The trees that a session is in, and those that have been found inside them."""
        found: dict[str, SavedTree] = {}
        ahead = [(root, True) for root in roots]
        while ahead:
            root, may_run_git = ahead.pop()
            if root not in found and (root in self.trees or is_root(root)):
                tree = found[root] = self.tree(root)
                tree.may_run_git |= may_run_git
                ahead += ((x, may_run_git and related) for x, related in tree.layout.nested.items())
        return list(found.values())

    def beside(self, roots: Iterable[str]) -> list[str]:
        """The worktrees of their repositories, of those that cost little to keep saved."""
        found: list[str] = []
        ours = {x.worktree.common_dir: x.worktree for x in self.within(roots) if x.may_run_git}
        for common_dir, worktree in ours.items():
            others = [worktree.main_root, *map(os.path.realpath, worktree.linked_roots())]
            present = sorted(filter(is_root, others), key=lambda root: root not in self.trees)
            trees = map(self.tree, present[:MAX_WORKTREES])
            found += (x.root for x in trees if x.worktree.common_dir == common_dir and x.can_watch)
        return found

    def is_warm(self, root: str) -> bool:
        return root in self.trees and self.trees[root].versions.since > 0

    def is_watching(self, roots: Iterable[str]) -> bool:
        """Whether a change to any file there that is not ignored gets a copy by itself."""
        trees = map(self.trees.get, roots)
        return all(
            x and x.versions.since and x.can_watch and not x.versions.crowded_out for x in trees
        )

    def outdated(self, roots: Iterable[str]) -> list[Copy]:
        return [copy for tree in self.within(roots) for copy in tree.outdated()]

    def current(self, real_path: str) -> Copy | None:
        for tree in self.trees.values():
            if copy := tree.versions.files.get(real_path):
                return copy
        return None

    def keep(self, real_path: str, *, even_if_ignored: bool = False) -> Copy | None:
        """Save one file now. None if it needs no copy."""
        if tree := self.tree_around(real_path):
            tree.keep(real_path, even_if_ignored=even_if_ignored)
        return tree.versions.files.get(real_path) if tree else None

    def copy_of(self, real_path: str, *, even_if_ignored: bool = False) -> Copy | None:
        """As `keep`, but also of a file that git has."""
        copy = self.keep(real_path, even_if_ignored=even_if_ignored)
        tree = None if copy else self.tree_around(real_path)
        return tree.versions.snapshot(real_path) if tree else copy

    def drain(self) -> None:
        """Also between hooks, or the kernel's queue would overflow."""
        self._watcher.drain()
        if (setbacks := self.vault.setbacks()) != self._setbacks:
            self._setbacks = setbacks
            for tree in self.trees.values():
                tree.forget_copies()

    async def tidy(self, is_forgotten: Callable[[str], bool]) -> None:
        for root, tree in list(self.trees.items()):
            is_gone = not tree.versions.files and not os.access(f"{root}/.git", os.F_OK)
            if is_gone or uptime() - tree.last_used > IDLE_SECONDS:
                self.trees.pop(root).close()
        is_due = self.vault.is_due_for_pruning or uptime() - self._pruned > PRUNE_SECONDS
        if is_due and self.vault.exists:
            self._pruned = uptime()
            with tolerating("prune the saved copies"):
                self.retire_trees(is_forgotten)
                await self.vault.prune()

    def retire_trees(self, is_forgotten: Callable[[str], bool] = lambda _: False) -> None:
        """Those that are gone, or that nobody works in any more. Raises as the vault does."""
        for root in self.vault.roots_in_use():
            is_gone = not os.access(f"{root}/.git", os.F_OK)
            if root not in self.trees and (is_gone or is_forgotten(root)):
                self._retire(root, Fate.DISCARDED if is_gone else Fate.EDITED)

    def let_go(self, root: str) -> None:
        """Of a tree that knoot is about to remove. What is in it is not lost by that."""
        if tree := self.trees.pop(root, None):
            tree.close()
        if self.vault.exists:
            with tolerating("retire the copies of a tree"):
                self._retire(root, Fate.EDITED)

    def _retire(self, root: str, fate: Fate) -> None:
        versions = Versions(root, self.vault, self._on_change)
        with self.vault.batch():
            for copy in list(versions):
                versions.retire(copy, fate)

    def tree(self, root: str) -> SavedTree:
        if root not in self.trees:
            self.trees[root] = SavedTree(root, self.vault, self._watcher, self._on_change)
        self.trees[root].last_used = uptime()
        return self.trees[root]

    def tree_around(self, real_path: str) -> SavedTree | None:
        """That of a removed worktree's file is still the removed one."""
        folder = os.path.dirname(real_path)
        roots = [root for root in self.trees if is_within(folder, root)]
        root = max([*roots, find_root(folder) or ""], key=len)
        is_gits = "/.git/" in f"{real_path[len(root) :]}/"
        return self.tree(root) if root and not is_gits else None

    def _behind(self, trees: list[SavedTree], *, even_by_head: bool) -> list[SavedTree]:
        now = time.time_ns()
        self.drain()
        return [tree for tree in trees if tree.is_behind(now, even_by_head=even_by_head)]


async def _catch_up(tree: SavedTree) -> None:
    with_git = tree.catch_up()
    await asyncio.wait([with_git], timeout=GIT_PATIENCE_SECONDS)
    while not (with_git.done() or tree.is_waiting_for_git):
        await asyncio.wait([with_git], timeout=GIT_PATIENCE_SECONDS / 8)
    if not with_git.done():
        without_git = asyncio.create_task(tree.catch_up_without_git())
        try:
            await asyncio.wait([with_git, without_git], return_when=asyncio.FIRST_COMPLETED)
        finally:
            without_git.cancel()
