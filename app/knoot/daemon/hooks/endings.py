"""Letting go of what a session holds, whether a hook says so or its processes do."""

from contextlib import suppress

from knoot.agents.base import HookCall, Moment
from knoot.agents.clients import OTHER
from knoot.core.commands import End, Refused, Release
from knoot.core.events import ReleaseReason
from knoot.daemon.guard import tool_calls
from knoot.daemon.guard.parts import Guard
from knoot.daemon.workspace.sessions import LocalSession
from knoot.daemon.workspace.sites import Sites
from knoot.daemon.workspace.visit import Visit


async def visit_for(sites: Sites, guard: Guard, session: LocalSession) -> Visit:
    """For acting between hooks, as one of the session's own would."""
    root = next(iter(session.record.roots.values()), "/")
    call = HookCall(OTHER, "", Moment.OTHER, session.record.id, "", root, [])
    visit = Visit(sites, guard, call, session, session.variables)
    await visit.arrive()
    return visit


async def release(visit: Visit, reason: ReleaseReason) -> None:
    session = visit.session
    session.is_resting, session.work.due_release = True, None
    for replica in visit.replicas():
        await replica.tell(Release(session=session.record.id, reason=reason))


async def end(visit: Visit) -> None:
    session = visit.session
    session.drop_work()
    session.record.subagents.clear()
    with suppress(Refused):  # it has been ended already, in one of its repositories
        await tool_calls.wind_up(visit, lambda _: True)
    for replica in visit.replicas():
        await replica.tell(End(session=session.record.id))
