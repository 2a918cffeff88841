"""A hook's request, from its bytes to its answer."""

import asyncio
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from knoot.agents import calls
from knoot.agents.base import HookCall, Moment
from knoot.agents.thinning import thinned
from knoot.daemon.bots.hook import BotHooks
from knoot.daemon.guard.analyser import MAX_COMMAND_CHARS
from knoot.daemon.hooks import repeats, wording
from knoot.daemon.hooks.handler import HookHandler, cause_of
from knoot.daemon.hooks.hook import Hook
from knoot.daemon.hooks.lifecycle import Lifecycle
from knoot.daemon.messaging.waking import Wakers
from knoot.daemon.server import Request, Response
from knoot.daemon.workspace.client_processes import ClientProcesses, has_died
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Sites
from knoot.shim import alarm
from knoot.shim.pipe import ABRIDGED, DAEMON_SECONDS

# The hook's own patience, less what a busy machine needs to pass an answer on.
ANSWER_SECONDS = DAEMON_SECONDS - 0.15
# A payload of this size can take long enough to go through to hold up other hooks.
BIG_BYTES = 2**20


class HookRequests(Struct):
    sites: Sites
    sessions: LocalSessions
    clients: ClientProcesses
    lifecycle: Lifecycle
    handler: HookHandler
    bots: BotHooks
    wakers: Wakers

    async def answer_hook(self, request: Request) -> Response:
        """Never raises: whatever goes wrong, the agent goes ahead and is told, but for a bot's."""
        try:
            if len(request.body) > BIG_BYTES:
                call = await asyncio.to_thread(_call_in_big, request)
            else:
                call = _call_in(request, request.body)
            if call is None:
                return unanswered(request, "The hook's input is not valid JSON.")
            if "KNOOT_BOT" not in request.variables:
                return await self._answer_session(request, call)
            if ABRIDGED in request.variables:
                return Response(alarm.refuse_bot(call.event, call.client.name))
            return await self.bots.answer(call, request.variables)
        except calls.BadArguments:
            cause = "The hook has an argument that this knoot does not know; run `knoot init`."
        except Exception as error:
            cause = cause_of(error)
        return unanswered(request, cause)

    async def answer_waker(self, request: Request) -> Response:
        """The hook that waits in the background. A headless run cannot end while it does."""
        if (call := _call_in(request, request.body)) is None or not call.may_wait:
            return Response(b"")
        request.connection.cancel_on_hang_up()
        scope = self._scope(request, call)
        await scope.arrive()
        return Response((await self.wakers.wait(scope, lingers=call.is_interactive)).encode())

    async def _answer_session(self, request: Request, call: HookCall) -> Response:
        hook = Hook(call, self._scope(request, call))
        if repeats.is_repeat(hook):
            return Response(b"")
        session = hook.scope.session
        hook.scope.is_work = call.moment is not Moment.SESSION_END
        if ABRIDGED in request.variables and call.moment is Moment.BEFORE_TOOL:
            hook.scope.coverage.doubts.append(wording.ABRIDGED)
        request.connection.answer_within(ANSWER_SECONDS, partial(self.handler.answer_so_far, hook))
        try:
            if call.moment is Moment.SESSION_START and has_died(session.record.client):
                await self.lifecycle.end_orphan(session)  # it is resumed before we had noticed
            return await self.handler.handle(hook)
        except Exception as error:
            return self.handler.fail(hook, error)
        finally:
            self.clients.observe(session, call, request.connection.peer_pid)
            self.sessions.save(session)

    def _scope(self, request: Request, call: HookCall) -> Scope:
        session = self.sessions.get(call.session, request.label)
        return Scope.of_hook(self.sites, session, call, request.variables)


def unanswered(request: Request, cause: str) -> Response:
    is_bot = "KNOOT_BOT" in request.variables
    return Response(
        alarm.unanswered(
            request.body, cause, request.cwd, is_bot=is_bot, arguments=request.arguments
        )
    )


def _call_in(request: Request, body: bytes) -> HookCall | None:
    return calls.parse(body, request.arguments, request.cwd, request.variables)


def _call_in_big(request: Request) -> HookCall | None:
    """Of a command that is too long to read, no more is kept than shows that it is."""
    call = _call_in(request, thinned(request.body))
    if call is None or "KNOOT_BOT" in request.variables:  # whose rights go by all of it
        return call
    tools = [replace(tool, shell=tool.shell[: MAX_COMMAND_CHARS + 1]) for tool in call.tools]
    return replace(call, tools=tools)
