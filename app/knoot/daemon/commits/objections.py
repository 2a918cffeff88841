"""The reasons to refuse a command for what it would do to commits and worktrees."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from knoot.core.state import Party
from knoot.daemon.commits import drops, pushes, reverts, wording
from knoot.daemon.commits.drops import Drop, Dropped
from knoot.daemon.commits.forecast import Forecast
from knoot.daemon.commits.ledger import Ledger
from knoot.daemon.commits.ownership import Harm, Ownership
from knoot.daemon.workspace import reach
from knoot.daemon.workspace.checkouts import Checkouts
from knoot.git.files import is_within
from knoot.git.graph import Commit
from knoot.git.refs import branch_of
from knoot.git.worktree import BRANCH_PREFIX, find_root
from knoot.shell import ref_actions as ref
from knoot.shell.effects import Effects, GitAction

MAX_ACTIONS = 40
_GOING_BACK = re.compile(r"(HEAD|@)[~^](?!0)")


class Objection(Struct, frozen=True):
    """A reason to refuse a command once."""

    text: str  # what it would do, to whose work, and what to do instead
    stakes: frozenset[str]  # a repeat passes unless it has stakes that the refusal had not


@dataclass
class CommitCheck:
    """Of one command's effect on one repository."""

    checkouts: Checkouts
    ledger: Ledger
    ownership: Ownership
    me: Party

    def __post_init__(self) -> None:
        ledger = self.ledger
        self.forecast = Forecast(ledger.store, ledger.latest, ledger.book.old_bases)

    def about_worktrees(self, effects: Effects) -> list[Objection]:
        """These need no answer from git."""
        forecast = self.forecast
        for root in self._removed_with_folders(effects):
            is_moved = any(is_within(root, x.rstrip("/")) for x in effects.moved_folders)
            forecast.remove_worktree(root, is_moved=is_moved)
        if effects.destroys(self.ledger.book.common_dir):
            forecast.forget_repository()
        named = {x.root: x.is_moved for x in effects.refs if isinstance(x, ref.RemoveWorktree)}
        return [
            Objection(
                wording.worktree_refusal(root, parties, self.me.place, is_moved=is_moved),
                frozenset(f"{root} {party.session}" for party in parties),
            )
            for root, is_moved in (forecast.removed | named).items()
            if root in self.ledger.latest.heads and (parties := self._working_in(root))
        ]

    async def about_commits(self, actions: Sequence[ref.RefAction]) -> list[Objection]:
        forecast = self.forecast
        for action in actions[:MAX_ACTIONS]:
            root = find_root(action.folder) or ""
            if root not in forecast.trees or forecast.is_unclear:
                continue
            if isinstance(action, ref.Push):
                await pushes.follow(forecast, root, action)
            else:
                await forecast.follow(root, action)
        checks = self._about_drops(), self._about_reverts(), self._about_unseen()
        return [objection for each in await asyncio.gather(*checks) for objection in each]

    def presume(self, actions: Sequence[ref.RefAction]) -> list[Objection]:
        """Git is too slow to ask, so go by the tip of the branch that the first step is on."""
        latest, harms = self.ledger.latest, []
        for action in [x for x in actions if not isinstance(x, ref.StageAll | ref.Fetch)][:1]:
            head = latest.heads.get(find_root(action.folder) or "")
            match action:
                case ref.DeleteRef():
                    name = action.ref
                case ref.Commit(amends=True) if head:
                    name = BRANCH_PREFIX + head.branch
                case ref.Reset() if head and _GOING_BACK.match(action.revision):
                    name = BRANCH_PREFIX + head.branch
                case _:
                    continue
            tip = latest.refs.get(name, "")
            if (makers := self.ownership.makers(tip)) and not self.ownership.is_own(tip, self.me):
                commit = Commit(tip, (), "", 0, 0, self.ownership.origins[tip].subject)
                dropped = Dropped(commit, is_gone=True)
                remains = () if isinstance(action, ref.DeleteRef) else [""]
                harms.append(Harm(Drop(name, [dropped], remains), dropped, makers))
        return self._against(harms)

    def _removed_with_folders(self, effects: Effects) -> list[str]:
        cleans = effects.repository_cleans
        return [
            root
            for root in self.ledger.latest.heads
            if any(is_within(root, folder.rstrip("/")) for folder in effects.removed_folders)
            or any(self._is_cleaned(root, action) for action in cleans)
        ]

    def _is_cleaned(self, root: str, clean: GitAction) -> bool:
        around = self.checkouts.around(clean.folder)
        return around is not None and reach.cleans_away(clean, root, around)

    def _working_in(self, root: str) -> list[Party]:
        checkout, state = self.checkouts.at(root), self.ownership.state
        tree = checkout.tree if checkout else None
        # A subagent's worktree shows only in its leases.
        keys = {x.session for each in state.leases.values() for x in each if x.place.tree == tree}
        return [
            session.party()
            for key, session in state.sessions.items()
            if key != self.me.session and (session.place.tree == tree or key in keys)
        ]

    async def _about_drops(self) -> list[Objection]:
        forecast, graph = self.forecast, self.ledger.store.graph
        before = {ref: forecast.before[ref] for ref in forecast.changed if ref in forecast.before}
        after = forecast.after() if forecast.changed else {}
        # A stash of a session's is the git guard's to refuse, which also knows its files.
        stashes = set(self.ledger.latest.stashes) - {*forecast.stashes, *forecast.applied}
        found = await drops.find(graph, before | forecast.overwrites, after)
        found += await drops.of_stashes(graph, [x for x in stashes if not self.ownership.makers(x)])
        for commit in await graph.describe(forecast.skipped):
            found.append(Drop(forecast.skipped[commit.id], [Dropped(commit, True)], commit.parents))

        each = await asyncio.gather(*(self._harms(x, after) for x in found[: drops.MAX_REFS]))
        return self._against([harm for harms in each for harm in harms])

    def _against(self, harms: list[Harm]) -> list[Objection]:
        stakes = frozenset(f"{harm.drop.ref} {harm.dropped.commit.id}" for harm in harms)
        return [Objection(wording.drop_refusal(harms, self.me.place), stakes)] if harms else []

    async def _harms(self, drop: Drop, after: drops.Tips) -> list[Harm]:
        ownership, tip = self.ownership, self.forecast.tip(drop.ref)
        replayed = {x for each in self.forecast.changed.values() if each for x in each.replayed}
        kept = tip.replayed if tip else replayed
        rewritten = [x for x in drop.commits if x.commit.id not in kept]
        theirs = [x for x in rewritten if not ownership.is_own(x.commit.id, self.me)]
        if theirs and drop.ref != drops.STASH:
            await drops.trace_copies(self.ledger.store.graph, drop, after, ownership.origins)
        missed = [dropped for dropped in theirs if ownership.is_missed(drop, dropped)]
        return [Harm(drop, dropped, ownership.owners(drop, dropped)) for dropped in missed]

    async def _about_reverts(self) -> list[Objection]:
        for stale in self.forecast.stale_commits[:2]:
            graph = self.ledger.store.graph_in(stale.root)
            if found := await reverts.foreseen(graph, stale, self.ownership, self.me):
                owners = {x.commit.id: self.ownership.makers(x.commit.id) for x in found}
                text = wording.revert_refusal(found, owners, self.me.place)
                return [Objection(text, frozenset(f"revert {commit}" for commit in owners))]
        return []

    async def _about_unseen(self) -> list[Objection]:
        """The log may know of commits on a branch that have not been fetched."""
        branches = {branch_of(name): name for name in self.forecast.unseen}
        changes = {
            change.commit: change
            for each in (self.ownership.state.changes.values() if branches else ())
            for change in each
            if change.commit
            and change.by.place.branch in branches
            and self.ownership.is_rival(change.by, self.me)
        }
        known = {commit.id for commit in await self.ledger.store.graph.describe(changes)}
        if not (unseen := [commit for commit in changes if commit not in known]):
            return []
        by = changes[unseen[0]].by
        text = wording.unseen_refusal(branches[by.place.branch], by, unseen[0], self.me.place)
        return [Objection(text, frozenset(unseen))]
