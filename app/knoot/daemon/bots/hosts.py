"""The hosts that are running bots on this machine, and what they ask of the daemon."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct, field

from knoot.api.bots import Approval, BotStatus, HostStatus, Poll, Result
from knoot.bots import config, results
from knoot.bots.config import Bot
from knoot.core.commands import Refused, session_id
from knoot.core.state import BOT
from knoot.daemon.clock import uptime
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.sync.replica import Replica, any_change
from knoot.daemon.workspace.sites import Site, Sites
from knoot.git.files import Watched
from knoot.machine.home import Problem, home

if TYPE_CHECKING:  # a daemon that hosts no bot does without all that this brings in
    from knoot.daemon.bots.hosted import HostedBot

POLL_SECONDS = 8.0  # under a third of the shortest hold that `lease_seconds` does not set
BUSY_SECONDS = 1.0  # while there are tasks, since one may be tried again without any event
# A host that has not asked again in this long is frozen.
SILENT_SECONDS = 20.0
# For which an agent's hook or command waits, at a new daemon, for its host to be back.
RETURN_SECONDS = 1.0


class _Host(Struct):
    approvals: dict[str, Approval]
    heard: float = 0
    version: int = 0
    told: object = None
    news: asyncio.Event = field(default_factory=asyncio.Event)
    verdicts: dict[str, bool] = {}


class Hosts:
    def __init__(self, sites: Sites, syncers: Syncers) -> None:
        self.hosted_bots: dict[str, HostedBot] = {}  # by the bot's name
        self._sites, self._syncers = sites, syncers
        self._hosts: dict[str, _Host] = {}
        self._connected: set[str] = set()
        self._settings = Watched(config.load, str(home() / config.FILE_NAME))
        self._lock, self._host_is_back = asyncio.Lock(), asyncio.Event()
        self._started = self._awake_since = self._tended = uptime()
        self._is_closing = False

    async def poll(self, poll: Poll, variables: Mapping[str, str]) -> HostStatus:
        """Answers when the host has something to do, and else in time to renew its bots' holds."""
        if poll.host not in self._hosts:
            self._hosts[poll.host] = _Host(approvals={x.id: x for x in poll.approvals})
        host = self._hosts[poll.host]
        host.heard = uptime()
        try:
            problems = await asyncio.shield(self._register_all(poll, variables))
            return await self._next_status(poll, host, problems)
        except asyncio.CancelledError:
            # It hung up before it had sent `StayConnected`, so nothing else would tell us.
            if poll.host not in self._connected and not self._is_closing:
                await self._drop(poll.host)
            raise

    async def stay_connected(self, host_id: str) -> None:
        """Never answers. A host keeps this open, so that its death is known at once."""
        self._connected.add(host_id)
        try:
            await asyncio.Event().wait()
        finally:
            self._connected.discard(host_id)
            if not self._is_closing:
                await self._drop(host_id)

    def current(self, name: str) -> HostedBot | None:
        """With its settings as they are now, so that a guest who is taken off loses all at once."""
        if hosted := self.hosted_bots.get(name):
            hosted.bot = self._settings.get().get(name, hosted.bot)
        return hosted

    async def expected(self, name: str) -> HostedBot | None:
        """`current`, for a turn that may have outlived the last daemon."""
        left = min(RETURN_SECONDS, self._started + 2 * RETURN_SECONDS - uptime())
        if name and name not in self.hosted_bots and left > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._host_is_back.wait(), left)
        return self.current(name)

    def busy_tasks(self) -> set[str]:
        return {x.job.about for x in self.hosted_bots.values() if x.job and x.job.task}

    def wake(self, hosted: HostedBot) -> None:
        """Something has changed for it that is not in the log."""
        self._hosts[hosted.host].news.set()

    def approvals(self) -> list[Approval]:
        waiting = [
            x
            for host in self._hosts.values()
            for x in host.approvals.values()
            if x.id not in host.verdicts
        ]
        return [x for x in waiting if (hosted := self.hosted_bots.get(x.bot)) and hosted.job]

    def open_approval(self, hosted: HostedBot, approval: Approval) -> None:
        self._hosts[hosted.host].approvals[approval.id] = approval

    def close_approval(self, hosted: HostedBot, approval_id: str) -> None:
        host = self._hosts[hosted.host]
        host.approvals.pop(approval_id, None)
        host.verdicts.pop(approval_id, None)

    async def finish_turn(self, hosted: HostedBot, result: Result) -> None:
        host = self._hosts[hosted.host]
        for approval in [x for x in host.approvals.values() if x.bot == hosted.bot.name]:
            self.close_approval(hosted, approval.id)
        await hosted.finish(result)
        host.news.set()

    def answer(self, approval_id: str, is_allowed: bool) -> None:
        for host in self._hosts.values():
            if approval_id in host.approvals and approval_id not in host.verdicts:
                host.verdicts[approval_id] = is_allowed
                host.news.set()
                return
        raise Problem(
            "That request is no longer waiting. `knoot bot approve` shows those that are."
        )

    async def tend(self, replica: Replica) -> None:
        if uptime() - self._tended > SILENT_SECONDS - POLL_SECONDS:
            self._awake_since = uptime()
        self._tended = uptime()
        if self._is_just_awake:
            return
        for host_id in [
            x for x, host in self._hosts.items() if uptime() - host.heard > SILENT_SECONDS
        ]:
            await self._drop(host_id)
        kept = {x.bot.session for x in self.hosted_bots.values() if x.site.replica is replica}
        for session in replica.own_sessions():
            if session.client == BOT and session_id(session.key) not in kept:
                from knoot.daemon.bots.delivery import Courier

                with suppress(Refused):
                    name = session_id(session.key).removeprefix(config.session_of(""))
                    await Courier(name, replica, self._syncers.of(replica.link.access)).leave()

    def close(self) -> None:
        self._is_closing = True

    @property
    def _is_just_awake(self) -> bool:
        """The daemon has just started, or the machine has slept. So no host could be heard."""
        return uptime() - self._awake_since < SILENT_SECONDS

    async def _register_all(self, poll: Poll, variables: Mapping[str, str]) -> dict[str, str]:
        """Returns why each that cannot run cannot."""
        problems: dict[str, str] = {}
        sites: dict[str, Site] = {}
        settings = self._settings.get()
        bots = [settings[name] for name in poll.bots if name in settings]
        async with self._lock:
            for bot in bots:
                try:
                    if bot.workspace not in sites:
                        sites[bot.workspace] = await self._site_of(bot, variables)
                    await self._register(bot, sites[bot.workspace], poll)
                except Problem as problem:
                    problems[bot.name] = str(problem)
            wanted = {bot.name for bot in bots} - set(problems)
            for name, hosted in list(self.hosted_bots.items()):
                if hosted.host == poll.host and name not in wanted:
                    await self.hosted_bots.pop(name).leave()
        self._host_is_back.set()
        self._host_is_back.clear()
        return problems

    async def _site_of(self, bot: Bot, variables: Mapping[str, str]) -> Site:
        checkout = self._sites.checkouts.around(os.path.realpath(bot.workspace))
        site = await self._sites.enter(checkout, variables) if checkout else None
        if site is None:
            raise Problem(f"knoot is not set up in {bot.workspace}. Run `knoot init` there.")
        return site

    async def _register(self, bot: Bot, site: Site, poll: Poll) -> None:
        hosted = self.hosted_bots.get(bot.name)
        if hosted and hosted.host != poll.host:
            raise Problem("another `knoot bot run` on this machine is running it already.")
        if hosted and hosted.site.replica.key != site.replica.key:
            await hosted.leave()
            hosted = None
        if hosted is None:
            from knoot.daemon.bots.hosted import HostedBot

            kept = results.kept(bot.name)
            running = poll.running.get(bot.name) or (kept.job if kept else None)
            hosted = HostedBot(bot, site, self._syncers, poll.host, running)
            self.hosted_bots[bot.name] = hosted
        hosted.bot, hosted.site = bot, site
        hosted.awaits_approval = any(x.bot == bot.name for x in self.approvals())
        await hosted.be_present()

    async def _next_status(self, poll: Poll, host: _Host, problems: dict[str, str]) -> HostStatus:
        own = [x for x in self.hosted_bots.values() if x.host == poll.host]
        replicas = list({x.site.replica.key: x.site.replica for x in own}.values())
        seconds = min([POLL_SECONDS, *(x.site.project.lease_seconds / 3 for x in own)])
        deadline = uptime() + seconds
        while True:
            seen = [replica.state.seq for replica in replicas]
            host.news.clear()
            await asyncio.shield(self._advance(own))
            statuses = {x.bot.name: x.status for x in own}
            statuses |= {name: BotStatus(error=why) for name, why in problems.items()}
            if (statuses, host.verdicts) != host.told:
                host.version, host.told = host.version + 1, (statuses, dict(host.verdicts))
            if host.version != poll.seen or uptime() >= deadline:
                return HostStatus(host.version, statuses, host.verdicts)
            if seen == [replica.state.seq for replica in replicas]:
                has_tasks = any(x.state.teamwork.tasks for x in replicas)
                wait = min(deadline - uptime(), BUSY_SECONDS if has_tasks else seconds)
                await any_change(replicas, wait, host.news)

    async def _advance(self, hosted_bots: list[HostedBot]) -> None:
        async with self._lock:
            for hosted in hosted_bots:
                if self.current(hosted.bot.name) is hosted:
                    await hosted.advance(self.busy_tasks())

    async def _drop(self, host_id: str) -> None:
        async with self._lock:
            self._hosts.pop(host_id, None)
            for name in [name for name, x in self.hosted_bots.items() if x.host == host_id]:
                self.hosted_bots[name].end_orphan()
                await self.hosted_bots.pop(name).leave()
