"""`.knoot.toml`. It comes with a clone, so nothing in it is trusted."""

import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from knoot.core.address import BadAddress, RelayAddress
from knoot.core.commands import MAX_LEASE_SECONDS
from knoot.core.durations import in_seconds
from knoot.core.text import one_line
from knoot.core.wire import REPO_ID_PATTERN
from knoot.git.worktree import Worktree
from knoot.machine.home import Problem

FILE_NAME = ".knoot.toml"
MAX_BYTES = 2**16
KEYS = ("repo", "relay", "team", "lease_seconds", "other_branch", "unleased")
# Tools rewrite these as a side effect, and regenerate them after a conflict.
LOCK_FILES = (
    "*.lock",
    "*.lockb",
    "*.lockfile",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "packages.lock.json",
    "pnpm-lock.yaml",
    "go.sum",
    "Package.resolved",
    ".terraform.lock.hcl",
)


class Project(Struct, frozen=True):
    repo: str
    relay: RelayAddress
    team: str = ""
    lease_seconds: float = 600
    refuse_other_branches: bool = False
    unleased: tuple[str, ...] = LOCK_FILES
    unknown_keys: tuple[str, ...] = ()  # mistyped, or from a later release


def settings_paths(worktree: Worktree) -> list[str]:
    """In order: a worktree without the file uses the main checkout's."""
    roots = dict.fromkeys((worktree.root, worktree.main_root))
    return [os.path.join(root, FILE_NAME) for root in roots]


def load(worktree: Worktree) -> Project | None:
    """None if the repository is not enrolled. Raises Problem."""
    for path in map(Path, settings_paths(worktree)):
        if os.path.lexists(path):
            return parse(path, read(path))
    return None


def read(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise _broken(path, "it is not a small, ordinary file")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise _broken(path, "it is not saved as UTF-8", "Save it as UTF-8") from None
    except OSError as error:
        raise _broken(path, str(error.strerror)) from None


def parse_table(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if re.search(r"^<{7} ", text, re.MULTILINE):  # two branches each ran `knoot init`
            raise _broken(path, "it has a merge conflict that is not resolved") from None
        raise _broken(path, f"it is not valid TOML: {error}") from None


def parse(path: Path, text: str) -> Project:
    table = parse_table(path, text)

    def string(key: str, default: str | None = None) -> str:
        value = table.get(key, default)
        if not isinstance(value, str):
            why = "is missing" if value is None else "must be in quotes"
            raise _broken(path, f"`{key}` {why}")
        return value.strip()

    if not re.fullmatch(REPO_ID_PATTERN, repo := string("repo")):
        raise _broken(path, '`repo` must be an id such as "repo-0123456789abcdef"')
    try:
        relay = RelayAddress.parse(string("relay"))
    except BadAddress as error:
        raise _broken(path, str(error).removesuffix(".")) from None
    seconds = table.get("lease_seconds", 600)
    if isinstance(seconds, str):
        with suppress(ValueError):
            seconds = in_seconds(seconds)
    if type(seconds) not in (int, float) or not 1 <= seconds <= MAX_LEASE_SECONDS:
        wanted = f'a number from 1 to {MAX_LEASE_SECONDS}, or a time such as "10m"'
        raise _broken(path, f"`lease_seconds` must be {wanted}")
    if (other_branch := string("other_branch", "warn").lower()) not in ("warn", "refuse"):
        raise _broken(path, '`other_branch` must be "warn" or "refuse"')
    unleased = table.get("unleased", list(LOCK_FILES))
    if not isinstance(unleased, list) or not all(isinstance(glob, str) for glob in unleased):
        raise _broken(path, '`unleased` must be a list such as ["*.lock", "generated/"]')
    team = one_line(string("team", ""))
    unknown = tuple(key for key in table if key not in KEYS)
    return Project(repo, relay, team, seconds, other_branch == "refuse", tuple(unleased), unknown)


def _broken(path: Path, why: str, fix: str = "Correct it") -> Problem:
    return Problem(one_line(f"{path} cannot be used: {why}"), f"{fix}, then run `knoot status`.")
