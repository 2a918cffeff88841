"""What the merge queue asks of the board, and reports to it."""

import asyncio
import os
from contextlib import suppress

from msgspec import Struct

from knoot.api import work as api
from knoot.api.base import Done
from knoot.core.commands import Refused
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import dependencies
from knoot.core.teamwork_state import Task, Work
from knoot.daemon.handlers.participant import Participant
from knoot.daemon.tasks import sources
from knoot.daemon.tasks.followers import Followers
from knoot.daemon.trust.verifier import Verifier
from knoot.machine import task_files

WAIT_SECONDS = 2


class LandingHandlers(Struct):
    followers: Followers

    async def queue(self, request: api.GetQueue, me: Participant) -> api.Queue:
        replica, verifier = me.site.replica, me.verifier
        with suppress(TimeoutError):
            await asyncio.wait_for(replica.changed(request.after), WAIT_SECONDS)
        await replica.round_trip()
        if request.follows:
            await self.followers.follow(me.site)
        unlanded = (x.work for x in me.state.teamwork.tasks.values() if x.awaits_landing)
        await verifier.catch_up([proof for work in unlanded if work for proof in work.proofs])
        wanted = (
            x for x in dependencies.in_order(me.state) if x.awaits_landing or _is_named(x, request)
        )
        entries = [_entry(task, me, verifier) for task in wanted]
        landed = sum(task.status == "landed" for task in me.state.teamwork.tasks.values())
        return api.Queue(
            entries, dependencies.abandoned(me.state), landed, me.state.seq, replica.is_online
        )

    async def hold(self, request: api.HoldLanding, me: Participant) -> api.Turn:
        clone = task_files.name("clone", os.path.realpath(me.site.checkout.worktree.common_dir))
        try:
            await me.site.replica.tell(me.own(c.HoldLanding(clone=clone, seconds=request.seconds)))
        except Refused as refusal:
            return api.Turn(str(refusal) if me.site.replica.is_online else "")
        return api.Turn()

    async def report(self, request: api.ReportLanding, me: Participant) -> Done:
        task, note = request.task, request.note
        command: c.Act = c.DelayTask(task=task, reason=note)
        if (outcome := request.outcome) != "delayed":
            grant, commit = request.grant, request.commit
            command = c.Land(task=task, grant=grant, outcome=outcome, commit=commit, note=note)
        await me.site.replica.attempt(me.own(command))
        return Done()


def _is_named(task: Task, request: api.GetQueue) -> bool:
    branch = task.work.branch if task.work else ""
    return any(x == task.id or (branch and f"/{x}".endswith(f"/{branch}")) for x in request.names)


def _entry(task: Task, me: Participant, verifier: Verifier) -> api.Entry:
    work = task.work or Work()
    return api.Entry(
        work=sources.of(task, verifier),
        title=task.title,
        status=task.status,
        grant=work.grant,
        name=sources.name_of(me.site, task),
        awaits_landing=task.awaits_landing,
        waits_for={
            x: me.state.teamwork.tasks[x].status for x in dependencies.unlanded(me.state, task)
        },
        was_returned=task.returns > 0,
        is_uncommitted=bool(work.uncommitted),
        is_guests=any(map(verifier.was_led_by_another, work.proofs[:1])),
        is_submitted=bool(work.submission),
    )
