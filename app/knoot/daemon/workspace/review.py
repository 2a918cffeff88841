"""Finding out which of this machine's changes have been committed, merged or discarded."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence

from knoot.core.commands import Fate, Finding, Review
from knoot.core.grouping import grouped
from knoot.core.state import Change, Place, State, Version, fold
from knoot.daemon.sync.replica import Replica
from knoot.daemon.workspace.checkouts import DETACHED, Checkouts
from knoot.daemon.workspace.reflog import Reflog
from knoot.daemon.workspace.sites import Site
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


async def review_now(site: Site, is_wanted: Callable[[str], bool]) -> None:
    """The changes to some files, even if they are still being worked on."""
    await site.replica.settle()  # a finding names a change by the time that the relay gave it
    replica, checkouts, state = site.replica, site.checkouts, site.replica.state
    changes = [x for on_path in state.changes.values() for x in on_path if is_wanted(x.path)]
    for place, group in reviewable(state, checkouts, changes, is_wanted).items():
        await review_group(replica, checkouts, place, group)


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
    reflog = Reflog(checkout.root) if checkout else None
    for change in rest:
        if change.path.startswith(inner):  # the log follows no submodule's branches
            findings.append(await _in_submodule(history, change))
            continue
        kept = await _newest_kept(history, reflog, change, tip) if tip else None
        if kept == change.latest:
            findings.append(await _committed(history, change, tip))
        elif not await history.is_stashed(change.path, since=_second_of(change)):
            finding = await _gone_from_its_branch(history, change, branch)
            if kept and finding.fate == "discarded":
                finding.back_to = kept.at
                finding.commit = await history.last_commit_to(change.path, tip)
            findings.append(finding)
    return findings


async def _in_submodule(history: History, change: Change) -> Finding:
    blobs = (await history.lately([change.path])).get(change.path, ())
    return _finding(change, "merged" if len(blobs) > 1 else "discarded")


async def _newest_kept(
    history: History, reflog: Reflog | None, change: Change, tip: str
) -> Version | None:
    """Of a change's writes, the last that a commit at `tip` holds."""
    path = change.path
    if not await _differs(history, path, change.base, tip):
        return None
    for version in [change.latest, *reversed(change.earlier)]:
        base = version.base
        if base != change.base and not await _differs(history, path, base, tip):
            continue
        if change.earlier and not await _is_ahead(history, path, base, tip):
            continue
        # The file may differ only by someone else's commit, which was pulled after the discarding.
        if change.commit or reflog is None or await reflog.may_have_committed(path, since=base):
            return version
    return None


async def _differs(history: History, path: str, base: str, tip: str) -> bool:
    if await _is_known(history, base):
        return bool(await history.differing(f"{base}..{tip}", [path]))
    return bool(await history.last_commit_to(path, tip))


async def _is_ahead(history: History, path: str, base: str, tip: str) -> bool:
    """Not so if the file differs only because the branch was reset to before `base`."""
    revisions = f"{base}..{tip}" if await _is_known(history, base) else tip
    return bool(await history.last_commit_to(path, revisions))


async def _is_known(history: History, commit: str) -> bool:
    return bool(commit and await history.tip(f"{commit}^{{commit}}"))


async def _gone_from_its_branch(history: History, change: Change, present: str | None) -> Finding:
    """It may live on in another: the branch was renamed, or the change was committed elsewhere."""
    commit, base = change.commit, change.latest.base
    if not commit and base and present not in (None, change.by.place.branch):
        newest = await history.last_commit_to(change.path, f"{base}..HEAD")
        if newest and await history.commit_time(newest) >= _second_of(change):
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


def _second_of(change: Change) -> int:
    return int((change.made or change.at).timestamp())


def _finding(change: Change, fate: Fate, commit: str = "", branch: str = "") -> Finding:
    return Finding(change.path, change.by.place, change.at, fate, commit, branch)
