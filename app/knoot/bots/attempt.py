"""One attempt at a task: the agent's turns, the check after each, and what that comes to."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from knoot.api.bots import Assignment, Job, Result
from knoot.bots import results, verdicts
from knoot.bots.config import Bot
from knoot.bots.desks import Changes, Desk, InPlace, OwnTree, clone_of
from knoot.bots.prompts import Situation
from knoot.machine import task_files
from knoot.machine.home import Problem
from knoot.work import commands, sources


class Attempt:
    def __init__(self, bot: Bot, job: Job, task: Assignment, show: Callable[[str], None]) -> None:
        """It goes on from what an earlier host has kept of it. Raises Problem."""
        self._bot, self._job, self._task, self._show = bot, job, task, show
        kept = results.kept(bot.name, job.id)
        self.kept, self._has_answer = kept or results.Kept(job), kept is not None
        self._is_prepared = self._has_answer
        self._desk: Desk = (
            OwnTree(bot, job, task) if job.workspace else InPlace(bot, job, task, self.kept.stamps)
        )

    async def run(
        self,
        converse: Callable[[Situation], Awaitable[str]],
        report_answer: Callable[[], Awaitable[object]],
    ) -> Result:
        """Raises Problem, and whatever `converse` does."""
        kept, failure = self.kept, ""
        if not self._has_answer:
            await self._desk.prepare()
            self._is_prepared = True
            failure = await self._reproduce()
        while True:
            if not self._has_answer:
                kept.reply = await converse(await self._situation(failure))
                results.keep(self._bot.name, kept)
                await report_answer()
            verdict, changes = await self._judge()
            if isinstance(verdict, verdicts.Retry):
                self._show(f"Not done yet: {verdict.why}.")
                kept.tries, self._has_answer = kept.tries + 1, False
                failure = (commands.tail(self._log) or verdict.why) if verdict.is_check else ""
                continue
            kept.has_changed |= changes.is_new
            results.keep(self._bot.name, kept)
            work = replace(changes.work, check=verdict.check)
            return Result(verdict.outcome, kept.reply, verdict.why, await self._desk.hand_in(work))

    def note_written(self, paths: Iterable[str]) -> None:
        self._desk.note_written(paths)

    async def cut_short(self, why: str) -> Result:
        """What the agent has left is committed, and the next attempt here goes on from it."""
        outcome, why = verdicts.when_cut_short(why, was_refused=self.kept.was_refused)
        with suppress(Problem, OSError):
            if self._is_prepared:
                return Result(outcome, "", why, (await self._desk.collect()).work)
        return Result(outcome, "", why)

    @property
    def _log(self) -> Path:
        return task_files.output(self._task.name)

    @property
    def _may_check(self) -> bool:
        """A guest's work is run only if the owner has granted each guest that very command."""
        bot = self._bot
        return all(f"execute:{bot.check}" in bot.guests.get(x, ()) for x in self._job.guests)

    async def _judge(self) -> tuple[verdicts.Verdict | verdicts.Retry, Changes]:
        bot, changes = self._bot, await self._desk.collect()
        said = results.said(bot.name, self._job.id)
        facts = verdicts.Facts(
            said=said.outcome if said else "",
            is_changed=changes.is_new or self.kept.has_changed,
            guarded=changes.guarded,
            unresolved=changes.unresolved,
            doubts=changes.doubts,
            has_check=bool(bot.check),
            may_check=self._may_check,
            tries=self.kept.tries + 1,
            was_refused=self.kept.was_refused,
        )
        if verdict := verdicts.before_check(facts):
            return verdict, changes
        self._show("Running its check.")
        return verdicts.after_check(facts, (await self._desk.run(bot.check)).failure), changes

    async def _reproduce(self) -> str:
        """The output of the check that the merge queue sent it back for, as near as can be had."""
        if self._task.rejection != "check":
            return ""
        of_landing = commands.tail(self._log)  # if that was on this machine
        if of_landing or not (self._bot.check and self._may_check):
            return of_landing
        if (await self._desk.collect()).guarded:
            return ""
        has_failed = (await self._desk.run(self._bot.check)).failure
        return commands.tail(self._log) if has_failed else ""

    async def _situation(self, failure: str) -> Situation:
        clone, files = clone_of(self._bot), {}
        for source in self._task.sources:
            with suppress(Problem):
                files[source.task] = await sources.files_of(clone, source)
        return Situation(files, self._desk.conflicts, failure, self.kept.tries)
