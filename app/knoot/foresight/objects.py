"""The objects of a repository's clones on this machine, and a folder for those that we make.

Nothing is written to a clone, so there is nothing in one for `git gc` or `git fsck` to find.
"""

import os
import re
import shutil
from collections.abc import Awaitable, Callable, Collection, Iterable
from pathlib import Path

from msgspec import Struct, field

from knoot.core.breaks import Break
from knoot.core.footprints import Hunk, Layer, Merging
from knoot.core.state import nfc
from knoot.foresight.definitions import Lost, Outline
from knoot.foresight.memo import Memo
from knoot.git.object_store import writing_apart
from knoot.git.process import Git

MAX_TEXT_BYTES = 2**20
FILE_MODES = ("100644", "100755")
# Writing a scratch index must run no hook, leave no file in the clone, and not fail on line ends.
_SETTINGS = f"core.hooksPath={os.devnull}", "core.splitIndex=false", "core.safecrlf=false"
# As a merge looks for renames.
_RAW_DIFF = "diff-tree", "-r", "-z", "--no-abbrev", "-l7000", "--no-rename-empty"

Outliner = Callable[[str, bytes], Awaitable[Outline | None]]


class Entry(Struct, frozen=True):
    """One file of a diff. A blob is empty where there is no file."""

    path: str
    new_path: str
    blob: str
    new_blob: str
    is_regular: bool  # neither a link nor a submodule, before or after
    is_submodule: bool


class Memos(Struct):
    keys: Memo[bytes] = field(default_factory=lambda: Memo(1_000))
    merge_bases: Memo[str] = field(default_factory=lambda: Memo(10_000))
    entries: Memo[dict[str, Entry]] = field(default_factory=lambda: Memo(500))
    layers: Memo[Layer] = field(default_factory=lambda: Memo(500))
    listings: Memo[dict[str, str]] = field(default_factory=lambda: Memo(4))
    blobs: Memo[bytes] = field(default_factory=lambda: Memo(32))
    hunks: Memo[tuple[Hunk, ...] | Merging] = field(default_factory=lambda: Memo(20_000))
    outlines: Memo[Outline | None] = field(default_factory=lambda: Memo(2_000))
    unbroken: Memo[bool] = field(default_factory=lambda: Memo(20_000))
    breaks: Memo[dict[str, tuple[Break, ...]]] = field(default_factory=lambda: Memo(200))
    landed: Memo[bool] = field(default_factory=lambda: Memo(10_000))
    versions: Memo[set[str]] = field(default_factory=lambda: Memo(200))
    lost: Memo[list[Lost]] = field(default_factory=lambda: Memo(2_000))
    parents: Memo[list[str]] = field(default_factory=lambda: Memo(1_000))


class Store:
    def __init__(self, folder: Path, outliner: Outliner) -> None:
        self.folder, self.outliner, self.memos = folder, outliner, Memos()
        self.written = 0  # about how many bytes are in the folder
        self.see([])

    def see(self, common_dirs: Iterable[str]) -> None:
        self.variables = writing_apart(self.folder, common_dirs)

    def empty(self) -> None:
        """Each snapshot has to be taken again afterwards, and then has the id that it had."""
        self.remove()
        for folder in (self.folder.parent, self.folder):  # but not a home that has been deleted
            folder.mkdir(0o700, exist_ok=True)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.written = 0


class Objects(Struct, frozen=True):
    """The store as one working tree sees it. Each method may raise GitFailed."""

    store: Store
    root: str

    @property
    def git(self) -> Git:
        return self.git_with()

    @property
    def memos(self) -> Memos:
        return self.store.memos

    def git_with(self, *settings: str, **variables: str) -> Git:
        return Git(self.root, self.store.variables | variables, (*_SETTINGS, *settings))

    async def key(self, commit: str) -> bytes:
        """A commit's bytes, which every clone that has it knows, and the relay does not.

        Empty if it is not here. A blob would not do, since a small or common one can be guessed.
        """
        if key := self.memos.keys.get(commit):
            return key
        key = await self.git.output("cat-file", "commit", commit, or_empty=True)
        return key and self.memos.keys.put(commit, key)

    async def merge_base(self, commit: str, *others: str) -> str:
        """Empty if there is none, or if one of them is not here."""
        if others == (commit,):
            return commit
        if base := self.memos.merge_bases.get(asked := (commit, *others)):
            return base
        base = await self.git.text("merge-base", *asked, or_empty=True)
        return base and self.memos.merge_bases.put(asked, base)

    async def contains(self, commit: str, ancestor: str) -> bool:
        return await self.merge_base(commit, ancestor) == ancestor

    async def commit_time(self, commit: str) -> int:
        found = re.search(rb"^committer .* (\d+) \S+$", await self.key(commit), re.MULTILINE)
        return int(found[1]) if found else 0

    async def sizes(self, ids: Collection[str]) -> dict[str, int]:
        """Of those that are here."""
        check = "cat-file", "--batch-check=%(objectname) %(objectsize)"
        found: dict[str, int] = {}
        rest = list(ids)
        while rest:  # in a partial clone, git gives up at the first that it would have to fetch
            _, listed = await self.git.outcome(*check, source="\n".join([*rest, ""]).encode())
            rows = [line.split() for line in listed.decode().splitlines()]
            found |= {name: int(size) for name, size in rows if size.isdigit()}
            rest = rest[len(rows) + 1 :]
        return found

    async def text(self, blob: str) -> bytes | None:
        """None if it is not here, or too big."""
        if (content := self.memos.blobs.get(blob)) is not None:
            return content
        found = await self.git.start_of("cat-file", "blob", blob, most=MAX_TEXT_BYTES + 1)
        is_usable = found is not None and len(found) <= MAX_TEXT_BYTES
        return self.memos.blobs.put(blob, found or b"") if is_usable else None

    async def listing(self, commit: str) -> dict[str, str]:
        """Each file's blob, by its path."""

        async def read() -> dict[str, str]:
            listed = name_of(await self.git.output("ls-tree", "-r", "-z", "--full-tree", commit))
            rows = (row.split("\t", 1) for row in listed.split("\0") if row.startswith(FILE_MODES))
            return {path: about[12:] for about, path in rows}

        return await self.memos.listings.of(commit, read)

    async def entries(self, base: str, tip: str) -> dict[str, Entry]:
        """By each file's path in `base`, or its own if it is new."""

        async def read() -> dict[str, Entry]:
            status, raw = await self.git.outcome(*_RAW_DIFF, "-M", base, tip)
            # A partial clone lacks the blobs by which to tell a rename that changes the file.
            return _entries(
                await self.git.output(*_RAW_DIFF, "-M100%", base, tip) if status else raw
            )

        return {} if base == tip else await self.memos.entries.of((base, tip), read)


def name_of(path: bytes) -> str:
    """As the log spells it."""
    return nfc(path.decode(errors="backslashreplace"))


def _entries(raw: bytes) -> dict[str, Entry]:
    fields, found = iter(name_of(raw).split("\0")[:-1]), {}
    for about in fields:
        mode, new_mode, blob, new_blob, letter = about[1:].split()
        path, modes = next(fields), {mode, new_mode} - {"000000"}
        found[path] = Entry(
            path,
            next(fields) if letter.startswith("R") else path,
            blob if letter != "A" else "",
            new_blob if letter != "D" else "",
            is_regular=modes <= {*FILE_MODES},
            is_submodule="160000" in modes,
        )
    return found
