"""The daemon's parts, put together and served on a socket. It needs no process of its own."""

import asyncio
import os
from contextlib import suppress

from knoot.agents import summary
from knoot.daemon.bots.hook import BotHooks
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.commits.journal import RefJournal
from knoot.daemon.foresight.lookouts import Lookouts
from knoot.daemon.foresight.notices import ClashNotices
from knoot.daemon.guard.accounting import Accounting
from knoot.daemon.guard.analyser import Analyser
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.calls import Guard
from knoot.daemon.guard.clash_finder import ClashFinder
from knoot.daemon.guard.clones import Clones
from knoot.daemon.guard.commands import Commands
from knoot.daemon.guard.editors import Editors
from knoot.daemon.guard.edits import Edits
from knoot.daemon.guard.gate import Gate
from knoot.daemon.guard.losses import Losses
from knoot.daemon.guard.precautions import Precautions
from knoot.daemon.guard.provenance import Provenance
from knoot.daemon.guard.stashes import Stashes
from knoot.daemon.guard.survey import Survey
from knoot.daemon.guard.watchlist import Watchlist
from knoot.daemon.guard.writes import Writes
from knoot.daemon.handlers.dispatch import Dispatcher
from knoot.daemon.handlers.hooks import HookRequests
from knoot.daemon.handlers.rescue import RescueHandlers
from knoot.daemon.handlers.routes import routes
from knoot.daemon.hooks.context import Context
from knoot.daemon.hooks.handler import HookHandler
from knoot.daemon.hooks.lifecycle import Lifecycle
from knoot.daemon.hooks.notices import Notices
from knoot.daemon.hooks.renewal import LeaseRenewer
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.messaging.waking import Wakers
from knoot.daemon.needs.reporter import Reporter
from knoot.daemon.saving.saver import Saver
from knoot.daemon.saving.vault import Vault
from knoot.daemon.server import Connection
from knoot.daemon.tasks.followers import Followers
from knoot.daemon.upkeep import Upkeep
from knoot.daemon.workspace.activity import Activities
from knoot.daemon.workspace.client_processes import ClientProcesses
from knoot.daemon.workspace.person_notes import PersonNotes
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Sites
from knoot.machine.worker_process import WorkerProcess
from knoot.shim.pipe import home_folder

# For the requests that are under way when it stops.
DRAIN_SECONDS = 1.2


class Daemon:
    def __init__(self) -> None:
        """From the lowest layer up. Each part is handed those that it uses, and no others."""
        home, sites, sessions = home_folder(), Sites(), LocalSessions()
        checkouts, activities, person = sites.checkouts, Activities(), PersonNotes()
        clients = ClientProcesses(sessions)

        # Saving, and the guard's record of whose work is where.
        vault = Vault()
        provenance = Provenance(sites, activities, vault)
        saver = Saver(vault, provenance.record)
        refs = RefJournal(sites, sessions, activities, person)
        stashes = Stashes(sites, activities)
        watchlist = Watchlist(sites, activities, saver)
        audit = Audit(sites, activities, watchlist)
        losses = Losses(sites, sessions, saver, provenance, watchlist, person)
        survey = Survey(sites, sessions, activities, watchlist, audit)
        writes = Writes(sites, sessions, activities, watchlist, audit)

        # The guard's decisions.
        analyser, precautions = Analyser(), Precautions(saver, losses)
        clashes = ClashFinder(activities, saver, watchlist, stashes)
        gate = Gate(sessions, writes, clashes, Clones(activities, saver), refs)
        edits = Edits(activities, watchlist, audit, losses, writes, precautions, gate)
        commands = Commands(
            activities, analyser, refs, stashes, watchlist, audit, writes, precautions, gate
        )
        accounting = Accounting(
            sessions, activities, refs, stashes, audit, survey, writes, precautions
        )
        guard = Guard(
            checkouts,
            activities,
            saver,
            refs,
            audit,
            survey,
            losses,
            writes,
            edits,
            commands,
            accounting,
        )
        editors = Editors(activities, watchlist, audit, writes)

        # Foresight, memory, messaging, hooks and bots.
        lookouts, syncers = Lookouts(sites), Syncers(sites)
        clash_notices = ClashNotices(sites, lookouts)
        wakers, hosts = Wakers(sites, syncers), Hosts(sites, syncers)
        followers = Followers(sites, syncers, hosts.busy_tasks, saver)
        renewer = LeaseRenewer(sites, sessions, activities, writes)
        lifecycle = Lifecycle(sites, sessions, clients, guard, renewer, wakers)
        notices = Notices(home, sites, syncers, person)
        context = Context(sessions, syncers, notices, clash_notices)
        handler = HookHandler(guard, renewer, lifecycle, context, notices, clash_notices)
        bots = BotHooks(hosts, sites, sessions, handler)
        hook_requests = HookRequests(sites, sessions, clients, lifecycle, handler, bots, wakers)

        reporter = Reporter(sites, syncers, hosts, losses)
        self.upkeep = Upkeep(
            sites, sessions, clients, activities, analyser, guard,
            lookouts, syncers, wakers, renewer, lifecycle, hosts, followers, reporter,
        )  # fmt: skip
        rescuer = RescueHandlers(checkouts, sessions, saver, refs, watchlist, audit, losses)
        table = routes(
            sites,
            sessions,
            syncers,
            hosts,
            followers,
            editors,
            lookouts,
            rescuer,
            reporter,
            self.upkeep.pause,
        )
        self._dispatcher = Dispatcher(table, hook_requests, sites, sessions, hosts)
        self._sites, self._analyser, self._hosts, self._wakers = sites, analyser, hosts, wakers
        self._in_progress: set[asyncio.Task[None]] = set()

    async def start(self, socket_path: str, worker: WorkerProcess | None = None) -> None:
        self._analyser.add_worker(worker)
        summary.publish()
        with suppress(FileNotFoundError):
            os.unlink(socket_path)
        umask = os.umask(0o177)
        self._server = await asyncio.get_running_loop().create_unix_server(
            lambda: Connection(self._dispatcher.answer, self._in_progress),
            socket_path,
            backlog=1024,
        )
        os.umask(umask)
        self._upkeep_task = asyncio.create_task(self.upkeep.run())

    async def stop(self, *, has_successor: bool = False) -> None:
        self._server.close()
        self._upkeep_task.cancel()
        self._hosts.close()
        if not has_successor:  # else those that wait find the new daemon by themselves
            self._wakers.close()
        if self._in_progress:
            await asyncio.wait(self._in_progress, timeout=DRAIN_SECONDS)
        await self._sites.settle()  # there may be no next daemon to send it
        self.upkeep.close()
