"""Keeping one working tree saved, at the cost of what has changed and not of its size."""

import asyncio
import logging
import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property, partial
from typing import TypeVar

from msgspec.structs import replace

from knoot.daemon.clock import uptime
from knoot.daemon.pacing import paced
from knoot.daemon.saving.copies import Copy, Fate
from knoot.daemon.saving.layout import Layout, files_in
from knoot.daemon.saving.vault import MAX_FILE_BYTES, Vault
from knoot.daemon.saving.versions import Change, Need, Versions
from knoot.daemon.saving.watcher import Touched, Watcher
from knoot.git import status as git
from knoot.git.files import own_stamp, stamp
from knoot.git.index import is_blob_of
from knoot.git.process import GitFailed
from knoot.git.worktree import Worktree

T = TypeVar("T")
Round = asyncio.Future[None]  # one pass over what has changed
log = logging.getLogger(__name__)

# Past this many touched files, one `git status` is cheaper than looking each up in the index.
MAX_LOOKUPS = 500
MAX_IGNORED_FILES = 500
SOON_SECONDS = 0.005
_REWATCH = "/.gitignore", "/.git"  # a change to one changes which files matter


class SavedTree:
    def __init__(
        self, root: str, vault: Vault, watcher: Watcher, on_change: Callable[[Change], None]
    ) -> None:
        self.root, self._vault, self._watcher = root, vault, watcher
        self.layout = Layout(Worktree(root), nested={})
        self._on_change = on_change
        self.versions = Versions(root, vault, self._report)
        self.last_used = uptime()
        # Git runs what a repository's settings name, so not in one that merely lies in a tree.
        self.may_run_git = False
        self.is_waiting_for_git = False
        self._touched = Touched(root)
        self._taken: set[str] = set()  # from `_touched`, by a round that is under way
        self.named: set[str] = set()  # ignored files that a call wrote, or was seen to reach
        # The others that have a copy, by ending, so that generated ones cannot crowd `.env` out.
        self._ignored: dict[str, set[str]] = defaultdict(set)
        self._staged: dict[str, git.Staged] = {}  # by real path
        self._scanned: object = None  # what `_basis` was at the last scan
        self._index: object = None
        self._watched_as: object = None  # what `_setting` was then
        self._task: asyncio.Task[None] | None = None
        self._next_round: Round | None = None
        self._timer: asyncio.TimerHandle | None = None

    @property
    def worktree(self) -> Worktree:
        return self.layout.worktree

    @cached_property
    def can_watch(self) -> bool:
        return self._watcher.can_watch(self.root)

    def is_behind(self, drained: int, *, even_by_head: bool) -> bool:
        """Whether anything had changed since it was saved, when the watcher was drained.

        Only a command could turn a move of HEAD into a loss, so an edit need not ask about that.
        """
        touched = self._touched
        if self._task or touched.files or touched.new_folders or not touched.is_complete:
            return True
        if self._unreported() or self._index != self._index_stamp():
            return True
        if even_by_head and self._scanned != self._basis():
            return True
        self.versions.since = drained  # so no call that had ended is blamed for what comes later
        return False

    def may_lack(self, real_paths: Iterable[str]) -> bool:
        """False if it is behind only by changes to other files. Drain the watcher first."""
        touched = self._touched
        if self._task or touched.new_folders or not touched.is_complete or self._unreported():
            return True
        if self._index != self._index_stamp() or not touched.files.isdisjoint(real_paths):
            return True
        return any(path.endswith(_REWATCH) for path in touched.files)

    def catch_up(self) -> Round:
        """Done once a whole round that began after this call is. It is shared: do not cancel it."""
        self._cancel_timer()
        self._next_round = self._next_round or asyncio.get_running_loop().create_future()
        self._task = self._task or asyncio.create_task(self._keep_up())
        return self._next_round

    def catch_up_soon(self) -> None:
        """Once the hook has ended. On a small machine, it would wait for the same core."""
        loop = asyncio.get_running_loop()
        self._timer = self._timer or loop.call_later(SOON_SECONDS, self.catch_up)

    async def catch_up_without_git(self) -> None:
        """For when git is slow. Only what is staged and differs from the tree is missed."""
        touched = self._touched
        files = {*self._taken, *touched.files, *self._unreported()}
        tops = [*touched.new_folders] if touched.is_complete and self._scanned else [self.root]
        await self._look_at({*files, *(x.real_path for x in self.outdated())})
        if not os.path.exists(f"{self.root}/.git"):
            return
        # An unwatched tree comes here at every call. File times can lag the clock.
        oldest = 0 if self.can_watch else self.versions.since - 10**9
        for top in tops:
            async for folder in paced(self.layout.folders(top)):
                stamps = ((file, own_stamp(file)) for file in files_in(folder))
                await self._look_at([file for file, x in stamps if x and x[1] > oldest])

    def keep(self, real_path: str, *, even_if_ignored: bool) -> None:
        """Save one file now, whatever the limits, and from now on."""
        if even_if_ignored and self.layout.is_ignored(real_path):
            self.named.add(real_path)
        if not self._is_saved(real_path):
            self._look(real_path, Need.COPY_PAST_LIMITS)

    def outdated(self) -> list[Copy]:
        """The copies whose files have changed. The watcher has to be drained first."""
        touched, files = self._touched, self.versions.files
        is_known = touched.is_complete and self._scanned and self._setting() == self._watched_as
        paths = {*touched.files, *self._taken, *self.named} if is_known else files
        copies = (files[path] for path in paths if path in files)
        return [copy for copy in copies if copy.stamp != own_stamp(copy.real_path)]

    def forget_copies(self) -> None:
        self.versions = Versions(self.root, self._vault, self._report)
        self._scanned = self._index = None

    def close(self) -> None:
        self._cancel_timer()
        self._watcher.forget(self._touched)
        self.can_watch = False

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    async def _keep_up(self) -> None:
        try:
            while this_round := self._next_round:
                self._next_round, began = None, time.time_ns()
                try:
                    await self._round()
                except GitFailed:
                    self._scanned = self._index = None
                    await self.catch_up_without_git()
                self._taken, self.versions.since = set(), began
                this_round.set_result(None)
        finally:
            self._task = None

    async def _round(self) -> None:
        self._watcher.drain()
        if not os.path.exists(f"{self.root}/.git"):  # git would answer for a tree around it
            for real_path in list(self.versions.staged):
                self.versions.stage(real_path, None)
            raise GitFailed(f"{self.root} is no longer a working tree")
        if self._setting() != self._watched_as:
            self.layout = Layout(Worktree(self.root), self.layout.nested)
        touched, basis, index = self._touched, self._basis(), self._index_stamp()
        self._taken, touched.files = touched.files | self._unreported(), set()
        is_known = touched.is_complete and await self._follow_new_folders()
        is_known = is_known and not any(path.endswith(_REWATCH) for path in self._taken)
        if not is_known or self._setting() != self._watched_as:
            is_known = False
            await self._watch_all()
        if not self.may_run_git:
            await (self._look_at(self._taken) if is_known else self.catch_up_without_git())
        elif not is_known or basis != self._scanned or len(self._taken) > MAX_LOOKUPS:
            await self._scan()
        else:
            if index != self._index:
                await self._ask(self._read_staged())
            await self._look_at(self._taken)
        if self._staged or self.versions.staged:
            await self._ask(self._save_staged(self.versions))
        self._scanned, self._index, self.versions.head = basis, index, basis[0]

    # Watching

    async def _watch_all(self) -> None:
        self._scanned, self._watched_as = None, self._setting()
        self._touched.new_folders.clear()
        self._touched.is_complete = self.can_watch  # unless an event is dropped from here on
        if self.can_watch:
            async for folder in paced(self.layout.folders(self.root)):
                if not self._watch(folder):
                    break

    async def _follow_new_folders(self) -> bool:
        """False if only a scan can tell what is in them."""
        touched = self._touched
        while touched.new_folders:
            if (top := touched.new_folders.pop()).endswith("/.git"):
                return False
            async for folder in paced(self.layout.folders(top)):
                if not self._watch(folder):
                    return False
                self._taken.update(files_in(folder))
        return True

    def _watch(self, folder: str) -> bool:
        if self.can_watch and not self._watcher.watch(self._touched, folder):
            log.info("%s has too many folders to watch", self.root)
            self.close()
        return self.can_watch

    def _unreported(self) -> set[str]:
        """Files that need a look although the watcher has not said so."""
        files, watched = self.versions.files, self._touched.watched
        found = {path for path, copy in self.versions.unsaved.items() if copy.keeping == "failed"}
        for path in self.named:
            if os.path.dirname(path) not in watched:
                copy = files.get(path)
                if own_stamp(path) != (copy.stamp if copy else None):
                    found.add(path)
        return found

    # Asking git

    def _basis(self) -> tuple[str, object]:
        """While this stays the same, a file's status changes only with the file or the index."""
        return self.worktree.head_commit() if self.may_run_git else "", self._setting()

    def _setting(self) -> object:
        """When this changes, other folders need watching. A move of one above has no event."""
        dot_git = own_stamp(f"{self.root}/.git")
        return dot_git and dot_git[3], stamp(f"{self.worktree.common_dir}/info/exclude")

    def _index_stamp(self) -> object:
        return own_stamp(f"{self.worktree.git_dir}/index") or "none"

    async def _ask(self, question: Awaitable[T]) -> T:
        self.is_waiting_for_git = True
        try:
            return await question
        finally:
            self.is_waiting_for_git = False

    async def _scan(self) -> None:
        known = {path: copy.stamp for path, copy in self.versions.files.items()}
        status, _ = await self._ask(asyncio.gather(git.status(self.root), self._read_staged()))
        layout, versions = self.layout, self.versions
        changed = dict.fromkeys(f"{self.root}/{path}" for path in status.changed)
        layout.note_nested(x.rstrip("/") for x in changed if x.endswith("/"))
        others = dict.fromkeys([*self.named, *(f"{self.root}/{x}" for x in status.unchecked)])
        async for path in paced(f"{self.root}/{x}" for x in status.ignored):
            folders = layout.folders(path.rstrip("/")) if path.endswith("/") else None
            files = [x for folder in folders for x in files_in(folder)] if folders else [path]
            others.update(dict.fromkeys(files))

        versions.crowded_out.clear()
        with self._vault.batch():
            async for path in paced(known.keys() - changed.keys() - others.keys()):
                copy = versions.files.get(path)
                if layout.is_ignored(path):
                    self.named.add(path)  # by an earlier daemon, or before it was ignored
                    others[path] = None
                elif copy and copy.stamp == known[path] == own_stamp(path):
                    versions.commit(copy)
                else:
                    others[path] = None
            async for path in paced(changed):
                if not (path.endswith("/") or layout.is_ours(path) or self._is_saved(path)):
                    self._taken.add(path)
                    versions.look(path, lambda _: Need.COPY)
        await self._look_at(others)

    async def _read_staged(self) -> None:
        listed = await git.staged(self.root)
        before, self._staged = self._staged, {f"{self.root}/{x}": y for x, y in listed.items()}
        self._taken |= {path for path, _ in before.items() ^ self._staged.items()}

    async def _save_staged(self, versions: Versions) -> None:
        """What is staged needs its own copy once the file has moved on from it."""
        async for path in paced(self._taken & self._staged.keys() | versions.staged.keys()):
            entry = self._staged.get(path)
            if not entry or not entry.mode or self._holds(versions.files.get(path), entry):
                versions.stage(path, None)
            elif path in self._taken and not self._holds(versions.staged.get(path), entry):
                content = await git.blob_content(self.root, entry.blob, MAX_FILE_BYTES)
                versions.stage(path, content, entry.mode)

    def _holds(self, copy: Copy | None, entry: git.Staged) -> bool:
        content = self._vault.content_of(copy) if copy else None
        return content is not None and is_blob_of(entry.blob, content)

    # Looking at files

    async def _look_at(self, real_paths: Iterable[str]) -> None:
        if listed := list(real_paths):
            with self._vault.batch():
                async for real_path in paced(listed):
                    self._look(real_path, Need.COPY)

    def _look(self, real_path: str, need: Need) -> None:
        versions, found = self.versions, own_stamp(real_path)
        copy, alike = versions.files.get(real_path), self._ignored[os.path.splitext(real_path)[1]]
        if found is None:
            self.named.discard(real_path)
            alike.discard(real_path)
        elif real_path not in self.named and self.layout.is_ignored(real_path):
            has_room = copy is not None or len(alike) < MAX_IGNORED_FILES
            if not self.layout.is_worth_a_copy(real_path, found[2], has_room=has_room):
                if copy and copy.stamp != found:
                    versions.retire(copy, Fate.OVERWRITTEN)
                return
            alike.add(real_path)
        if (found or copy) and not real_path.endswith("/.git"):
            versions.look(real_path, partial(self._need, real_path, need))

    def _report(self, change: Change) -> None:
        is_output = change.real_path in self.named and self.layout.is_output(change.real_path)
        self._on_change(replace(change, is_output=True) if is_output else change)

    def _need(self, real_path: str, need: Need, content: bytes) -> Need:
        if real_path in self._staged:
            return need
        blob = self.layout.ignores.get().index.blob(self.layout.relative(real_path))
        return Need.NONE if blob and is_blob_of(blob, content) else need

    def _is_saved(self, real_path: str) -> bool:
        """A file can change twice in one tick of its clock, so a fresh stamp proves nothing."""
        copy = self.versions.files.get(real_path)
        if not copy or not copy.stamp or copy.stamp != own_stamp(real_path):
            return False
        return copy.saved - copy.stamp[1] / 10**9 > 0.05 and self._vault.has(copy)
