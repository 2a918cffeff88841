"""The hooks of a bot's agent: they act as the bot, and hold it to the rights of its turn."""

import asyncio
import os
from collections.abc import Mapping

from msgspec.structs import replace

from knoot.agents.base import Answer, HookCall, Moment, ToolCall
from knoot.bots.config import Bot
from knoot.bots.protocol import STAND_IN, Job
from knoot.core.entries import Entry
from knoot.core.teamwork import views
from knoot.daemon.bots import screening
from knoot.daemon.bots.hosted import HEARD_IN_A_TURN, HostedBot
from knoot.daemon.guard import tool_calls
from knoot.daemon.hooks.hook import Hook
from knoot.daemon.memory.repo_memory import RepoMemory
from knoot.daemon.messaging import inbox, wording
from knoot.daemon.parts import Parts
from knoot.daemon.server import Response
from knoot.daemon.workspace.visit import Visit
from knoot.shim import alarm

_NOT_ANOTHER_WAY = "Do not try another way; say so in your reply."
_FOR_A_GUEST = "This turn is a guest's, which is read-only unless its owner grants more."
_REFERRED = (
    "This needs the approval of this bot's owner, who is asked when you stop. If you can do "
    "without it, go on. Otherwise end your turn now, and you will be told the answer."
)
_NARROWER = (
    "This bot's owner has denied that, or a file that it would search. Leave out what is denied, "
    "or say so in your reply."
)
# A client may do these in its sandbox without asking anyone.
_DONE_UNASKED = ("read", "search", "execute")
# The host starts and ends a bot's turns, whatever its agent's sessions do.
_ENDINGS = (Moment.STOP, Moment.INTERRUPTED, Moment.TURN_FAILED, Moment.SESSION_END)


def unchecked(event: str) -> Response:
    return Response(alarm.refuse_bot(event))


async def answer(parts: Parts, call: HookCall, variables: Mapping[str, str]) -> Response:
    hosted = parts.hosts.current(variables["KNOOT_BOT"])
    if hosted is None or (job := hosted.job) is None or hosted.is_withdrawn:
        return unchecked(call.event)
    bot, is_real = hosted.bot, call.session != STAND_IN
    if is_real:
        hosted.is_hooked |= call.moment is Moment.BEFORE_TOOL
        hosted.client = call.client.name
    if call.is_ephemeral and not call.tools:  # the session in which a client writes a title
        return Response(b"")
    needs_approval = False
    for tool in call.tools if is_real and call.moment is Moment.BEFORE_TOOL else ():
        kind, verdict = await asyncio.to_thread(_judged, bot, job, tool, call.cwd)
        if verdict == "deny" or not hosted.accepts(job.cause.senders):
            return _refusal(call, _denial(job, kind, is_by_rule=verdict == "deny"))
        referrals = parts.hosts.referrals(bot.name, job)
        if verdict == "ask" and call.client.can_ask:
            referrals.verdicts[tool.id], needs_approval = "ask", True
        elif verdict == "ask" and kind in _DONE_UNASKED:
            given = ({"command": tool.shell} if tool.shell else tool.query) | {
                "cwd": os.path.join(call.cwd, tool.folder)
            }
            if not referrals.admits(tool.id, {"kind": kind, "title": tool.name, "rawInput": given}):
                return _refusal(call, _REFERRED)

    session = parts.sessions.get(bot.session, bot.name)
    visit = Visit(parts.sites, parts.guard, replace(call, session=bot.session), session, variables)
    hook = _BotHook(visit, parts, hosted)
    # Or its own settings might let the call through without asking the host.
    hook.answer.needs_approval = needs_approval
    try:
        return await hook.run()
    finally:
        parts.sessions.save(session)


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


def _refusal(call: HookCall, reason: str) -> Response:
    return Response(call.encode(Answer(f"knoot: {reason}")))


class _BotHook(Hook):
    def __init__(self, visit: Visit, parts: Parts, hosted: HostedBot) -> None:
        super().__init__(visit, parts)
        self._hosted = hosted

    def _may_remember(self, memory: RepoMemory, entry: Entry) -> bool:
        return screening.remembers(self._hosted.verifier, memory, entry)

    def _brief(self, budget: int) -> str:
        """It would be the relay's words. The bot's prompt has its teammates."""
        return ""

    def _memory_news(self) -> str:
        """No person would read it."""
        return ""

    def _take_notes(self) -> None:
        super()._take_notes()
        if (
            self.call.moment is Moment.SESSION_START
        ):  # one bot has an agent's session for each thread
            self.session.given.clear()

    async def _report(self) -> None:
        pass

    async def _act(self) -> None:
        if self.call.moment in _ENDINGS:
            await self._end()
        else:
            await super()._act()

    async def _end(self) -> None:
        self.session.drop_work()
        await tool_calls.wind_up(self.visit, lambda _: True)

    async def _letters(self) -> list[inbox.Delivery]:
        waiting = (
            x for site in self.visit.seats.values() for x in inbox.waiting(site, self.record.id)
        )
        return [await self._screened(x) for x in waiting if x.letter.kind in HEARD_IN_A_TURN]

    async def _screened(self, delivery: inbox.Delivery) -> inbox.Delivery:
        state, letter = delivery.site.replica.state, delivery.letter
        if letter.kind != "answers" or not (ask := state.teamwork.asks.get(letter.about)):
            return replace(delivery, letter=screening.notice(letter, self.session.touched))
        view = views.ask(
            state, await screening.replies(self._hosted.verifier, ask, self._hosted.asked)
        )
        return replace(delivery, words=wording.replies(view, wording.ANSWERS_BYTES))
