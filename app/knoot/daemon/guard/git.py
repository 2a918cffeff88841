"""Whether a git command would discard, move or commit another session's work in this tree."""

import asyncio
import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from knoot.agents.shell.effects import GitAction, Move, Standing
from knoot.core.state import Party, fold
from knoot.daemon.checkouts import globs
from knoot.daemon.guard import owners
from knoot.daemon.guard.owners import Owner
from knoot.daemon.guard.parts import Guard
from knoot.daemon.sites import Site
from knoot.git.history import GitFailed, History
from knoot.git.index import Index
from knoot.git.pathspec import Pathspecs

PATIENCE_SECONDS = 0.8


@dataclass
class Clash:
    site: Site
    action: GitAction
    theirs: dict[str, Owner] = field(default_factory=dict)  # by path
    mine: list[str] = field(default_factory=list)  # the session's own files that it reaches
    stash: str = ""  # the commit, if it is their stash that is at stake

    @property
    def held(self) -> list[str]:
        return [path for path, owner in self.theirs.items() if owner.is_holder]


@dataclass
class GitGuard:
    site: Site
    me: Party
    guard: Guard

    def __post_init__(self) -> None:
        self._history = History(self.site.checkout.root)
        state, place = self.site.replica.state, self.site.place
        unleased = globs(self.site.project.unleased)
        paths = {x for at, x in owners.files_of_others(state, self.me) if at.tree == place.tree}
        found = {
            path: [
                owner
                for owner in owners.of_file(state, place, path)
                if owner.party.place.tree == place.tree and owners.is_rival(state, owner, self.me)
            ]
            for path in sorted(paths)
            if not unleased.match(path)
        }
        self._theirs = {path: each for path, each in found.items() if each}

    @property
    def is_shared(self) -> bool:
        return bool(self._theirs) or any(self.guard.stashes.makers.values())

    async def check(self, action: GitAction, *, own_stash: GitAction | None) -> Clash | None:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                if action.move in (Move.UNSTASH, Move.DROP_STASH):
                    return await self._check_stash(action, own_stash)
                return await self._check_files(action)
        except (TimeoutError, GitFailed):
            return self._presume(action)

    async def _check_files(self, action: GitAction) -> Clash | None:
        git_dir = self.site.checkout.worktree.git_dir
        underway = [os.path.exists(f"{git_dir}/{name}") for name in action.only_during]
        if not self._theirs or (underway and not any(underway)):
            return None
        commit = await self._history.commit_of(action.revision) if action.revision else ""
        if action.revision and not commit:
            if action.name != "checkout" or action.pathspecs:
                return None  # git will say that there is no such revision
            # It names a file that is not there now.
            action = replace(action, reach=Standing.UNSTAGED, pathspecs=(action.revision,))
        theirs = self._matching(action, self._theirs)
        mine = self._matching(action, self._own_files())
        if not theirs:
            return None
        standings = await self._standings([*theirs, *mine], action.reach)
        differing = await self._history.differing(f"HEAD..{commit}", theirs) if commit else set()
        if action.only_if_clean and any(standings[path] & Standing.CHANGED for path in theirs):
            return None

        clash = Clash(self.site, action)
        for path in theirs:
            standing = standings[path]
            if standing & action.reach or path in differing:
                is_changed = standing is not Standing.CLEAN
                if owner := await self._owner_of(path, is_changed=is_changed):
                    clash.theirs[path] = owner
        clash.mine = [x for x in mine if x not in theirs and standings[x] & action.reach]
        return clash if clash.theirs else None

    def _presume(self, action: GitAction) -> Clash | None:
        """Git is too slow to ask, so take it that the files they hold have changes."""
        index, clash = Index(self.site.checkout.worktree), Clash(self.site, action)
        for path in self._matching(action, self._theirs)[:50] if not action.only_during else ():
            standing = Standing.UNSTAGED if index.has(path) else Standing.UNTRACKED
            if standing & action.reach and self._theirs[path][0].is_holder:
                clash.theirs[path] = self._theirs[path][0]
        return clash if clash.theirs else None

    def _matching(self, action: GitAction, paths: Collection[str]) -> list[str]:
        wanted = Pathspecs(self.site.checkout.root, action.folder, action.pathspecs)
        return [path for path in paths if wanted.match(path)]

    def _own_files(self) -> list[str]:
        return [
            change.path
            for changes in self.site.replica.state.changes.values()
            for change in changes
            if change.by.session == self.me.session and change.by.place.tree == self.site.place.tree
        ]

    async def _standings(self, paths: list[str], reach: Standing) -> dict[str, Standing]:
        changed, tracked = await asyncio.gather(
            self._history.uncommitted(paths), self._history.tracked(paths)
        )
        standings = {}
        for path in paths:
            standing = _standing(changed.get(path), is_tracked=path in tracked)
            if standing is Standing.CLEAN and path in self._theirs and self._is_being_written(path):
                standing = Standing.UNSTAGED
            folder = os.path.dirname(path)
            matters = standing & reach & Standing.UNTRACKED and Standing.BURIED not in reach
            if matters and folder and not await self._history.tracked([folder]):
                standing = Standing.BURIED
            standings[path] = standing
        return standings

    def _is_being_written(self, path: str) -> bool:
        """Its lease is for an edit that may land between now and the command."""
        real_path = self.site.checkout.on_disk(path)
        has_written = fold(path) in self.site.replica.state.changes
        return not has_written and bool(self.guard.activities.edits_of(real_path))

    async def _owner_of(self, path: str, *, is_changed: bool) -> Owner | None:
        """A holder, or else a session whose work in the file has not been committed since."""
        real_path = self.site.checkout.on_disk(path)
        is_as_written = self.guard.watch.is_accounted_for(real_path)
        head = self.site.checkout.worktree.head_commit()
        for owner in self._theirs[path]:
            if owner.is_holder:
                return owner
            if is_changed and (
                (owner.is_latest and is_as_written)
                or owner.base in ("", head)
                or not await self._history.differing(f"{owner.base}..{head}", [path])
            ):
                return owner
        return None

    async def _check_stash(self, action: GitAction, own_stash: GitAction | None) -> Clash | None:
        await self.guard.stashes.catch_up(self.site)
        history, state = self._history, self.site.replica.state
        # `git stash` makes none when there is nothing to stash, and `pop` then takes an older one.
        if own_stash and action.revision == "0":
            changed = await history.uncommitted()
            paths = self._matching(own_stash, changed)
            if any(_standing(changed[path], is_tracked=True) & own_stash.reach for path in paths):
                return None
        name = f"stash@{{{action.revision}}}" if action.revision.isdecimal() else action.revision
        for commit in [await history.commit_of(name)] if name else await history.stashes():
            files = sorted(await history.stashed_files(commit)) if commit else []
            if action.move is Move.UNSTASH:
                holders = {x: self._theirs[x][0] for x in files if x in self._theirs}
                if held := {path: owner for path, owner in holders.items() if owner.is_holder}:
                    return Clash(self.site, action, held)
            maker = self.guard.stashes.makers.get(commit)
            if maker and owners.is_rival(state, owner := Owner(maker, is_holder=False), self.me):
                return Clash(self.site, action, dict.fromkeys(files, owner), stash=commit)
        return None


def _standing(letters: str | None, *, is_tracked: bool) -> Standing:
    if letters is None:
        return Standing.CLEAN if is_tracked else Standing.NOTHING
    if letters == "??":
        return Standing.UNTRACKED
    staged = {" ": Standing.NOTHING, "A": Standing.ADDED}.get(letters[0], Standing.STAGED)
    return staged | (Standing.NOTHING if letters[1] == " " else Standing.UNSTAGED)
