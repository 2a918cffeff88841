"""Which files have been touched, from Linux's inotify.

The kernel queues an event before the write that caused it returns. So whoever has emptied the queue
knows of every earlier change, or has been told that some were dropped: it never lags unnoticed.
"""

import errno
import logging
import os
import sys
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import Struct

from knoot.git.files import is_within

log = logging.getLogger(__name__)

MAX_TOUCHED = 50_000
MAX_FOLDERS = 50_000  # other programs need watches too
# On any other, such as NFS or a virtual machine's shared folder, files change behind the kernel.
LOCAL_FILE_SYSTEMS = (
    "bcachefs btrfs ecryptfs exfat ext2 ext3 ext4 f2fs jfs ntfs3 overlay ramfs tmpfs vfat xfs zfs"
)
# From inotify(7). Testing a mask against the library's enum takes ten times as long.
_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO = 0x2, 0x4, 0x8, 0x40, 0x80
_CREATE, _DELETE, _MOVE_SELF, _OVERFLOW, _UNWATCHED = 0x100, 0x200, 0x800, 0x4000, 0x8000
_ONLY_FOLDERS, _IS_FOLDER = 0x100_0000, 0x4000_0000
_CHANGES = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE


class Touched(Struct, eq=False):
    """In one working tree, by real path, since they were last taken."""

    root: str
    files: set[str] = set()
    new_folders: set[str] = set()
    watched: dict[str, int] = {}
    is_complete: bool = False  # every folder that matters is watched, and no event was dropped


class Watcher:
    """One for all trees, since a user may have only a hundred or so."""

    def __init__(self) -> None:
        self._folders: dict[int, tuple[Touched, str]] = {}

    def __len__(self) -> int:
        return len(self._folders)

    @property
    def is_in_use(self) -> bool:
        return vars(self).get("_inotify") is not None

    def fileno(self) -> int:
        """Readable once there is something to drain."""
        return int(self._inotify.fileno())

    def close(self) -> None:
        self._folders.clear()
        vars(self).pop("_inotify").close()

    def can_watch(self, root: str) -> bool:
        if sys.platform != "linux":
            return False
        import psutil

        mounts = {x.mountpoint.rstrip("/"): x.fstype for x in psutil.disk_partitions(all=True)}
        around = max((x for x in mounts if is_within(root, x)), key=len, default="")
        return mounts.get(around) in LOCAL_FILE_SYSTEMS.split() and self._inotify is not None

    def watch(self, touched: Touched, folder: str) -> bool:
        """False if there is no room for another watch."""
        try:
            number = self._inotify.add_watch(folder, _CHANGES | _MOVE_SELF | _ONLY_FOLDERS)
        except OSError as error:
            return error.errno not in (errno.ENOSPC, errno.ENOMEM)  # else git cannot look either
        self._folders[number], touched.watched[folder] = (touched, folder), number
        return len(touched.watched) < MAX_FOLDERS

    def forget(self, touched: Touched) -> None:
        for number in touched.watched.values():
            if self._folders.get(number, [None])[0] is touched:
                del self._folders[number]
                with suppress(OSError):
                    self._inotify.rm_watch(number)
        touched.watched, touched.is_complete = {}, False

    def drain(self) -> None:
        for number, mask, _, name in self._inotify.read(timeout=0) if self._folders else ():
            if mask & _OVERFLOW:
                for touched, _ in self._folders.values():
                    touched.is_complete = False
            elif number in self._folders:
                self._note(number, mask, name)

    def _note(self, number: int, mask: int, name: str) -> None:
        touched, folder = self._folders[number]
        if mask & _UNWATCHED:
            del self._folders[number]
            if touched.watched.get(folder) == number:
                del touched.watched[folder]
                touched.is_complete &= folder != touched.root
        elif mask & _MOVE_SELF or len(touched.files) > MAX_TOUCHED:
            touched.is_complete = False  # what is below a moved folder has no events of its own
        elif not mask & _IS_FOLDER:
            touched.files.add(os.path.join(folder, name))
        elif mask & (_CREATE | _MOVED_TO) or (mask & _ATTRIB and name):  # it may be private now
            touched.new_folders.add(os.path.join(folder, name))

    @cached_property
    def _inotify(self) -> Any:
        from inotify_simple import INotify  # type: ignore[import-untyped]

        try:
            return INotify()
        except OSError as error:
            log.info("cannot watch files (%s), so each command waits for `git status`", error)
            return None
