"""The hooks of a bot's agent: they act as the bot, and hold it to the rights of its turn."""

import os
from collections.abc import Mapping

from msgspec.structs import replace

from knoot.agents.answers import Answer
from knoot.agents.calls import HookCall, ToolCall
from knoot.agents.clients import CLAUDE, Moment
from knoot.bots import rights
from knoot.bots.protocol import STAND_IN
from knoot.bots.rights import Use
from knoot.core.entries import Entry
from knoot.core.teamwork import views
from knoot.daemon import post, tools
from knoot.daemon.bots.attendant import HEARD_IN_A_TURN, Attendant
from knoot.daemon.hooks import Hook
from knoot.daemon.memory.library import Library
from knoot.daemon.parts import Parts
from knoot.daemon.server import Response
from knoot.daemon.teamwork import wording
from knoot.daemon.trust import screen
from knoot.daemon.visit import Visit
from knoot.shim import alarm

_KINDS = {
    **dict.fromkeys(("Grep", "Glob", "LS", "glob", "grep_search", "list_directory"), "search"),
    **dict.fromkeys(
        ("TodoWrite", "ToolSearch", "tool_search", "update_plan", "write_todos"), "think"
    ),
    **dict.fromkeys(("WebFetch", "WebSearch", "web_fetch", "google_web_search"), "fetch"),
}
# The host starts and ends a bot's turns, whatever its agent's sessions do.
_ENDINGS = (Moment.STOP, Moment.INTERRUPTED, Moment.TURN_FAILED, Moment.SESSION_END)


def unchecked(event: str) -> Response:
    return Response(alarm.refuse_bot(event))


async def answer(parts: Parts, call: HookCall, variables: Mapping[str, str]) -> Response:
    attendant = parts.hosts.current(variables["KNOOT_BOT"])
    if attendant is None or (job := attendant.job) is None or attendant.is_withdrawn:
        return unchecked(call.event)
    bot, is_real = attendant.bot, call.session != STAND_IN
    if is_real:
        attendant.is_hooked |= call.moment is Moment.BEFORE_TOOL
        attendant.client = call.client.name
    if call.is_ephemeral and not call.tools:  # the session in which Codex writes a title
        return Response(b"")
    uses = [_use_of(tool, call.cwd, bot.workspace) for tool in call.tools]
    is_request = is_real and call.moment is Moment.BEFORE_TOOL
    verdicts = {rights.judge(bot, job.guests, use) for use in uses if is_request}
    if "deny" in verdicts or (is_request and not attendant.accepts(job.cause.senders)):
        whose = (
            "This turn is a guest's, which is read-only unless its owner grants more"
            if job.guests
            else "This bot's owner has denied that"
        )
        return Response(
            Answer(f"knoot: {whose}. Do not try another way; say so in your reply.").encode(
                call.event
            )
        )

    session = parts.sessions.get(bot.session, bot.name)
    visit = Visit(parts.sites, parts.guard, replace(call, session=bot.session), session, variables)
    hook = _BotHook(visit, parts, attendant)
    # Or its own settings might let the call through without asking the host.
    hook.answer.needs_approval = "ask" in verdicts and call.client is CLAUDE
    try:
        return await hook.run()
    finally:
        parts.sessions.save(session)


def _use_of(tool: ToolCall, cwd: str, workspace: str) -> Use:
    if tool.mcp_tool:
        return Use(rights.OWN, (tool.mcp_tool,))
    if tool.dialect:  # not the usual shell, so `cat` and `ls` may mean more than a read
        return Use("execute", (tool.shell.strip().replace("\r", "\n"),))
    if tool.shell:
        return Use.of_command(tool.shell, os.path.join(cwd, tool.folder), workspace)
    if tool.writes or tool.reads:
        return Use.of_files(
            "edit" if tool.writes else "read", [*tool.writes] or tool.reads, cwd, workspace
        )
    kind = _KINDS.get(tool.name, "other")
    return Use(kind, (tool.url or tool.name,) if kind in ("other", "fetch") else ())


class _BotHook(Hook):
    def __init__(self, visit: Visit, parts: Parts, attendant: Attendant) -> None:
        super().__init__(visit, parts)
        self._attendant = attendant

    def _may_remember(self, library: Library, entry: Entry) -> bool:
        return screen.remembers(self._attendant.ear, library, entry)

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
        await tools.wind_up(self.visit, lambda _: True)

    async def _letters(self) -> list[post.Delivery]:
        waiting = (
            x for site in self.visit.seats.values() for x in post.waiting(site, self.record.id)
        )
        return [await self._screened(x) for x in waiting if x.letter.kind in HEARD_IN_A_TURN]

    async def _screened(self, delivery: post.Delivery) -> post.Delivery:
        state, letter = delivery.site.replica.state, delivery.letter
        if letter.kind != "answers" or not (ask := state.teamwork.asks.get(letter.about)):
            return replace(delivery, letter=screen.notice(letter, self.session.touched))
        view = views.ask(state, await screen.replies(self._attendant.ear, ask))
        return replace(delivery, words=wording.replies(view, wording.ANSWERS_BYTES))
