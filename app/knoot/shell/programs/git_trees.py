"""The other working trees that a git command can reach: submodules and linked worktrees."""

import os
import re
from collections.abc import Sequence

from knoot.git.files import read_bytes
from knoot.git.pathspec import Pathspecs
from knoot.git.worktree import Worktree, find_root
from knoot.shell.context import Shell
from knoot.shell.text import is_known

_SUBMODULE_PATH = re.compile(r'^[ \t]*path[ \t]*=[ \t]*"?([^"\r\n]*[^"\s])', re.MULTILINE)


def root_of(shell: Shell) -> str | None:
    return find_root(shell.cwd) if is_known(shell.cwd) else None


def submodules(shell: Shell, pathspecs: Sequence[str] = ()) -> list[str]:
    """The folders of those that are checked out in the tree that the shell is in."""
    if not (root := root_of(shell)):
        return []
    wanted = Pathspecs(root, shell.cwd, pathspecs)
    declared = _SUBMODULE_PATH.findall(os.fsdecode(read_bytes(f"{root}/.gitmodules")))
    folders = (shell.path(f"{root}/{path}") for path in declared if wanted.match(path))
    return [x for x in folders if x and x.startswith(f"{root}/") and os.path.exists(f"{x}/.git")]


def worktree_named(shell: Shell, word: str) -> str | None:
    """Git tries the end of each worktree's path first, and takes it if only one matches."""
    linked = Worktree(root).linked_roots() if (root := root_of(shell)) else []
    ending_so = [path for path in linked if path.endswith(f"/{word}")]
    return shell.path(ending_so[0] if len(ending_so) == 1 else word)
