"""A session's life as its hooks report it: turns and subagents that start, stop or fail."""

import os
import time
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from knoot.agents import intent
from knoot.agents.base import HookCall, Moment
from knoot.core.commands import End, HandOver, Refused
from knoot.core.events import ReleaseReason
from knoot.core.state import put_newest
from knoot.daemon.clock import uptime
from knoot.daemon.guard.calls import Guard
from knoot.daemon.guard.writes import PENDING
from knoot.daemon.hooks.hook import Hook
from knoot.daemon.hooks.renewal import LeaseRenewer
from knoot.daemon.hooks.work import WORK
from knoot.daemon.memory import push
from knoot.daemon.messaging import turns
from knoot.daemon.messaging.waking import Wakers
from knoot.daemon.workspace.client_processes import ClientProcesses
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import MAX_TRACKED, LocalSession, LocalSessions
from knoot.daemon.workspace.sites import Sites

MAX_COMMAND_CHARS = 20_000


class Lifecycle(Struct):
    sites: Sites
    sessions: LocalSessions
    clients: ClientProcesses
    guard: Guard
    renewer: LeaseRenewer
    wakers: Wakers

    def observe(self, hook: Hook) -> None:
        """What the call says of its session, in whichever repository that is, or none."""
        call, scope, session = hook.call, hook.scope, hook.scope.session
        session.heard, session.variables = uptime(), scope.variables
        if call.moment in (Moment.STOP, Moment.PROMPT):
            turns.TURN.of(session).is_kept_going = False
        if call.has_compacted:
            push.forget_given(scope)
        match call.moment:
            case Moment.PROMPT if not call.agent:
                _start_turn(session, call)
            case Moment.SESSION_START:
                if call.source != "compact":  # any that ran died with the process that came before
                    session.record.subagents.clear()
                if hook.bot:  # it has one of its agent's sessions for each thread
                    push.GIVEN.of(session).clear()
            case Moment.SUBAGENT_START if call.agent:
                session.set_running(call.agent, True)
                scope.agent = call.agent
            case Moment.BEFORE_TOOL if scope.agent:  # one that finished can be given more work
                session.set_running(scope.agent, True)
            case Moment.BEFORE_TOOL if not call.agent:
                session.record.turn_is_over = False
        _note_tools(scope, call)

    def note_intent(self, scope: Scope, prompt: str) -> None:
        """For a session's own prompt, once it is known which repository that is about."""
        if scope.variables.get("KNOOT_INTENT", "").lower() in ("off", "0"):
            return
        record, checkout = scope.session.record, scope.home.checkout if scope.home else None
        if checkout:
            prompt = prompt.replace(f"{checkout.root}/", "")  # a dropped file has its whole path

        def is_tracked(path: str) -> bool:
            return checkout is not None and checkout.ignores.get().index.knows(path)

        record.intent = intent.intent_of(prompt, is_tracked) or record.intent

    async def prepare_to_stop(self, scope: Scope, call: HookCall) -> None:
        """Account for the turn's calls, since what they did may be a reason to go on."""
        subagents = scope.session.record.subagents
        if call.running_subagents is not None:
            for agent in [*subagents]:
                scope.session.set_running(agent, agent in call.running_subagents)
        await self.renewer.stop(scope.session, call)
        await self.guard.wind_up(scope, lambda agent: not subagents.get(agent))

    def keep_going(self, session: LocalSession) -> None:
        session.record.stops_blocked += 1
        session.record.turn_is_over, turns.TURN.of(session).is_kept_going = False, True

    async def stop(self, scope: Scope, call: HookCall) -> None:
        scope.session.record.turn_is_over = True
        if not scope.session.has_running_subagents:
            await self._release(scope, "finished")
        await turns.finish(scope, "finished")
        if not call.is_ephemeral:
            self.wakers.wake_by_command(scope, call.client)

    async def stop_subagent(self, scope: Scope) -> None:
        session, agent = scope.session, scope.agent
        session.set_running(agent, False)
        WORK.of(session).take_calls(agent)
        await self.guard.wind_up(scope, lambda other: other == agent)
        if session.record.turn_is_over and not session.has_running_subagents:
            await self._release(scope, "finished")
        if not session.is_resting:
            for site in scope.joined.values():
                await site.replica.record(HandOver(session=session.id, agent=agent))

    async def cut_short(self, scope: Scope, reason: Literal["interrupted", "failed"]) -> None:
        # No subagent may ever report its stop. One that lives on claims again with its next write.
        record = scope.session.record
        record.subagents = dict.fromkeys(record.subagents, False)
        self.renewer.cut_short(scope.session)
        await self._release(scope, reason)
        await turns.finish(scope, reason)

    async def wind_up(self, scope: Scope) -> None:
        """Nothing of the session's runs any more, so its calls and its jobs' writes are settled."""
        scope.session.open_commands.clear()
        WORK.of(scope.session).clear()
        PENDING.of(scope.session).recall()
        await self.guard.wind_up(scope, lambda _: True)

    async def end(self, scope: Scope) -> None:
        scope.session.record.subagents.clear()
        with suppress(Refused):  # it has been ended already, in one of its repositories
            await self.wind_up(scope)
        for replica in scope.replicas():
            await replica.record(End(session=scope.session.id))

    async def end_orphan(self, session: LocalSession) -> None:
        """Its client has died without a word."""
        self.clients.forget(session)
        await self.end(await Scope.between_hooks(self.sites, session))
        self.sessions.save(session)

    async def _release(self, scope: Scope, reason: ReleaseReason) -> None:
        """Or, while a job runs in the background, once that has ended."""
        session, work = scope.session, WORK.of(scope.session)
        session.open_commands.clear()
        if is_put_off := work.is_in_background(time.time()):
            work.due_release = reason
        else:
            PENDING.of(session).recall()
        await self.guard.end_turn(scope)
        if not is_put_off:
            await self.renewer.release(scope, reason)


def _start_turn(session: LocalSession, call: HookCall) -> None:
    record, work = session.record, WORK.of(session)
    record.turn_is_over, work.due_release = False, None
    work.take_calls("")
    record.is_helper = call.is_ephemeral and intent.is_title_request(call.prompt)
    if turns.is_by_person(call):
        record.stops_blocked = record.wakes = 0
        record.chain, record.was_refused = set(), False


def _note_tools(scope: Scope, call: HookCall) -> None:
    session = scope.session
    for tool in call.tools:
        key = scope.agent, tool.id
        if call.moment is Moment.BEFORE_TOOL:
            session.is_resting, WORK.of(session).due_release = False, None
            for path in [*tool.reads, *tool.writes]:
                session.touch(os.path.join(call.cwd, path))
            if tool.shell or tool.mcp_tool:
                command = tool.shell[:MAX_COMMAND_CHARS] or f"knoot mcp {tool.mcp_tool}"
                put_newest(session.open_commands, key, command, limit=MAX_TRACKED)
        elif call.moment not in (Moment.APPROVAL, Moment.OTHER):
            session.open_commands.pop(key, None)
