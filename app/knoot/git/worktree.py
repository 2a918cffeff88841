"""Finding a working tree, and what is checked out in it."""

import os
import re
import subprocess
from collections.abc import Container

from knoot.git.files import Watched, read_bytes, read_line

BRANCH_PREFIX = "refs/heads/"
SCRATCH_PREFIX = "knoot_landing_"  # of the name of a folder
MID_OPERATION = ("rebase-merge", "rebase-apply", "MERGE_AUTOSTASH")


def find_root(folder: str, known: Container[str] = ()) -> str | None:
    """The top of the innermost working tree around a real path, which need not exist.

    One that is `known` is taken on trust.
    """
    while folder not in known and not is_root(folder):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def is_root(folder: str) -> bool:
    """A sandbox may leave an empty `.git` behind, which git passes over."""
    dot_git = f"{folder}/.git"
    return os.access(dot_git, os.F_OK) and (
        os.access(f"{dot_git}/HEAD", os.F_OK) or os.path.isfile(dot_git)
    )


def linked_git_dirs(common_dir: str, *, scratch: bool = False) -> list[str]:
    """Either the merge queue's scratch trees, which hold nobody's work, or all the others."""
    try:
        names = sorted(os.listdir(records := f"{common_dir}/worktrees"))
    except OSError:
        return []
    return [f"{records}/{name}" for name in names if name.startswith(SCRATCH_PREFIX) == scratch]


def git_environment() -> dict[str, str]:
    """For running git on a tree of our choosing, without getting in the way of anyone else's."""
    dropped = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
    inherited = {name: value for name, value in os.environ.items() if name not in dropped}
    return inherited | {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}


class Worktree:
    def __init__(self, root: str) -> None:
        self.root = root
        dot_git = os.path.join(root, ".git")
        pointer = read_line(dot_git).removeprefix("gitdir:").strip()
        self.git_dir = os.path.realpath(os.path.join(root, pointer)) if pointer else dot_git
        common = read_line(f"{self.git_dir}/commondir")
        self.common_dir = os.path.realpath(os.path.join(self.git_dir, common))
        self._head = Watched(lambda: read_line(f"{self.git_dir}/HEAD"), f"{self.git_dir}/HEAD")
        # A reftable repository keeps its refs in a binary format, so there we have to ask git.
        tables = [f"{folder}/reftable/tables.list" for folder in (self.git_dir, self.common_dir)]
        self._reftable = Watched(self._ask_for_head, *tables) if os.path.exists(tables[1]) else None

    @property
    def main_root(self) -> str:
        """The checkout that a linked worktree was made from; else this one."""
        folder, name = os.path.split(self.common_dir)
        return folder if name == ".git" and self.common_dir != self.git_dir else self.root

    def linked_roots(self, *, scratch: bool = False) -> list[str]:
        """Of the repository's linked worktrees, as git has them on record."""
        folders = linked_git_dirs(self.common_dir, scratch=scratch)
        return [os.path.dirname(os.path.join(x, read_line(f"{x}/gitdir"))) for x in folders]

    def branch(self) -> str | None:
        """None for a detached HEAD. A rebase detaches HEAD too, but is still work on its branch."""
        ref = self._reftable.get()[0] if self._reftable else self._head.get().removeprefix("ref: ")
        for rebase in ("rebase-merge", "rebase-apply"):
            if not ref.startswith(BRANCH_PREFIX):
                ref = read_line(f"{self.git_dir}/{rebase}/head-name")
        return ref.removeprefix(BRANCH_PREFIX) if ref.startswith(BRANCH_PREFIX) else None

    def is_mid_operation(self) -> bool:
        return any(os.path.exists(f"{self.git_dir}/{name}") for name in MID_OPERATION)

    def head_commit(self) -> str:
        """Empty before the first commit."""
        commit = self._reftable.get()[1] if self._reftable else self._head.get()
        if commit.startswith("ref: "):
            ref = commit.removeprefix("ref: ")
            commit = read_line(f"{self.common_dir}/{ref}") or self._packed(ref)
        return commit if re.fullmatch(r"[0-9a-f]{40,64}", commit) else ""

    def git(self, *arguments: str) -> str:
        """Run git and wait for it. Empty if it fails."""
        try:
            result = subprocess.run(
                ["git", *arguments],
                cwd=self.root,
                env=git_environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=5,
            )
        except (OSError, subprocess.TimeoutExpired):
            return ""
        return os.fsdecode(result.stdout).removesuffix("\n") if result.returncode == 0 else ""

    def _packed(self, ref: str) -> str:
        listing = read_bytes(f"{self.common_dir}/packed-refs")
        before, found, _ = listing.partition(os.fsencode(f" {ref}\n"))
        return os.fsdecode(before.rpartition(b"\n")[2]) if found else ""

    def _ask_for_head(self) -> tuple[str, str]:
        return self.git("symbolic-ref", "-q", "HEAD"), self.git("rev-parse", "--verify", "HEAD")
