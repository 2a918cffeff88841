"""Working out who made the commits that have just appeared."""

import asyncio
import itertools
import os
import re
import zlib
from collections.abc import Mapping

from msgspec import Struct

from knoot.core.state import put_newest
from knoot.daemon.commits.records import MAX_ORIGINS, MadeBy, Origin
from knoot.daemon.commits.step import Step
from knoot.git.graph import Commit, Move
from knoot.git.object_store import ObjectStore
from knoot.git.refs import branch_of
from knoot.git.worktree import BRANCH_PREFIX
from knoot.shell import ref_actions

MAX_REFLOGS = 8
# The reasons that git gives in a reflog, when it has made the commit and not just moved to it.
_REASONS = {
    MadeBy.AMEND: re.compile(r"commit \(amend\)"),
    MadeBy.REPLAY: re.compile(
        r"(rebase|pull)\b[^:]* \((?!start|finish|abort|reset)\w+\): (?!fast-)"
    ),
    MadeBy.COMMIT: re.compile(r"(commit|revert|am|cherry-pick)\b(?!: fast-)|[^:]*: Merge made by"),
}


class NewCommit(Struct, frozen=True):
    """A commit that was made in this repository."""

    commit: Commit
    making: MadeBy
    root: str  # the working tree, if it is known
    branch: str
    amended: str = ""
    reset_from: str = ""  # where HEAD was, if it was reset just before


async def made_here(store: ObjectStore, step: Step, new: list[Commit]) -> list[NewCommit]:
    """Oldest first."""
    found, has_fetched = await _from_reflogs(store, step, {commit.id: commit for commit in new})
    # A script can make commits with plumbing, or expire the reflog.
    began = min((call.began for call in step.calls), default=0) // 10**9
    unlogged = [x for x in new if x.id not in found and began and x.made >= began]
    if unlogged and not has_fetched:
        for commit in unlogged:
            refs = (ref for ref, tip in step.after.refs.items() if tip == commit.id)
            found[commit.id] = NewCommit(commit, MadeBy.COMMIT, "", branch_of(next(refs, "")))
    return [found[commit.id] for commit in reversed(new) if commit.id in found]


def record(origins: dict[str, Origin], made: NewCommit, files: list[str], step: Step) -> Origin:
    """A rebased or amended copy stays the work of whoever made the original."""
    commit, checksum = made.commit, zlib.crc32(os.fsencode("\0".join(files)))
    authorship = f"{commit.author} {commit.written}"
    origin = Origin(made.making, [], made.branch, authorship, commit.subject, checksum)
    if made.making is MadeBy.COMMIT:
        origin.makers = step.makers_of(made.root, commit.subject)
    elif original := origins.get(made.amended) if made.amended else _original(origins, origin):
        origin.makers, origin.sharers = original.makers, original.sharers
        origin.taken = original.taken
    put_newest(origins, commit.id, origin, limit=MAX_ORIGINS)
    return origin


def record_stashes(origins: dict[str, Origin], step: Step) -> None:
    for stash in set(step.after.stashes) - {*step.before.stashes, *origins}:
        makers = step.doers("", ref_actions.Stash)
        put_newest(origins, stash, Origin(MadeBy.COMMIT, makers, "", "", "", 0), limit=MAX_ORIGINS)


def _original(origins: Mapping[str, Origin], copy: Origin) -> Origin | None:
    """A rebase may reword a commit or fold others into it, but keeps its author and their date."""

    def likeness(origin: Origin) -> int:
        return 2 * (origin.subject == copy.subject) + (origin.files == copy.files)

    alike = [x for x in origins.values() if x.authorship == copy.authorship and likeness(x)]
    return max(reversed(alike), key=likeness, default=None)


async def _from_reflogs(
    store: ObjectStore, step: Step, new: Mapping[str, Commit]
) -> tuple[dict[str, NewCommit], bool]:
    """And whether any of the new commits may have been fetched."""
    before, after = step.before, step.after
    trees = {root: x.branch for root, x in after.heads.items() if x != before.heads.get(root)}
    moved = [ref for ref, tip in after.refs.items() if tip in new and tip != before.refs.get(ref)]
    covered = {BRANCH_PREFIX + branch for branch in trees.values()}
    others = [ref for ref in moved if branch_of(ref) and ref not in covered]
    logs = [(root, "HEAD", branch) for root, branch in trees.items()]
    logs += [("", ref, branch_of(ref)) for ref in others[:MAX_REFLOGS]]
    if any(ref.startswith(BRANCH_PREFIX) for ref in others):  # it may have been there and back
        ran_in = {root for call in step.calls for root in call.roots if root in after.heads}
        logs += [(root, "HEAD", "") for root in ran_in - set(trees)]
    each = await asyncio.gather(
        *((store.graph_in(root) if root else store.graph).moves(ref) for root, ref, _ in logs)
    )

    found: dict[str, NewCommit] = {}
    has_fetched = len(others) > MAX_REFLOGS
    for (root, _, branch), moves in zip(logs, each, strict=True):
        has_fetched |= not moves and step.may_have_fetched()
        for move, prior in itertools.zip_longest(moves, moves[1:]):
            if move.commit not in new:
                continue
            has_fetched |= move.reason.startswith(("fetch", "pull", "push", "remote"))
            earlier = found.get(move.commit)
            if (making := _making(move)) and not (earlier and earlier.root):
                amended = move.previous if making is MadeBy.AMEND else ""
                named = branch or (earlier.branch if earlier else "")
                left = prior.previous if prior and prior.reason.startswith("reset:") else ""
                found[move.commit] = NewCommit(new[move.commit], making, root, named, amended, left)
    return found, has_fetched


def _making(move: Move) -> MadeBy | None:
    return next((making for making, reason in _REASONS.items() if reason.match(move.reason)), None)
