"""Whether a git command would discard, move or commit someone else's work in this tree."""

import asyncio
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from knoot.core import conflicts
from knoot.core.state import Party, fold, nfc
from knoot.daemon.guard import authors
from knoot.daemon.guard.stashes import Stashes
from knoot.daemon.guard.watchlist import Watchlist
from knoot.daemon.saving.copies import Copy
from knoot.daemon.saving.layout import Layout
from knoot.daemon.saving.saver import Saver
from knoot.daemon.workspace import owners, reach
from knoot.daemon.workspace.activity import Activities
from knoot.daemon.workspace.checkouts import Checkouts, globs
from knoot.daemon.workspace.owners import Owner
from knoot.daemon.workspace.sites import Site
from knoot.git.history import History
from knoot.git.process import GitFailed
from knoot.git.submodules import submodules
from knoot.git.worktree import Worktree, find_root
from knoot.shell.effects import FileStatus, GitAction, Move

PATIENCE_SECONDS = 0.8
MAX_PRESUMED = 50


class Clash(Struct):
    """The work of others that one step of a command would reach."""

    site: Site
    action: GitAction
    theirs: dict[str, Owner] = {}  # by path
    mine: list[str] = []  # the session's own files that it reaches
    folders: dict[str, str] = {}  # by path: the one that it would go with
    stash: str = ""  # the commit, if it is their stash that is at stake
    unsaved: list[str] = []  # those of theirs that have no copy

    @property
    def held(self) -> list[str]:
        return [path for path, owner in self.theirs.items() if owner.is_holder]

    @property
    def is_harmful(self) -> bool:
        """Staging harms nobody, and nor does committing what an ended session has left."""
        if self.action.move is not Move.SWEEP:
            return True
        live = self.site.replica.state.sessions
        return self.action.commits and any(x.party.session in live for x in self.theirs.values())


