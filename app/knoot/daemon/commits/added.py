"""Accounting for the commits that a step made: whose they are, and whom they concern."""

from msgspec import Struct

from knoot.core.state import Party, fold
from knoot.daemon.commits import authorship, reverts, wording
from knoot.daemon.commits.authorship import NewCommit
from knoot.daemon.commits.ledger import Ledger
from knoot.daemon.commits.notifier import Notifier
from knoot.daemon.commits.ownership import Ownership
from knoot.daemon.commits.records import MadeBy, Origin
from knoot.daemon.commits.step import Step
from knoot.git.files import own_stamp
from knoot.git.graph import Commit

MAX_TAKEN = 10
# In HEAD's reflog: the commands that move the files along with it.
_CHECKING_OUT = ("am", "checkout", "cherry-pick", "commit", "merge", "pull", "rebase", "revert")


class AddedCommits(Struct):
    ledger: Ledger
    ownership: Ownership
    notifier: Notifier
    step: Step

    async def settle(self, new: list[Commit]) -> None:
        """Raises GitFailed."""
        book, store = self.ledger.book, self.ledger.store
        authorship.record_stashes(book.origins, self.step)
        unknown = [x for x in new if x.id not in book.origins and x.id not in book.losses]
        made_here = await authorship.made_here(store, self.step, unknown) if unknown else []
        files = await store.graph.files([made.commit.id for made in made_here])
        for made in made_here:
            paths = files[made.commit.id]
            origin = authorship.record(book.origins, made, paths, self.step)
            if made.root and origin.making is not MadeBy.REPLAY:
                await self._tell_sharers(made, origin, paths)
            if made.reset_from and made.commit.parents and origin.making is MadeBy.COMMIT:
                await self._tell_of_reverts(made, origin)
        await self._note_old_bases({made.commit.id for made in made_here})

    async def _tell_sharers(self, made: NewCommit, origin: Origin, paths: list[str]) -> None:
        """Those whose uncommitted work went into another's commit."""
        commit, ownership = made.commit, self.ownership
        makers = self.step.makers_of(made.root, commit.subject)
        parent = made.amended or "".join(commit.parents[:1])
        left = self.step.before.heads.get(made.root)
        for (party, base), written in self._uncommitted(made, paths).items():
            if not all(ownership.is_rival(party, maker) for maker in makers):
                continue
            # It may be in an earlier commit, here or on the branch that the command has left.
            since = {parent, left.commit if left else ""} - {"", base} if base else ()
            earlier = {x for tip in since for x in await self.ledger.store.graph.changed(base, tip)}
            if taken := [path for path in written if path not in earlier]:
                origin.sharers = [*origin.sharers, party]
                real_paths = [f"{made.root}/{path}" for path in taken[:MAX_TAKEN]]
                origin.taken = origin.taken | {path: own_stamp(path) for path in real_paths}
                self.notifier.tell(party, wording.swept_note(commit, taken, makers))

    def _uncommitted(self, made: NewCommit, paths: list[str]) -> dict[tuple[Party, str], list[str]]:
        """Of `paths`, by who wrote them and on top of which commit."""
        tree = self.notifier.trees.get(made.root)
        found: dict[tuple[Party, str], list[str]] = {}
        for path in paths:
            for change in self.ownership.state.changes.get(fold(path), ()):
                if change.by.place.tree == tree and change.commit in ("", made.commit.id):
                    for share in change.shares:
                        writer = self.ownership.as_now(share.by)
                        found.setdefault((writer, share.base), []).append(path)
        return found

    async def _tell_of_reverts(self, made: NewCommit, origin: Origin) -> None:
        graph, ownership = self.ledger.store.graph, self.ownership
        for maker in origin.makers[:1]:
            found = await reverts.made(graph, made.commit, made.reset_from, ownership, maker)
            owners = {party for x in found for party in ownership.makers(x.commit.id)}
            for party in (maker, *owners) if found else ():
                self.notifier.tell(party, wording.revert_note(made.commit, found, origin.makers))

    async def _note_old_bases(self, made_here: set[str]) -> None:
        """A reset moves HEAD and may leave the files, and so does a branch moved from elsewhere."""
        old_bases = self.ledger.book.old_bases
        for root, head in self.step.after.heads.items():
            if (old := self.step.before.heads.get(root, head)) == head:
                continue
            base = old_bases.pop(root, old.commit)
            if base and old.branch == head.branch and head.commit not in made_here:
                moves = await self.ledger.store.graph_in(root).moves("HEAD", most=1)
                reason = "".join(move.reason for move in moves if move.commit == head.commit)
                if not reason.startswith(_CHECKING_OUT):
                    old_bases[root] = base
