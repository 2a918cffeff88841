"""The daemon's long-lived parts."""

from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.guard.parts import Guard
from knoot.daemon.hooks import endings
from knoot.daemon.hooks.renewal import LeaseRenewer
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.messaging.waking import Wakers
from knoot.daemon.workspace.client_processes import ClientProcesses
from knoot.daemon.workspace.sessions import LocalSession, LocalSessions
from knoot.daemon.workspace.sites import Sites
from knoot.shim.pipe import home_folder


class Parts:
    def __init__(self) -> None:
        self.home = home_folder()
        self.sites = Sites()
        self.sessions = LocalSessions()
        self.guard = Guard(self.sites, self.sessions)
        self.clients = ClientProcesses(self.sessions)
        self.work = LeaseRenewer(self.sites, self.sessions, self.guard)
        self.syncers = Syncers(self.sites)
        self.wakers = Wakers(self.syncers)
        self.hosts = Hosts(self.sites, self.syncers)

    async def end_orphaned(self, session: LocalSession) -> None:
        """Its client has died without a word."""
        self.clients.forget(session)
        await endings.end(await endings.visit_for(self.sites, self.guard, session))
        self.sessions.save(session)

    def close(self) -> None:
        self.guard.analyser.close()
        self.syncers.stop()
        self.sessions.save_reads()
        for session in self.sessions.loaded.values():
            session.save_work()
        for replica in list(self.sites.replicas.values()):
            self.sites.close(replica)
