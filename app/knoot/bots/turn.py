"""One turn of a bot: open its session, prompt it, watch it, and answer what it asks to do."""

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

from knoot.agents.tools import deadline_of
from knoot.api import bots as api
from knoot.api.base import Origin, R, Request, T
from knoot.api.bots import STAND_IN, Approval, DeferredCall, Job
from knoot.api.client import Client, exchange_async
from knoot.bots import bookmarks, calls, prompts, rights
from knoot.bots.agent import Agent, Json, variables_for, will_run_hooks
from knoot.bots.config import Bot
from knoot.bots.rules import CHANGES
from knoot.core.text import duration, one_line
from knoot.machine.home import Problem
from knoot.wording import teamwork

START_SECONDS = 90
RESTART_SECONDS = 20
WATCH_SECONDS = 0.2
MAX_REPLY_CHARS = 100_000
BACKGROUND_BYTES = 12_000
NO_HOOK = "knoot's hook is not known to fire in its agent, so it cannot run a turn for a guest"
UNCHECKED = (
    "knoot's hook is not known to fire in its agent, so nothing would check what it reads. "
    "`knoot status` in its workspace says what to do"
)

call_daemon = Client(Origin(is_bot_host=True)).call_async


async def _persisting(call: Callable[[], Awaitable[T]]) -> T:
    """Through a restart of the daemon, which first has to hear of the turn from the host."""
    deadline = time.monotonic() + RESTART_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError, Problem):
            return await call()
        await asyncio.sleep(WATCH_SECONDS)
    return await call()


async def _ask(request: Request[R]) -> R:
    return await _persisting(partial(call_daemon, request))


class Failed(Exception):
    """Its message goes to the thread, so it never holds the agent's own words."""


class Stale(Exception):
    """What was kept from earlier turns has let this one down. A new agent may do better."""

    def __init__(self, *, resumes: bool) -> None:
        self.resumes = resumes  # whether the bookmark is still worth trying


class TurnRunner(Protocol):
    """What a turn needs of whoever runs it."""

    bot: Bot
    is_asking: bool

    def show(self, text: str) -> None: ...
    def note_written(self, paths: list[str]) -> None: ...
    async def approval(self, approval: Approval) -> bool: ...


