"""The hosts that are running bots on this machine, and what they ask of the daemon."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from knoot.bots import config
from knoot.bots.config import Bot
from knoot.bots.protocol import Approval, Attending, Job, Orders, Standing
from knoot.core.commands import End, session_id
from knoot.core.state import BOT
from knoot.daemon.bots.attendant import Attendant
from knoot.daemon.bots.referrals import Referrals
from knoot.daemon.clock import uptime
from knoot.daemon.memory.keeper import Keepers
from knoot.daemon.replica import Replica, any_change
from knoot.daemon.sites import Site, Sites
from knoot.git.files import Watched
from knoot.machine.home import Problem, home

ATTEND_SECONDS = 8.0
BUSY_SECONDS = 1.0  # while there are tasks, since one may be tried again without any event
# A host that has not asked again in this long is frozen.
SILENT_SECONDS = 20.0


@dataclass
class _Host:
    heard: float = field(default_factory=uptime)
    version: int = 0
    told: object = None
    news: asyncio.Event = field(default_factory=asyncio.Event)
    approvals: dict[str, Approval] = field(default_factory=dict)
    verdicts: dict[str, bool] = field(default_factory=dict)


class Hosts:
    def __init__(self, sites: Sites, keepers: Keepers) -> None:
        self.attendants: dict[str, Attendant] = {}  # by the bot's name
        self._sites, self._keepers = sites, keepers
        self._hosts: dict[str, _Host] = {}
        self._referrals: dict[str, Referrals] = {}  # by the bot's name
        self._lines: set[str] = set()
        self._settings = Watched(config.load, str(home() / config.FILE_NAME))
        self._turn = asyncio.Lock()
        self._started = uptime()
        self._is_closing = False

    async def attend(self, attending: Attending, variables: Mapping[str, str]) -> Orders:
        """Answers when the host has something to do, and else in time to renew its bots' holds."""
        if attending.host not in self._hosts:
            self._hosts[attending.host] = _Host(approvals={x.id: x for x in attending.approvals})
        host = self._hosts[attending.host]
        host.heard = uptime()
        try:
            problems = await asyncio.shield(self._enrol(attending, variables))
            return await self._orders(attending, host, problems)
        except asyncio.CancelledError:
            # It hung up before it had a line to this daemon, so nothing else would tell us.
            if attending.host not in self._lines and not self._is_closing:
                await self._drop(attending.host)
            raise

    async def hold_line(self, host_id: str) -> None:
        """Never answers. A host keeps this open, so that its death is known at once."""
        self._lines.add(host_id)
        try:
            await asyncio.Event().wait()
        finally:
            self._lines.discard(host_id)
            if not self._is_closing:
                await self._drop(host_id)

    def nudge(self, attendant: Attendant) -> None:
        if host := self._hosts.get(attendant.host):
            host.news.set()

    def current(self, name: str) -> Attendant | None:
        """With its settings as they are now, so that a guest who is taken off loses all at once."""
        if attendant := self.attendants.get(name):
            attendant.bot = self._settings.get().get(name, attendant.bot)
        return attendant

    def referrals(self, name: str, job: Job) -> Referrals:
        """None outlasts its turn."""
        if name not in self._referrals or self._referrals[name].job != job.id:
            self._referrals[name] = Referrals(job.id)
        return self._referrals[name]

    def approvals(self) -> list[Approval]:
        waiting = [
            x
            for host in self._hosts.values()
            for x in host.approvals.values()
            if x.id not in host.verdicts
        ]
        return [x for x in waiting if (attendant := self.attendants.get(x.bot)) and attendant.job]

    def set_approval(self, attendant: Attendant, approval: Approval | None, settled: str) -> None:
        host = self._hosts[attendant.host]
        host.approvals.pop(settled, None)
        host.verdicts.pop(settled, None)
        if approval:
            host.approvals[approval.id] = approval

    def clear_approvals(self, attendant: Attendant) -> None:
        for approval in list(self._hosts[attendant.host].approvals.values()):
            if approval.bot == attendant.bot.name:
                self.set_approval(attendant, None, approval.id)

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
        for host_id in [
            x for x, host in self._hosts.items() if uptime() - host.heard > SILENT_SECONDS
        ]:
            await self._drop(host_id)
        kept = {x.bot.session for x in self.attendants.values() if x.site.replica is replica}
        for session in replica.own_sessions() if uptime() - self._started > SILENT_SECONDS else ():
            if session.client == BOT and session_id(session.key) not in kept:
                await replica.tell(End(session=session_id(session.key)))

    def close(self) -> None:
        self._is_closing = True

    async def _enrol(self, attending: Attending, variables: Mapping[str, str]) -> dict[str, str]:
        """Returns why each that cannot run cannot."""
        problems: dict[str, str] = {}
        sites: dict[str, Site] = {}
        async with self._turn:
            for bot in attending.bots:
                try:
                    if bot.workspace not in sites:
                        sites[bot.workspace] = await self._site_of(bot, variables)
                    await self._seat(bot, sites[bot.workspace], attending)
                except Problem as problem:
                    problems[bot.name] = str(problem)
            wanted = {bot.name for bot in attending.bots} - set(problems)
            for name, attendant in list(self.attendants.items()):
                if attendant.host == attending.host and name not in wanted:
                    await self.attendants.pop(name).leave()
        return problems

    async def _site_of(self, bot: Bot, variables: Mapping[str, str]) -> Site:
        checkout = self._sites.checkouts.around(os.path.realpath(bot.workspace))
        site = await self._sites.enter(checkout, variables) if checkout else None
        if site is None:
            raise Problem(f"its workspace {bot.workspace} is not enrolled. Run `knoot init` there.")
        return site

    async def _seat(self, bot: Bot, site: Site, attending: Attending) -> None:
        attendant = self.attendants.get(bot.name)
        if attendant and attendant.host != attending.host:
            raise Problem("another `knoot bot run` on this machine has it already.")
        if attendant and attendant.site.replica.key != site.replica.key:
            await attendant.leave()
            attendant = None
        if attendant is None:
            running = attending.running.get(bot.name)
            attendant = Attendant(bot, site, self._keepers, attending.host, running)
            self.attendants[bot.name] = attendant
        attendant.bot, attendant.site = bot, site
        await attendant.be_present()

    async def _orders(self, attending: Attending, host: _Host, problems: dict[str, str]) -> Orders:
        own = [x for x in self.attendants.values() if x.host == attending.host]
        replicas = list({x.site.replica.key: x.site.replica for x in own}.values())
        seconds = min([ATTEND_SECONDS, *(x.hold_seconds / 3 for x in own)])
        deadline = uptime() + seconds
        while True:
            seen = [replica.state.seq for replica in replicas]
            host.news.clear()
            await asyncio.shield(self._advance(own))
            standings = {x.bot.name: x.standing for x in own}
            standings |= {name: Standing(problem=why) for name, why in problems.items()}
            if (standings, host.verdicts) != host.told:
                host.version, host.told = host.version + 1, (standings, dict(host.verdicts))
            if host.version != attending.seen or uptime() >= deadline:
                return Orders(host.version, standings, host.verdicts)
            if seen == [replica.state.seq for replica in replicas]:
                has_tasks = any(x.state.teamwork.tasks for x in replicas)
                wait = min(deadline - uptime(), BUSY_SECONDS if has_tasks else seconds)
                await any_change(replicas, wait, host.news)

    async def _advance(self, attendants: list[Attendant]) -> None:
        async with self._turn:
            for attendant in attendants:
                if self.current(attendant.bot.name) is attendant:
                    await attendant.advance()

    async def _drop(self, host_id: str) -> None:
        async with self._turn:
            self._hosts.pop(host_id, None)
            for name in [name for name, x in self.attendants.items() if x.host == host_id]:
                self.attendants[name].end_orphan()
                await self.attendants.pop(name).leave()
