"""A hook's request, from its bytes to its answer."""

import asyncio
import logging

from msgspec.structs import replace

from knoot.agents import calls
from knoot.agents.base import HookCall, Moment
from knoot.agents.thinning import thinned
from knoot.core.commands import Refused
from knoot.daemon.bots import hook as bots
from knoot.daemon.guard.analyser import MAX_COMMAND_CHARS
from knoot.daemon.hooks import lapses
from knoot.daemon.hooks.hook import Hook
from knoot.daemon.parts import Parts
from knoot.daemon.server import Request, Response
from knoot.daemon.workspace.client_processes import has_died
from knoot.daemon.workspace.visit import Visit
from knoot.shim import alarm
from knoot.shim.pipe import ABRIDGED, DAEMON_SECONDS

log = logging.getLogger(__name__)

# The hook's own patience, less what a busy machine needs to pass an answer on.
ANSWER_SECONDS = DAEMON_SECONDS - 0.15
# A payload of this size can take long enough to go through to hold up other hooks.
BIG_BYTES = 2**20


async def answer_hook(parts: Parts, request: Request) -> Response:
    """Never raises: whatever goes wrong, the agent goes ahead and is told, unless it is a bot's."""
    try:
        if len(request.body) > BIG_BYTES:
            call = await asyncio.to_thread(_call_in_big, request)
        else:
            call = _call_in(request, request.body)
        if call is None:
            return unanswered(request, "The hook's input is not valid JSON.")
        if "KNOOT_BOT" not in request.variables:
            return await _answer_session(parts, request, call)
        if ABRIDGED in request.variables:
            return bots.unchecked(call.event)
        return await bots.answer(parts, call, request.variables)
    except calls.BadArguments:
        cause = "The hook has an argument that this knoot does not know; run `knoot init`."
    except Exception as error:
        cause = _cause_of(error)
    return unanswered(request, cause)


def unanswered(request: Request, cause: str) -> Response:
    is_bot = "KNOOT_BOT" in request.variables
    return Response(alarm.unanswered(request.body, cause, request.cwd, is_bot=is_bot))


def _call_in(request: Request, body: bytes) -> HookCall | None:
    return calls.parse(body, request.arguments, request.cwd, request.variables)


def _call_in_big(request: Request) -> HookCall | None:
    """Of a command that is too long to read, no more is kept than shows that it is."""
    call = _call_in(request, thinned(request.body))
    if call is None or "KNOOT_BOT" in request.variables:  # whose rights go by all of it
        return call
    tools = [replace(tool, shell=tool.shell[: MAX_COMMAND_CHARS + 1]) for tool in call.tools]
    return replace(call, tools=tools)


async def _answer_session(parts: Parts, request: Request, call: HookCall) -> Response:
    session = parts.sessions.get(call.session, request.label)
    visit = Visit(parts.sites, parts.guard, call, session, request.variables)
    if ABRIDGED in request.variables and call.moment is Moment.BEFORE_TOOL:
        visit.doubts.append(lapses.ABRIDGED)
    hook = Hook(visit, parts)
    request.connection.answer_within(ANSWER_SECONDS, hook.answer_so_far)
    try:
        if call.moment is Moment.SESSION_START and has_died(session.record.client):
            await parts.end_orphaned(session)  # it is resumed before we had noticed
        return await hook.run()
    except Exception as error:
        visit.problem = _cause_of(error)
        return hook.respond()
    finally:
        parts.clients.observe(session, call, request.connection.peer_pid)
        parts.sessions.save(session)


def _cause_of(error: Exception) -> str:
    if isinstance(error, Refused):
        return str(error)
    log.error("a hook failed", exc_info=error)
    return lapses.FAILED


async def answer_waker(parts: Parts, request: Request) -> Response:
    """The hook that waits in the background. A headless run cannot end while it does."""
    if (call := _call_in(request, request.body)) is None or not call.may_wait:
        return Response(b"")
    session = parts.sessions.get(call.session, request.label)
    visit = Visit(parts.sites, parts.guard, call, session, request.variables)
    await visit.arrive()
    return Response((await parts.wakers.wait(visit, lingers=call.is_interactive)).encode())
