"""The submodules of a working tree."""

import os
import re
from functools import lru_cache

from knoot.git.files import read_bytes
from knoot.git.index import Index
from knoot.git.worktree import Worktree

_PATH = re.compile(rb'(?m)^\s*path\s*=\s*"?([^\0\n]+?)"?\s*$')


def submodules(root: str) -> list[str]:
    """The paths of those that are checked out.

    Anyone can write `.gitmodules`, and git runs what a repository's settings name. So the index has
    to agree, as it does before git itself looks inside.
    """
    named = map(os.fsdecode, _PATH.findall(read_bytes(f"{root}/.gitmodules")))
    present = [path for path in named if os.access(f"{root}/{path}/.git", os.F_OK)]
    index = _index_of(root, Worktree(root).git_dir) if present else None
    return [x for x in present if index and index.has(x) and not os.path.islink(f"{root}/{x}")]


@lru_cache(maxsize=8)
def _index_of(root: str, git_dir: str) -> Index:
    return Index(Worktree(root))
