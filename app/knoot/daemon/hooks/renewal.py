"""Keeping a session's leases for as long as it has work running, and no longer."""

import asyncio
import logging
import re
import time

from msgspec import Struct

from knoot.agents.base import HookCall, ToolCall
from knoot.core.commands import Refused, Release
from knoot.core.events import ReleaseReason
from knoot.core.grouping import grouped
from knoot.core.state import Lease, put_newest
from knoot.daemon.clock import uptime
from knoot.daemon.guard.writes import PENDING, Writes
from knoot.daemon.hooks.work import WORK, Job, OpenCall, Work
from knoot.daemon.messaging.turns import APPROVAL_SECONDS, SLACK_SECONDS
from knoot.daemon.sync.mirror import claim_for
from knoot.daemon.sync.replica import Replica
from knoot.daemon.workspace import processes
from knoot.daemon.workspace.activity import Activities, Activity
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import MAX_TRACKED, LocalSession, LocalSessions
from knoot.daemon.workspace.sites import Sites, in_frames
from knoot.shim.cold_start import is_paused

log = logging.getLogger(__name__)

READS_MAIL = re.compile(r"\bknoot\s+(?:wait|inbox)\b")
# How long work is believed to go on that has neither a deadline nor a process that we know of.
TRUST_SECONDS = 3_600
# A command's first process has started by then.
LAUNCH_SECONDS = 30
SLOWEST_LOOK_SECONDS = 2
# A lease is renewed this late, so that a short call does not keep a waiter waiting.
RENEWAL_SECONDS = 30


