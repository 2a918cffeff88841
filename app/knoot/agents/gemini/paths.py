"""The file that Gemini CLI takes a tool's `file_path` for. Its hooks get the path uncorrected."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from urllib.parse import unquote

from knoot.git.files import read_bytes
from knoot.git.worktree import Worktree, find_root

MAX_FOLDERS = 50  # its own limit
# Ours, since a hook is waiting. Past them the file is not known.
MAX_ENTRIES = 20_000
MAX_IGNORE_CHECKS = 300


class TooMany(Exception):
    pass


def corrected(cwd: str, spelled: str, *, searches: bool) -> str:
    """Empty if we cannot tell. It `searches` for the file of an edit, which has to exist."""
    path = _without_mention(cwd, spelled.replace("\0", ""))
    if searches and not os.path.isabs(path) and not os.path.exists(_decoded(f"{cwd}/{path}")):
        try:
            found = [*_search(os.path.realpath(cwd), path.replace("\\", "/"))]
        except TooMany:
            return ""
        path = found[0] if len(found) == 1 else path
    return _decoded(path)


def _without_mention(cwd: str, path: str) -> str:
    """A model copies `@src/auth.js` from the prompt. A folder such as `@types` keeps its name."""
    bare = path[1:].lstrip("/\\")
    if not path.startswith("@") or not bare:
        return path
    return path if os.path.exists(os.path.join(cwd, path.partition("/")[0])) else bare


def _decoded(path: str) -> str:
    """As a URL, with each `..` taken out before any link is followed."""
    with suppress(UnicodeDecodeError):
        path = unquote(path, errors="strict")
    return os.path.normpath(path)


def _search(top: str, ending: str) -> Iterator[str]:
    """Breadth first and by name, as it goes. `.git` uses up none of its folders."""
    from knoot.git.ignore import Globs, Ignores  # which `knoot --help` would pay for

    root = find_root(top) or top
    by_git = Ignores(Worktree(root))
    own = Globs(os.fsdecode(read_bytes(f"{top}/.geminiignore")).splitlines())

    def is_skipped(path: str, *, is_folder: bool) -> bool:
        is_ignored = by_git.is_folder_excluded if is_folder else by_git.is_ignored
        below = os.path.relpath(path, top) + "/." * is_folder
        return is_ignored(os.path.relpath(path, root)) or own.match(below)

    ahead, name = deque([top]), os.path.basename(ending)
    entries_left, checks_left, folders_left = MAX_ENTRIES, MAX_IGNORE_CHECKS, MAX_FOLDERS
    while ahead and folders_left:
        folder = ahead.popleft()
        if (checks_left := checks_left - 1) < 0:
            raise TooMany
        if folder != top and is_skipped(folder, is_folder=True):
            continue
        folders_left -= 1
        with suppress(OSError), os.scandir(folder) as listing:
            entries = sorted(islice(listing, entries_left), key=lambda entry: entry.name)
            if not (entries_left := entries_left - len(entries)):
                raise TooMany
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                    ahead.append(entry.path)
                elif entry.name == name and entry.is_file(follow_symlinks=False):
                    is_match = entry.path.endswith(ending)
                    if is_match and not is_skipped(entry.path, is_folder=False):
                        yield entry.path
