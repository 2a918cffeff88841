"""Whether a branch is on the main line already, by a squash or a rebase that left its commits out.

Git would still report a conflict once the main line has changed the same lines again. But nobody
is going to merge that branch.
"""

import re

from knoot.core.footprints import Footprint
from knoot.foresight import layers, merging, new_names
from knoot.foresight.objects import Objects
from knoot.git.history import MAX_PATHS

MAX_CANDIDATES = 40
CLOCKS_DIFFER_SECONDS = 3_600


async def has_landed(objects: Objects, base: str, tip: str, main: str) -> bool:
    """Whether merging `tip` would have changed nothing, at some commit of the main line."""
    ours = (await objects.entries(base, tip)).keys()
    if not (ours and ours <= (await objects.entries(base, main)).keys()):
        return False
    since = f"--max-age={await objects.commit_time(tip) - CLOCKS_DIFFER_SECONDS}"
    listing = "rev-list", "--reverse", since, f"{base}..{main}", "--", *sorted(ours)[:MAX_PATHS]
    for commit in [main, *(await objects.git.text(*listing)).split()[:MAX_CANDIDATES]]:
        if (is_in := objects.memos.landed.get((tip, commit))) is None:
            merged = await merging.merge(objects, commit, tip)
            is_clean = merged is not None and not merged.conflicts
            is_in = bool(merged and is_clean and not await objects.entries(commit, merged.tree))
        if objects.memos.landed.put((tip, commit), is_in):
            return True
    return False


async def seems_landed(objects: Objects, other: Footprint, main: str) -> bool:
    """Of a side whose machine has yet to find out: `main` has had each of its files as it is."""
    base = other.standing.base
    if base == main or not (key := await objects.key(base)):
        return False
    theirs, on_main = new_names.revealed(other.files, key), await objects.entries(base, main)
    files = {path: change for path, change in theirs.items() if not change.is_folder}
    if not (files and files.keys() <= on_main.keys()):
        return False
    paths = sorted({*files, *(x.moved_to for x in files.values() if x.moved_to)})[:MAX_PATHS]

    async def versions() -> set[str]:
        flags = "--format=", "--raw", "--no-abbrev", "--no-renames", "--no-show-signature"
        raw = await objects.git.text("log", *flags, f"{base}..{main}", "--", *paths)
        return {
            layers.masked(x, key) for x in re.findall(r"^:\d+ \d+ \w+ (\w+)", raw, re.MULTILINE)
        }

    had = await objects.memos.versions.of((base, main, *paths), versions)
    return all(x.digest in had if x.digest else not on_main[y].new_blob for y, x in files.items())
