"""Asking git itself what a merge would give. It needs git 2.38, and touches no tree or index."""

from msgspec import Struct

from knoot.foresight.objects import Objects, name_of

_MERGE = "merge-tree", "--write-tree", "-z", "--name-only"


class Merge(Struct, frozen=True):
    tree: str
    conflicts: list[list[str]]  # each with every path that it concerns


async def merge(objects: Objects, one: str, other: str) -> Merge | None:
    """None if git cannot say: it is too old, or the clone lacks a part of the history."""
    git = objects.git_with(*await _without_drivers(objects))
    status, output = await git.outcome(*_MERGE, one, other)
    if status not in (0, 1) or not output:
        return None
    files, _, messages = name_of(output).partition("\0\0")
    fields, conflicts = iter(messages.split("\0")[:-1]), []
    for number in fields:
        if not number.isdigit():  # advice follows the last message
            break
        *paths, kind, _ = (next(fields) for _ in range(int(number) + 2))
        if kind.startswith("CONFLICT"):
            conflicts.append(paths)
    return Merge(files.partition("\0")[0], conflicts)


async def _without_drivers(objects: Objects) -> list[str]:
    """A merge driver is any program at all, and some change the working tree."""
    listing = "config", "-z", "--name-only", "--get-regexp", r"^merge\..*\.driver$"
    names = (await objects.git.text(*listing, or_empty=True)).split("\0")
    return [f"{name}=git merge-file -q %A %O %B" for name in names if name]
