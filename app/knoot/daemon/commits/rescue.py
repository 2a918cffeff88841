"""Listing lost commits, and putting them on branches."""

import asyncio
from datetime import UTC, datetime

from knoot.api.rescue import LostCommit
from knoot.core.text import SHORT_ID
from knoot.daemon.commits.ledger import Ledger
from knoot.daemon.commits.records import Loss
from knoot.daemon.commits.repository import Repository
from knoot.daemon.workspace.checkouts import as_text
from knoot.git.process import GitFailed
from knoot.git.refs import branch_of, short_name
from knoot.git.worktree import BRANCH_PREFIX
from knoot.machine.home import Problem

EVERYTHING = "."
MIN_ID_CHARS = 4


async def lost_commits(
    repository: Repository, submodule: str, spelled: str | None, *, restore: bool
) -> list[LostCommit]:
    """Raises Problem."""
    if repository.accounting:
        await asyncio.shield(repository.accounting)
    await repository.ledger.tidy()
    found = []
    for loss in _choose(repository.ledger, spelled):
        commit = LostCommit(
            commit=loss.commit,
            ts=datetime.fromtimestamp(loss.at, UTC),
            owner=loss.owner,
            subject=loss.subject,
            branch=as_text(short_name(loss.ref)),
            submodule=submodule or None,
        )
        if restore:
            try:
                commit.restored, commit.restored_to = await _restore(repository.ledger, loss)
            except (GitFailed, OSError) as error:
                raise Problem(f"Cannot restore the commit: {error}.") from None
        found.append(commit)
    return found


def _choose(ledger: Ledger, spelled: str | None) -> list[Loss]:
    """Newest first. One whose changes live on elsewhere is only found by name."""
    losses = list(reversed(ledger.book.losses.values()))
    missed = [loss for loss in losses if not loss.is_redundant]
    if spelled is None or spelled == EVERYTHING:
        return missed
    by_id = [loss for loss in losses if loss.commit.startswith(spelled.lower())]
    if by_id and len(spelled) >= MIN_ID_CHARS:
        return by_id
    on_ref = [x for x in losses if spelled in (short_name(x.ref), branch_of(x.ref) or None)]
    return [loss for loss in on_ref if not loss.is_redundant] or on_ref


async def _restore(ledger: Ledger, loss: Loss) -> tuple[bool, str]:
    """Whether a branch had to be made, and the branch that has it."""
    store, short = ledger.store, loss.commit[:SHORT_ID]
    if not await store.graph.describe([loss.commit]):
        raise Problem(f"Commit {short} is no longer in the repository, and no copy of it was kept.")
    if branches := await store.graph.branches_with(loss.commit):
        return False, as_text(branches[0])
    await store.give_back([loss.commit], ledger.latest.tips().values(), pin=False)
    own = [branch_of(loss.ref)] if loss.was_deleted and branch_of(loss.ref) else []
    for name in [*own, f"rescued/{short}", f"rescued-{loss.commit}"]:
        if BRANCH_PREFIX + name not in ledger.latest.refs and await store.make_branch(
            name, loss.commit
        ):
            return True, as_text(name)
    raise Problem(f"Git would not make a branch for {short}. Try `git branch NAME {short}`.")
