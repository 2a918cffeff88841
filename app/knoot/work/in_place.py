"""Work that is done in someone's own checkout, where knoot commits nothing."""

import os
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from knoot.core.teamwork_state import MAX_UNCOMMITTED, Work
from knoot.foresight.objects import name_of
from knoot.git.worktree import BRANCH_PREFIX
from knoot.machine.home import Problem
from knoot.work.clone import Clone

MAX_STASHES = 10


async def placed(clone: Clone, work: Work, tree: str, uncommitted: Iterable[str] = ()) -> Work:
    """With the branch and the commit that the checkout is on. `tree` is its id."""
    branch, commit, landed = clone.worktree.branch() or "", clone.worktree.head_commit(), ""
    with suppress(Problem):  # there is no commit yet
        landed = commit if await clone.tip_with(clone.main(), commit) else ""
    paths = tuple(map(_in_log, uncommitted))[:MAX_UNCOMMITTED]
    work = replace(work, branch=_in_log(branch)[:256], commit=commit, landed=landed)
    return replace(work, uncommitted=paths, tree=tree if paths else "")


async def committed(clone: Clone, work: Work, *, is_its_tree: bool) -> Work | None:
    """The work, once what was uncommitted is in a commit. If its tree has gone, by its branch.

    Some of it has to be: work that was stashed or thrown away unlocks nothing.
    """
    branch, tip, wanted = (
        clone.worktree.branch() or "",
        clone.worktree.head_commit(),
        {*work.uncommitted},
    )
    if not is_its_tree:
        branch, tip = work.branch, clone.refs().refs.get(BRANCH_PREFIX + work.branch, "")
        tip = tip or await clone.newest(clone.main())
    if tip == work.commit:
        return None
    listing = ("diff", "--no-renames", work.commit) if work.commit else ("ls-tree", "-r")
    changed = await clone.git(listing[0], "--name-only", "-z", *listing[1:], tip)
    found = wanted.intersection(map(_in_log, changed.split("\0")))
    dirty = wanted.intersection(map(_in_log, await clone.dirty() if is_its_tree else ()))
    if not found or dirty - found or wanted & await _stashed(clone, work.commit, tip):
        return None
    landed = tip if await clone.tip_with(clone.main(), tip) else ""
    work = replace(work, uncommitted=(), tree="", proofs=())
    return replace(work, branch=_in_log(branch)[:256], commit=tip, landed=landed)


async def _stashed(clone: Clone, since: str, tip: str) -> set[str]:
    """The files that were stashed from that commit on, and are not so in `tip`."""
    found: set[str] = set()
    for stash in clone.refs().stashes[:MAX_STASHES]:
        if await clone.contains(stash, since):
            found |= {*await clone.changed(f"{stash}^", stash)} & {*await clone.changed(stash, tip)}
            untracked = (await clone.run("ls-tree", "-r", "-z", "--name-only", f"{stash}^3"))[1]
            if untracked:
                found |= {*untracked.split("\0")} & {*await clone.changed(f"{stash}^3", tip)}
    return {*map(_in_log, found)}


def _in_log(name: str) -> str:
    return name_of(os.fsencode(name)).rstrip("/")
