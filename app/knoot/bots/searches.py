"""The globs that narrow a search, as a Sweep has them.

One that cannot be followed exactly is read so that more files count as opened, never fewer.
"""

import os
import re
from collections.abc import Iterable, Sequence

import bracex

from knoot.bots.workspace import Sweep

_WILD = re.compile(r"[*?\[{]")
_UNSURE = re.compile(r"[\[\\]")


def by_ripgrep(folder: str, globs: Sequence[str], *, is_cwd: bool = False) -> Sweep:
    """Its globs with a slash start from the working directory, which may be this folder."""
    files, folders = [], []
    for glob in globs:
        for pattern in _choices(glob.removeprefix("!")):
            if glob.startswith("!"):
                read = [f"!{x}" for x in _left_out(pattern.rstrip("/"), is_cwd)]
            else:
                read = [_taken_in(pattern)]
            folders += read
            files += [] if pattern.endswith("/") else read
    if any(not glob.startswith("!") for glob in globs):
        files.insert(0, "!*")
    return Sweep(folder, tuple(files), tuple(folders), skips_ignored=True)


def by_grep(folder: str, options: Iterable[tuple[str, str]]) -> Sweep:
    files: list[str] = []
    folders, is_first = [], True
    for name, pattern in options:
        if name == "--include":
            files += ["!*"] * is_first + [_taken_in(x) for x in _choices(pattern)]
        elif name == "--exclude" and not _UNSURE.search(pattern) and "/" not in pattern:
            files.append(f"!{pattern}")
        elif name == "--exclude-dir" and not _UNSURE.search(pattern) and "/" not in pattern:
            folders.append(f"!{pattern}")
        is_first &= name not in ("--include", "--exclude")
    return Sweep(folder, tuple(files), tuple(folders))


def start_of(pattern: str) -> str:
    """The deepest path that holds all that a glob can match."""
    if not (wild := _WILD.search(pattern)):
        return pattern
    if re.search(r"\.\.|[{,][/~]", pattern[wild.start() :]):
        return "/"
    return os.path.dirname(pattern[: wild.start()])


def _choices(pattern: str) -> list[str]:
    try:
        return bracex.expand(pattern, keep_escapes=True)
    except bracex.ExpansionLimitException:
        return ["[too many]"]


def _taken_in(pattern: str) -> str:
    name = pattern.rstrip("/").rpartition("/")[2]
    return "*" if re.search(r"[\[\\{!]", name) else name


def _left_out(pattern: str, is_cwd: bool) -> list[str]:
    name = pattern.removeprefix("**/")
    if _UNSURE.search(pattern):
        return []
    if "/" not in name:
        return [name]
    if _WILD.search(re.sub(r"/\*\*?$", "", name)):
        return []
    if name != pattern:
        return [f"/{name}", f"/*/{name}"]
    return [f"/{name.lstrip('/')}"] if is_cwd else []
