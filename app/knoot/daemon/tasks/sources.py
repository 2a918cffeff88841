"""A task's work as this machine passes it on: with its standing, and only signed words."""

import re

from knoot.api.work import Source
from knoot.core.teamwork import dependencies
from knoot.core.teamwork_state import Task, Work
from knoot.daemon.trust.verifier import Verifier
from knoot.daemon.workspace.sites import Site
from knoot.machine import task_files


def stem_of(site: Site, task: Task) -> str:
    """Of the names of its trees. Each clone has its own, so no push ever has to force."""
    replica, clone = site.replica, site.checkout.worktree.common_dir
    return task_files.name(task.id, replica.repo, replica.epoch, replica.identity.device, clone)


def name_of(site: Site, task: Task) -> str:
    """Of its present tree and branch. To go on from another's result takes a new one, or an
    attempt that did not count would come along.
    """
    stem, work = stem_of(site, task), task.work
    if not (work and work.branch):
        return stem
    name = work.branch.removeprefix(task_files.BRANCH_FOLDER)
    return name if re.fullmatch(rf"{stem}(-\d+)?", name) else f"{stem}-{work.grant}"


def of(task: Task, verifier: Verifier) -> Source:
    work, standing = task.work or Work(), verifier.standing(task)
    has_person = any(x.is_person and x.deed == "done" for x in verifier.signed_work(task))
    return Source(
        task=task.id,
        branch=work.branch,
        commit=work.commit,
        landed=work.landed,
        standing=standing,
        is_reviewed=has_person and standing == "own",
        is_pushed=work.is_pushed,
        title=task.title * (not verifier.why_not_task(task)),
        summary=work.summary * verifier.hears(work.proofs[:1], work.text),
    )


def behind(task: Task, verifier: Verifier) -> list[Task]:
    """Those whose work it starts from. After an attempt that was sent back, it is one of them."""
    earlier = list(dependencies.predecessors(verifier.replica.state, task))
    return [*earlier, task] if task.work else earlier
