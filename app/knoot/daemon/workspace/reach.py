"""Which files and repositories a git command reaches."""

import os

from knoot.daemon.workspace.checkouts import Checkout
from knoot.git.pathspec import Pathspecs
from knoot.git.worktree import find_root
from knoot.shell.effects import FileStatus, GitAction


def pathspecs(action: GitAction) -> Pathspecs:
    return _from_its_folder(action, *action.pathspecs, *action.spared)


def goes_with_folder(action: GitAction, real_path: str, folder: str) -> bool:
    """`git clean` takes an untracked folder whole, though a pathspec excludes a file in it."""
    is_spared = not _from_its_folder(action, *action.spared).reach(real_path)
    return not is_spared and pathspecs(action).reach(f"{folder}/")


def named(action: GitAction) -> list[str]:
    """Its pathspecs, taken as plain paths."""
    return [os.path.normpath(os.path.join(action.folder, x)) for x in action.pathspecs]


def cleans_away(action: GitAction, root: str, around: Checkout) -> bool:
    """Whether it removes the repository at `root`, as `git clean -ffd` does an untracked one."""
    if not (action.removes_repositories and root.startswith(f"{around.root}/")):
        return False
    path, ignores = os.path.relpath(root, around.root), around.ignores.get()
    status = FileStatus.IGNORED if ignores.is_folder_excluded(path) else FileStatus.BURIED
    is_reached = status in action.reach and pathspecs(action).reach(f"{root}/")
    return is_reached and not ignores.index.has(path)


def _from_its_folder(action: GitAction, *spelled: str) -> Pathspecs:
    return Pathspecs(find_root(action.folder) or action.folder, action.folder, spelled)
