"""A hook from its event to its answer: the steps, in order."""

import logging
from functools import partial

from msgspec import Struct

from knoot.agents.base import Answer, Moment
from knoot.core.commands import Refused
from knoot.daemon.foresight.notices import ClashNotices
from knoot.daemon.guard.calls import Guard
from knoot.daemon.guard.gate import REFUSED_ONCE, RefusedOnce
from knoot.daemon.hooks import repeats, wording
from knoot.daemon.hooks.context import Context
from knoot.daemon.hooks.hook import Hook
from knoot.daemon.hooks.lifecycle import Lifecycle
from knoot.daemon.hooks.notices import Notices
from knoot.daemon.hooks.renewal import LeaseRenewer
from knoot.daemon.messaging import turns
from knoot.daemon.server import Response

log = logging.getLogger(__name__)

MAX_STOPS_BLOCKED = 3
_ENDINGS = (Moment.STOP, Moment.INTERRUPTED, Moment.TURN_FAILED)
_SUBAGENT_ENDINGS = (Moment.SUBAGENT_STOP, Moment.INTERRUPTED, Moment.TURN_FAILED)


class HookHandler(Struct):
    guard: Guard
    renewer: LeaseRenewer
    lifecycle: Lifecycle
    context: Context
    notices: Notices
    clashes: ClashNotices

    async def handle(self, hook: Hook) -> Response:
        call, scope, record = hook.call, hook.scope, hook.scope.session.record
        if record.is_helper:
            return Response(b"")
        self.lifecycle.observe(hook)
        await scope.arrive()
        if call.moment is Moment.SESSION_END or record.is_helper:
            await (self.lifecycle.wind_up(scope) if hook.bot else self.lifecycle.end(scope))
            return Response(b"")
        if call.moment is Moment.PROMPT and not (call.agent or call.is_machine_made):
            self.lifecycle.note_intent(scope, call.prompt)
        if scope.joined:
            self.guard.get_ready()
        await scope.announce()
        if not hook.bot:
            await turns.report(scope, call)
        await self.guard.catch_up(scope, call)
        await self._act(hook)
        self.renewer.keep(scope.session)
        self.clashes.follow(scope, call)
        if call.carries_context:
            await self.context.add_to(hook)
        if hook.starts_turn and call.is_audible:
            self.notices.greet(hook)
        return self._respond(hook)

    def fail(self, hook: Hook, error: Exception) -> Response:
        """The call goes ahead, unless it has been refused already."""
        hook.scope.coverage.problem = cause_of(error)
        return self._respond(hook)

    def answer_so_far(self, hook: Hook) -> Response:
        """For a hook that will not finish in time. Mail and notes are left for the next."""
        hook.is_late = True
        hook.scope.coverage.doubts.append(wording.LATE)
        early = Hook(hook.call, hook.scope, answer=Answer(refusal=hook.answer.refusal))
        if early.answer.refusal:
            early.on_receipt.append(partial(setattr, hook, "was_refusal_heard"))
        return self._respond(early)

    def _respond(self, hook: Hook) -> Response:
        if not hook.is_late:
            self.notices.add_to(hook)
        return Response(hook.call.encode(hook.answer), hook.on_receipt)

    async def _act(self, hook: Hook) -> None:
        scope = hook.scope
        match hook.call.moment:
            case Moment.BEFORE_TOOL:
                await self._before_tools(hook)
            case Moment.AFTER_TOOL | Moment.TOOL_FAILED:
                await self._after_tools(hook)
            case Moment.APPROVAL:
                self.renewer.await_approval(scope)
            case moment if hook.bot and moment in _ENDINGS:
                await self.lifecycle.wind_up(scope)
            case moment if scope.agent and moment in _SUBAGENT_ENDINGS:
                await self.lifecycle.stop_subagent(scope)
            case Moment.STOP:
                await self._stop(hook)
            case Moment.INTERRUPTED:
                await self.lifecycle.cut_short(scope, "interrupted")
            case Moment.TURN_FAILED:
                await self.lifecycle.cut_short(scope, "failed")

    async def _before_tools(self, hook: Hook) -> None:
        scope, answer = hook.scope, hook.answer
        refused_before = dict(REFUSED_ONCE.of(scope.session))
        for tool in hook.call.tools:
            if not tool.writes:  # the start of another edit is no sign: several can run at once
                await self._give_up_edits(hook)
            answer.refusal = answer.refusal or await self.guard.before(scope, hook.call, tool)
            if not answer.refusal:
                self.renewer.begin(scope, tool)
        if answer.refusal:
            scope.session.record.was_refused = True
            repeats.allow_retry(hook)
            hook.on_receipt.append(partial(_settle_refusal, hook, refused_before))

    async def _after_tools(self, hook: Hook) -> None:
        succeeded = hook.call.moment is Moment.AFTER_TOOL
        for tool in hook.call.tools:
            await self.renewer.finish(hook.scope, tool, succeeded=succeeded)
            await self.guard.after(hook.scope, tool, succeeded=succeeded)
        if succeeded:
            await self._give_up_edits(hook)

    async def _give_up_edits(self, hook: Hook) -> None:
        """Not every client reports an edit that failed, but by its next step the edit is over."""
        if not hook.call.client.reports_failed_writes:
            await self.guard.give_up_edits(hook.scope)

    async def _stop(self, hook: Hook) -> None:
        call, scope = hook.call, hook.scope
        await self.lifecycle.prepare_to_stop(scope, call)
        if scope.session.record.stops_blocked < MAX_STOPS_BLOCKED:
            hook.answer.keep_going = await self.context.reason_to_go_on(hook)
        if hook.answer.keep_going:
            self.lifecycle.keep_going(scope.session)
        else:
            await self.lifecycle.stop(scope, call)
            hook.answer.for_person = self.clashes.for_person(scope) if call.is_audible else ""


def cause_of(error: Exception) -> str:
    if isinstance(error, Refused):
        return str(error)
    log.error("a hook failed", exc_info=error)
    return wording.FAILED


def _settle_refusal(hook: Hook, refused_before: RefusedOnce, was_printed: bool) -> None:
    """One that nobody heard does not count as the once."""
    if not (was_printed or hook.was_refusal_heard):
        refused = REFUSED_ONCE.of(hook.scope.session)
        refused.clear()
        refused.update(refused_before)
