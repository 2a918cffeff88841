"""`knoot rescue`: listing saved copies of overwritten work, and putting one back."""

import os
import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from knoot.core.state import nfc
from knoot.core.text import word
from knoot.daemon.checkouts import as_text
from knoot.daemon.guard.parts import Guard
from knoot.daemon.guard.vault import MAX_FILE_BYTES, Copy, Origin, TooBig, Vault, digest_of
from knoot.machine.home import Problem, write_atomically

Json = dict[str, Any]


@dataclass
class Rescue:
    guard: Guard
    root: str
    cwd: str
    caller: str
    is_agent: bool

    async def run(self, spelled: str | None, *, restore: bool, copy_id: int | None) -> list[Json]:
        await self.guard.audit.sweep()
        try:
            copies = self._copies_of(spelled)
            if not restore:
                return [self._view(copy) for copy in copies]
            return [self._restore(copy) for copy in self._choose(copies, spelled, copy_id)]
        except (OSError, sqlite3.Error) as error:
            raise Problem(
                f"The rescue failed: {error}. Put that right, then run it again."
            ) from None

    @property
    def _vault(self) -> Vault:
        return self.guard.watch.vault

    def _copies_of(self, spelled: str | None) -> list[Copy]:
        copies = self._vault.lost_in(self.root) if self._vault.exists else []
        if spelled is None:
            return copies
        given = os.path.join(self.cwd, spelled.replace("\0", ""))
        folder, name = os.path.split(given)
        # The file may have become a link. Letters name it from the top of its working tree.
        for meaning in (
            f"{os.path.realpath(folder)}/{name}",
            os.path.realpath(given),
            f"{self.root}/{spelled}",
        ):
            top = nfc(os.path.normpath(meaning))
            if found := [x for x in copies if f"{nfc(_real(x))}/".startswith(f"{top}/")]:
                return found
        return [copy for copy in copies if copy.path == nfc(spelled)]

    def _choose(self, copies: list[Copy], spelled: str | None, copy_id: int | None) -> list[Copy]:
        """For each file, its newest copy of a session's own work."""
        if copy_id is not None:
            copies = [copy for copy in copies if copy.id == copy_id]
        if not copies:
            what = f"numbered {copy_id}" if copy_id is not None else f"of {word(spelled or '.')}"
            raise Problem(f"There is no saved copy {what} here. `knoot rescue` lists them.")
        by_file = defaultdict(list)
        for copy in copies:
            by_file[copy.real_path].append(copy)
        return [
            each[0] if self._is_undoing(each) else min(each, key=lambda x: x.origin != Origin.WORK)
            for each in by_file.values()
        ]

    def _is_undoing(self, copies: list[Copy]) -> bool:
        """A person who repeats a rescue takes it back. An agent may only have been told twice."""
        newest = copies[0]
        is_as_rescued = digest_of(_real(newest)) in {copy.digest for copy in copies}
        is_own = (newest.origin, newest.owner) == (Origin.REPLACED, self.caller)
        return is_own and is_as_rescued and not self.is_agent

    def _restore(self, copy: Copy) -> Json:
        file, shown = Path(_real(copy)), word(copy.path)
        if digest_of(str(file)) == copy.digest:
            return self._view(copy) | {"restored": False, "replaced": None}
        if file.parent.resolve() != file.parent or (file.is_dir() and not file.is_symlink()):
            raise Problem(f"A folder or a link is in the way of {shown}. Move it, then try again.")
        if not self._vault.is_whole(copy):
            raise Problem(f"Copy {copy.id} of {shown} is damaged. `knoot rescue` lists any others.")
        content, replaced = self._vault.file_of(copy).read_bytes(), None
        if file.is_file() and not file.is_symlink():
            replaced = self._save_before_replacing(copy)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, content, copy.mode, sync=True)
        file.chmod(copy.mode)  # whatever the daemon's umask
        self.guard.watch.restored(str(file))
        return self._view(copy) | {"restored": True, "replaced": replaced}

    def _save_before_replacing(self, copy: Copy) -> int | None:
        root = os.fsdecode(copy.root)
        try:
            saved = self._vault.save(root, copy.path, _real(copy), self.caller, Origin.REPLACED)
        except TooBig:
            raise Problem(
                f"{word(copy.path)} is over {MAX_FILE_BYTES >> 20} MB now, too big to save before "
                "it is replaced. Move it away, then try again."
            ) from None
        self._vault.mark_lost(saved)
        return saved.id

    def _view(self, copy: Copy) -> Json:
        root = os.fsdecode(copy.root)
        return {
            "id": copy.id,
            "path": copy.path,
            "removed_tree": None if root == self.root else as_text(root),
            "ts": datetime.fromtimestamp(copy.lost or copy.saved, UTC),
            "size": copy.size,
            "sha256": copy.digest,
            "owner": copy.owner,
            "origin": copy.origin,
        }


def _real(copy: Copy) -> str:
    return os.fsdecode(copy.real_path)
