"""Work that is done in someone's own checkout, where knoot commits nothing."""

import os
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from knoot.core.state import nfc
from knoot.core.teamwork_state import MAX_UNCOMMITTED, Work
from knoot.machine.home import Problem
from knoot.work.clone import Clone


async def placed(clone: Clone, work: Work, tree: str, uncommitted: Iterable[str] = ()) -> Work:
    """With the branch and the commit that the checkout is on. `tree` is its id."""
    branch, commit, landed = clone.worktree.branch() or "", clone.worktree.head_commit(), ""
    with suppress(Problem):  # there is no commit yet
        landed = commit if await clone.tip_with(clone.main(), commit) else ""
    paths = tuple(map(_in_log, uncommitted))[:MAX_UNCOMMITTED]
    work = replace(work, branch=_in_log(branch)[:256], commit=commit, landed=landed)
    return replace(work, uncommitted=paths, tree=tree if paths else "")


async def is_committed(clone: Clone, work: Work) -> bool:
    """Some of it has to be in a commit: work that was stashed or thrown away unlocks nothing."""
    if work.commit:
        since = await clone.changed(work.commit, "HEAD")
    else:
        since = (await clone.git("ls-files", "-z")).split("\0")
    committed = {*map(_in_log, since)} & {*work.uncommitted}
    dirty = {*map(_in_log, await clone.dirty())} & {*work.uncommitted}
    return bool(committed) and dirty <= committed


def _in_log(name: str) -> str:
    return nfc(os.fsencode(name).decode(errors="backslashreplace")).rstrip("/")
