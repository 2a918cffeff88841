"""`knoot rescue`: listing overwritten work and lost commits, and putting them back."""

import os
import sqlite3
import stat
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from knoot.api import rescue as api
from knoot.core.state import nfc
from knoot.core.text import count, word
from knoot.daemon.commits.journal import RefJournal
from knoot.daemon.commits.rescue import lost_commits
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.losses import Losses
from knoot.daemon.guard.watchlist import Watchlist
from knoot.daemon.handlers.call import NOT_ENROLLED, Call
from knoot.daemon.messaging import inbox
from knoot.daemon.pacing import paced
from knoot.daemon.saving.copies import GONE, Copy, Fate, Origin, missed, to_restore
from knoot.daemon.saving.saver import Saver
from knoot.daemon.saving.vault import MAX_FILE_BYTES, digest_of_file
from knoot.daemon.saving.versions import folder_mode
from knoot.daemon.workspace.checkouts import Checkouts, as_text
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Site
from knoot.git.files import is_within
from knoot.git.worktree import Worktree
from knoot.machine.home import Problem, write_atomically

SAVE_SECONDS = 5
MAX_PROBLEMS = 5


class RescueHandlers(Struct):
    checkouts: Checkouts
    sessions: LocalSessions
    saver: Saver
    refs: RefJournal
    watchlist: Watchlist
    audit: Audit
    losses: Losses

    async def rescue(self, request: api.Rescue, call: Call) -> api.Rescued:
        if (checkout := call.checkout()) is None:
            raise Problem(*NOT_ENROLLED)
        session = site = None
        with suppress(Problem):
            site = await call.site()
            session = site.replica.session((await call.identify(site)).session)
        caller = session.handle if session else f"{call.user} (a person)"
        cwd, name = os.path.realpath(call.cwd), request.name
        work = _SavedWork(self.checkouts, self.saver, self.watchlist, checkout.root, cwd, caller)
        try:
            await self._catch_up(checkout.root)
            known = await work.copies_of(name)
            if request.restore:
                copies = await work.restore(known, name, request.copy)
            else:
                copies = await work.listing(known, name)
        except (OSError, sqlite3.Error) as error:
            cause = f"The rescue failed: {error}"
            raise Problem(cause, "Fix that, then run the command again.") from None

        commits = []
        # A name that means a file does not also mean a branch.
        if not request.copy and (not copies or name in (None, ".")):
            for path, repository in self.refs.repositories_in(checkout).items():
                commits += await lost_commits(repository, path, name, restore=request.restore)
        was_restored = request.copy is None and any(copy.restored for copy in known)
        if request.restore and not (copies or commits or was_restored):
            what = f"numbered {request.copy}" if request.copy else f"of {word(name or '.')}"
            raise Problem(f"There is no saved copy {what} here", "`knoot rescue` lists them.")
        if site:
            self._spare_second_rescue(site, [x for x in copies if x.restored is True], caller)
        return api.Rescued(copies, commits)

    async def _catch_up(self, root: str) -> None:
        saver = self.saver
        gone = [tree for tree in saver.trees if not os.path.exists(tree)]
        await self.audit.sweep()
        here = [root] * self.checkouts.is_in_use(root)
        await saver.save([*here, *saver.beside(here), *gone], SAVE_SECONDS)
        await self.losses.tell()
        await self.losses.verify()
        saver.retire_trees()

    def _spare_second_rescue(self, site: Site, restored: list[api.SavedCopy], caller: str) -> None:
        """For the sessions whose letter, still unread, will tell them to run one."""
        trees = {as_text(known.root): tree for tree, known in self.checkouts.known.items()}
        files = {(trees.get(x.removed_tree or "", site.place.tree), x.path) for x in restored}
        for key, local in self.sessions.loaded.items():
            letters = (x.letter for x in inbox.waiting(site, key))
            for letter in (x for x in letters if x.loss and (x.loss.place.tree, x.path) in files):
                note = f"Since then {caller} has restored {word(letter.path)}: do not do it again."
                local.note(local.reader_of(letter), note)


