"""A hook's request, from its bytes to its answer."""

import logging

from knoot.agents import calls
from knoot.agents.answers import Answer
from knoot.core.commands import Refused
from knoot.daemon.bots import hook as bots
from knoot.daemon.hooks import Hook
from knoot.daemon.parts import Parts
from knoot.daemon.server import Request, Response
from knoot.daemon.visit import Visit
from knoot.shim import alarm

log = logging.getLogger(__name__)


async def answer_hook(parts: Parts, request: Request) -> Response:
    """Never raises: whatever goes wrong, the agent goes ahead, unless it is a bot's."""
    fields = calls.decode(request.body)
    if fields is None:
        return Response(b"")
    try:
        call = calls.parse(fields, request.arguments, request.cwd)
        if "KNOOT_BOT" in request.variables:
            return await bots.answer(parts, call, request.variables)
        session = parts.sessions.get(call.session, request.label)
        try:
            visit = Visit(parts.sites, parts.guard, call, session, request.variables)
            return await Hook(visit, parts).run()
        finally:
            parts.sessions.save(session)
    except calls.BadArguments:
        cause = "The hook has an argument that this knoot does not know; run `knoot init`."
    except Refused as refusal:
        cause = str(refusal)
    except Exception:
        log.exception("a hook failed")
        cause = "The daemon failed; `knoot status` names its log."
    event = fields["hook_event_name"]
    if "KNOOT_BOT" in request.variables:
        return bots.unchecked(event)
    return Response(
        Answer(for_person=alarm.notice(fields["session_id"], event, cause)).encode(event)
    )


async def answer_waker(parts: Parts, request: Request) -> Response:
    """Claude Code's hook that waits in the background. A headless run cannot end while it does."""
    if (fields := calls.decode(request.body)) is None:
        return Response(b"")
    call = calls.parse(fields, [], request.cwd)
    session = parts.sessions.get(call.session, request.label)
    visit = Visit(parts.sites, parts.guard, call, session, request.variables)
    await visit.arrive()
    is_interactive = request.variables.get("CLAUDE_CODE_ENTRYPOINT") == "cli"
    return Response((await parts.wakers.wait(visit, lingers=is_interactive)).encode())
