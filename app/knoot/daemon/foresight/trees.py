"""A repository's working trees and live branches on this machine, each kept as a `Work`."""

import math
import os
import re
import time
from collections.abc import Collection, Iterable

from msgspec import Struct

from knoot.core.footprints import Side
from knoot.core.foresight import LIFETIME
from knoot.daemon.clock import uptime
from knoot.daemon.foresight.triggers import Triggers
from knoot.daemon.workspace.checkouts import Checkout, Checkouts
from knoot.foresight import main_line
from knoot.foresight.objects import Objects, Store
from knoot.foresight.snapshots import Snapshots
from knoot.foresight.work import Work, survey
from knoot.git.files import own_stamp
from knoot.git.process import GitFailed
from knoot.git.refs import RefReader, Snapshot
from knoot.git.worktree import BRANCH_PREFIX, MID_OPERATION, Worktree
from knoot.machine import task_files
from knoot.machine.home import Problem, home
from knoot.machine.project import Project

# Then what is ready is judged, so that one write does not wait for 200 trees' first look.
SLICE_SECONDS = 0.7
# While a plan lands, main moves every few seconds under dozens of trees that nobody is in.
TASKS_LAG_SECONDS = 30
LOCK_NS = 60 * 10**9  # an older lock is one that a crash left behind
MAX_STORE_BYTES = 256 * 2**20
_GITS_FILES = ("index", "index.lock", "MERGE_HEAD", *MID_OPERATION)
# The reflog of a branch that was checked out to be looked at, and is someone else's.
_ONLY_COPIED = re.compile(r"(?:.*: Fast-forward\n)*branch: Created from (?:refs/remotes|origin)/.*")
NO_HISTORY = "It has no commit in common with the main line, or the clone is too shallow to say"


class _Clone(Struct):
    reader: RefReader
    settings: set[object] = set()  # those that are known to lead to this repository
    refs: Snapshot = Snapshot()
    lines: list[dict[str, str]] = []  # those that may be its main line


class _Tree(Struct):
    checkout: Checkout
    clone: _Clone
    snapshots: Snapshots
    basis: tuple[object, ...] = ()  # while this stays, only a write to a file changes its work
    work: Work | None = None


