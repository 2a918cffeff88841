"""The changed lines between pairs of blobs, found as a merge finds them."""

import hashlib
import re
from collections.abc import Collection, Iterator

from knoot.core.footprints import Hunk, Merging
from knoot.foresight.objects import MAX_TEXT_BYTES, Objects

Pair = tuple[str, str]  # of blobs
Difference = tuple[Hunk, ...] | Merging  # the latter if they have no lines to compare

BATCH_BYTES = 2**20
BINARY_WITHIN_BYTES = 8_000  # git takes a file for binary if there is a NUL among these
# With no context at all, git first trims the files' common end, which can move a hunk.
_DIFF = "diff-tree", "-p", "-U1", "--histogram", "--no-indent-heuristic", "--no-renames"
_FILE = re.compile(rb"^diff --git a/(\d+) .*\n", re.MULTILINE)
_HEADER = re.compile(rb"^@@ -(\d+)(,0)?\S* \+(\d+)(,0)?.*\n", re.MULTILINE)
# Context, then what is removed, then what is added. A backslash says that a line has no end.
_RUN = re.compile(b"".join(rb"((?:%b.*\n(?:\\.*\n)?)*+)" % x for x in (b" ", b"-", rb"\+")))


async def differences(objects: Objects, pairs: Collection[Pair]) -> dict[Pair, Difference]:
    """Each digest is a plain hash, which has to be keyed before it is sent."""
    memo = objects.memos.hunks
    found = {pair: known for pair in pairs if (known := memo.get(pair)) is not None}
    missing = [pair for pair in dict.fromkeys(pairs) if pair not in found]
    sizes = await objects.sizes({blob for pair in missing for blob in pair})
    batches: list[list[Pair]] = []
    room = 0
    for pair in missing:
        if not all(blob in sizes for blob in pair):  # as in a partial clone
            found[pair] = "unknown"
        elif (size := max(sizes[blob] for blob in pair)) > MAX_TEXT_BYTES:
            start = await objects.git.start_of(
                "cat-file", "blob", pair[1], most=BINARY_WITHIN_BYTES
            )
            found[pair] = memo.put(pair, "whole" if b"\0" in (start or b"") else "unknown")
        elif (room := room - size) < 0 or not batches:
            batches.append([pair])
            room = BATCH_BYTES - size
        else:
            batches[-1].append(pair)
    for batch in batches:
        for pair, difference in zip(batch, await _diff(objects, batch), strict=True):
            found[pair] = memo.put(pair, difference)
    return found


async def _diff(objects: Objects, pairs: list[Pair]) -> list[Difference]:
    """As two folders of numbered files, which takes one diff, and which no attribute names."""
    rows = [
        row
        for blobs in zip(*pairs, strict=True)
        for row in (*(f"100644 blob {blob}\t{number}" for number, blob in enumerate(blobs)), "")
    ]
    trees = await objects.git.text("mktree", "--batch", lines=rows)
    git = objects.git_with("diff.suppressBlankEmpty=false")
    _, *parts = _FILE.split(await git.output(*_DIFF, *trees.split()))
    patches = dict(zip(map(int, parts[::2]), parts[1::2], strict=True))
    return [tuple(_hunks(patches[number])) or "whole" for number in range(len(pairs))]


def _hunks(patch: bytes) -> Iterator[Hunk]:
    _, *parts = _HEADER.split(patch)
    for start, is_empty, new_start, is_new_empty, body in zip(*[iter(parts)] * 5, strict=True):
        # An empty range is numbered by the line before it.
        at, new_at = int(start) - (not is_empty), int(new_start) - (not is_new_empty)
        for run in _RUN.finditer(body):
            context, removed, added = run.groups()
            at, new_at = at + _lines(context), new_at + _lines(context)
            if removed or added:
                end, new_end = at + _lines(removed), new_at + _lines(added)
                yield Hunk(at, end, new_at, new_end, hashlib.sha256(added).hexdigest()[:16])
                at, new_at = end, new_end


def _lines(run: bytes) -> int:
    return run.count(b"\n") - run.count(b"\n\\")
