"""What is in a task's tree and must not, or cannot, go into its commit."""

import os
from collections.abc import Collection

from knoot.memory.vetting import is_secret_file
from knoot.work.clone import Clone

_SUBMODULE = "160000"


async def among(clone: Clone, left: Collection[str], written: Collection[str]) -> set[str]:
    """Of the files that git lists as `left`, and those that the bot has `written`.

    That is new files with a secret's name, ignored files, and all in a repository of its own.
    """
    unlisted = {x for x in written if x not in left and os.path.lexists(f"{clone.root}/{x}")}
    doubtful = unlisted | {*filter(is_secret_file, left)}
    inner = await _submodules(clone)
    unborn = (x for x in inner if not os.path.exists(f"{clone.root}/{x}/.git"))
    found = {x for x in left if x.endswith("/") or x in inner}
    found |= {x for x in unborn if os.path.isdir(path := f"{clone.root}/{x}") and os.listdir(path)}
    if doubtful:
        tracked = await clone.git("ls-tree", "-z", "--name-only", "HEAD", "--", *doubtful)
        found |= doubtful.difference(tracked.split("\0"))
    return found


async def secrets_in(clone: Clone, bases: Collection[str], commit: str) -> list[str]:
    """Files with a secret's name that an agent has committed by itself, if only for a while."""
    listing = "log", "--format=", "-z", "--name-only", "--no-renames", "--diff-filter=A"
    added = (await clone.git(*listing, "--ignore-missing", commit, "--not", *bases, "--")).split(
        "\0"
    )
    return sorted({*filter(is_secret_file, filter(None, added))})


async def _submodules(clone: Clone) -> set[str]:
    if not os.path.exists(f"{clone.root}/.gitmodules"):
        return set()
    entries = (await clone.git("ls-files", "-z", "--stage")).split("\0")
    return {x.partition("\t")[2] for x in entries if x.startswith(_SUBMODULE)}
