"""One bot and the board: which tasks it can start, what each gives it, and what is left to do."""

import os

from msgspec import Struct

from knoot.api.bots import Assignment, Errand, Job
from knoot.api.work import Source
from knoot.bots.config import Bot
from knoot.core.state import Session
from knoot.core.teamwork_state import Task
from knoot.daemon.tasks import sources
from knoot.daemon.trust.verifier import Verifier, keys_behind
from knoot.daemon.workspace.sites import Site
from knoot.machine import task_files

Sources = tuple[Source, ...]


class Readiness(Struct):
    """The host has git's network and the bot's settings, so it says whether a task can start."""

    obstacles: dict[Sources, str] = {}  # empty if it can
    wanted: dict[Sources, list[str]] = {}  # with the tasks that wait to hear

    def choose(self, candidates: dict[str, Sources]) -> str:
        """The first task that can start, unless the host has yet to say of one before it."""
        self.wanted = {}
        self.obstacles = {x: self.obstacles[x] for x in candidates.values() if x in self.obstacles}
        for task, needed in candidates.items():
            if not needed or self.obstacles.get(needed) == "":
                return task
            self.wanted.setdefault(needed, []).append(task)
            if needed not in self.obstacles:
                break
        return ""


def needs(task: Task, site: Site, verifier: Verifier) -> Sources:
    """The commits that its tree on this machine does not have of itself."""
    own = task_files.branch(sources.name_of(site, task)) if task.work else ""
    behind = (x for x in sources.behind(task, verifier) if x.work and x.work.commit)
    return tuple(sources.of(x, verifier) for x in behind if x.work and x.work.branch != own)


def assign(job: Job, task: Task, bot: Bot, site: Site, verifier: Verifier) -> None:
    """Fill the job in, once its keys are known."""
    name, behind = sources.name_of(site, task), sources.behind(task, verifier)
    repo, feedback = site.replica.repo, task.feedback
    is_heard = feedback and keys_behind(feedback.proofs, feedback.text, repo) <= {*job.keys}
    others = (x for x in behind if x.work and x.work.is_unlanded and verifier.standing(x) != "own")
    proofs = (proof for x in others for proof in verifier.signed_work(x))
    job.task = Assignment(
        grant=task.grant,
        title=task.title,
        name=name,
        tree=site.place.tree,
        sources=tuple(sources.of(x, verifier) for x in behind),
        builders=sorted({key for proof in proofs for key in (proof.signer, *proof.chain)}),
        rejection=task.work.rejection if task.work else "",
        feedback=feedback.text if feedback and is_heard else "",
    )
    if not bot.in_place:
        inner = os.path.relpath(os.path.realpath(bot.workspace), site.checkout.root)
        job.workspace = os.path.normpath(task_files.tree(name) / inner)


def landed(bot: Bot, me: Session, site: Site, verifier: Verifier) -> list[Sources]:
    """Its tasks that have landed and still have a tree, which goes once this clone can see that."""
    names = task_files.names() if bot.pushes else ()
    tasks = site.replica.state.teamwork.tasks.values() if names else ()
    own = (x for x in tasks if x.status == "landed" and x.last == me.handle)
    return [(sources.of(x, verifier),) for x in own if sources.name_of(site, x) in names]


def errands(bot: Bot, me: Session, site: Site, verifier: Verifier) -> list[Errand]:
    """A submit command runs in the task's tree, so it waits until the work is the owner's."""
    found = []
    for task in site.replica.state.teamwork.tasks.values() if bot.pushes or bot.submit else ():
        work = task.work
        if not (work and work.is_unlanded and task.status in ("done", "review")):
            continue
        name = sources.name_of(site, task)
        if task.last != me.handle or work.branch != task_files.branch(name):
            continue
        is_due = bool(bot.submit) and (task.status, work.submission) == ("done", "due")
        submits = is_due and verifier.standing(task) == "own" and not verifier.why_not_task(task)
        if submits or (bot.pushes and not work.is_pushed):
            found.append(Errand(task.id, task.title, name, work, task.is_done, submits))
    return found
