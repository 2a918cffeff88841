"""Who is in a repository, and letting go of files."""

import asyncio
import sqlite3
from contextlib import suppress

from msgspec import Struct

from knoot.api import sessions as api
from knoot.api.base import Done
from knoot.core import conflicts
from knoot.core.commands import End, Refused, Release, Take, session_id
from knoot.core.events import ClaimAbandoned, ClaimReleased
from knoot.core.narrate import who
from knoot.core.state import Lease, Session, State, fold
from knoot.core.teamwork import roster
from knoot.core.text import word
from knoot.daemon.handlers.call import Call
from knoot.daemon.memory.repo_memory import MAX_PLANS
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.workspace.checkouts import real_path
from knoot.daemon.workspace.sites import Site
from knoot.machine.home import Problem


class OverviewHandlers(Struct):
    syncers: Syncers

    async def who(self, request: api.Who, call: Call) -> api.Overview:
        return await self._overview(await call.site())

    async def watch(self, request: api.Watch, call: Call) -> api.Overview:
        site = await call.site()
        if site.replica.state.seq == request.after:
            with suppress(TimeoutError):
                await asyncio.wait_for(site.replica.changed(), request.timeout)
        return await self._overview(site)

    async def _overview(self, site: Site) -> api.Overview:
        replica, plans = site.replica, {}
        with suppress(OSError, sqlite3.Error):  # on a full disk, it does without them
            if store := await self.syncers.of(replica.link.access).current_store(site):
                plans = {plan.session: plan.text for plan in store.of_kind("plan", MAX_PLANS)}
        state = replica.state
        sessions = [_view(site, x, plans.get(x.key)) for x in state.sessions.values()]
        return api.Overview(replica.repo, replica.is_online, _people(state), state.seq, sessions)


async def release(request: api.Release, call: Call) -> api.Released:
    site = await call.site()
    replica, me = site.replica, await call.identify(site)
    own_key = replica.key_of(me.session) if me.session else ""
    mine, theirs = [], []
    for path in [_repo_path(site, call.cwd, spelled) for spelled in request.paths]:
        holds = [
            hold
            for hold in replica.state.holds_on(fold(path))
            if conflicts.same_file(hold.path, hold.place, path, site.place)
        ]
        if any(hold.session == own_key for hold in holds):
            mine.append(path)
        elif not holds:
            raise Problem(f"Nobody holds {word(path)}", "`knoot who` lists what is held.")
        elif request.force:
            theirs.append(path)
        else:
            how = "held by" if isinstance(holds[0], Lease) else "reserved for"
            holder = who(replica.state.party(holds[0]))
            raise Problem(f"{word(path)} is {how} {holder}", "Ask them, or add --force to take it.")

    events = []
    if theirs:
        take = Take(session=me.session, name=call.user, place=site.place, paths=theirs)
        events += await replica.ask(take)
    if me.session and (mine or not request.paths):
        agent, paths = me.agent or None, mine or None
        own = Release(session=me.session, agent=agent, reason="released", paths=paths)
        events += await replica.ask(own)
    await save_queued(site)
    ends = (event for event in events if isinstance(event, ClaimReleased | ClaimAbandoned))
    return api.Released([api.FreedFile(end.path, end.handle) for end in ends])


async def end_own(request: api.EndOwnSession, call: Call) -> Done:
    site = await call.site()
    await site.replica.tell(End(session=call.origin.own_session))
    await save_queued(site)
    return Done()


async def save_queued(site: Site) -> None:
    with suppress(Refused):  # leases work without a disk, and lapse by themselves
        await site.replica.save()


def _repo_path(site: Site, cwd: str, spelled: str) -> str:
    real, root = real_path(cwd, spelled), f"{site.checkout.root}/"
    if real is None or not real.startswith(root):
        raise Problem(f"{word(spelled)} is not a file of this repository", "Check the path.")
    return site.checkout.name_of(real)


def _people(state: State) -> list[api.PersonView]:
    tags = state.teamwork.tags
    return [
        api.PersonView(handle, person.author, tags[person.mailbox].description)
        for handle, person in state.handles.items()
        if person.mailbox in tags and handle == person.name.casefold()
    ]


def _view(site: Site, session: Session, plan: str | None) -> api.SessionView:
    state, now = site.replica.state, site.replica.now()
    leases = {lease.path: lease for lease in state.leases_of(session) if lease.expires > now}
    tag = roster.tag_of(state, session.key)
    return api.SessionView(
        handle=session.handle,
        id=session_id(session.key) if site.replica.context().owns(session.key) else "",
        name=session.name,
        author=session.author,
        client=session.client,
        branch=session.place.branch,
        this_checkout=session.place.tree == site.place.tree,
        intent=session.intent,
        started=session.started,
        age_seconds=round((now - session.started).total_seconds()),
        held=[
            api.HeldFile(
                x.path, x.place.branch, x.expires, round((x.expires - now).total_seconds())
            )
            for x in leases.values()
        ],
        description=tag.description,
        skills=tag.skills,
        listens=tag.listens,
        idle=session.is_idle,
        wakeable=bool(session.wakers),
        tasks=[task.id for task in state.teamwork.tasks_of(session.key)],
        waiting_for=sorted({wait.path for wait in state.waits_of(session)}),
        plan=plan,
    )
