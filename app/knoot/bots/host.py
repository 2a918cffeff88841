"""`knoot bot run`: keeps bots present, and runs the turns that the daemon hands out."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, Protocol

from knoot.api import bots as api
from knoot.api.bots import Approval, BotStatus, Job, Result
from knoot.api.client import Unavailable
from knoot.bots import config, results
from knoot.bots.agent import Agent, load_protocol, log_path
from knoot.bots.attempt import Attempt
from knoot.bots.config import Bot
from knoot.bots.errands import Errands
from knoot.bots.prompts import Situation
from knoot.bots.turn import Failed, Stale, Turn, call_daemon
from knoot.core.text import clip, one_line
from knoot.git.files import Watched
from knoot.machine.home import Problem, home

RETRY_SECONDS = 0.25

State = Literal["connecting", "idle", "listening", "working", "waiting for approval", "skipped"]


class Display(Protocol):
    def changed(self, runner: "Runner") -> None: ...
    def line(self, runner: "Runner", text: str) -> None: ...
    def approval_wanted(self, runner: "Runner", approval: Approval) -> None: ...


class Runner:
    """One bot. It is idle until its first turn, unless it was started as active."""

    def __init__(self, bot: Bot, display: Display, *, is_active: bool) -> None:
        self.bot, self._display = bot, display
        self.is_active = self._stays_active = is_active
        self.state: State = "connecting"
        self._error = ""  # for which it is skipped
        self.is_asking = False
        self.job: Job | None = None
        self.approvals: dict[str, tuple[Approval, asyncio.Future[bool]]] = {}
        self._last_job = ""
        self._report: api.FinishTurn | None = None  # of that job
        self._attempt: Attempt | None = None
        self._errands = Errands()
        self._agent: Agent | None = None
        self._work: asyncio.Task[None] | None = None
        self._turn: asyncio.Task[Result] | None = None

    @property
    def status(self) -> str:
        return f"{self.state}: {self._error}" if self._error else self.state

    def follow(self, status: BotStatus) -> None:
        self.is_asking, job = status.is_asking, status.job
        self._errands.follow(self.bot, status)
        if self.job and (job is None or job.id != self.job.id or status.is_withdrawn):
            self.interrupt()
        if job and job.id != self._last_job:
            self._last_job, self.job = job.id, job
            self._work = asyncio.create_task(self._take(job, self._work))
        elif self.job is None:
            if job and self._report:  # a new daemon has heard of the job, but not of its end
                self._send(self._report)
            # Until the log has it, a message that names it is refused.
            resting = self._at_rest if status.handle else "connecting"
            self._set_state("skipped" if status.error else resting, status.error)

    def interrupt(self) -> None:
        if self._turn:
            self._turn.cancel()

    def stop_turn(self) -> None:
        """As its owner, through the log, so that the job goes to no other bot."""
        if job := self.job:
            self._send(api.StopAsOwner(api.TurnId(self.bot.name, job.id)))

    def _send(self, request: api.StopAsOwner | api.FinishTurn) -> None:
        self._sending = asyncio.create_task(call_daemon(request))
        self._sending.add_done_callback(lambda task: task.cancelled() or task.exception())

    def show(self, text: str) -> None:
        self._display.line(self, text)

    def note_written(self, paths: list[str]) -> None:
        if self._attempt:
            self._attempt.note_written(paths)

    def answer(self, approval_id: str, is_allowed: bool) -> None:
        if (pending := self.approvals.get(approval_id)) and not pending[1].done():
            pending[1].set_result(is_allowed)

    async def approval(self, approval: Approval) -> bool:
        verdict: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self.approvals[approval.id] = approval, verdict
        self._set_state("waiting for approval")
        self._display.approval_wanted(self, approval)
        is_allowed = False
        try:
            is_allowed = await asyncio.wait_for(verdict, self.bot.approval_seconds)
        except TimeoutError:
            self.show("Nobody answered in time, so that is denied.")
        finally:
            del self.approvals[approval.id]
            self._set_state("working" if self.job else self._at_rest)
        if self._attempt and not is_allowed:
            self._attempt.kept.was_refused = True
        return is_allowed

    async def close(self) -> None:
        self._errands.close()
        if self._work:
            self._work.cancel()
            await asyncio.wait([self._work])
        await self._stop_agent()

    @property
    def _at_rest(self) -> State:
        return "listening" if self.is_active else "idle"

    async def _take(self, job: Job, before: asyncio.Task[None] | None) -> None:
        if before:
            before.cancel()
            await asyncio.wait([before])
        self.is_active = True
        self._set_state("working")
        self.show(f"{job.sender} in {job.thread or 'the board'}: {clip(one_line(job.text), 300)}")
        kept = results.kept(self.bot.name, job.id) or results.Kept(job)
        kept.result = result = kept.result or await self._outcome(job)
        with suppress(OSError):  # a full disk must not keep it from being told
            results.keep(self.bot.name, kept)
        for line in _as_shown(job, result):
            self.show(line)
        if result.outcome == "fail" or job.workspace:
            await self._stop_agent()
        self._report = api.FinishTurn(api.TurnId(self.bot.name, job.id), result)
        await _until_heard(self._report)
        if self.job is job:
            self.job = None
            self._set_state(self._at_rest)
        await asyncio.sleep(self.bot.quiet_seconds)
        await self._stop_agent()
        self.is_active = self._stays_active
        self._set_state(self._at_rest)

    async def _outcome(self, job: Job) -> Result:
        self._attempt = None
        self._turn = running = asyncio.create_task(self._run(job))
        try:
            await asyncio.wait([running])
            if not running.cancelled():
                return running.result()
            why = "it was stopped"
        except Unavailable:
            why = "its daemon stopped"
        except (Failed, Problem) as failure:
            why = str(failure).removesuffix(".")
        except Exception as error:  # whatever an agent does, the host goes on
            self.show(f"{error!r}. Its own log is {log_path(self.bot)}.")
            why = (
                "its agent crashed" if isinstance(error, OSError) else "its agent reported an error"
            )
        finally:
            if running.cancel():  # the host is closing, or has another job for it
                await self._stop_agent()
        await self._stop_agent()
        return await self._attempt.cut_short(why) if self._attempt else Result("fail", why=why)

    async def _run(self, job: Job) -> Result:
        if job.task is None:
            return Result("done", await self._converse(job, None))
        self._attempt = Attempt(self.bot, job, job.task, self.show)
        report = partial(_is_heard, api.ReportAnswer(api.TurnId(self.bot.name, job.id)))
        return await self._attempt.run(partial(self._converse, job), report)

    async def _converse(self, job: Job, situation: Situation | None) -> str:
        resumes = True
        while True:  # ends at the latest with a new agent and no bookmark, which cannot be stale
            try:
                agent = await self._ready_agent(self.bot.at(job.workspace))
                return await Turn(self, job, situation, resumes=resumes).run(agent)
            except Stale as stale:
                resumes = stale.resumes
                await self._stop_agent()

    async def _ready_agent(self, bot: Bot) -> Agent:
        if self._agent is None or not self._agent.serves(bot):
            await self._stop_agent()
            self._agent = await Agent.start(bot)
        return self._agent

    async def _stop_agent(self) -> None:
        agent, self._agent = self._agent, None
        if agent:
            await asyncio.shield(agent.stop())

    def _set_state(self, state: State, error: str = "") -> None:
        if (state, error) != (self.state, self._error):
            self.state, self._error = state, error
            self._display.changed(self)


async def _is_heard(report: api.FinishTurn | api.ReportAnswer) -> bool:
    with suppress(OSError, Problem):
        await call_daemon(report)
        return True
    return False


async def _until_heard(report: api.FinishTurn) -> None:
    """A new daemon first has to hear that we are running the job."""
    while True:
        if await _is_heard(report):
            return
        await asyncio.sleep(RETRY_SECONDS)


def _as_shown(job: Job, result: Result) -> list[str]:
    ending = f"The turn ended: {result.why or 'it gave the task up'}."
    if job.task and result.outcome != "fail":
        ending = f"Task {job.about} is " + (f"for review: {result.why}." if result.why else "done.")
    return [*filter(None, [result.reply]), *[ending] * (bool(job.task) or result.outcome == "fail")]


class Host:
    def __init__(self, active: Sequence[Bot], idle: Sequence[Bot], display: Display) -> None:
        self.runners = {x.name: Runner(x, display, is_active=x in active) for x in [*active, *idle]}
        self._id = os.urandom(6).hex()
        self._settings = Watched(config.load, str(home() / config.FILE_NAME))

    async def run(self) -> None:
        """Until it is cancelled. Raises Problem if there is no bot that it can run."""
        if any(runner.is_active for runner in self.runners.values()):
            await load_protocol()  # or it would hold its first jobs for that long
        holding = asyncio.create_task(self._stay_connected())
        try:
            latest = await self._poll(-1)
            if all(status.error for status in latest.bots.values()):
                raise Problem("No bot can run. Fix the problem shown for each, then try again.")
            while True:
                try:
                    latest = await self._poll(latest.version)
                except (OSError, Problem):
                    latest.version = -1
                    for runner in self.runners.values():
                        if runner.job and runner.job.guests:  # nothing enforces its rights now
                            runner.interrupt()
                    await asyncio.sleep(RETRY_SECONDS)
        finally:
            await asyncio.gather(*(runner.close() for runner in self.runners.values()))
            holding.cancel()

    async def _stay_connected(self) -> None:
        while True:
            with suppress(OSError, Problem):
                await call_daemon(api.StayConnected(self._id))
            await asyncio.sleep(RETRY_SECONDS)

    async def _poll(self, seen: int) -> api.HostStatus:
        settings, runners = self._settings.get(), self.runners.values()
        for runner in runners:
            runner.bot = settings.get(runner.bot.name, runner.bot)
        poll = api.Poll(
            self._id,
            [name for name in self.runners if name in settings],
            {runner.bot.name: runner.job for runner in runners if runner.job},
            [approval for runner in runners for approval, _ in runner.approvals.values()],
            seen,
        )
        latest = await call_daemon(poll)
        for name, runner in self.runners.items():
            runner.bot = self._settings.get().get(name, runner.bot)
            runner.follow(latest.bots.get(name) or BotStatus(error="it has been removed."))
            for approval_id, is_allowed in latest.verdicts.items():
                runner.answer(approval_id, is_allowed)
        return latest
