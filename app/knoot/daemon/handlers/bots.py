"""What a bot host asks and reports, and what `knoot bot approve` does."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from knoot.agents.registry import is_proven_by_any_hook
from knoot.api import bots as api
from knoot.api.base import Done
from knoot.api.operations import ONLY_THE_OWNER
from knoot.bots.config import KINDS, OWN
from knoot.core.proofs import is_handle_of
from knoot.core.teamwork import roster
from knoot.core.teamwork.commands import DelayTask, ReviseWork, Step, StopTurn
from knoot.daemon.bots import screening
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.handlers.call import Call
from knoot.daemon.messaging import catching_up
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Sites
from knoot.machine.home import Problem
from knoot.memory import vetting

if TYPE_CHECKING:
    from knoot.daemon.bots.hosted import HostedBot

MAX_TEAMMATES = 30
WAITING = "waiting for its owner's approval"
_APPROVING = re.compile(r"knoot\b.*\bapprove", re.DOTALL)


class BotHandlers(Struct):
    hosts: Hosts
    sites: Sites
    sessions: LocalSessions

    # For the owner

    async def list_approvals(self, request: api.ListApprovals, call: Call) -> api.Approvals:
        self._check_is_no_agent(request.ancestors, call)
        return api.Approvals(self.hosts.approvals())

    async def answer_approval(self, request: api.AnswerApproval, call: Call) -> Done:
        self._check_is_no_agent(request.ancestors, call)
        self.hosts.answer(request.id, request.is_allowed)
        return Done()

    def _check_is_no_agent(self, ancestors: list[int], call: Call) -> None:
        """One that has dropped its variables passes for a person, as far as the table can tell."""
        sessions = self.sessions.loaded.values()
        commands = (line for session in sessions for line in session.open_commands.values())
        is_bots = any(x.process in ancestors for x in self.hosts.hosted_bots.values())
        if is_bots or (not call.origin.has_terminal and any(map(_APPROVING.search, commands))):
            raise Problem(ONLY_THE_OWNER)

    # For the host

    async def poll(self, request: api.Poll, call: Call) -> api.HostStatus:
        return await self.hosts.poll(request, call.variables)

    async def stay_connected(self, request: api.StayConnected, call: Call) -> Done:
        await self.hosts.stay_connected(request.host)
        return Done()

    async def note_process(self, request: api.ReportProcess, call: Call) -> Done:
        if hosted := self._running(request.turn):
            hosted.note_process(request.process)
        return Done()

    async def briefing(self, request: api.GetBriefing, call: Call) -> api.Briefing:
        if (hosted := self._running(request.turn)) is None or (job := hosted.job) is None:
            raise Problem("That turn is over.")
        replica, me, name = hosted.site.replica, hosted.me, hosted.bot.name
        handle = me.handle if me and is_handle_of(me.handle, name) else name
        people = [handle, job.sender]
        whole = await catching_up.fetch(replica, people, job.text[:2_000], job.thread, job.message)
        background = screening.background(verifier := hosted.verifier, whole)
        if heard := request.heard:
            background.recap = [x for x in background.recap if x.seq > heard and x.sender != handle]
        others = [x.key for x in roster.agents(replica.state) if x is not me][:MAX_TEAMMATES]
        teammates = screening.teammates(verifier, self.sessions, others)
        newest = max((said.seq for said in whole.recap), default=0)
        return api.Briefing(handle, teammates, background, newest)

    async def check_hook(self, request: api.CheckHook, call: Call) -> api.HookStatus:
        if hosted := self._running(request.turn):
            return api.HookStatus(_is_hook_known(hosted), hosted.is_hooked)
        return api.HookStatus()

    async def hook_verdict(self, request: api.GetHookVerdict, call: Call) -> api.HookVerdict:
        hosted = self._running(request.turn)
        return api.HookVerdict(hosted.deferred.verdicts.get(request.call_id) if hosted else None)

    async def take_deferred(self, request: api.TakeDeferred, call: Call) -> api.Deferred:
        hosted = self._running(request.turn)
        return api.Deferred(hosted.deferred.take() if hosted else [])

    async def allow_deferred(self, request: api.AllowDeferred, call: Call) -> Done:
        if hosted := self._running(request.turn):
            hosted.deferred.approved.append(request.call)
        return Done()

    async def step(self, request: api.ReportStep, call: Call) -> Done:
        if (hosted := self._running(request.turn)) and not self._awaits_approval(hosted):
            await self._step(hosted, request.kind, request.path)
        return Done()

    async def open_approval(self, request: api.OpenApproval, call: Call) -> Done:
        if hosted := self._running(request.turn):
            self.hosts.open_approval(hosted, request.approval)
            await self._show_waiting(hosted)
        return Done()

    async def close_approval(self, request: api.CloseApproval, call: Call) -> Done:
        if hosted := self._running(request.turn):
            self.hosts.close_approval(hosted, request.id)
            await self._show_waiting(hosted)
        return Done()

    async def stop_as_owner(self, request: api.StopAsOwner, call: Call) -> Done:
        if (hosted := self._running(request.turn)) and (me := hosted.me):
            owner = hosted.owner.partition("@")[0]
            await hosted.site.replica.attempt(StopTurn(name=owner, bot=me.handle))
        return Done()

    async def finish_turn(self, request: api.FinishTurn, call: Call) -> Done:
        if hosted := self._running(request.turn):
            await self.hosts.finish_turn(hosted, request.result)
        return Done()

    async def note_answer(self, request: api.ReportAnswer, call: Call) -> Done:
        if hosted := self._running(request.turn):
            await hosted.show_progress()
        return Done()

    async def note_readiness(self, request: api.ReportReadiness, call: Call) -> Done:
        hosted, sources = self._hosted(request.bot), request.sources
        is_news = hosted.readiness.obstacles.get(sources) != request.obstacle
        hosted.readiness.obstacles[sources] = request.obstacle
        self.hosts.wake(hosted)
        for task in (
            hosted.readiness.wanted.get(sources, []) if is_news and request.obstacle else ()
        ):
            await _delay(hosted, task, f"{request.bot} cannot start it: {request.obstacle}")
        return Done()

    async def note_errand(self, request: api.ReportErrand, call: Call) -> Done:
        hosted = self._hosted(request.bot)
        revision = ReviseWork(session=hosted.bot.session, task=request.task, work=request.work)
        await hosted.site.replica.tell(revision)
        if request.problem:
            await _delay(hosted, request.task, request.problem)
        return Done()

    def _hosted(self, name: str) -> HostedBot:
        if (hosted := self.hosts.current(name)) is None:
            raise Problem("The daemon does not know this bot yet.")
        return hosted

    def _running(self, turn: api.TurnId) -> HostedBot | None:
        """The bot, unless that turn is over."""
        hosted = self._hosted(turn.bot)
        return hosted if hosted.job and hosted.job.id == turn.job else None

    def _awaits_approval(self, hosted: HostedBot) -> bool:
        return any(approval.bot == hosted.bot.name for approval in self.hosts.approvals())

    async def _show_waiting(self, hosted: HostedBot) -> None:
        hosted.awaits_approval = self._awaits_approval(hosted)
        await self._step(hosted, WAITING if hosted.awaits_approval else "think")
        await hosted.show_progress()

    async def _step(self, hosted: HostedBot, kind: str, path: str = "") -> None:
        """The path goes along only if it is one that a lease could show anyway."""
        workspace = os.path.realpath(hosted.at_work.workspace)
        if (job := hosted.job) is None or not (checkout := self.sites.checkouts.around(workspace)):
            return
        real = os.path.realpath(os.path.join(workspace, path.replace("\0", "")))
        shown = checkout.leasable(real) if path and real.startswith(f"{checkout.root}/") else None
        if shown and (vetting.is_secret_file(shown) or not os.path.isdir(os.path.dirname(real))):
            shown = None
        kind = kind if kind in (*KINDS, OWN, WAITING) else "other"
        step = Step(
            session=hosted.bot.session, thread=job.thread, kind=kind, path=(shown or "")[:256]
        )
        if hosted.site.replica.is_online and hosted.me and not hosted.is_withdrawn:
            await hosted.site.replica.tell(step)


async def _delay(hosted: HostedBot, task: str, reason: str) -> None:
    await hosted.site.replica.attempt(
        DelayTask(session=hosted.bot.session, task=task, reason=reason)
    )


def _is_hook_known(hosted: HostedBot) -> bool:
    root = Path(hosted.site.checkout.root)
    return hosted.is_hooked or is_proven_by_any_hook(hosted.client, root)