@dataclass
class GitCheck:
    site: Site
    me: Party
    checkouts: Checkouts
    activities: Activities
    saver: Saver
    watchlist: Watchlist
    stashes: Stashes
    is_unsure: bool = False  # git did not answer in time

    def __post_init__(self) -> None:
        self._history = History(self.site.checkout.root)

    @cached_property
    def _theirs(self) -> dict[str, list[Owner]]:
        """By path: the log's owners, and then those that only this machine knows of."""
        state, place = self.site.replica.state, self.site.place
        paths = {x for at, x in owners.files_of_others(state, self.me) if at.tree == place.tree}
        found = {path: self.site.owners_in_tree(path) for path in paths}
        for path, copy in self._copies.items():
            local = reversed(authors.others(copy.authors, [self.me]))
            found.setdefault(path, []).extend(Owner(x, False, is_local=True) for x in local)
            may_be_mine = copy.suspects and not authors.others([self.me], copy.authors)
            if may_be_mine:
                certain = authors.others((x.party for x in found[path]), copy.suspects)
                found[path] = [x for x in found[path] if x.is_holder or x.party in certain]
        unleased = globs(self.site.project.unleased)
        rivals = {
            path: [owner for owner in found[path] if owners.is_rival(state, owner, self.me)]
            for path in sorted(found)
        }
        return {path: each for path, each in rivals.items() if each and not unleased.match(path)}

    @cached_property
    def _copies(self) -> dict[str, Copy]:
        root = self.site.checkout.root
        trees = self.saver.within([root])
        return {
            self.site.checkout.name_of(copy.real_path): copy
            for tree in trees
            if tree.root == root or self.checkouts.around(tree.root) is self.site.checkout
            for copy in tree.versions.files.values()
        }

    @property
    def is_shared(self) -> bool:
        return bool(self._theirs) or any(self.stashes.makers.values())

    async def run(
        self, action: GitAction, *, own_stash: GitAction | None, seconds: float
    ) -> Clash | None:
        try:
            async with asyncio.timeout(seconds):
                if action.move not in (Move.UNSTASH, Move.DROP_STASH):
                    return await self._check_files(action)
                is_here = find_root(action.folder) == self.site.checkout.root
                return await self._check_stash(action, own_stash) if is_here else None
        except (TimeoutError, GitFailed):
            self.is_unsure = True
            return self._presume(action)

    def may_reach_held(self, action: GitAction) -> bool:
        state, tree = self.site.replica.state, self.site.place.tree
        leases = (lease for on_path in state.leases.values() for lease in on_path)
        held = [x.path for x in leases if x.place.tree == tree and conflicts.rivals(x, self.me)]
        return bool(self._matching(action, held))

    def for_removal(self, real_paths: Iterable[str]) -> Clash | None:
        """For files that a command other than git would remove. Leases are not its concern."""
        checkout = self.site.checkout
        clash = Clash(self.site, GitAction(checkout.root, "", Move.DISCARD, FileStatus.TRACKED))
        for real_path in real_paths:
            path = checkout.name_of(real_path)
            found = [x for x in self._theirs.get(path, ()) if x.is_local]
            if not checkout.leasable(real_path):
                found = [owner for owner in found if owner.party.session]
            if found and not self._theirs[path][0].is_holder:
                clash.theirs[path] = found[0]
        return self._if_any(clash)

    def _if_any(self, clash: Clash) -> Clash | None:
        """None if it reaches nobody's work. Else it is completed with what has no copy."""
        copies = {path: self._copies.get(path) for path in clash.theirs}
        clash.unsaved = [path for path, copy in copies.items() if copy and not copy.digest]
        return clash if clash.theirs else None

    async def _check_files(self, action: GitAction) -> Clash | None:
        repository = find_root(action.folder) or self.site.checkout.root
        history, prefix = History(repository), self._prefix(repository)
        git_dir = Worktree(repository).git_dir
        underway = [os.path.exists(f"{git_dir}/{name}") for name in action.only_during]
        at_stake = self._at_stake(action)
        if not at_stake or (underway and not any(underway)):
            return None
        commit = await history.commit_of(action.revision) if action.revision else ""
        if action.revision and not commit:
            if action.name != "checkout" or action.pathspecs:
                return None  # git will say that there is no such revision
            # It names a file that is not there now.
            action = replace(action, reach=FileStatus.UNSTAGED, pathspecs=(action.revision,))
            at_stake = self._at_stake(action)
        theirs = self._matching(action, at_stake)
        mine = self._matching(action, self._own_files())
        if not theirs:
            return None
        statuses = await self._statuses([*theirs, *mine], action.reach)
        inner = [path.removeprefix(prefix) for path in theirs]
        differing = await history.differing(f"HEAD..{commit}", inner) if commit else set()
        if action.only_if_clean and any(statuses[path] & FileStatus.CHANGED for path in theirs):
            return None

        clash = Clash(self.site, action)
        for path in theirs:
            status, found = statuses[path], at_stake[path]
            is_reached = status & action.reach
            # Git spares a person's changes in a switch, and what they have ignored is saved anyway.
            if not is_reached or status is FileStatus.IGNORED:
                found = [owner for owner in found if owner.party.session]
            if is_reached or path.removeprefix(prefix) in differing:
                is_changed = status not in (FileStatus.CLEAN, FileStatus.NOTHING)
                if owner := await self._owner_of(path, found, is_changed=is_changed):
                    clash.theirs[path] = owner
        if action.name == "clean":
            clash.folders = {path: self._untracked_folder(path) for path in clash.theirs}
        clash.mine = [x for x in mine if x not in clash.theirs and statuses[x] & action.reach]
        return self._if_any(clash)

    def _at_stake(self, action: GitAction) -> dict[str, list[Owner]]:
        """A person's work is at stake only if it would be gone, not if moved or committed."""
        sets_aside = action.name in ("pull", "merge", "rebase") and not action.only_during
        if action.move is Move.DISCARD and action.reach and action.name != "mv" and not sets_aside:
            return self._theirs
        found = {path: [x for x in each if x.party.session] for path, each in self._theirs.items()}
        return {path: each for path, each in found.items() if each}

    def _presume(self, action: GitAction) -> Clash | None:
        """Git is too slow to ask, so take it that what they hold, or has a copy, has changes."""
        checkout, clash = self.site.checkout, Clash(self.site, action)
        at_stake = {} if action.only_during else self._at_stake(action)
        for path in self._matching(action, at_stake)[:MAX_PRESUMED]:
            real_path, found = checkout.on_disk(path), at_stake[path]
            layout = self._layout_around(real_path)
            is_tracked = layout.ignores.get().index.has(layout.relative(real_path))
            status = FileStatus.UNSTAGED if is_tracked else FileStatus.UNTRACKED
            if not checkout.leasable(real_path):
                status, found = FileStatus.IGNORED, [x for x in found if x.party.session]
            found = [owner for owner in found if owner.is_holder or owner.is_local]
            if status & action.reach and found:
                clash.theirs[path] = found[0]
        return self._if_any(clash)

    def _prefix(self, repository: str) -> str:
        """Of the paths in a submodule."""
        return self.site.checkout.name_of(f"{repository}/")

    def _matching(self, action: GitAction, paths: Collection[str]) -> list[str]:
        repository = find_root(action.folder) or self.site.checkout.root
        prefix, wanted = self._prefix(repository), reach.pathspecs(action)
        recurses = action.recurses or action.name in ("worktree", "mv")
        spared = () if recurses else tuple(f"{prefix}{nfc(x)}/" for x in submodules(repository))
        inside = (x for x in paths if x.startswith(prefix) and not x.startswith(spared))
        return [
            path
            for path in inside
            if wanted.match(path.removeprefix(prefix)) or self._goes_with_folder(action, path)
        ]

    def _goes_with_folder(self, action: GitAction, path: str) -> bool:
        folder = self._untracked_folder(path) if action.name == "clean" else ""
        on_disk = self.site.checkout.on_disk
        return bool(folder) and reach.goes_with_folder(action, on_disk(path), on_disk(folder))

    def _own_files(self) -> list[str]:
        tree, session = self.site.place.tree, self.me.session
        changes = (x for on_path in self.site.replica.state.changes.values() for x in on_path)
        return [x.path for x in changes if x.by.session == session and x.by.place.tree == tree]

    async def _statuses(self, paths: list[str], reached: FileStatus) -> dict[str, FileStatus]:
        changed, tracked = await asyncio.gather(
            self._history.uncommitted(paths), self._history.tracked(paths)
        )
        statuses = {}
        for path in paths:
            status = _status(changed.get(path), is_tracked=path in tracked)
            if status is FileStatus.CLEAN and path in self._theirs and self._is_being_written(path):
                status = FileStatus.UNSTAGED
            elif status is FileStatus.NOTHING and path in self._copies:
                status = FileStatus.IGNORED
            matters = status & reached & FileStatus.UNTRACKED and FileStatus.BURIED not in reached
            is_buried = matters and self._untracked_folder(path)
            statuses[path] = FileStatus.BURIED if is_buried else status
        return statuses

    def _untracked_folder(self, path: str) -> str:
        """The outermost around a file that has no tracked file. Empty if there is none."""
        layout = self._layout_around(real_path := self.site.checkout.on_disk(path))
        found, index = "", layout.ignores.get().index
        while folder := layout.relative(real_path := os.path.dirname(real_path)):
            if index.has_below(folder):
                break
            found = self.site.checkout.name_of(real_path)
        return found

    def _layout_around(self, real_path: str) -> Layout:
        repository = find_root(os.path.dirname(real_path)) or self.site.checkout.root
        return self.saver.tree(repository).layout

    def _is_being_written(self, path: str) -> bool:
        """Its lease is for an edit that may land between now and the command."""
        real_path = self.site.checkout.on_disk(path)
        has_written = fold(path) in self.site.replica.state.changes
        return not has_written and bool(self.activities.edits_of(real_path))

    async def _owner_of(self, path: str, found: list[Owner], *, is_changed: bool) -> Owner | None:
        """A holder, or else a session whose work in the file has not been committed since."""
        real_path = self.site.checkout.on_disk(path)
        is_as_written = self.watchlist.is_accounted_for(real_path)
        head = self.site.checkout.worktree.head_commit()
        for owner in found:
            if owner.is_holder:
                return owner
            if is_changed and (
                owner.is_local
                or (owner.is_latest and is_as_written)
                or owner.base in ("", head)
                or not await self._history.differing(f"{owner.base}..{head}", [path])
            ):
                return owner
        return None

    async def _check_stash(self, action: GitAction, own_stash: GitAction | None) -> Clash | None:
        await self.stashes.catch_up(self.site)
        history, state = self._history, self.site.replica.state
        # `git stash` makes none when there is nothing to stash, and `pop` then takes an older one.
        if own_stash and action.revision == "0":
            changed = await history.uncommitted()
            paths = self._matching(own_stash, changed)
            if any(_status(changed[path], is_tracked=True) & own_stash.reach for path in paths):
                return None
        name = f"stash@{{{action.revision}}}" if action.revision.isdecimal() else action.revision
        for commit in [await history.commit_of(name)] if name else await history.stashes():
            files = sorted(await history.stashed_files(commit)) if commit else []
            if action.move is Move.UNSTASH:
                holders = {x: self._theirs[x][0] for x in files if x in self._theirs}
                if held := {path: owner for path, owner in holders.items() if owner.is_holder}:
                    return Clash(self.site, action, held)
            maker = self.stashes.makers.get(commit)
            if maker and owners.is_rival(state, owner := Owner(maker, is_holder=False), self.me):
                return Clash(self.site, action, dict.fromkeys(files, owner), stash=commit)
        return None


def _status(letters: str | None, *, is_tracked: bool) -> FileStatus:
    if letters is None:
        return FileStatus.CLEAN if is_tracked else FileStatus.NOTHING
    if letters == "??":
        return FileStatus.UNTRACKED
    staged = {" ": FileStatus.NOTHING, "A": FileStatus.ADDED}.get(letters[0], FileStatus.STAGED)
    return staged | (FileStatus.NOTHING if letters[1] == " " else FileStatus.UNSTAGED)
