"""Accounting for the commits that a step dropped: keeping them, and telling those it harmed."""

import asyncio
import time
from collections.abc import Iterator

from msgspec import Struct

from knoot.core.state import Party
from knoot.daemon.commits import drops, wording
from knoot.daemon.commits.drops import STASH, Drop, Dropped
from knoot.daemon.commits.ledger import Ledger
from knoot.daemon.commits.notifier import Notifier
from knoot.daemon.commits.ownership import Harm, Ownership
from knoot.daemon.commits.records import Loss
from knoot.daemon.commits.step import Step
from knoot.git.files import own_stamp
from knoot.git.graph import Commit, ancestry
from knoot.git.refs import DETACHED_PREFIX, branch_of, remote_of
from knoot.git.worktree import BRANCH_PREFIX
from knoot.shell.ref_actions import DropStash

MAX_LISTED = 50  # of the commits that one ref drops; the newest reaches the rest


class LostCommits(Struct):
    ledger: Ledger
    ownership: Ownership
    notifier: Notifier
    step: Step
    _pushed: dict[str, str] = {}

    async def settle(self, new: list[Commit]) -> None:
        """Raises GitFailed."""
        found = await self._find(new)
        harms = [list(self._harms(drop)) for drop in found]
        lost = [x for pair in zip(found, harms, strict=True) for x in self._records(*pair)]
        if lost:
            await self.ledger.keep_lost(lost)
        # What an amend or a rebase of one's own leaves behind is common, and seldom wanted.
        is_rewrite = any(commit.id in self.ledger.book.origins for commit in new)
        wanted = [loss.commit for loss in lost if not (loss.is_redundant or is_rewrite)]
        await self.ledger.pin([*wanted, *(x.dropped.commit.id for each in harms for x in each)])

        for each in list(filter(None, harms))[: drops.MAX_REFS]:
            self.notifier.tell_of_losses(each, self._doers(each[0].drop), self.ownership)
        for drop in found:
            if drop.ref.startswith(BRANCH_PREFIX):
                self._tell_of_rebase(drop)

    async def _find(self, new: list[Commit]) -> list[Drop]:
        step, graph, origins = self.step, self.ledger.store.graph, self.ownership.origins
        self._pushed, now = await step.pushed(graph), step.after.tips()
        # Nearly every ref that moves goes forward, which the new commits show.
        suspect = {
            name: tip
            for name, tip in (step.before.tips() | self._pushed).items()
            if name not in now or (tip != now[name] and tip not in ancestry(now[name], new))
        }
        after = {name: [tip] for name, tip in now.items()} if suspect else {}
        found = await drops.find(graph, suspect, after)
        traced = found[: drops.MAX_REFS]
        await asyncio.gather(*(drops.trace_copies(graph, x, after, origins) for x in traced))
        stashes = set(step.before.stashes) - set(step.after.stashes)
        return found + await drops.of_stashes(graph, stashes)

    def _doers(self, drop: Drop) -> list[Party]:
        if self._was_fetched(drop):
            return []
        roots = (
            root
            for root, head in self.step.before.heads.items()
            if drop.remains and drop.ref in (BRANCH_PREFIX + head.branch, DETACHED_PREFIX + root)
        )
        doers, reporter = self.step.doers(next(roots, "")), self.step.reporter
        # The likeliest may have been let through and never run. This one did run.
        if reporter and all(doer.session != reporter.session for doer in doers):
            doers.append(reporter)
        return doers

    def _harms(self, drop: Drop) -> Iterator[Harm]:
        ownership, doers = self.ownership, self._doers(drop)
        for dropped in drop.commits if self._is_news(drop) else ():
            commit = dropped.commit.id
            # With no command running it is a person's doing, and they may drop what is theirs.
            is_own = all(ownership.is_own(commit, doer) for doer in doers)
            if not doers:
                is_own = not ownership.makers(commit)
            # What a session took into its commit from others is still theirs to lose.
            sharers = ownership.sharers(commit, but_for=doers) if self._is_undone(dropped) else []
            if (sharers or not is_own) and ownership.is_missed(drop, dropped):
                yield Harm(drop, dropped, sharers if is_own else ownership.owners(drop, dropped))

    def _is_undone(self, dropped: Dropped) -> bool:
        """An amend or a soft reset leaves the files that the commit took in as they were."""
        origin = self.ownership.origins.get(dropped.commit.id)
        taken = origin.taken if origin and not dropped.copy else {}
        return any(own_stamp(path) != then for path, then in taken.items())

    def _is_news(self, drop: Drop) -> bool:
        if drop.ref == STASH and self.step.has(DropStash):  # the git guard tells a session
            stash = drop.commits[0].commit.id
            return not self._is_popped(drop) and not self.ownership.makers(stash)
        if self._was_fetched(drop) and not drop.remains:  # pruned, as after a merge
            return BRANCH_PREFIX + branch_of(drop.ref) not in self.step.after.refs
        return True

    def _records(self, drop: Drop, harms: list[Harm]) -> Iterator[Loss]:
        """Oldest first."""
        harmed = [harm.dropped.commit.id for harm in harms[:MAX_LISTED]]
        gone = [x.commit.id for x in drop.commits if x.is_gone][:MAX_LISTED]
        for dropped in reversed([x for x in drop.commits if x.commit.id in (*harmed, *gone)]):
            commit, owners = dropped.commit, self.ownership.owners(drop, dropped)
            is_redundant = commit.id not in harmed and (
                self._was_fetched(drop)
                or self._is_popped(drop)
                or (bool(dropped.copy) and not dropped.copy_differs)
                or (drop.ref.startswith(DETACHED_PREFIX) and not owners)
            )
            earlier = self.ledger.book.losses.get(commit.id)
            if earlier and not earlier.is_redundant and (is_redundant or remote_of(drop.ref)):
                continue  # that says more
            yield Loss(
                commit.id,
                time.time(),
                commit.subject,
                drop.ref,
                owner=" or ".join(party.handle for party in owners),
                was_deleted=not drop.remains and dropped is drop.commits[0],
                is_redundant=is_redundant,
            )

    def _tell_of_rebase(self, drop: Drop) -> None:
        """Nothing is lost, but a session at work knows its commits by ids that no longer hold."""
        ownership, doers = self.ownership, self._doers(drop)
        copied: dict[Party, list[Dropped]] = {}
        for dropped in drop.commits:
            commit = dropped.commit.id
            if dropped.copy_stays and not any(ownership.is_own(commit, doer) for doer in doers):
                for party in filter(ownership.is_live, ownership.makers(commit)):
                    copied.setdefault(party, []).append(dropped)
        for party, commits in copied.items():
            self.notifier.tell(party, wording.rebased_note(drop, commits, doers))

    def _was_fetched(self, drop: Drop) -> bool:
        """It happened on the remote, and a fetch has brought word of it."""
        return bool(remote_of(drop.ref)) and drop.ref not in self._pushed

    def _is_popped(self, drop: Drop) -> bool:
        return drop.ref == STASH and any(call.pops for call in self.step.calls)