class Turn:
    def __init__(
        self, runner: TurnRunner, job: Job, situation: prompts.Situation | None, *, resumes: bool
    ) -> None:
        self._runner, self._job, self._situation, self._resumes = runner, job, situation, resumes
        self._id = api.TurnId(runner.bot.name, job.id)
        self._is_reopening = False
        self._reply = self._message = ""
        self._has_paused = False  # to think, which may be the last thing that it does
        self._calls: dict[str, Json] = {}
        self._deadlines: dict[str, float] = {}  # of the calls that are open
        self._alive_until = time.monotonic() + START_SECONDS
        self._reports: asyncio.Queue[Json] = asyncio.Queue()

    @property
    def _bot(self) -> Bot:
        return self._runner.bot.at(self._job.workspace)

    async def run(self, agent: Agent) -> str:
        """The final reply. Raises Failed, or Stale."""
        jobs = [self._converse(agent), self._watch(agent), self._report_steps()]
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            return (tasks[0] if tasks[0] in done else done.pop()).result()
        except Exception as error:
            if self._is_reopening:
                raise Stale(resumes=False) from error
            raise
        finally:
            for task in tasks:
                task.cancel()

    async def _converse(self, agent: Agent) -> str:
        bot, job = self._bot, self._job
        await _ask(api.ReportProcess(self._id, agent.process.pid))
        bookmark = bookmarks.find(bot, job) if job.thread and self._resumes else None
        was_running, self._is_reopening = agent.has_sessions, bookmark is not None
        session = await agent.open(bookmark.session if bookmark else "")
        self._is_reopening = False
        if self._needs_hook and not ((await self._hook()).is_known or will_run_hooks(bot)):
            # A daemon that is newer than the agent did not see its hooks fire.
            raise Stale(resumes=True) if was_running else self._unhooked()
        heard = bookmark.message if bookmark and bookmark.session == session else 0
        briefing = await _ask(api.GetBriefing(self._id, heard))
        background = teamwork.background(briefing.background, BACKGROUND_BYTES)
        prompt = prompts.compose(
            bot, job, briefing.handle, briefing.teammates, background, self._situation
        )
        self._note_progress()
        reason = await agent.prompt(session, prompt, self)
        reason = await self._follow_up(agent, session, reason)
        await self._reports.join()
        if reason != "end_turn":
            raise Failed(f"its agent ended the turn early ({reason})")
        if job.thread:
            bookmarks.store(bot, job, session, job.message or briefing.newest)
        return self._reply.strip()

    async def _follow_up(self, agent: Agent, session: str, reason: str) -> str:
        """Put to the owner what the hook deferred, and go on for as long as any is approved."""
        while reason == "end_turn" and (deferred := await self._deferred()):
            answers = [(call, await self._is_approved(_as_tool_call(call))) for call in deferred]
            lines = ["Your owner has answered. Finish what you were asked, and give your reply."]
            for call, is_approved in answers:
                if is_approved:
                    await _ask(api.AllowDeferred(self._id, call))
                what = "Approved once, so repeat it exactly" if is_approved else "Denied"
                lines.append(f"- {what}: {call.arguments}")
            self._set_aside()
            self._message = ""
            reason = await agent.prompt(session, "\n".join(lines), self)
            if not any(is_approved for _, is_approved in answers):
                break
        return reason

    async def _deferred(self) -> list[DeferredCall]:
        with suppress(OSError, Problem):  # they went with the daemon, and stay refused
            return (await _ask(api.TakeDeferred(self._id))).calls
        return []

    async def _hook(self) -> api.HookStatus:
        return await _ask(api.CheckHook(self._id))

    @property
    def _needs_hook(self) -> bool:
        return bool(self._job.guests) or self._bot.needs_hook

    def _unhooked(self) -> Failed:
        return Failed(NO_HOOK if self._job.guests else UNCHECKED)

    async def _watch(self, agent: Agent) -> str:
        while agent.process.returncode is None:
            if self._runner.is_asking:
                self._note_progress()
            if time.monotonic() > max([self._alive_until, *self._deadlines.values()]):
                raise Failed(f"it made no progress for {duration(self._job.stall_seconds)}")
            await asyncio.sleep(WATCH_SECONDS)
        await asyncio.sleep(WATCH_SECONDS)  # for the answer of one that exits on giving it
        raise Failed("its agent crashed")

    def _note_progress(self) -> None:
        self._alive_until = time.monotonic() + self._job.stall_seconds

    # What the agent does

    def updated(self, update: Json) -> None:
        self._note_progress()
        kind = update["sessionUpdate"]
        if kind == "agent_message_chunk":
            self._hear(update.get("messageId", ""), update["content"].get("text", ""))
        elif kind in ("tool_call", "tool_call_update"):
            if kind == "tool_call" and update.get("kind") == "think":
                self._has_paused = True
            elif kind == "tool_call":
                self._set_aside()
            call = self._merged(update)
            if call.get("status") in ("completed", "failed"):
                self._deadlines.pop(call["toolCallId"], None)
                self._runner.show(f"{call.get('kind', 'other')}: {one_line(call.get('title', ''))}")
            else:
                seconds = deadline_of(calls.input_of(call))
                self._deadlines[call["toolCallId"]] = time.monotonic() + seconds
            if call.get("status") == "completed" and call.get("kind") in CHANGES:
                self._runner.note_written(calls.paths_of(call))
            self._reports.put_nowait(call)

    async def permits(self, asked: Json) -> bool:
        bot, call = self._bot, self._merged(asked)
        verdict = await asyncio.to_thread(
            lambda: rights.judge(bot, self._job.guests, calls.use_of(call, bot.workspace))
        )
        if verdict != "deny":  # the hook knows more: where the shell is, and what was approved
            by_hook = await _ask(api.GetHookVerdict(self._id, call["toolCallId"]))
            verdict = by_hook.verdict or verdict
        if verdict == "ask":
            verdict = "allow" if await self._is_approved(call) else "deny"
        if verdict == "allow" and not await self._lease(call, "PreToolUse"):
            return True
        self._runner.show(f"refused: {one_line(call.get('title', ''))}")
        return False

    async def _is_approved(self, call: Json) -> bool:
        bot = self._bot
        approval = Approval(os.urandom(3).hex(), bot.name, prompts.request_in_full(call))
        self._deadlines[approval.id] = time.monotonic() + bot.approval_seconds + START_SECONDS
        await _ask(api.OpenApproval(self._id, approval))
        is_approved = await self._runner.approval(approval)
        del self._deadlines[approval.id]
        self._note_progress()
        await _ask(api.CloseApproval(self._id, approval.id))
        return is_approved

    def _hear(self, message: str, text: str) -> None:
        """An adapter that numbers the model's messages gives no number to its own notices."""
        if self._message and not message:
            self._runner.show(text)
            return
        if message != self._message or self._has_paused:
            self._set_aside()
        self._message, self._reply = message, (self._reply + text)[:MAX_REPLY_CHARS]

    def _set_aside(self) -> None:
        """What it has said so far was not its last word."""
        if self._reply:
            self._runner.show(self._reply)
        self._reply, self._has_paused = "", False

    def _merged(self, update: Json) -> Json:
        call = self._calls[update["toolCallId"]] = (
            self._calls.get(update["toolCallId"], {}) | update
        )
        return call

    async def _report_steps(self) -> str:
        """In order, and only the kind of each tool and its path."""
        while True:
            call = await self._reports.get()
            use = calls.use_of(call, self._bot.workspace)
            with suppress(OSError, Problem):
                if (
                    self._needs_hook
                    and call.get("status") == "completed"
                    and use.kind != "other"
                    and not (await self._hook()).has_fired
                ):
                    raise self._unhooked()
                path = next(iter(calls.paths_of(call)), "") if use.kind != "execute" else ""
                await _ask(api.ReportStep(self._id, use.kind, path))
                if call.get("status") == "completed":
                    await self._lease(call, "PostToolUse")
            self._reports.task_done()

    async def _lease(self, call: Json, event: str) -> bool:
        """Stand in for the hook of an agent that has none. Whether a file was refused."""
        if call.get("kind") not in CHANGES or (await self._hook()).has_fired:
            return False
        bot = self._bot
        for path in calls.paths_of(call):
            edit = {"tool_name": "Edit", "tool_input": {"file_path": path}, "tool_use_id": path}
            payload = {"hook_event_name": event, "session_id": STAND_IN, "cwd": bot.workspace}
            body = json.dumps(payload | edit).encode()
            answer = await _persisting(partial(exchange_async, "hook", body, variables_for(bot)))
            decision = json.loads(answer or "{}").get("hookSpecificOutput", {})
            if decision.get("permissionDecision") == "deny":
                return True
        return False


def _as_tool_call(call: DeferredCall) -> Json:
    return {"kind": call.kind, "title": call.tool, "rawInput": json.loads(call.arguments)}
