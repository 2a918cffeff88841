"""A machine with bots and a clone: the real daemon's side of both, behind a socket in memory."""

import asyncio
from collections import Counter
from functools import partial
from types import SimpleNamespace as Stub

import msgspec

from knoot.api import bots as api
from knoot.api import work
from knoot.api.operations import OPERATIONS
from knoot.bots.config import Bot
from knoot.bots.host import Host
from knoot.core.commands import Refused
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.handlers.bots import BotHandlers
from knoot.daemon.handlers.landing import LandingHandlers
from knoot.daemon.handlers.participant import Participant
from knoot.daemon.workspace.sites import Site
from knoot.machine.home import Problem
from knoot.trust.turns import Turns
from knoot.work.merging import Options
from knoot.work.queue import Queue
from tests.simulation import git
from tests.simulation.kernel import Process
from tests.simulation.machine import Machine

OWNER = "ana@example.com"  # of every machine, so that no work waits for a person's consent
LEASE_SECONDS = 30
UPKEEP_SECONDS = 3
_CALL = Stub(variables={}, bot=None, user="ana")


async def _nothing(*arguments, **options):
    pass


def _ignore(*arguments):
    pass


class _Turns(Counter):
    """The file of signed messages that have started a turn."""

    has_asked, note_ask = Turns.has_asked, Turns.note_ask

    def count(self, listener, proof):
        return self[listener, proof.id]

    def add(self, listener, proof, times=1):
        if asyncio.get_running_loop().is_alive:
            self[listener, proof.id] += times


