"""A task's work as this machine passes it on: with its standing, and only signed words."""

from knoot.api.work import Source
from knoot.core.teamwork import dependencies
from knoot.core.teamwork_state import Task, Work
from knoot.daemon.trust.verifier import Verifier
from knoot.daemon.workspace.sites import Site
from knoot.machine import task_files


def name_of(site: Site, task: str) -> str:
    """Of its tree and its branch. Each clone has its own, so no push ever has to force."""
    replica, clone = site.replica, site.checkout.worktree.common_dir
    return task_files.name(task, replica.repo, replica.epoch, replica.identity.device, clone)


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
