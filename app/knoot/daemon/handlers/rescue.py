"""`knoot rescue`: listing saved copies of overwritten work, and putting them back."""

import os
import sqlite3
import stat
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from knoot.core.state import nfc
from knoot.core.text import count, word
from knoot.daemon.pacing import paced
from knoot.daemon.parts import Parts
from knoot.daemon.saving.copies import GONE, Copy, Fate, Origin, missed, to_restore
from knoot.daemon.saving.vault import MAX_FILE_BYTES, Vault, digest_of_file
from knoot.daemon.saving.versions import folder_mode
from knoot.daemon.workspace.checkouts import as_text
from knoot.git.files import is_within
from knoot.git.worktree import Worktree
from knoot.machine.home import Problem, write_atomically

Json = dict[str, Any]
SAVE_SECONDS = 5
MAX_PROBLEMS = 5


@dataclass
class Rescue:
    guard: Parts
    root: str
    cwd: str
    caller: str
    has_copies: bool = False  # of what was asked for, even if none is missed

    async def run(self, spelled: str | None, *, restore: bool, copy_id: int | None) -> list[Json]:
        """Empty if no copy matches. Raises Problem."""
        try:
            await self._catch_up()
            copies = await self._copies_of(spelled)
            self.has_copies = copy_id is None and any(x.restored for x in copies)
            if restore:
                return await self._restore_all(self._choose(copies, spelled, copy_id))
            return [self._view(copy) async for copy in paced(self._listed(copies, spelled))]
        except (OSError, sqlite3.Error) as error:
            raise Problem(
                f"The rescue failed: {error}. Put that right, then run it again."
            ) from None

    @property
    def _vault(self) -> Vault:
        return self.guard.saver.vault

    async def _catch_up(self) -> None:
        saver = self.guard.saver
        gone = [root for root in saver.trees if not os.path.exists(root)]
        await self.guard.audit.sweep()
        here = [self.root] * self.guard.checkouts.is_in_use(self.root)
        await saver.save([*here, *saver.beside(here), *gone], SAVE_SECONDS)
        await self.guard.losses.tell()
        await self.guard.losses.verify()
        saver.retire_trees()

    async def _copies_of(self, spelled: str | None) -> list[Copy]:
        """Newest first. With this tree's come those of trees that nobody would ask in."""
        past, is_in_use = await self._vault.past(), self.guard.checkouts.is_in_use
        linked = map(os.path.realpath, Worktree(self.root).linked_roots())
        unvisited = {root for root in linked if not is_in_use(root)}
        roots = {
            root
            for root in {copy.root for copy in past}
            if is_within(root, self.root) or _is_gone(root) or root in unvisited
        }
        here = [copy for copy in past if copy.root in roots]
        if spelled is None:
            return here
        given = os.path.join(self.cwd, spelled.replace("\0", ""))
        folder, name = os.path.split(given)
        # The file may have become a link. Letters name it from the top of its working tree.
        paths = (f"{os.path.realpath(folder)}/{name}", os.path.realpath(given))
        tops = [nfc(os.path.normpath(x)) for x in (*paths, os.path.join(self.root, spelled))]
        meanings = [
            [x for x in past if is_within(nfc(x.real_path), top)] for top in dict.fromkeys(tops)
        ]
        ours = self._worktrees()
        meanings.append([x for x in here if x.root in ours and self._path(x) == nfc(spelled)])
        if os.path.isdir(given) or not name:
            return meanings[0]
        awaited = (x for x in meanings if any(y.fate is Fate.LOST and not y.restored for y in x))
        return next(awaited, None) or next(filter(None, meanings), [])

    def _worktrees(self) -> set[str]:
        """Of this repository. A bare name never means a file of some other clone that has gone."""
        common_dir = Worktree(self.root).common_dir
        return {x.root for x in self.guard.checkouts.known.values() if x.common_dir == common_dir}

    def _listed(self, copies: list[Copy], spelled: str | None) -> list[Copy]:
        """Earlier versions of a file are shown only to one who asks for that file."""
        shown = set(Fate) - {Fate.COMMITTED} if _is_one_file(copies, spelled) else GONE
        copies = [copy for copy in copies if copy.fate in shown]
        return list({(x.real_path, x.digest): x for x in reversed(copies)}.values())[::-1]

    def _choose(self, copies: list[Copy], spelled: str | None, copy_id: int | None) -> list[Copy]:
        if copy_id is not None:
            return [copy for copy in copies if copy.id == copy_id]
        by_file = defaultdict(list)
        for copy in copies:
            by_file[copy.real_path].append(copy)
        chosen, reworked = [], set()
        for real_path, past in by_file.items():
            current = self.guard.saver.current(real_path)
            # One that was committed is the last resort, since its commit may have been dropped.
            uncommitted = [copy for copy in past if copy.fate is not Fate.COMMITTED]
            if known := uncommitted or [copy for copy in past if copy.authors]:
                chosen.append(to_restore(known, current.owner if current else "", self.caller))
                later = [x for x in [*past, current] if x and x.authors and not x.is_staged]
                if any(copy.saved > (chosen[-1].lost or 0) for copy in later):
                    reworked.add(real_path)
        return chosen if _is_one_file(copies, spelled) else missed(chosen, reworked)

    async def _restore_all(self, copies: list[Copy]) -> list[Json]:
        """One file that cannot be put back does not stop the others."""
        views, problems = [], []
        with self._vault.batch():
            async for copy in paced(copies):
                try:
                    views.append(self._view(copy) | self._restore(copy))
                except Problem as problem:
                    problems.append(problem)
        if problems and len(copies) > 1:
            outcome = f"{count(len(problems), 'file')} of {len(copies)} could not be restored."
            outcome += " The rest were." * bool(views)
            raise Problem(" ".join([outcome, *map(str, problems[:MAX_PROBLEMS])]))
        if problems:
            raise problems[0]
        return views

    def _restore(self, copy: Copy) -> Json:
        file, shown = Path(copy.real_path), word(self._path(copy))
        if digest_of_file(copy.real_path) == copy.digest:
            return {"restored": False, "replaced": None}
        is_blocked = any(x.is_symlink() or x.is_file() for x in file.parents)
        if is_blocked or (file.is_dir() and not file.is_symlink()):
            raise Problem(f"A folder or a link is in the way of {shown}. Move it, then try again.")
        if (content := self._vault.content_of(copy)) is None:
            raise Problem(f"Copy {copy.id} of {shown} is damaged. `knoot rescue` lists any others.")
        replaced = self._save_before_replacing(copy, shown) if os.path.lexists(file) else None
        for folder in reversed([x for x in file.parents if not x.exists()]):
            folder.mkdir(mode=0o700 | stat.S_IMODE(copy.folder_mode))
        if stat.S_ISLNK(copy.mode):
            file.unlink(missing_ok=True)
            file.symlink_to(os.fsdecode(content))
        else:
            mode = copy.mode_below(folder_mode(copy.root, copy.real_path))
            write_atomically(file, content, mode)
            file.chmod(mode)  # whatever the daemon's umask
        self._vault.update(copy, restored=time.time())
        self.guard.saver.keep(copy.real_path, even_if_ignored=True)
        self.guard.watchlist.restored(copy.real_path)
        return {"restored": True, "replaced": replaced}

    def _save_before_replacing(self, copy: Copy, shown: str) -> int:
        saved = self.guard.saver.copy_of(copy.real_path, even_if_ignored=True)
        if saved is None or not saved.digest:
            is_big = os.lstat(copy.real_path).st_size > MAX_FILE_BYTES
            why = f"is over {MAX_FILE_BYTES >> 20} MB now, too big to save"
            raise Problem(
                f"{shown} {why if is_big else 'cannot be saved'} before it is replaced. "
                "Move it away, then try again."
            )
        # What git has is not missed, and would only crowd the list.
        fate = Fate.EDITED if saved.fate else None
        self._vault.update(saved, origin=Origin.REPLACED, owner=self.caller, fate=fate)
        return saved.id

    def _path(self, copy: Copy) -> str:
        top = copy.root if self._is_removed(copy.root) else self.root
        return nfc(as_text(os.path.relpath(copy.real_path, top)))

    def _is_removed(self, root: str) -> bool:
        return not is_within(root, self.root) and _is_gone(root)

    def _view(self, copy: Copy) -> Json:
        return {
            "kind": "file",
            "id": copy.id,
            "path": self._path(copy),
            "removed_tree": as_text(copy.root) if self._is_removed(copy.root) else None,
            "ts": datetime.fromtimestamp(copy.lost or copy.saved, UTC),
            "size": copy.size,
            "sha256": copy.digest,
            "owner": copy.owner,
            "origin": copy.origin,
            "fate": copy.fate,
            "staged": copy.is_staged,
        }


def _is_gone(root: str) -> bool:
    return not os.path.exists(f"{root}/.git")


def _is_one_file(copies: list[Copy], spelled: str | None) -> bool:
    names = {nfc(os.path.basename(copy.real_path)) for copy in copies}
    return spelled is not None and names == {nfc(os.path.basename(spelled))}
