"""Finding out which of this machine's changes have been committed, merged or discarded."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence

from knoot.core.commands import Fate, Finding, Review
from knoot.core.grouping import grouped
from knoot.core.state import Change, Place, State, fold
from knoot.daemon.sync.replica import Replica
from knoot.daemon.workspace.checkouts import DETACHED, Checkouts
from knoot.git.files import stamp
from knoot.git.history import MAX_PATHS, TRUNK_NAMES, TRUNK_REFS, History
from knoot.git.process import GitFailed
from knoot.git.submodules import submodules
from knoot.git.worktree import BRANCH_PREFIX, MID_OPERATION
from knoot.machine import task_files

log = logging.getLogger(__name__)

_REF_FILES = ("packed-refs", "reftable/tables.list", "logs/refs/stash", *TRUNK_REFS)
_TREE_FILES = ("HEAD", "index", *MID_OPERATION)


def reviewable(
    state: State,
    checkouts: Checkouts,
    changes: Iterable[Change],
    is_urgent: Callable[[str], bool],
) -> dict[Place, list[Change]]:
    """The changes that were made here, apart from those still being worked on that can wait."""

    def is_due(change: Change) -> bool:
        place = change.by.place
        is_held = any(lease.place == place for lease in state.leases.get(fold(change.path), ()))
        return place.tree in checkouts.known and (not is_held or is_urgent(change.path))

    return grouped((change.by.place, change) for change in changes if is_due(change))


async def review_group(
    replica: Replica, checkouts: Checkouts, place: Place, changes: Sequence[Change]
) -> None:
    try:
        for start in range(0, len(changes), MAX_PATHS):
            findings = await _examine(checkouts, place, changes[start : start + MAX_PATHS])
            await replica.tell(Review(findings=findings))
    except GitFailed as error:
        log.info("cannot review the changes on %s: %s", place.branch, error)


def fingerprint(checkouts: Checkouts, place: Place, changes: Sequence[Change]) -> list[object]:
    """Cheap to take, and different whenever a review might find something new."""
    known, checkout = checkouts.known[place.tree], checkouts.of_tree(place.tree)
    # A task's tree is removed when its work lands, so the main line need not be watched for it.
    shared = () if checkout and task_files.is_tree(known.root) else _REF_FILES
    files = [f"{known.common_dir}/{ref}" for ref in (*shared, BRANCH_PREFIX + place.branch)]
    files += [f"{known.root}/{change.path}" for change in changes]
    if checkout:
        files += [f"{checkout.worktree.git_dir}/{name}" for name in _TREE_FILES]
    return [*map(stamp, files), *(change.at for change in changes)]


async def _examine(checkouts: Checkouts, place: Place, changes: Sequence[Change]) -> list[Finding]:
    known, checkout = checkouts.known[place.tree], checkouts.of_tree(place.tree)
    if checkout is None and not os.path.isdir(known.common_dir):
        # The whole clone is gone. What it had committed may have been pushed.
        return [_finding(change, "discarded") for change in changes if not change.commit]
    if checkout and checkout.worktree.is_mid_operation():
        return []  # the change may be set aside, or not yet replayed
    history = History(checkout.root if checkout else known.common_dir)
    branch = checkout.place().branch if checkout else None
    uncommitted = await history.uncommitted([x.path for x in changes]) if checkout else {}

    findings, rest = [], []
    for change in changes:
        if change.path in uncommitted and branch == place.branch:
            continue
        if change.path in uncommitted and branch and not change.commit:
            findings.append(_finding(change, "moved", branch=branch))  # it came along in a switch
        else:
            rest.append(change)
    if not rest:
        return findings

    if not place.branch.startswith(DETACHED):
        tip = await history.tip(BRANCH_PREFIX + place.branch)
    else:
        tip = await history.tip("HEAD") if branch == place.branch else ""
    inner = tuple(f"{name}/" for name in submodules(known.root))
    for change in rest:
        if change.path.startswith(inner):  # the log follows no submodule's branches
            findings.append(await _in_submodule(history, change))
        elif tip and await _survives(history, change, tip):
            findings.append(await _committed(history, change, tip))
        elif not await history.is_stashed(change.path, since=int(change.at.timestamp())):
            findings.append(await _gone_from_its_branch(history, change, branch))
    return findings


async def _in_submodule(history: History, change: Change) -> Finding:
    blobs = (await history.lately([change.path])).get(change.path, ())
    return _finding(change, "merged" if len(blobs) > 1 else "discarded")


async def _survives(history: History, change: Change, tip: str) -> bool:
    """Whether the file at `tip` differs from what the change was made on."""
    if change.base and await history.tip(f"{change.base}^{{commit}}"):
        return bool(await history.differing(f"{change.base}..{tip}", [change.path]))
    return bool(await history.last_commit_to(change.path, tip))


async def _gone_from_its_branch(history: History, change: Change, present: str | None) -> Finding:
    """It may live on in another: the branch was renamed, or the change was committed elsewhere."""
    commit = change.commit
    if not commit and change.base and present not in (None, change.by.place.branch):
        newest = await history.last_commit_to(change.path, f"{change.base}..HEAD")
        if newest and await history.commit_time(newest) >= int(change.at.timestamp()):
            commit = newest
    carriers = await history.branches_with(commit) if commit else []
    if set(carriers) & set(TRUNK_NAMES):
        return _finding(change, "merged")
    if present and commit and await history.head_contains(commit):
        return _finding(change, "moved", branch=present)
    if carriers:
        return _finding(change, "moved", branch=carriers[0])
    return _finding(change, "discarded")


async def _committed(history: History, change: Change, tip: str) -> Finding:
    for trunk in await history.trunks_for(change.by.place.branch):
        if await history.is_merged(change.path, tip, trunk):
            return _finding(change, "merged")
    return _finding(change, "committed", commit=await history.last_commit_to(change.path, tip))


def _finding(change: Change, fate: Fate, commit: str = "", branch: str = "") -> Finding:
    return Finding(change.path, change.by.place, change.at, fate, commit, branch)