class Workstation(Machine):
    def __init__(self, kernel, name, relays, record, bots):
        super().__init__(kernel, name, relays)
        self.author, self.record = OWNER, record
        self.bots = {x: Bot(name=x, workspace=f"/{name}", check="make", pushes=True) for x in bots}
        self.clone = git.Clone(self, record.remote)
        self.files = {}  # of KNOOT_HOME, but for the journal
        self.agents = {}  # by process id
        self.host = self.lander = self.hosts = None
        self.traps = {}  # by the stage of a turn: what befalls the machine there
        self.starts_at = 0.0  # its daemon is not back before then
        self.fate = Process(kernel, "fate")
        self._routes = {}
        graph = Stub(person=lambda keys: record.keys, member=lambda address: ())
        vouching = Stub(graph=graph, acquaintances=())
        account = Stub(device=name, seed=name, turns=_Turns(), vouching=vouching)
        self.syncer = Stub(account=account, doubted={}, make_known=_nothing, round=_nothing)
        self._syncers = Stub(of=lambda access: self.syncer)
        self._checkout = Stub(root=f"/{name}", worktree=Stub(common_dir=f"/{name}"))
        record.keys.add(name)

    @property
    def is_at_rest(self):
        """Each of its bots is present, with no job and no result on the disk."""
        free = [name for name, x in self.hosts.hosted_bots.items() if x.me and not x.job]
        return len(free) == len(self.bots) and not self.files

    def shut_down(self):
        super().shut_down()
        for process in filter(None, [self.host, self.lander]):
            process.kill()

    def reach(self, stage):
        if trap := self.traps.pop(stage, None):
            self.kernel.note(self.name, "is at the stage:", stage)
            self.fate.call_later(self.kernel.chance.choice([0, 0, 0.003, 0.01, 0.03]), trap)

    # The daemon

    def crash(self):
        if self.hosts:
            self.hosts.close()  # or its dying tasks would see their hosts off
        self._routes = {}
        super().crash()

    def _open(self):
        super()._open()
        project = Stub(lease_seconds=LEASE_SECONDS)
        site = Site(self._checkout, project, self.replica, self.place, checkouts=Stub())

        async def enter(*arguments):
            await site.replica.ready()
            return site

        async def as_person(handler, request, call):
            return await handler(request, Participant(call, await enter(), "", None, self._syncers))

        sites = Stub(checkouts=Stub(around=lambda path: self._checkout), enter=enter)
        self.hosts = Hosts(sites, self._syncers)
        bots, landing = BotHandlers(self.hosts, sites, None), LandingHandlers(Stub(follow=_nothing))
        self._routes = {
            api.Poll: bots.poll,
            api.StayConnected: bots.stay_connected,
            api.ReportProcess: bots.note_process,
            api.ReportAnswer: bots.note_answer,
            api.FinishTurn: bots.finish_turn,
            api.ReportReadiness: bots.note_readiness,
            api.ReportErrand: bots.note_errand,
            work.GetQueue: partial(as_person, landing.queue),
            work.HoldLanding: partial(as_person, landing.hold),
            work.ReportLanding: partial(as_person, landing.report),
        }
        self.process.spawn(self._keep_up, self.hosts, self.replica)

    async def _keep_up(self, hosts, replica):
        while True:
            await asyncio.sleep(UPKEEP_SECONDS)
            await hosts.tend(replica)

    # Its socket

    async def call(self, request):
        """As the real client does, it starts the daemon if there is none."""
        client = asyncio.get_running_loop()
        if not client.is_alive:
            raise ConnectionResetError
        while not self._routes:
            await asyncio.sleep(max(self.starts_at - self.kernel.now, 0.01))
            if self.kernel.now >= self.starts_at:
                self.boot()
        connection = _Connection(client, self.process)
        try:
            handler = self._routes[type(request)]
            return await connection.exchange(partial(self._serve, handler), _copy(request))
        finally:
            connection.hang_up(OPERATIONS[type(request).__name__].waits)

    async def _serve(self, handler, request):
        if isinstance(request, api.FinishTurn):
            self.reach("reporting")
        try:
            answer = _copy(await handler(request, _CALL))
        except (Problem, Refused) as failure:
            return Problem(str(failure))
        if isinstance(request, api.FinishTurn):
            self.reach("reported")
        elif isinstance(request, work.HoldLanding) and self.replica and not self.replica.is_online:
            self.record.lands_alone(self)
        return answer

    # The host and the merge queue

    def start_host(self):
        if self.bots and not (self.host and self.host.is_alive):
            self.kernel.note(self.name, "starts its host")
            self.host = Process(self.kernel, f"{self.name}'s host", self)
            self.host.spawn(self._run_host, self.host)

    async def _run_host(self, process):
        display = Stub(changed=_ignore, line=_ignore)
        try:
            await Host([*self.bots.values()], [], display).run()
        except (Problem, OSError) as problem:  # at its first call, or with its bots taken
            self.kernel.note(process.name, "gives up:", problem)
            self.record.host_is_lost(self)
            process.kill()

    def start_lander(self):
        if not (self.lander and self.lander.is_alive):
            self.kernel.note(self.name, "runs knoot land")
            self.lander = Process(self.kernel, f"{self.name}'s queue", self)
            self.lander.spawn(self._land, self.lander)

    async def _land(self, process):
        try:
            await Queue(self.clone, [], Options(pushes=True), _ignore, _ignore).run(0)
        except (Problem, OSError) as problem:
            self.kernel.note(process.name, "gives up:", problem)
        process.kill()


class _Connection:
    """For one request. Its answer takes time, and is lost if the daemon dies meanwhile."""

    def __init__(self, client, daemon):
        self._daemon, self._answer, self._task = daemon, client.create_future(), None
        daemon.callers[self] = None

    async def exchange(self, serve, request):
        self._task = self._daemon.spawn(self._attend, serve, request)
        if isinstance(answer := await self._answer, Exception):
            raise answer
        return answer

    async def _attend(self, serve, request):
        self._daemon.call_later(0.002, self._settle, await serve(request))

    def _settle(self, answer):
        if not self._answer.done():
            self._answer.set_result(answer)

    def abort(self):
        self._settle(ConnectionResetError())

    def hang_up(self, ends_the_call):
        self._daemon.callers.pop(self, None)
        if ends_the_call and not self._task.done():
            self._daemon.call_soon(self._task.cancel)


def _copy(message):
    return msgspec.json.decode(msgspec.json.encode(message), type=type(message))
