"""`knoot bot run`: keeps bots present, and runs the turns that the daemon hands out."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import msgspec

from knoot.bots import config, line
from knoot.bots.agent import Agent, log_path
from knoot.bots.config import Bot
from knoot.bots.protocol import Approval, Attending, BotStatus, Job, Orders
from knoot.bots.turn import Failed, Stale, Turn
from knoot.core.text import clip, one_line
from knoot.git.files import Watched
from knoot.machine.home import Problem, home

RETRY_SECONDS = 0.5
REPORT_TRIES = 20


class Display(Protocol):
    def changed(self, runner: "Runner") -> None: ...
    def line(self, runner: "Runner", text: str) -> None: ...
    def approval_wanted(self, runner: "Runner", approval: Approval) -> None: ...


class Runner:
    """One bot. It is idle until its first turn, unless it was started as active."""

    def __init__(self, bot: Bot, display: Display, *, is_active: bool) -> None:
        self.bot, self._display = bot, display
        self.is_active = self._stays_active = is_active
        self.status = "connecting"
        self.is_asking = False
        self.job: Job | None = None
        self.approvals: dict[str, tuple[Approval, asyncio.Future[bool]]] = {}
        self._last_job = ""
        self._agent: Agent | None = None
        self._work: asyncio.Task[None] | None = None
        self._turn: asyncio.Task[str] | None = None

    def follow(self, status: BotStatus) -> None:
        self.is_asking, job = status.is_asking, status.job
        if self.job and (job is None or job.id != self.job.id or status.is_withdrawn):
            self.interrupt()
        if job and job.id != self._last_job:
            self._last_job, self.job = job.id, job
            self._work = asyncio.create_task(self._take(job, self._work))
        elif self.job is None:
            self._set_status(f"skipped: {status.problem}" if status.problem else self._at_rest)

    def interrupt(self) -> None:
        if self._turn:
            self._turn.cancel()

    def stop_turn(self) -> None:
        """As its owner, through the log, so that the job goes to no other bot."""
        if job := self.job:
            self._stopping = asyncio.create_task(Turn(self, job).report("stop"))
            self._stopping.add_done_callback(lambda task: task.cancelled() or task.exception())

    def show(self, text: str) -> None:
        self._display.line(self, text)

    def answer(self, approval_id: str, is_allowed: bool) -> None:
        if (pending := self.approvals.get(approval_id)) and not pending[1].done():
            pending[1].set_result(is_allowed)

    async def approval(self, approval: Approval) -> bool:
        verdict: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self.approvals[approval.id] = approval, verdict
        self._set_status("waiting for approval")
        self._display.approval_wanted(self, approval)
        try:
            return await asyncio.wait_for(verdict, self.bot.approval_seconds)
        except TimeoutError:
            self.show("Nobody answered in time, so that is denied.")
            return False
        finally:
            del self.approvals[approval.id]
            self._set_status("working" if self.job else self._at_rest)

    async def close(self) -> None:
        if self._work:
            self._work.cancel()
            await asyncio.wait([self._work])
        await self._stop_agent()

    @property
    def _at_rest(self) -> str:
        return "listening" if self.is_active else "idle"

    async def _take(self, job: Job, before: asyncio.Task[None] | None) -> None:
        if before:
            before.cancel()
            await asyncio.wait([before])
        self.is_active = True
        self._set_status("working")
        self.show(f"{job.sender} in {job.thread or 'the board'}: {clip(one_line(job.text), 300)}")
        action, text = await self._outcome(job)
        self.show(text if action == "done" else f"The turn ended: {text}.")
        if action != "done":
            await self._stop_agent()
        for _ in range(REPORT_TRIES):  # a new daemon first has to hear that we are running it
            with suppress(OSError, Problem):
                await Turn(self, job).report(action, text=text)
                break
            await asyncio.sleep(RETRY_SECONDS)
        if self.job is job:
            self.job = None
            self._set_status(self._at_rest)
        await asyncio.sleep(self.bot.quiet_seconds)
        await self._stop_agent()
        self.is_active = self._stays_active
        self._set_status(self._at_rest)

    async def _outcome(self, job: Job) -> tuple[str, str]:
        self._turn = running = asyncio.create_task(self._run(job))
        try:
            await asyncio.wait([running])
            return (
                ("failed", "it was stopped") if running.cancelled() else ("done", running.result())
            )
        except Failed as failure:
            return "failed", str(failure)
        except Exception as error:  # whatever an agent does, the host goes on
            self.show(f"{error!r}. Its own log is {log_path(self.bot)}.")
            return "failed", "its agent crashed" if isinstance(
                error, OSError
            ) else "its agent reported an error"
        finally:
            if running.cancel():  # the host is closing, or has another job for it
                await self._stop_agent()

    async def _run(self, job: Job) -> str:
        resumes = True
        while True:  # ends at the latest with a new agent and no bookmark, which cannot be stale
            try:
                return await Turn(self, job, resumes=resumes).run(await self._ready_agent())
            except Stale as stale:
                resumes = stale.resumes
                await self._stop_agent()

    async def _ready_agent(self) -> Agent:
        if self._agent is None or not self._agent.serves(self.bot):
            await self._stop_agent()
            self._agent = await Agent.start(self.bot)
        return self._agent

    async def _stop_agent(self) -> None:
        agent, self._agent = self._agent, None
        if agent:
            await asyncio.shield(agent.stop())

    def _set_status(self, status: str) -> None:
        if status != self.status:
            self.status = status
            self._display.changed(self)


class Host:
    def __init__(self, active: Sequence[Bot], idle: Sequence[Bot], display: Display) -> None:
        self.runners = {x.name: Runner(x, display, is_active=x in active) for x in [*active, *idle]}
        self._id = os.urandom(6).hex()
        self._settings = Watched(config.load, str(home() / config.FILE_NAME))

    async def run(self) -> None:
        """Until it is cancelled. Raises Problem if there is no bot that it can run."""
        holding = asyncio.create_task(self._hold_line())
        try:
            orders = await self._attend(-1)
            if all(status.problem for status in orders.bots.values()):
                raise Problem("No bot can run. Mend what is said of each, then try again.")
            while True:
                try:
                    orders = await self._attend(orders.version)
                except (OSError, Problem):
                    orders.version = -1
                    for runner in self.runners.values():
                        if runner.job and runner.job.guests:  # nothing enforces its rights now
                            runner.interrupt()
                    await asyncio.sleep(RETRY_SECONDS)
        finally:
            await asyncio.gather(*(runner.close() for runner in self.runners.values()))
            holding.cancel()

    async def _hold_line(self) -> None:
        while True:
            with suppress(OSError, Problem):
                await line.ask("bot_line", self._id)
            await asyncio.sleep(RETRY_SECONDS)

    async def _attend(self, seen: int) -> Orders:
        settings, runners = self._settings.get(), self.runners.values()
        for runner in runners:
            runner.bot = settings.get(runner.bot.name, runner.bot)
        attending = Attending(
            self._id,
            [runner.bot for runner in runners if runner.bot.name in settings],
            {runner.bot.name: runner.job for runner in runners if runner.job},
            [approval for runner in runners for approval, _ in runner.approvals.values()],
            seen,
        )
        orders = msgspec.convert(await line.ask("bot_attend", attending), Orders)
        for name, runner in self.runners.items():
            runner.bot = self._settings.get().get(name, runner.bot)
            runner.follow(orders.bots.get(name) or BotStatus(problem="it has been removed."))
            for approval_id, is_allowed in orders.verdicts.items():
                runner.answer(approval_id, is_allowed)
        return orders
