"""What a host does for a bot besides turns: fetching for tasks, pushing, and submitting."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from knoot.api import bots as api
from knoot.api.work import Source
from knoot.bots import desks
from knoot.bots.config import Bot
from knoot.bots.turn import call_daemon
from knoot.machine import task_files
from knoot.machine.home import Problem
from knoot.work import commands
from knoot.work.trees import TaskTree

FIRST_RETRY_SECONDS = 1.0
LAST_RETRY_SECONDS = 20.0


class Errands:
    """Each is repeated, ever less often, for as long as the daemon lists it."""

    def __init__(self) -> None:
        self._running: dict[Hashable, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._one_at_a_time = asyncio.Lock()

    def follow(self, bot: Bot, status: api.BotStatus) -> None:
        wanted: dict[Hashable, Callable[[], Awaitable[None]]] = {
            **{
                (x, bot.in_place, bot.setup, bot.check): partial(_get_ready, bot, x)
                for x in status.needs
            },
            **{x: partial(self._hand_over, bot, x) for x in status.errands},
        }
        for key in self._running.keys() - wanted.keys():
            self._running[key][1].set()
        for key in [x for x in wanted if x not in self._running]:
            is_over = asyncio.Event()
            task = asyncio.create_task(self._repeat(key, wanted[key], is_over))
            self._running[key] = task, is_over

    def close(self) -> None:
        for task, _ in self._running.values():
            task.cancel()

    async def _repeat(
        self, key: Hashable, errand: Callable[[], Awaitable[None]], is_over: asyncio.Event
    ) -> None:
        """One that is under way is never cut short."""
        pause = FIRST_RETRY_SECONDS
        while not is_over.is_set():
            with suppress(Problem, OSError):
                await errand()
            with suppress(TimeoutError):
                await asyncio.wait_for(is_over.wait(), pause)
            pause = min(2 * pause, LAST_RETRY_SECONDS)
        del self._running[key]

    async def _hand_over(self, bot: Bot, errand: api.Errand) -> None:
        async with self._one_at_a_time:
            tree, work = TaskTree(desks.clone_of(bot), errand.name, errand.task), errand.work
            if not (tree.head and await tree.origin.contains(tree.head, work.commit)):
                return  # it is not this tree's, whatever the log says
            if not errand.is_done and await tree.secrets(work.commit):
                return  # until a person has accepted it
            problem = await tree.push(work.commit) if bot.pushes and not work.is_pushed else ""
            work = replace(work, is_pushed=work.is_pushed or (bot.pushes and not problem))
            if errand.submits and not (problem and await tree.origin.remote()):
                problem = await _submit(bot, errand, tree)
                work = replace(work, submission="failed" if problem else "made")
            await call_daemon(api.ReportErrand(bot.name, errand.task, work, problem))


async def _get_ready(bot: Bot, needed: tuple[Source, ...]) -> None:
    await call_daemon(api.ReportReadiness(bot.name, needed, await desks.obstacle(bot, needed)))


async def _submit(bot: Bot, errand: api.Errand, tree: TaskTree) -> str:
    """Once for a branch: later work on it is only pushed. Returns why it failed, if it did."""
    if tree.record.is_submitted:
        return ""
    given, log = (
        desks.variables(tree.origin, errand.task, errand.title, tree.branch),
        task_files.output(errand.name),
    )
    inner = os.path.relpath(os.path.realpath(bot.workspace), tree.origin.root)
    async with tree.making_by_products():
        ended = await commands.run(
            bot.submit, f"{tree.folder}/{inner}", log, bot.check_seconds, given
        )
        tree.record.is_submitted = not ended.failure
    return ended.failure and f"its submit command failed ({ended.failure})"
