"""Where a bot does a task: in a tree of its own, or in place."""

import os
from collections.abc import Iterable, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from knoot.api.bots import Assignment, Job
from knoot.api.work import Source
from knoot.bots.config import Bot
from knoot.core.teamwork_state import Work
from knoot.core.text import listing, word
from knoot.git.files import is_within
from knoot.git.worktree import find_root
from knoot.machine import task_files
from knoot.machine.home import Problem
from knoot.work import commands, guarded, in_place, sources
from knoot.work.clone import Clone
from knoot.work.trees import TaskTree, stamp


class Changes(Struct, frozen=True):
    work: Work
    is_new: bool  # this attempt has changed something
    guarded: list[str] = []
    unresolved: list[str] = []  # files that still have the markers of a conflict
    doubts: list[str] = []  # whatever else a person has to look at


class Desk(Protocol):
    """Each method may raise Problem or OSError."""

    @property
    def conflicts(self) -> list[str]: ...

    async def prepare(self) -> None: ...

    def note_written(self, paths: Iterable[str]) -> None:
        """By the agent's own tools."""

    async def collect(self) -> Changes: ...

    async def run(self, command: str) -> commands.Ended:
        """One of its owner's. What that leaves behind is no work of the bot's."""

    async def hand_in(self, work: Work) -> Work:
        """The attempt has come to a result."""


def clone_of(bot: Bot) -> Clone:
    """Raises Problem."""
    if root := find_root(os.path.realpath(bot.workspace)):
        return Clone(root)
    raise Problem("its workspace is not in a repository")


def variables(clone: Clone, task: str, title: str, branch: str) -> dict[str, str]:
    """For its owner's commands."""
    of_task = {"KNOOT_TASK": task, "KNOOT_TASK_TITLE": title, "KNOOT_TASK_BRANCH": branch}
    return of_task | {"KNOOT_CHECKOUT": clone.root}


async def obstacle(bot: Bot, needed: Sequence[Source]) -> str:
    """Why it cannot start from that work. Empty if it can."""
    try:
        if bot.in_place:
            await sources.check_present(clone_of(bot), needed)
        else:
            await sources.check_usable(
                clone_of(bot), needed, runs_code=bool(bot.setup or bot.check)
            )
    except (Problem, OSError) as problem:
        return str(problem)
    return ""


class OwnTree:
    def __init__(self, bot: Bot, job: Job, task: Assignment) -> None:
        self._bot, self._job, self._task = bot, job, task
        self._tree = TaskTree(clone_of(bot), task.name, job.about)
        self._paths: list[str] = []  # that its branch changes
        self._secrets: list[str] = []

    @property
    def conflicts(self) -> list[str]:
        return self._tree.record.conflicts

    async def prepare(self) -> None:
        bot, tree = self._bot, self._tree
        if bot.pushes:
            await sources.refresh(tree.origin)
        await tree.prepare([x for x in self._task.sources if x.branch != tree.branch], bot.name)
        os.makedirs(self._job.workspace, exist_ok=True)
        if tree.record.stage != "set up":
            if bot.setup and (failure := (await self.run(bot.setup)).failure):
                raise Problem(f"its setup failed ({failure})")
            tree.record.stage = "set up"
            tree.save()

    def note_written(self, paths: Iterable[str]) -> None:
        real = (os.path.realpath(os.path.join(self._job.workspace, path)) for path in paths)
        inside = (path for path in real if is_within(path, self._tree.folder))
        self._tree.record.written |= {os.path.relpath(x, self._tree.folder) for x in inside}

    async def collect(self) -> Changes:
        bot, job, tree = self._bot, self._job, self._tree
        message = f"{self._task.title}\n\nTask {job.about}, by the bot {bot.name}."
        doubts = await tree.collect(message, bot.name)
        clone, head, record = tree.origin, tree.head, tree.record
        main = await clone.newest(clone.main())
        has_work = await clone.has_own_commits(head, [main, *record.bases])
        is_earlier = any(x.task == job.about and x.commit for x in self._task.sources)
        work = Work(branch=tree.branch, commit=head) if has_work or is_earlier else Work()
        is_new = bool(record.start and await clone.changed(record.start, head))
        self._paths = paths = await clone.changed(f"{main}...{head}")
        self._secrets = await tree.secrets(head)
        if self._secrets:
            doubts.append(
                f"it committed {listing([*map(word, self._secrets)], 5)}, which may hold a secret"
            )
        kept = await guarded.among(clone, paths, main, head, bot.setup, bot.check, bot.submit)
        for source in (x for x in self._task.sources if kept and x.is_reviewed and x.commit):
            if await clone.has(source.commit):
                kept = [x for x in await clone.changed(source.commit, head) if x in kept]
        return Changes(work, is_new, kept, tree.unresolved(), doubts)

    async def run(self, command: str) -> commands.Ended:
        job, task, tree = self._job, self._task, self._tree
        given = variables(tree.origin, job.about, task.title, tree.branch)
        async with tree.making_by_products():
            log = task_files.output(task.name)
            return await commands.run(command, job.workspace, log, self._bot.check_seconds, given)

    async def hand_in(self, work: Work) -> Work:
        """A push that fails is left to `errands`."""
        bot, tree = self._bot, self._tree
        # What a check has mended in the bot's files, as a formatter does, is why it passed.
        if mended := tree.record.by_products.keys() & {*self._paths} if work.check else ():
            tree.record.by_products = {
                x: y for x, y in tree.record.by_products.items() if x not in mended
            }
            await tree.collect(f"Keep what the check changed in task {self._job.about}", bot.name)
            work = replace(work, commit=work.commit and tree.head)
        tree.close_attempt()
        work = replace(work, submission="due") if work.commit and bot.submit else work
        if work.commit and bot.pushes and not self._secrets:
            work = replace(work, is_pushed=not await tree.push(work.commit))
        return work


class InPlace:
    """What has changed is told by the dates of files, and so takes in what others did meanwhile."""

    def __init__(self, bot: Bot, job: Job, task: Assignment, before: dict[str, str]) -> None:
        """`before` is filled in by `prepare`, and kept by the caller."""
        self._bot, self._job, self._task, self._before = bot, job, task, before
        self._clone = clone_of(bot)
        self.conflicts: list[str] = []

    async def prepare(self) -> None:
        self._before |= await self._stamps() | {"": self._clone.worktree.head_commit()}

    def note_written(self, paths: Iterable[str]) -> None:
        """An ignored file stays where it is wanted."""

    async def collect(self) -> Changes:
        clone, start = self._clone, self._before.get("", "")
        left = [path for path, x in (await self._stamps()).items() if self._before.get(path) != x]
        head = clone.worktree.head_commit()
        paths = [*left, *(await clone.changed(start, head) if start and start != head else ())]
        kept = await guarded.among(clone, paths, start, "", self._bot.check)
        work = await in_place.placed(clone, Work(), self._task.tree, left) if paths else Work()
        return Changes(work, bool(paths), kept)

    async def run(self, command: str) -> commands.Ended:
        bot, task, before = self._bot, self._task, await self._stamps()
        given = variables(
            self._clone, self._job.about, task.title, self._clone.worktree.branch() or ""
        )
        log = task_files.output(task.name)
        ended = await commands.run(command, bot.workspace, log, bot.check_seconds, given)
        self._before |= {x: y for x, y in (await self._stamps()).items() if x not in before}
        return ended

    async def hand_in(self, work: Work) -> Work:
        return work

    async def _stamps(self) -> dict[str, str]:
        return {path: stamp(f"{self._clone.root}/{path}") for path in await self._clone.dirty()}
