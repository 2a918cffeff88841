"""All of a repository's refs at one moment, read from git's files."""

import os
import time
from contextlib import suppress

from msgspec import Struct

from knoot.git.files import Stamp, Watched, own_stamp, read_bytes, read_line, stamp
from knoot.git.worktree import BRANCH_PREFIX, Worktree, linked_git_dirs

REMOTE_PREFIX = "refs/remotes/"
TAG_PREFIX = "refs/tags/"
DETACHED_PREFIX = "HEAD of "  # and the root of a working tree. No ref has a space in its name
PREFIXES = (BRANCH_PREFIX, REMOTE_PREFIX, TAG_PREFIX)

GLANCE_FOLDERS = 3
# A second change this soon after the first can leave a folder's date as it was.
FINE_TICK_NS = 12 * 10**6
COARSE_TICK_NS = 2 * 10**9


class Head(Struct, frozen=True):
    branch: str  # empty if none. During a rebase it is the branch that is being rebased
    commit: str  # empty before the first


class Snapshot(Struct, frozen=True):
    refs: dict[str, str] = {}  # branches, tags and remote-tracking refs
    heads: dict[str, Head] = {}  # by the root of each working tree
    stashes: list[str] = []  # newest first

    def is_detached(self, root: str) -> bool:
        head = self.heads[root]
        return head.commit != self.refs.get(BRANCH_PREFIX + head.branch, "")

    def tips(self) -> dict[str, str]:
        """Whatever keeps a commit reachable, but for the stashes."""
        detached = {root: x.commit for root, x in self.heads.items() if self.is_detached(root)}
        return self.refs | {DETACHED_PREFIX + root: x for root, x in detached.items() if x}

    def everything(self) -> set[str]:
        return {*self.tips().values(), *self.stashes}


class _Listing(Struct):
    """Of one folder of loose refs."""

    stamp: Stamp
    refs: dict[str, str]
    folders: list[str]


class RefReader:
    """Git changes a ref by renaming a file, so its folder's date tells whether to read again."""

    def __init__(self, worktree: Worktree) -> None:
        self._common = common = worktree.common_dir
        self._main_root = worktree.main_root
        packed = f"{common}/packed-refs"
        self._packed = Watched(lambda: _parse(os.fsdecode(read_bytes(packed))), packed)
        self._is_reftable = os.path.exists(f"{common}/reftable/tables.list")
        self._stamps: dict[str, Stamp] = {}
        self._glanced: dict[str, Stamp] = {}
        self._listings: dict[str, _Listing] = {}

    def have_branches_moved(self) -> bool:
        """At a glance, which costs the same however many refs there are, and can miss."""
        return not self._glanced or any(own_stamp(x) != seen for x, seen in self._glanced.items())

    def read_if_changed(self) -> Snapshot | None:
        if self._stamps and all(stamp(path) == seen for path, seen in self._stamps.items()):
            return None
        self._stamps, self._glanced = {}, {}
        if not os.path.exists(f"{self._common}/HEAD"):
            return None
        began = time.time_ns()
        self._watch(f"{self._common}/HEAD")
        refs, stashes = self._ask_git() if self._is_reftable else self._read_files(began)
        snapshot = Snapshot(refs, self._read_heads(), stashes)
        if not self._is_reftable and any(_is_racy(x, began) for x in self._stamps.values()):
            self._stamps = {}
        branches = f"{self._common}/{'reftable/' if self._is_reftable else BRANCH_PREFIX}"
        folders = [path for path in self._stamps if path.startswith(branches)][:GLANCE_FOLDERS]
        self._glanced = {path: self._stamps[path] for path in folders}
        return snapshot

    def _watch(self, path: str) -> str:
        self._stamps[path] = stamp(path)
        return path

    def _read_files(self, began: int) -> tuple[dict[str, str], list[str]]:
        stash_log = read_line(self._watch(f"{self._common}/logs/refs/stash"))
        entries = (line.split(" ", 2) for line in reversed(stash_log.split("\n")))
        self._watch(f"{self._common}/packed-refs")
        # Loose ones first: `git pack-refs` removes them only once they are packed.
        loose: dict[str, str] = {}
        folders, earlier, self._listings = list(PREFIXES), self._listings, {}
        for folder in folders:
            seen = self._stamps[self._watch(f"{self._common}/{folder}")]
            listing = earlier.get(folder)
            if listing is None or listing.stamp != seen:
                listing = self._list(folder, seen)
            if not _is_racy(seen, began):
                self._listings[folder] = listing
            loose |= listing.refs
            folders += listing.folders
        return self._packed.get() | loose, [fields[1] for fields in entries if len(fields) > 2]

    def _list(self, folder: str, seen: Stamp) -> _Listing:
        listing = _Listing(seen, {}, [])
        with suppress(OSError):
            for entry in list(os.scandir(f"{self._common}/{folder}")):
                if entry.is_dir():
                    listing.folders.append(f"{folder}{entry.name}/")
                elif not entry.name.endswith(".lock") and (line := read_line(entry.path)).isalnum():
                    listing.refs[folder + entry.name] = line
        return listing

    def _ask_git(self) -> tuple[dict[str, str], list[str]]:
        self._watch(f"{self._common}/reftable/tables.list")
        git = Worktree(self._main_root).git
        line = "%(if)%(symref)%(then)%(else)%(objectname) %(refname)%(end)"
        refs = _parse(git("for-each-ref", f"--format={line}", *PREFIXES))
        return refs, git("rev-list", "-g", "refs/stash", "--").split()

    def _read_heads(self) -> dict[str, Head]:
        roots = [self._main_root]
        self._watch(f"{self._common}/worktrees")
        for folder in linked_git_dirs(self._common):
            self._watch(f"{folder}/{'reftable/tables.list' if self._is_reftable else 'HEAD'}")
            dot_git = os.path.join(folder, read_line(f"{folder}/gitdir"))
            roots.append(os.path.realpath(os.path.dirname(self._watch(dot_git))))
        trees = [Worktree(root) for root in roots if os.path.exists(f"{root}/.git")]
        return {tree.root: Head(tree.branch() or "", tree.head_commit()) for tree in trees}


def short_name(ref: str) -> str:
    """As a person would type it."""
    return "HEAD" if ref.startswith(DETACHED_PREFIX) else ref.split("/", 2)[-1]


def spellings(name: str) -> list[str]:
    """The refs that it may stand for, in the order in which git tries them."""
    return [prefix + name for prefix in ("", "refs/", TAG_PREFIX, BRANCH_PREFIX, REMOTE_PREFIX)]


def remote_of(ref: str) -> str:
    """Empty for a local ref."""
    return ref.split("/")[2] if ref.startswith(REMOTE_PREFIX) else ""


def branch_of(ref: str) -> str:
    """The name of the branch, here or on its remote. Empty for any other ref."""
    if ref.startswith(REMOTE_PREFIX):
        return ref.split("/", 3)[-1]
    return ref.removeprefix(BRANCH_PREFIX) if ref.startswith(BRANCH_PREFIX) else ""


def _parse(listing: str) -> dict[str, str]:
    pairs = (line.partition(" ") for line in listing.split("\n"))
    return {ref: commit for commit, _, ref in pairs if ref.startswith(PREFIXES)}


def _is_racy(seen: Stamp, moment: int) -> bool:
    if seen is None:
        return False
    changed = seen[1]
    return abs(moment - changed) < (FINE_TICK_NS if changed % 10**9 else COARSE_TICK_NS)
