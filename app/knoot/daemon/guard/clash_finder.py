"""Finding the work of others that a shell command would discard, move or commit."""

import os
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from knoot.agents.base import ToolCall
from knoot.daemon.guard import authors
from knoot.daemon.guard.git_check import PATIENCE_SECONDS, Clash, GitCheck
from knoot.daemon.guard.stashes import Stashes
from knoot.daemon.guard.watchlist import Watchlist
from knoot.daemon.saving.saver import Saver
from knoot.daemon.workspace import reach
from knoot.daemon.workspace.activity import Activities
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sites import Site
from knoot.shell.effects import Effects, FileStatus, GitAction, How, Move

MAX_GIT_ACTIONS = 24
SLOW_GIT = "Git did not answer in time, so knoot had to guess whose work this affects."


class ClashFinder(Struct):
    activities: Activities
    saver: Saver
    watchlist: Watchlist
    stashes: Stashes

    async def with_held_files(self, scope: Scope, action: GitAction) -> Clash | None:
        """A quick look, which needs no copies and no stashes."""
        site = await scope.enter_around(action.folder)
        check = self._check(scope, site) if site else None
        if check and action.move is Move.DISCARD and check.may_reach_held(action):
            seconds = scope.coverage.patience(PATIENCE_SECONDS / 2)
            if (clash := await check.run(action, own_stash=None, seconds=seconds)) and clash.held:
                return clash
        return None

    async def of_git(self, scope: Scope, actions: Sequence[GitAction]) -> list[Clash]:
        clashes, own_stash, commits = [], None, False
        nested = [x for action in actions for x in self._emptying_of_nested(scope, action)]
        for action in list(dict.fromkeys([*actions, *nested]))[:MAX_GIT_ACTIONS]:
            if (site := await scope.enter_around(action.folder)) is None:
                continue
            await self.stashes.catch_up(site)
            check = self._check(scope, site)
            seconds = scope.coverage.patience(PATIENCE_SECONDS)
            if check.is_shared and (
                clash := await check.run(action, own_stash=own_stash, seconds=seconds)
            ):
                clashes.append(clash)
            if check.is_unsure:
                scope.coverage.doubts.append(SLOW_GIT)
            own_stash = action if action.makes_stash else own_stash
            commits |= action.commits
        if commits:  # what an earlier step stages is committed too
            for clash in (x for x in clashes if x.action.move is Move.SWEEP):
                clash.action = replace(clash.action, commits=True)
        return clashes

    def _emptying_of_nested(self, scope: Scope, action: GitAction) -> list[GitAction]:
        """A repository inside the tree goes whole, if the command reaches it."""
        checkout = scope.checkouts.around(action.folder) if action.removes_repositories else None
        if checkout is None or checkout.root not in scope.trees:
            return []
        return [
            GitAction(root, action.name, Move.DISCARD, FileStatus.UNCOMMITTED, recurses=True)
            for root in self.saver.tree(checkout.root).layout.nested
            if reach.cleans_away(action, root, checkout)
        ]

    async def of_removals(self, scope: Scope, tool: ToolCall, effects: Effects) -> list[Clash]:
        """Removing a file by name is an edit. With its folder, it may go unnoticed."""
        by_root, me = defaultdict(list), scope.author()
        for real_path, how in effects.writes.items():
            copy = None if how is How.EDIT else self.saver.current(real_path)
            if copy and authors.others(copy.authors, [me]) and real_path not in effects.moved:
                is_unawares = how is How.REMOVE and os.path.basename(real_path) not in tool.shell
                if is_unawares or not copy.digest:
                    by_root[scope.root_of(real_path)].append(real_path)
        sites = [(await scope.enter_at(root), paths) for root, paths in by_root.items()]
        clashes = (self._check(scope, site).for_removal(paths) for site, paths in sites if site)
        return list(filter(None, clashes))

    def _check(self, scope: Scope, site: Site) -> GitCheck:
        known = scope.checkouts, self.activities, self.saver, self.watchlist, self.stashes
        return GitCheck(site, scope.party(site), *known)
