"""Which files and repositories a git command reaches."""

import os

from knoot.agents.shell.effects import GitAction, Standing
from knoot.daemon.checkouts import Checkout
from knoot.git.pathspec import Pathspecs
from knoot.git.worktree import find_root


def pathspecs(action: GitAction) -> Pathspecs:
    return Pathspecs(find_root(action.folder) or action.folder, action.folder, action.pathspecs)


def cleans_away(action: GitAction, root: str, around: Checkout) -> bool:
    """Whether it removes the repository at `root`, as `git clean -ffd` does an untracked one."""
    if not (action.removes_repositories and root.startswith(f"{around.root}/")):
        return False
    path, ignores = os.path.relpath(root, around.root), around.ignores.get()
    standing = Standing.IGNORED if ignores.is_folder_excluded(path) else Standing.BURIED
    is_reached = standing in action.reach and pathspecs(action).reach(f"{root}/")
    return is_reached and not ignores.index.has(path)
