"""Saving before a call and accounting after it, and saying what could not be saved."""

import asyncio
import os
import time
from collections.abc import Collection, Iterator

from msgspec import Struct

from knoot.daemon.guard import authors, wording
from knoot.daemon.guard.losses import Losses
from knoot.daemon.pacing import paced
from knoot.daemon.saving.layout import MAX_IGNORED_BYTES, files_below
from knoot.daemon.saving.saver import Saver, Shortfall
from knoot.daemon.saving.tree import Round
from knoot.daemon.saving.vault import MAX_FILE_BYTES
from knoot.daemon.workspace import reach
from knoot.daemon.workspace.activity import Activity
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import Slot
from knoot.daemon.workspace.sites import Target
from knoot.git.files import own_stamp, stamp
from knoot.shell.effects import Effects, FileStatus, How, Move

EDIT_SECONDS = 0.3
COMMAND_SECONDS = 1.3
BESIDE_SECONDS = 0.6
AFTER_SECONDS = 0.6
AT_RISK_SECONDS = 0.6
MAX_AT_RISK = 1_000
MAX_AT_RISK_BYTES = MAX_FILE_BYTES  # of those that are too big to be kept all the time

_TOLD = Slot(set[tuple[str, str]])  # the files that it knows to have no copy, and why


class Precautions(Struct):
    saver: Saver
    losses: Losses

    def start_early(self, scope: Scope, only_for: Collection[str] | None = None) -> list[Round]:
        """While a call is checked. A refusal need not wait for a tree's first, dearer saving."""
        return self.saver.start(filter(self.saver.is_warm, scope.trees), only_for)

    async def before_edit(
        self, scope: Scope, effects: Effects, targets: list[Target], behind: list[Round]
    ) -> None:
        """An edit can harm only its own files, so it waits little or not at all for others."""
        saver = self.saver
        if not (is_covered := saver.is_watching(scope.trees)):
            behind = saver.start(scope.trees)
        if behind:
            _, pending = await asyncio.wait(behind, timeout=scope.coverage.patience(EDIT_SECONDS))
            is_covered &= not pending
        if not is_covered or len(targets) < len(effects.writes):  # or one is ignored
            for real_path in filter(scope.root_of, effects.writes):
                saver.keep(real_path, even_if_ignored=True)
        copies = filter(None, map(saver.current, effects.writes))
        unsaved = {copy.real_path: copy.keeping for copy in copies if not copy.digest}
        scope.coverage.is_saved = not unsaved
        if unsaved:
            _report(scope, Shortfall(unsaved), always=False)

    def after_edit(self, scope: Scope, edit: Activity, targets: list[Target]) -> None:
        """The saving goes on behind the hook."""
        saver = self.saver
        tracked = {x.real_path for x in targets} if saver.is_watching(scope.trees) else set()
        for real_path in filter(scope.root_of, edit.touches.keys() - tracked):
            saver.keep(real_path, even_if_ignored=True)
        saver.start(scope.trees, only_for=())

    async def before_command(self, scope: Scope, effects: Effects) -> set[str]:
        """Returns the trees that were saved."""
        if effects.is_read_only:
            return set()
        saver = self.saver
        beside = set(saver.beside(scope.trees) if effects.is_partial else ()) - {*scope.trees}
        # It seldom goes to the other worktrees, so they get less time, and no word if late.
        shortfall, _ = await asyncio.gather(
            saver.save(scope.trees, scope.coverage.patience(COMMAND_SECONDS)),
            saver.save(beside, scope.coverage.patience(BESIDE_SECONDS)),
        )
        for real_path, how in effects.writes.items():
            is_written = how is not How.REMOVE
            is_due = is_written and (shortfall.is_late or _is_ignored(scope, real_path))
            if (is_due or real_path in shortfall.crowded_out) and scope.root_of(real_path):
                shortfall.crowded_out.discard(real_path)
                copy = saver.keep(real_path, even_if_ignored=True)
                shortfall.files |= {real_path: copy.keeping} if copy and not copy.digest else {}
        shortfall.ignored = await self._keep_at_risk(scope, effects, is_late=shortfall.is_late)
        if not effects.is_partial:
            shortfall.files = {x: why for x, why in shortfall.files.items() if x in effects.writes}
            shortfall.crowded_out, shortfall.is_late = set(), False
        discards = any(action.move is Move.DISCARD and action.reach for action in effects.git)
        _report(scope, shortfall, always=discards or not effects.is_partial)
        return {*scope.trees, *beside}

    async def after_commands(self, scope: Scope, commands: list[Activity]) -> None:
        """The hook waits only if there may be someone to tell."""
        parties = [command.party for command in commands]
        roots = {root for command in commands for root in command.saved}
        for command in commands:
            written = [path for path, how in command.touches.items() if how is not How.REMOVE]
            for real_path in (*written, *self._bulk_written(scope, command)):
                if _is_ignored(scope, real_path):
                    self.saver.keep(real_path, even_if_ignored=True)
        self.saver.start_in_full(roots)
        if any(authors.others(copy.authors, parties) for copy in self.saver.outdated(roots)):
            await self.saver.save(roots, scope.coverage.patience(AFTER_SECONDS))
        await self.losses.tell()

    def _bulk_written(self, scope: Scope, command: Activity) -> Iterator[str]:
        """The small files that it mentions and has changed, in the folders that are not watched."""
        for real_path, before in command.mentions.items():
            now = stamp(real_path)
            is_written = now and now != before and now[2] <= MAX_IGNORED_BYTES
            if is_written and os.path.isfile(real_path) and scope.root_of(real_path):
                tree = self.saver.tree_around(real_path)
                if tree and tree.layout.is_bulk(real_path):
                    yield real_path

    async def _keep_at_risk(self, scope: Scope, effects: Effects, *, is_late: bool) -> set[str]:
        """Save the ignored files that a command is seen to destroy. Returns what is left out."""
        saver, unlisted = self.saver, tuple(f"{x}/" for x in effects.unlisted)
        without_copy = self._left_out(scope) if unlisted else []
        left_out = {path for path in without_copy if f"{path}/".startswith(unlisted)}
        room, bytes_left = MAX_AT_RISK, MAX_AT_RISK_BYTES
        deadline = time.monotonic() + scope.coverage.patience(AT_RISK_SECONDS)
        for top in await self._at_risk(scope, effects, is_late=is_late):
            async for real_path in paced(files_below(top)):
                if not (found := own_stamp(real_path)):
                    continue
                if room <= 0 or time.monotonic() > deadline:
                    left_out.add(top)
                    break
                room -= 1
                is_big = found[2] > MAX_IGNORED_BYTES and not saver.current(real_path)
                if is_big and found[2] > bytes_left:
                    left_out.add(real_path)
                else:
                    bytes_left -= found[2] * is_big
                    saver.keep(real_path, even_if_ignored=True)
        return left_out

    async def _at_risk(self, scope: Scope, effects: Effects, *, is_late: bool) -> list[str]:
        """Files and folders. What is generated counts only if it does not go with its folder."""
        folders = tuple(f"{x}/" for x in effects.removed_folders)
        cleanings = [action for action in effects.git if FileStatus.IGNORED in action.reach]
        removed = [x for x, how in effects.writes.items() if how is How.REMOVE]
        alone = {path for path in removed if not path.startswith(folders)}
        alone.update(x for action in cleanings for x in reach.named(action) if os.path.isfile(x))
        overflow = [path for path in effects.overflow if not path.startswith(folders)]

        def is_due(path: str) -> bool:
            if path in effects.moved or not (root := scope.root_of(path)):
                return False
            is_wanted = path in alone or not self.saver.tree(root).layout.is_generated(path)
            return is_wanted and (is_late or _is_ignored(scope, path))

        files = dict.fromkeys([*removed, *alone, *overflow])
        at_risk = [path async for path in paced(files) if is_due(path)]
        wanted = [reach.pathspecs(action) for action in cleanings]
        return at_risk + [
            path
            for path in (self._left_out(scope) if folders or wanted else ())
            if effects.destroys(path) or any(x.reach(path) for x in wanted)
        ]

    def _left_out(self, scope: Scope) -> list[str]:
        return [x for tree in self.saver.within(scope.trees) for x in tree.layout.left_out()]


def _is_ignored(scope: Scope, real_path: str) -> bool:
    root = scope.root_of(real_path)
    checkout = scope.checkouts.at(root) if root else None
    return checkout is not None and checkout.leasable(real_path) is None


def _report(scope: Scope, shortfall: Shortfall, *, always: bool) -> None:
    """Unless `always`, each file is named once in a session."""
    scope.coverage.is_saved, doubts = not shortfall, scope.coverage.doubts
    if shortfall.is_late:
        doubts.append("Saving this working tree's uncommitted files took too long.")
    if shortfall.has_failed:
        doubts.append("The index of saved copies cannot be written; is the disk full?")
    told, reasons = _TOLD.of(scope.session), shortfall.reasons()
    if news := reasons if always else dict(reasons.items() - told):
        told.update(news.items())
        scope.note(wording.not_saved(news, scope.real_cwd))