class LeaseRenewer(Struct):
    sites: Sites
    sessions: LocalSessions
    activities: Activities
    writes: Writes
    _tasks: dict[str, asyncio.Task[None]] = {}

    # What hooks report

    def begin(self, scope: Scope, tool: ToolCall) -> None:
        """An edit takes no time, so one that is still open is no work."""
        if not tool.is_command or not scope.joined:
            return
        seconds = tool.seconds + SLACK_SECONDS if tool.shell else TRUST_SECONDS
        call = OpenCall(
            scope.agent,
            tool.id,
            began=processes.clock(),
            until=time.time() + seconds,
            is_shell=bool(tool.shell),
            only_waits=bool(READS_MAIL.search(tool.shell)),
        )
        put_newest(WORK.of(scope.session).calls, _key(scope, tool), call, limit=MAX_TRACKED)

    def await_approval(self, scope: Scope) -> None:
        for call in WORK.of(scope.session).calls.values():
            call.until += APPROVAL_SECONDS if call.agent == scope.agent else 0

    async def finish(self, scope: Scope, tool: ToolCall, *, succeeded: bool) -> None:
        """Before the call is accounted for, since a job that it leaves may yet write."""
        session, work = scope.session, WORK.of(scope.session)
        call = work.calls.pop(_key(scope, tool), None) if tool.is_command else None
        if call is None or not succeeded:
            return
        if not any(activity.outlives_call for activity in self._activities(session, call)):
            return
        is_declared = tool.in_background
        is_found = await self._adopt(session, call, is_detached=True, is_declared=is_declared)
        if is_declared and not is_found and not call.only_waits:
            work.vouched_until = time.time() + TRUST_SECONDS
            PENDING.of(session).set_aside(call.agent, call.id)

    async def stop(self, session: LocalSession, call: HookCall) -> None:
        """The turn is ending. A command whose end was never reported may still be running."""
        work = WORK.of(session)
        finished = [agent for agent, runs in session.record.subagents.items() if not runs]
        for open_call in work.take_calls("", *finished):
            await self._adopt(session, open_call, is_detached=False, is_declared=False)
        _drop_finished(work)
        if call.background_commands == 0:
            work.jobs = [job for job in work.jobs if not job.is_declared]
        has_unfound = (call.background_commands or 0) > sum(job.is_declared for job in work.jobs)
        has_unmet = (call.running_subagents or set()) - session.record.subagents.keys()
        work.vouched_until = time.time() + TRUST_SECONDS if has_unfound or has_unmet else 0

    def cut_short(self, session: LocalSession) -> None:
        work = WORK.of(session)
        work.calls.clear()
        work.vouched_until = 0
        _drop_finished(work)

    def keep(self, session: LocalSession) -> None:
        """After each hook, and for each session that an earlier daemon has left."""
        work, key = WORK.of(session), session.id
        has_work = work.calls or work.jobs or work.vouched_until or work.due_release
        if (has_work or session.has_running_subagents) and key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._keep(session))

    async def release(self, scope: Scope, reason: ReleaseReason) -> None:
        session = scope.session
        session.is_resting, WORK.of(session).due_release = True, None
        for replica in scope.replicas():
            await replica.record(Release(session=session.id, reason=reason))

    def save(self) -> None:
        for session in self.sessions.loaded.values():
            WORK.save(session)

    # Between hooks

    async def _keep(self, session: LocalSession) -> None:
        try:
            sites = filter(None, map(self.sites.at, session.record.roots.values()))
            pause = min([SLOWEST_LOOK_SECONDS, *(x.project.lease_seconds / 4 for x in sites)])
            while True:
                await asyncio.sleep(pause)
                await self._look(session)
                WORK.save(session)
                if not _is_busy(session) and not WORK.of(session).calls:
                    return
        except Exception:
            log.exception("cannot follow a session's work")
        finally:
            del self._tasks[session.id]

    async def _look(self, session: LocalSession) -> None:
        work = WORK.of(session)
        for call in work.take_overdue(time.time()):
            await self._adopt(session, call, is_detached=False, is_declared=False)
        _drop_finished(work)
        if is_paused():
            return
        if not work.is_in_background(time.time()):
            work.vouched_until = 0
            await self._conclude(session)
        if _is_busy(session) and not session.is_resting:
            for key in session.record.roots:
                if replica := self.sites.replicas.get(key):
                    _renew(replica, session.id)

    async def _conclude(self, session: LocalSession) -> None:
        """Do what was put off for the work in the background."""
        work = WORK.of(session)
        if not (PENDING.of(session).aside or work.due_release):
            return
        scope = await Scope.between_hooks(self.sites, session)
        pending = PENDING.of(session).recall()
        try:
            await self.writes.give_up(scope, pending.__contains__)
        except Refused as refusal:
            log.info("a job's writes were not recorded: %s", refusal)
        if reason := work.due_release:  # unless a new turn has begun meanwhile
            await self.release(scope, reason)

    async def _adopt(
        self, session: LocalSession, call: OpenCall, *, is_detached: bool, is_declared: bool
    ) -> bool:
        """Follow the processes that a call has left running. Returns whether there are any."""
        if not call.is_shell:
            return False
        search = processes.Search(
            since=call.began,
            until=processes.clock() if is_detached else call.began + LAUNCH_SECONDS,
            session=session.id,
            other_sessions=self.sessions.loaded,
            client=session.record.client,
            roots=[*session.record.roots.values()],
            is_detached=is_detached,
        )
        if found := await asyncio.to_thread(search.run):
            job = Job(found[:MAX_TRACKED], is_declared, call.only_waits)
            work = WORK.of(session)
            work.jobs = [*work.jobs, job][-MAX_TRACKED:]
            PENDING.of(session).set_aside(call.agent, call.id)
            for activity in self._activities(session, call):
                activity.outlives_call = True
        return bool(found)

    def _activities(self, session: LocalSession, call: OpenCall) -> list[Activity]:
        activities = self.activities.open_of(session.id)
        return [x for x in activities if (x.agent, x.call) == (call.agent, call.id)]


def _key(scope: Scope, tool: ToolCall) -> str:
    """Not every client gives its calls an id."""
    return f"{scope.agent} {tool.id or hash(tool.shell or tool.name)}"


def _drop_finished(work: Work) -> None:
    for job in work.jobs:
        job.processes = [x for x in job.processes if x.is_in_sight and x.is_alive()]
    work.jobs = [job for job in work.jobs if job.processes]


def _is_busy(session: LocalSession) -> bool:
    has_subagents = session.has_running_subagents and uptime() - session.heard < TRUST_SECONDS
    return has_subagents or WORK.of(session).is_running(time.time())


def _renew(replica: Replica, session_id: str) -> None:
    """By claiming them again, which holds even for a file that someone is waiting for."""
    me = replica.session(session_id)

    def is_due(lease: Lease) -> bool:
        left = (lease.expires - replica.now()).total_seconds()
        return 0 < left < min(RENEWAL_SECONDS, lease.seconds * 2 / 3)

    due = filter(is_due, replica.state.leases_of(me) if me else ())
    alike = grouped(((lease.agent, lease.place, lease.strict), lease) for lease in due)
    for batch in (batch for leases in alike.values() for batch in in_frames(leases)):
        claim = claim_for(session_id, batch, "ask")
        claim.seconds = batch[0].seconds
        replica.post(claim)
