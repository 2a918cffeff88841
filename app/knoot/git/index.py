"""Whether a file is tracked, and with what content."""

import hashlib
import os
from collections.abc import Iterator

from knoot.git.files import Watched, read_bytes
from knoot.git.worktree import Worktree

_LENGTH, _IS_EXTENDED = 0xFFF, 0x4000


class Index:
    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self._content = Watched(self._read, f"{worktree.git_dir}/index")

    def has(self, path: str) -> bool:
        return self.blob(path) is not None

    def has_below(self, folder: str) -> bool:
        return any(self._blobs(os.fsencode(f"{folder}/")))

    def knows(self, name: str) -> bool:
        """Whether a file or a folder has this path, or one that ends with it. One search."""
        index, wanted, start = self._content.get(), os.fsencode(name), 0
        while wanted and (start := index.find(wanted, start + 1)) > 0:
            is_whole = index.startswith((b"/", b"\0"), start + len(wanted))
            if is_whole and (index.startswith(b"/", start - 1) or _blob_before(index, start)):
                return True
        return False

    def blob(self, path: str) -> str | None:
        """The last 160 bits of the id of what is staged."""
        return next(self._blobs(os.fsencode(f"{path}\0")), None)

    def _blobs(self, prefix: bytes) -> Iterator[str]:
        # Searching takes a thousandth of the time of parsing a big index.
        index, start = self._content.get(), 0
        while (start := index.find(prefix, start + 1)) > 0:
            if blob := _blob_before(index, start):
                yield blob

    def _read(self) -> bytes:
        git_dir = self._worktree.git_dir
        index = read_bytes(f"{git_dir}/index")
        is_split = index and any(name.startswith("sharedindex.") for name in os.listdir(git_dir))
        if not is_split and int.from_bytes(index[4:8]) <= 3:
            return index
        # These formats do not spell out each name, so git lists them, and we lay them out alike.
        listed = self._worktree.git("-c", "core.fsmonitor=", "ls-files", "--stage", "-z")
        entries = os.fsencode(listed).split(b"\0")[:-1]
        return b"".join(
            bytes.fromhex(about.split()[1].decode()) + len(name).to_bytes(2) + name + b"\0"
            for about, name in (entry.split(b"\t", 1) for entry in entries)
        )


def _blob_before(index: bytes, start: int) -> str | None:
    """None unless an entry's name starts there.

    An entry ends with the id, two bytes that hold its name's length, two optional ones, the name
    and NUL.
    """
    length = index.find(b"\0", start) - start
    for end, flag in ((start - 2, 0), (start - 4, _IS_EXTENDED)):
        if int.from_bytes(index[end : end + 2]) & (_IS_EXTENDED | _LENGTH) == flag | length:
            return index[end - 20 : end].hex()
    return None


def is_blob_of(blob: str, content: bytes) -> bool:
    """`blob` is an id, or the end of one."""
    return any(
        hashlib.new(algorithm, b"blob %d\0%b" % (len(stored), stored)).hexdigest().endswith(blob)
        for stored in dict.fromkeys((content, content.replace(b"\r\n", b"\n")))
        for algorithm in ("sha1", "sha256")
    )
