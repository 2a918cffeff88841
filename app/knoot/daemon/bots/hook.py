"""The hooks of a bot's agent: they act as the bot, and hold it to the rights of its turn."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from knoot.agents.base import Answer, HookCall, Moment, ToolCall
from knoot.api.bots import STAND_IN, DeferredCall, Job
from knoot.bots.config import Bot
from knoot.core.entries import Entry
from knoot.core.teamwork import views
from knoot.daemon.bots import screening
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.hooks.handler import HookHandler
from knoot.daemon.hooks.hook import Hook
from knoot.daemon.memory.repo_memory import RepoMemory
from knoot.daemon.messaging import inbox
from knoot.daemon.server import Response
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Sites
from knoot.shim import alarm
from knoot.wording.parties import without_tasks

if TYPE_CHECKING:
    from knoot.daemon.bots.hosted import HostedBot

_NOT_ANOTHER_WAY = "Do not try another way; say so in your reply."
_FOR_A_GUEST = (
    "This turn was started by a guest, so it is read-only unless the bot's owner grants more."
)
_DEFERRED = (
    "This needs the approval of this bot's owner, who is asked when you stop. If you can do "
    "without it, go on. Otherwise end your turn now, and you will be told the answer."
)
_NARROWER = (
    "This bot's owner has denied that, or a file that it would search. Leave out what is denied, "
    "or say so in your reply."
)
# A client may do these in its sandbox without asking anyone.
_DONE_UNASKED = ("read", "search", "execute")


class BotHooks(Struct):
    hosts: Hosts
    sites: Sites
    sessions: LocalSessions
    handler: HookHandler

    async def answer(self, call: HookCall, variables: Mapping[str, str]) -> Response:
        hosted = await self.hosts.expected(variables["KNOOT_BOT"])
        if hosted is None or (job := hosted.job) is None or hosted.is_withdrawn:
            return Response(alarm.refuse_bot(call.event, call.client.name))
        answer = Answer()
        if call.session != STAND_IN:
            hosted.is_hooked |= call.moment is Moment.BEFORE_TOOL
            hosted.client = call.client.name
            answer = await self._check_rights(hosted, job, call)
        if answer.refusal or (call.is_ephemeral and not call.tools):  # or it only writes a title
            return Response(call.encode(answer))
        session = self.sessions.get(hosted.bot.session, hosted.bot.name)
        scope = Scope.of_hook(self.sites, session, call, variables)
        try:
            response = await self.handler.handle(Hook(call, scope, _Screen(hosted), answer))
        finally:
            self.sessions.save(session)
        # A peer's intent may be the title of a task that anyone wrote.
        answer.refusal, answer.context = map(without_tasks, (answer.refusal, answer.context))
        return replace(response, body=call.encode(answer)) if response.body else response

    async def _check_rights(self, hosted: HostedBot, job: Job, call: HookCall) -> Answer:
        answer, deferred = Answer(), hosted.deferred
        for tool in call.tools if call.moment is Moment.BEFORE_TOOL else ():
            kind, verdict = await asyncio.to_thread(_judged, hosted.at_work, job, tool, call.cwd)
            if verdict == "deny" or not hosted.accepts(job.cause.senders):
                return Answer(f"knoot: {_denial(job, kind, is_by_rule=verdict == 'deny')}")
            if verdict == "ask" and call.client.can_ask:
                # Or its own settings might let the call through without asking the host.
                deferred.verdicts[tool.id], answer.needs_approval = "ask", True
            elif verdict == "ask" and kind in _DONE_UNASKED:
                given = {"command": tool.shell} if tool.shell else tool.query
                given = given | {"cwd": os.path.join(call.cwd, tool.folder)}
                if not deferred.admits(tool.id, DeferredCall(kind, tool.name, json.dumps(given))):
                    return Answer(f"knoot: {_DEFERRED}")
        return answer


def _judged(bot: Bot, job: Job, tool: ToolCall, cwd: str) -> tuple[str, str]:
    """Its kind and the verdict. For a search this walks the folder."""
    from knoot.bots import calls, rights  # which would slow every daemon's start

    use = calls.use_of_hooked(tool, cwd)
    return use.kind, rights.judge(bot, job.guests, use)


def _denial(job: Job, kind: str, *, is_by_rule: bool) -> str:
    if is_by_rule and kind == "search":
        return _NARROWER
    why = _FOR_A_GUEST if job.guests else "This bot's owner has denied that."
    return f"{why} {_NOT_ANOTHER_WAY}"


class _Screen(Struct):
    hosted: HostedBot

    def may_remember(self, memory: RepoMemory, entry: Entry) -> bool:
        return screening.remembers(self.hosted.verifier, memory, entry)

    async def letters(self, scope: Scope) -> list[inbox.Delivery]:
        session = scope.session
        waiting = (x for site in scope.joined.values() for x in inbox.waiting(site, session.id))
        heard = (x for x in waiting if x.letter.kind in screening.HEARD_IN_A_TURN)
        return [await self._screened(x, session.touched) for x in heard]

    async def _screened(self, delivery: inbox.Delivery, touched: Iterable[str]) -> inbox.Delivery:
        state, letter = delivery.site.replica.state, delivery.letter
        if letter.kind != "answers" or not (ask := state.teamwork.asks.get(letter.about)):
            return replace(delivery, letter=screening.notice(letter, touched))
        ask = await screening.replies(self.hosted.verifier, ask, self.hosted.asked)
        return replace(delivery, ask=views.ask(state, ask))
