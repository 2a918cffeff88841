"""What a session or a person has done for a task, and what their checkout lacks for one."""

import os
import time
from collections.abc import Iterable

from msgspec.structs import replace

from knoot.core.teamwork_state import Task, Work
from knoot.core.text import listing, word
from knoot.daemon.tasks.sources import name_of
from knoot.daemon.workspace.sites import Site
from knoot.machine.home import Problem
from knoot.work import in_place, sources
from knoot.work.clone import Clone
from knoot.work.trees import TaskTree

EARLIER_SECONDS = 600  # for one who commits first, and claims the task after
SLACK_SECONDS = 0.05  # the date of a file lags behind the clock


async def work_of(site: Site, task: Task, holder: str, summary: str) -> Work:
    """Raises Problem."""
    clone, now = Clone(site.checkout.root), site.replica.now()
    began = time.time() - (now - (task.granted or now)).total_seconds()  # by this machine's clock
    paths = [path for path in await clone.dirty() if _is_theirs(site, path, holder, began)]
    work = await in_place.placed(clone, Work(summary=summary), site.place.tree, paths)
    if work.is_unlanded and not paths:
        made = int(await clone.git("log", "-1", "--no-show-signature", "--format=%ct", work.commit))
        if made < began - EARLIER_SECONDS:  # what the branch has is some other work in progress
            return Work(summary=summary)
    return work


async def mended(site: Site, task: Task, work: Work) -> Work | None:
    """With what has since been committed on its branch here, if anything has. Raises Problem."""
    tree = TaskTree(clone := Clone(site.checkout.root), name_of(site, task), task.id)
    if not (task.status == "review" or task.awaits_landing) or work.uncommitted:
        return None
    branch = work.branch or tree.branch
    if branch == tree.branch and (edited := await tree.edited()):
        files = listing([*map(word, edited)], 5)
        raise Problem(f"{files} has changed in {tree.folder}", "Commit or discard that first.")
    tip = await sources.moved_on(clone, branch, work.commit)
    if tip and (work.commit or await clone.has_own_commits(tip, tree.bases(clone.main()))):
        return replace(work, branch=branch, commit=tip, check="", is_pushed=False)
    return None


async def absent(site: Site, wanted: Iterable[Task]) -> dict[str, str]:
    """By task: the branch of each whose work the checkout lacks. Empty for the main line."""
    clone = Clone(site.checkout.root)
    head, works = clone.worktree.head_commit(), [(x.id, x.work) for x in wanted]
    return {
        task: work.branch if work.is_unlanded else ""
        for task, work in works
        if work and work.commit and not await sources.is_in(clone, head, work)
    }


def _is_theirs(site: Site, path: str, holder: str, began: float) -> bool:
    """By the log if it knows, and else if the file has changed since they took the task."""
    real = f"{site.checkout.root}/{path}"
    if owners := site.owners_in_tree(site.checkout.name_of(real)):
        return any(owner.party.session == holder for owner in owners)
    while not os.path.lexists(real):  # removing a file changes its folder
        real = os.path.dirname(real)
    return os.lstat(real).st_ctime >= began - SLACK_SECONDS
