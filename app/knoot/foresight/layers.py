"""The layer of changes between two commits, and keying it so that it can leave the machine."""

import hashlib
import hmac
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from knoot.core.footprints import FileChange, Layer, Merging
from knoot.core.grouping import grouped
from knoot.foresight import sequences
from knoot.foresight.hunks import differences
from knoot.foresight.objects import Entry, Objects, name_of
from knoot.foresight.sequences import Number, number_of, place_of

MAX_FILES = 5_000
MAX_HUNKS = 20_000
MAX_SLOTS = 16
DIGEST_CHARS = 12
_EMPTY_BLOBS = [hashlib.new(name, b"blob 0\0").hexdigest() for name in ("sha1", "sha256")]
# By the value of git's `merge` attribute. Any other names a driver of the user's.
_MERGING: dict[str, Merging] = {
    **dict.fromkeys(("unspecified", "set", "text"), "by_line"),
    **dict.fromkeys(("unset", "binary"), "whole"),
    "union": "always",
}


async def between(
    objects: Objects, base: str, tip: str, is_wanted: Callable[[Entry], bool] = lambda _: True
) -> Layer:
    """Its digests are plain hashes. Past MAX_FILES, new files are the first to be left out."""
    everything = (await objects.entries(base, tip)).values()
    entries = sorted(filter(is_wanted, everything), key=lambda x: not x.blob)[:MAX_FILES]

    async def make() -> Layer:
        layer = await _changes(objects, entries)
        for path, slots in (await _slots(objects, base, entries)).items():
            layer[path] = replace(layer[path], slots=slots)
        moved = await _moved_folders(objects, tip, everything)
        return dict.fromkeys(moved, FileChange(is_folder=True)) | layer

    return await objects.memos.layers.of((base, tip, *entries), make)


async def mergings(objects: Objects, paths: Sequence[str]) -> dict[str, Merging]:
    """As the repository's attributes have it."""
    if not paths:
        return {}
    asked = "".join(f"{path}\0" for path in paths).encode()
    listed = await objects.git.output("check-attr", "-z", "--stdin", "merge", source=asked)
    values = name_of(listed).split("\0")[2::3]
    ways = dict(_MERGING)
    for name in set(values) - ways.keys():
        driver = await objects.git.text("config", f"merge.{name}.driver", or_empty=True)
        ways[name] = "always" if driver == "true" else "unknown" if driver else "by_line"
    return {path: ways[value] for path, value in zip(paths, values, strict=True)}


def keyed(layer: Layer, key: bytes) -> Layer:
    """So that only one who has `key` can test a guess at what was written."""
    mask = partial(masked, key=key)
    return {
        path: replace(
            change,
            digest=mask(change.digest),
            hunks=tuple(replace(hunk, digest=mask(hunk.digest)) for hunk in change.hunks),
            slots=tuple(map(mask, change.slots)),
        )
        for path, change in layer.items()
    }


def masked(plain: str, key: bytes) -> str:
    return plain and hmac.digest(key, plain.encode(), "sha256").hex()[:DIGEST_CHARS]


def within_limits(layer: Layer) -> Layer:
    """Past MAX_HUNKS, the files that have the most are compared as a whole."""
    room, fitted = MAX_HUNKS, dict(layer)
    for path, change in sorted(layer.items(), key=lambda item: len(item[1].hunks)):
        if (room := room - len(change.hunks)) < 0:
            fitted[path] = replace(change, hunks=(), merging="unknown")
    return fitted


async def _changes(objects: Objects, entries: list[Entry]) -> Layer:
    written = [x for x in entries if _is_written(x)]
    ways = await mergings(objects, [x.new_path for x in written])
    ways |= {x.new_path: "unknown" for x in written if x.is_submodule}
    edited = [x for x in written if x.blob and x.is_regular and ways[x.new_path] == "by_line"]
    found = await differences(objects, [(x.blob, x.new_blob) for x in edited])
    layer = {}
    for entry in entries:
        moved_to = entry.new_path if entry.new_path != entry.path else None
        change, way = FileChange(entry.blob, entry.new_blob, moved_to), ways.get(entry.new_path)
        outcome = found.get((entry.blob, entry.new_blob), "whole") if way == "by_line" else way
        if isinstance(outcome, tuple):
            change = replace(change, hunks=outcome)
        elif outcome:
            change = replace(change, merging=outcome)
        layer[entry.path] = change
    return layer


def _is_written(entry: Entry) -> bool:
    """A file that is only moved, or is new and empty, merges with any other's lines."""
    return entry.new_blob not in ("", entry.blob, *([] if entry.blob else _EMPTY_BLOBS))


async def _slots(objects: Objects, base: str, entries: list[Entry]) -> dict[str, tuple[str, ...]]:
    new = [x for x in entries if x.new_blob and (not x.blob or x.new_path != x.path)]
    numbered = [x for x in new if number_of(place_of(x.new_path)[1])]
    slots: list[tuple[str, str]] = []
    if numbered:
        folders = tuple({place_of(x.new_path)[0] for x in numbered})
        before = _numbers(x for x in await objects.listing(base) if x.startswith(folders))
        for entry in numbered:
            folder, name = place_of(entry.new_path)
            if sequences.is_next(name, before.get(folder, ())):
                ending = posixpath.splitext(name)[1]  # a record's picture may share its number
                slots.append((entry.path, f"{folder} has {number_of(name)}{ending}"))
    for entry in (x for x in new if not x.blob and sequences.may_have_parents(x.path)):
        read = partial(_parents, objects, base, entry)
        for parent in await objects.memos.parents.of((base, entry.path, entry.new_blob), read):
            slots.append((entry.path, f"{posixpath.dirname(entry.path)} follows {parent}"))
    return {path: tuple(found[:MAX_SLOTS]) for path, found in grouped(slots).items()}


def _numbers(paths: Iterable[str]) -> dict[str, set[Number]]:
    """By folder."""
    pairs = ((folder, x) for folder, name in map(place_of, paths) if (x := number_of(name)))
    return {folder: set(numbers) for folder, numbers in grouped(pairs).items()}


async def _parents(objects: Objects, base: str, entry: Entry) -> list[str]:
    content = await objects.text(entry.new_blob) or b""
    return sequences.parents_of(entry.path, content, await objects.listing(base))


async def _moved_folders(objects: Objects, tip: str, entries: Iterable[Entry]) -> list[str]:
    if not (left := {folder for entry in entries for folder in _folders_left(entry)}):
        return []
    listed = await objects.git.output("ls-tree", "-r", "-d", "-z", "--name-only", tip)
    return sorted(left - set(name_of(listed).split("\0")))


def _folders_left(entry: Entry) -> Iterator[str]:
    """A move of a/b/c/file to x/c/file speaks for a move of a/b/c, and of a/b."""
    old, new = posixpath.dirname(entry.path), posixpath.dirname(entry.new_path)
    while old and old != new:
        yield old
        (old, name), (new, new_name) = posixpath.split(old), posixpath.split(new)
        if name != new_name:
            break