class _SavedWork(Struct):
    """The saved copies, as one caller in one folder sees them."""

    checkouts: Checkouts
    saver: Saver
    watchlist: Watchlist
    root: str
    cwd: str
    caller: str

    async def copies_of(self, spelled: str | None) -> list[Copy]:
        """Newest first. With this tree's come those of trees that nobody would ask in."""
        past, is_in_use = await self.saver.vault.past(), self.checkouts.is_in_use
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
        return {x.root for x in self.checkouts.known.values() if x.common_dir == common_dir}

    async def listing(self, copies: list[Copy], spelled: str | None) -> list[api.SavedCopy]:
        """Earlier versions of a file are shown only to one who asks for that file."""
        shown = set(Fate) - {Fate.COMMITTED} if _is_one_file(copies, spelled) else GONE
        copies = [copy for copy in copies if copy.fate in shown]
        distinct = list({(x.real_path, x.digest): x for x in reversed(copies)}.values())[::-1]
        return [self._view(copy) async for copy in paced(distinct)]

    def _choose(self, copies: list[Copy], spelled: str | None, copy_id: int | None) -> list[Copy]:
        if copy_id is not None:
            return [copy for copy in copies if copy.id == copy_id]
        by_file = defaultdict(list)
        for copy in copies:
            by_file[copy.real_path].append(copy)
        chosen, reworked = [], set()
        for real_path, past in by_file.items():
            current = self.saver.current(real_path)
            # One that was committed is the last resort, since its commit may have been dropped.
            uncommitted = [copy for copy in past if copy.fate is not Fate.COMMITTED]
            if known := uncommitted or [copy for copy in past if copy.authors]:
                chosen.append(to_restore(known, current.owner if current else "", self.caller))
                later = [x for x in [*past, current] if x and x.authors and not x.is_staged]
                if any(copy.saved > (chosen[-1].lost or 0) for copy in later):
                    reworked.add(real_path)
        return chosen if _is_one_file(copies, spelled) else missed(chosen, reworked)

    async def restore(
        self, known: list[Copy], spelled: str | None, copy_id: int | None
    ) -> list[api.SavedCopy]:
        """One file that cannot be put back does not stop the others."""
        copies, views, problems = self._choose(known, spelled, copy_id), [], []
        with self.saver.vault.batch():
            async for copy in paced(copies):
                try:
                    views.append(self._restore(copy))
                except Problem as problem:
                    problems.append(problem)
        if problems and len(copies) > 1:
            outcome = f"{count(len(problems), 'file')} of {len(copies)} could not be restored."
            outcome += " The rest were." * bool(views)
            raise Problem(" ".join([outcome, *map(str, problems[:MAX_PROBLEMS])]))
        if problems:
            raise problems[0]
        return views

    def _restore(self, copy: Copy) -> api.SavedCopy:
        view = self._view(copy)
        file, shown = Path(copy.real_path), word(view.path)
        if digest_of_file(copy.real_path) == copy.digest:
            return replace(view, restored=False, replaced=None)
        is_blocked = any(x.is_symlink() or x.is_file() for x in file.parents)
        if is_blocked or (file.is_dir() and not file.is_symlink()):
            raise Problem(f"A folder or a link is in the way of {shown}. Move it, then try again.")
        if (content := self.saver.vault.content_of(copy)) is None:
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
        self.saver.vault.update(copy, restored=time.time())
        self.saver.keep(copy.real_path, even_if_ignored=True)
        self.watchlist.restored(copy.real_path)
        return replace(view, restored=True, replaced=replaced)

    def _save_before_replacing(self, copy: Copy, shown: str) -> int:
        saved = self.saver.copy_of(copy.real_path, even_if_ignored=True)
        if saved is None or not saved.digest:
            is_big = os.lstat(copy.real_path).st_size > MAX_FILE_BYTES
            why = f"is over {MAX_FILE_BYTES >> 20} MB now, too big to save"
            raise Problem(
                f"{shown} {why if is_big else 'cannot be saved'} before it is replaced. "
                "Move it away, then try again."
            )
        # What git has is not missed, and would only crowd the list.
        fate = Fate.EDITED if saved.fate else None
        self.saver.vault.update(saved, origin=Origin.REPLACED, owner=self.caller, fate=fate)
        return saved.id

    def _path(self, copy: Copy) -> str:
        top = copy.root if self._is_removed(copy.root) else self.root
        return nfc(as_text(os.path.relpath(copy.real_path, top)))

    def _is_removed(self, root: str) -> bool:
        return not is_within(root, self.root) and _is_gone(root)

    def _view(self, copy: Copy) -> api.SavedCopy:
        return api.SavedCopy(
            id=copy.id,
            path=self._path(copy),
            removed_tree=as_text(copy.root) if self._is_removed(copy.root) else None,
            ts=datetime.fromtimestamp(copy.lost or copy.saved, UTC),
            size=copy.size,
            sha256=copy.digest,
            owner=copy.owner,
            origin=copy.origin,
            fate=copy.fate,
            staged=copy.is_staged,
        )


def _is_gone(root: str) -> bool:
    return not os.path.exists(f"{root}/.git")


def _is_one_file(copies: list[Copy], spelled: str | None) -> bool:
    names = {nfc(os.path.basename(copy.real_path)) for copy in copies}
    return spelled is not None and names == {nfc(os.path.basename(spelled))}
