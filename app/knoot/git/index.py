"""Whether a file is tracked, and with what content."""

import hashlib
import os
import re

from knoot.git.files import Watched, read_bytes
from knoot.git.worktree import Worktree


class Index:
    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self._content = Watched(self._read, f"{worktree.git_dir}/index")

    def has(self, path: str) -> bool:
        if self._content.get() is None:
            return bool(self._worktree.git("ls-files", "--", path))
        return self.blob(path) is not None

    def blob(self, path: str) -> str | None:
        """The last 160 bits of the id of what is staged. None also if the format hides names."""
        index, name = self._content.get() or b"", os.fsencode(path)
        # An entry ends with the id, two bytes that hold its name's length, two optional ones, the
        # name and NUL. Searching for that takes a thousandth of the time of parsing a big index.
        for found in re.finditer(re.escape(name + b"\0"), index):
            for end, flag in ((found.start() - 2, 0), (found.start() - 4, 0x4000)):
                if int.from_bytes(index[end : end + 2]) & 0x4FFF == flag | len(name):
                    return index[end - 20 : end].hex()
        return None

    def _read(self) -> bytes | None:
        """None for the formats that do not spell out each name: version 4, and a split index."""
        git_dir = self._worktree.git_dir
        index = read_bytes(f"{git_dir}/index")
        is_split = any(name.startswith("sharedindex.") for name in os.listdir(git_dir))
        return None if is_split or int.from_bytes(index[4:8]) > 3 else index


def is_blob_of(blob: str, content: bytes) -> bool:
    """`blob` is an id, or the end of one."""
    return any(
        hashlib.new(algorithm, b"blob %d\0%b" % (len(stored), stored)).hexdigest().endswith(blob)
        for stored in (content, content.replace(b"\r\n", b"\n"))
        for algorithm in ("sha1", "sha256")
    )