class Trees:
    def __init__(self, checkouts: Checkouts, store: Store, triggers: Triggers) -> None:
        self._checkouts, self._store, self._triggers = checkouts, store, triggers
        self._clones: dict[str, _Clone] = {}  # by common folder
        self._trees: dict[str, _Tree] = {}  # by root
        self._due: dict[str, None] = {}  # roots, the most urgent last
        self._lagging: dict[str, None] = {}  # tasks' trees, under which the main line has moved
        self.lag_ends = 0.0
        self._insisted: set[str] = set()
        self._parked: dict[Side, Work] = {}  # branches that no tree has checked out any more
        self._room = -math.inf  # so it starts by clearing out an earlier daemon's
        self.works: dict[Side, Work] = {}
        self.problems: dict[str, str] = {}  # by root: why it has no work

    @property
    def is_current(self) -> bool:
        return not self._due

    def add(self, checkout: Checkout, project: Project) -> None:
        """Its clone, with all of that one's worktrees."""
        if checkout.root not in self._trees:
            # A new reader each time, since in a bare clone an older one's tree may be gone.
            reader = RefReader(checkout.worktree)
            clone = self._clones.setdefault(checkout.worktree.common_dir, _Clone(reader))
            clone.reader = reader
            clone.settings.add(_identity(project))

    def touch(self, roots: Iterable[str]) -> None:
        for root in roots:
            self._due[root] = self._due.pop(root, None)

    def end_lag(self) -> None:
        """At the next refresh."""
        self.lag_ends = uptime()

    def insist_on(self, root: str) -> None:
        """Even while git holds the index, as it does for a pre-commit hook that asks."""
        self._insisted.add(root)
        self.touch([root])

    async def refresh(self, published: Collection[Side]) -> None:
        """A `Work` is replaced only if it has changed. `published` may be an earlier daemon's."""
        written, began = self._triggers.take(), uptime()
        self._read_refs()
        if 0 < self.lag_ends <= began:
            self._due, self._lagging, self.lag_ends = self._lagging | self._due, {}, 0
        self._make_room()
        self.touch(written)
        while self._due and uptime() - began < SLICE_SECONDS:
            if tree := self._trees.get(self._due.popitem()[0]):
                await self._look_at(tree)
        if not self._due:
            self._room = min(self._room, self._store.written + MAX_STORE_BYTES)
        works = {x.work.side: x.work for x in self._trees.values() if x.work}
        await self._park({*self.works, *published} - works.keys(), works.values())
        self.works = works | self._parked

    def _read_refs(self) -> None:
        for common_dir, clone in list(self._clones.items()):
            if not os.path.exists(f"{common_dir}/HEAD"):
                del self._clones[common_dir]
                self._room = -math.inf  # our snapshots may lean on its objects
            elif refs := clone.reader.read_if_changed():
                self._triggers.watch_refs(common_dir)
                first = next((head.branch for head in refs.heads.values()), "")
                clone.refs, clone.lines = refs, main_line.candidates(common_dir, refs.refs, first)
        self._store.see(self._clones)
        found = ((root, x) for x in self._clones.values() for root in x.refs.heads)
        self._trees = {root: tree for root, x in found if (tree := self._tree(root, x))}
        self._triggers.keep_only(self._trees)
        self.problems = {root: x for root, x in self.problems.items() if root in self._trees}
        for root, tree in self._trees.items():
            git_dir = tree.checkout.worktree.git_dir
            stamps = [own_stamp(f"{git_dir}/{name}") for name in _GITS_FILES]
            if tree.basis != (basis := (tree.clone.refs.heads[root], tree.clone.lines, stamps)):
                before, tree.basis = tree.basis, basis
                if before and before[::2] == basis[::2] and task_files.is_tree(root):
                    self._lagging[root] = None
                    self.lag_ends = self.lag_ends or uptime() + TASKS_LAG_SECONDS
                elif root not in self._due:
                    self._due = {root: None, **self._due}

    def _tree(self, root: str, clone: _Clone) -> _Tree | None:
        """None unless it is enrolled in this repository: a branch can have other settings."""
        checkout, known = self._checkouts.at(root), self._trees.get(root)
        try:
            project = checkout and checkout.project.get()
        except Problem:  # as while the file has conflict marks
            return known
        if not (checkout and project and _identity(project) in clone.settings):
            return None
        if known and known.checkout.worktree.git_dir == checkout.worktree.git_dir:
            return known
        return _Tree(checkout, clone, self._snapshots(checkout))

    def _snapshots(self, checkout: Checkout) -> Snapshots:
        objects = Objects(self._store, checkout.root)
        return Snapshots(objects, checkout.worktree, os.path.realpath(home()))

    def _make_room(self) -> None:
        """Old snapshots are cleared out by taking the current ones again."""
        if self._store.written > self._room or not self._store.folder.is_dir():
            self._store.empty()
            self._room = math.inf  # until those have been taken
            for tree in self._trees.values():
                tree.snapshots = self._snapshots(tree.checkout)
            self._due = dict.fromkeys(self._trees) | self._due

    async def _look_at(self, tree: _Tree) -> None:
        root = tree.checkout.root
        await self._triggers.watch(tree.checkout.worktree)
        try:
            tree.work = await self._work_in(tree)
        except (GitFailed, OSError) as error:
            self.problems[root] = str(error)
            return
        finally:
            self._insisted.discard(root)
        self.problems.pop(root, None)
        if tree.work is None and tree.checkout.worktree.head_commit():
            self.problems[root] = NO_HISTORY

    async def _work_in(self, tree: _Tree) -> Work | None:
        checkout, worktree, refs = tree.checkout, tree.checkout.worktree, tree.clone.refs.refs
        place, head = checkout.place(), worktree.head_commit()
        side, objects = Side(place.tree, place.branch), Objects(self._store, checkout.root)
        if not head:
            return None
        if worktree.is_mid_operation():  # a rebase has some of its commits and files set aside
            parents = [tip := refs.get(BRANCH_PREFIX + place.branch, head)]
        else:
            parents, tip = tree.snapshots.parents(head), await tree.snapshots.take(head)
            if tree.work and self._is_in_flux(worktree, head):
                return tree.work  # whatever is under way will wake us again
        mains = await main_line.nearest(objects, tree.clone.lines, place.branch, head)
        if _is_as_it_was(tree.work, side, tip, mains):
            return tree.work
        is_partial = tree.snapshots.is_partial
        return await survey(objects, side, parents, tip, mains, is_partial=is_partial)

    def _is_in_flux(self, worktree: Worktree, head: str) -> bool:
        """Half-way through a checkout or its own removal, a tree seems to change every file."""
        lock = own_stamp(f"{worktree.git_dir}/index.lock")
        is_locked = lock is not None and time.time_ns() - lock[0] < LOCK_NS
        is_changing = is_locked or head != worktree.head_commit()
        is_changing = is_changing or self._triggers.is_being_emptied(worktree.root)
        return is_changing and worktree.root not in self._insisted

    async def _park(self, sides: Iterable[Side], live: Collection[Work]) -> None:
        """A branch outlives its worktree, until it is merged, deleted, built on or a week old."""
        before, self._parked = self._parked, {}
        carried = {commit for work in live for commit in work.standing.commits}
        for side in sorted(sides):
            for clone in self._clones.values():
                tip = clone.refs.refs.get(BRANCH_PREFIX + side.branch)
                is_out = any(head.branch == side.branch for head in clone.refs.heads.values())
                if tip and not (is_out or tip in carried):
                    if work := await self._work_on(side, clone, tip, before.get(side)):
                        self._parked[side] = work
                        carried.add(tip)
                    break

    async def _work_on(self, side: Side, clone: _Clone, tip: str, old: Work | None) -> Work | None:
        objects = Objects(self._store, next(iter(clone.refs.heads), ""))
        try:
            mains = await main_line.nearest(objects, clone.lines, side.branch, tip)
            if old and old.objects == objects and _is_as_it_was(old, side, tip, mains):
                work: Work | None = old
            else:
                work = await survey(objects, side, [tip], tip, mains)
            moves = "log", "-g", "--format=%gs", BRANCH_PREFIX + side.branch, "--"
            is_new = work is not None and work is not old
            if is_new and _ONLY_COPIED.fullmatch(await objects.git.text(*moves, or_empty=True)):
                return None
            is_fresh = time.time() - await objects.commit_time(tip) < LIFETIME.total_seconds()
        except GitFailed:
            return None
        return work if work and work.files and is_fresh else None


def _identity(project: Project) -> object:
    return project.repo, project.relay, project.team


def _is_as_it_was(work: Work | None, side: Side, tip: str, mains: dict[str, str]) -> bool:
    return work is not None and (work.side, work.tip, work.mains) == (side, tip, mains)
