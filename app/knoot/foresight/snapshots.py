"""A working tree as a commit, uncommitted work included, made through a scratch index."""

import os
import re
import shutil
import tempfile
import time

from knoot.foresight.objects import Objects
from knoot.git.files import SETTLED_NS, Stamp, is_within, own_stamp, read_line
from knoot.git.history import STATUS
from knoot.git.process import Git
from knoot.git.worktree import Worktree

MAX_UNTRACKED = 5_000
MAX_COPIED_BYTES = 16 * 2**20  # a bigger file has a stand-in
OVERHEAD_BYTES = 20_000  # of a snapshot's trees and commit
# What tools leave in every tree, and nobody commits even if git is not told to ignore it.
_LITTER = re.compile(
    r"(?:\A|/)(?:__pycache__|node_modules|\.venv|\.(?:mypy|pytest|ruff)_cache)/"
    r"|\.(?:DS_Store|coverage|local\.json|log|pyc|swp)\Z"
)
# So that the same files on the same commit are always the same snapshot.
_AUTHORSHIP = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "knoot"), ("EMAIL", "knoot"), ("DATE", "@4000000000 +0000"))
}


class Snapshots:
    """Of one working tree."""

    def __init__(self, objects: Objects, worktree: Worktree, own_folder: str) -> None:
        self._objects, self._worktree, self._own_folder = objects, worktree, own_folder
        self.is_partial = False  # the last one left out untracked files
        self._last: tuple[object, str] = None, ""
        self._stamps: dict[str, Stamp] = {}
        self._stand_ins: dict[Stamp, str] = {}

    def parents(self, head: str) -> list[str]:
        """A merge that is under way counts as made."""
        return [head, *read_line(f"{self._worktree.git_dir}/MERGE_HEAD").split()]

    async def take(self, head: str) -> str:
        """`head` itself if nothing is uncommitted. Raises GitFailed or OSError."""
        root, parents = self._worktree.root, self.parents(head)
        index = own_stamp(f"{self._worktree.git_dir}/index")
        # A worktree has no index until its files have been checked out.
        status = os.fsdecode(await Git(root).output(*STATUS)) if index else ""
        listed = [x for x in status.split("\0")[:-1] if self._is_work(f"{root}/{x[3:]}")]
        listed = [x for x in listed if not (x.startswith("??") and _LITTER.search(x[3:]))]
        untracked = [x[3:] for x in listed if x.startswith("??")]
        self.is_partial = len(untracked) > MAX_UNTRACKED
        if not listed and parents == [head]:
            return head
        paths = [x[3:] for x in listed if x[1] not in " ?"] + untracked[:MAX_UNTRACKED]
        removed = {x[3:] for x in listed if x[1] == "D" and x[0] not in "UD"}
        stamps = {x: None if x in removed else own_stamp(f"{root}/{x}") for x in paths}
        if self._last[0] != (state := (parents, index, stamps)):
            settled = time.time_ns() - SETTLED_NS
            is_settled = all(x[1] < settled for x in (index, *stamps.values()) if x)
            self._last = state if is_settled else None, await self._commit(parents, stamps)
        return self._last[1]

    def _is_work(self, real_path: str) -> bool:
        """A name that ends with a slash is a repository of its own."""
        is_locked_away = os.path.isfile(real_path) and not os.access(real_path, os.R_OK)
        return not (
            real_path[-1] == "/" or is_locked_away or is_within(real_path, self._own_folder)
        )

    async def _commit(self, parents: list[str], stamps: dict[str, Stamp]) -> str:
        store = self._objects.store
        big = {path: x for path, x in stamps.items() if x and x[2] > MAX_COPIED_BYTES}
        copied = [path for path, stamp in stamps.items() if stamp and path not in big]
        fresh = (x for path in copied if (x := stamps[path]) and x != self._stamps.get(path))
        store.written += OVERHEAD_BYTES + sum(stamp[2] for stamp in fresh)
        self._stamps = stamps
        with tempfile.TemporaryDirectory(dir=store.folder) as folder:
            # With its date, by which git knows which entries to trust.
            shutil.copy2(f"{self._worktree.git_dir}/index", f"{folder}/index")
            git = self._objects.git_with(GIT_INDEX_FILE=f"{folder}/index", **_AUTHORSHIP)
            update = "update-index", "--add", "--remove", "--replace", "-z"
            if gone := [path for path, stamp in stamps.items() if not stamp]:
                await git.output(*update, "--force-remove", "--stdin", source=_listed(gone))
            await git.output(*update, "--stdin", source=_listed(copied))
            if big:
                self._stand_ins = {x: await self._stand_in(path, x) for path, x in big.items()}
                rows = [f"100644 {self._stand_ins[x]}\t{path}" for path, x in big.items()]
                await git.output(*update, "--index-info", source=_listed(rows))
            tree = await git.text("write-tree", "--missing-ok")
        lineage = [word for parent in parents for word in ("-p", parent)]
        return await git.text("commit-tree", "--no-gpg-sign", *lineage, "-m", "snapshot", tree)

    async def _stand_in(self, path: str, stamp: Stamp) -> str:
        """A small binary file that differs whenever the big one does."""
        if stamp in self._stand_ins:
            return self._stand_ins[stamp]
        git = self._objects.git
        content = b"\0" + await git.output("hash-object", "--no-filters", "--", path)
        return (await git.output("hash-object", "-w", "--stdin", source=content)).decode().strip()


def _listed(rows: list[str]) -> bytes:
    return os.fsencode("".join(f"{row}\0" for row in rows))
