"""The copies of one working tree's files as they are now, each replaced as its file changes."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from knoot.daemon.saving.copies import Copy, Fate
from knoot.daemon.saving.vault import TooBig, Vault, digest_of, read_file, tolerating
from knoot.git.files import own_stamp, stamp_of

MAX_FILES = 20_000
MAX_BYTES = 512 * 2**20


class Change(Struct, frozen=True):
    root: str
    real_path: str
    before: Copy | None  # None if there was no such file, or git had it
    after: Copy | None
    since: int  # the tree was wholly saved then, in nanoseconds; 0 if not by this daemon
    has_work: bool  # the file in the tree is one that git could not give back
    head: str  # at `since`
    is_committed: bool = False
    is_output: bool = False  # an ignored file that a program made, to judge by its name


class Need(Enum):
    NONE = auto()  # git has it
    COPY = auto()
    COPY_PAST_LIMITS = auto()


class Versions:
    def __init__(self, root: str, vault: Vault, on_change: Callable[[Change], None]) -> None:
        self.root, self._vault, self._on_change = root, vault, on_change
        self.files: dict[str, Copy] = {}  # by real path
        self.staged: dict[str, Copy] = {}
        self.unsaved: dict[str, Copy] = {}  # those of `files` that have no content
        self.crowded_out: set[str] = set()
        self.since = self._bytes = 0
        self.head = ""
        with tolerating("read the saved copies"):
            for copy in vault.current(root):  # of an earlier daemon
                self._hold(copy)

    def __iter__(self) -> Iterator[Copy]:
        yield from self.files.values()
        yield from self.staged.values()

    def look(self, real_path: str, need_of: Callable[[bytes], Need]) -> None:
        """Bring one file's copy up to date."""
        before = self.files.get(real_path)
        self.crowded_out.discard(real_path)
        try:
            content, status = read_file(real_path)
        except (FileNotFoundError, NotADirectoryError):
            return self._replace(before, None)
        except (TooBig, OSError) as error:
            return self._note_unsaved(real_path, is_too_big=isinstance(error, TooBig))
        need, mode = need_of(content), _kind_and_mode(status.st_mode)
        if before and before.digest == digest_of(content) and self._vault.has(before):
            if need is Need.NONE:
                return self.retire(before, Fate.COMMITTED)
            with tolerating("update the saved copies"):
                above = folder_mode(self.root, real_path)
                if (before.stamp, before.folder_mode) != (stamp_of(status), above):
                    self._vault.update(before, stamp=stamp_of(status), mode=mode, folder_mode=above)
            return None
        is_full = len(self.files) >= MAX_FILES or self._bytes + len(content) > MAX_BYTES
        if need is Need.COPY and is_full and not before:
            return self.crowded_out.add(real_path)
        after = None if need is Need.NONE else self._save(real_path, content, status)
        return self._replace(before, after)

    def snapshot(self, real_path: str) -> Copy | None:
        """Of a file that needs no copy for its own sake. None if there is no such file."""
        try:
            copy = self._save(real_path, *read_file(real_path))
        except (TooBig, OSError):
            return None
        self._end(copy, Fate.COMMITTED)
        return copy

    def stage(self, real_path: str, content: bytes | None, mode: int = 0) -> None:
        """`content` is what the index has, if that is neither in a commit nor in the tree."""
        before, after = self.staged.get(real_path), None
        if content is not None:
            if before and before.digest == digest_of(content):
                return
            mode = _kind_and_mode(mode)
            after = Copy(self.root, real_path, None, len(content), mode, time.time())
            after.is_staged, file = True, self.files.get(real_path)
            after.mode &= file.mode | ~0o777 if file else ~0o077  # git knows nothing of privacy
            self._store(after, content)
            after.authors = file.authors if file else ()
        self._replace(before, after)

    def commit(self, copy: Copy) -> None:
        """The file is as it was, and now git has it."""
        self.retire(copy, Fate.COMMITTED)
        self._on_change(replace(self._change(copy.real_path, copy, None), is_committed=True))

    def retire(self, copy: Copy, fate: Fate) -> None:
        held = self.staged if copy.is_staged else self.files
        if held.get(copy.real_path) is copy:
            del held[copy.real_path]
            self.unsaved.pop(copy.real_path, None)
            self._bytes -= copy.size * bool(copy.digest)
        self._end(copy, fate)

    def _replace(self, before: Copy | None, after: Copy | None) -> None:
        if before:
            self.retire(before, Fate.OVERWRITTEN if after else Fate.DISCARDED)
        if after:
            self._hold(after)
        if either := before or after:
            self._on_change(self._change(either.real_path, before, after))

    def _change(self, path: str, before: Copy | None, after: Copy | None) -> Change:
        return Change(self.root, path, before, after, self.since, path in self.files, self.head)

    def _save(self, real_path: str, content: bytes, status: os.stat_result) -> Copy:
        mode = _kind_and_mode(status.st_mode)
        copy = Copy(self.root, real_path, stamp_of(status), len(content), mode, time.time())
        self._store(copy, content)
        return copy

    def _store(self, copy: Copy, content: bytes) -> None:
        copy.keeping = "failed"
        with tolerating(f"save a copy of {copy.path}"):
            copy.folder_mode = folder_mode(self.root, copy.real_path)
            self._vault.add(copy, content)
            copy.keeping = "saved"

    def _note_unsaved(self, real_path: str, *, is_too_big: bool) -> None:
        before, stamp = self.files.get(real_path), own_stamp(real_path)
        if stamp is None:
            self._replace(before, None)
        elif not before or before.stamp != stamp:
            after = Copy(self.root, real_path, stamp, stamp[2], 0, time.time())
            after.keeping = "too_big" if is_too_big else "failed"
            self._replace(before, after)

    def _hold(self, copy: Copy) -> None:
        (self.staged if copy.is_staged else self.files)[copy.real_path] = copy
        self._bytes += copy.size * bool(copy.digest)
        if not copy.digest:
            self.unsaved[copy.real_path] = copy

    def _end(self, copy: Copy, fate: Fate) -> None:
        with tolerating("update the saved copies"):
            self._vault.update(copy, fate=fate, lost=time.time())


def folder_mode(root: str, real_path: str) -> int:
    """What all the folders between them allow. Raises OSError."""
    mode, folder = 0o777, real_path
    while len(folder := os.path.dirname(folder)) > len(root):
        mode &= os.stat(folder).st_mode if os.path.isdir(folder) else 0o700
    return mode


def _kind_and_mode(mode: int) -> int:
    return stat.S_IFLNK | 0o777 if stat.S_ISLNK(mode) else stat.S_IMODE(mode)
