"""The daemon's long-lived parts."""

from knoot.daemon import endings
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.client_processes import ClientProcesses
from knoot.daemon.guard.parts import Guard
from knoot.daemon.memory.keeper import Keepers
from knoot.daemon.sessions import LocalSession, LocalSessions
from knoot.daemon.sites import Sites
from knoot.daemon.teamwork.waking import Wakers
from knoot.daemon.work_keeper import WorkKeeper
from knoot.shim.pipe import home_folder


class Parts:
    def __init__(self) -> None:
        self.home = home_folder()
        self.sites = Sites()
        self.sessions = LocalSessions()
        self.guard = Guard(self.sites, self.sessions)
        self.clients = ClientProcesses(self.sessions)
        self.work = WorkKeeper(self.sites, self.sessions, self.guard)
        self.keepers = Keepers(self.sites)
        self.wakers = Wakers(self.keepers)
        self.hosts = Hosts(self.sites, self.keepers)

    async def end_bereft(self, session: LocalSession) -> None:
        """Its client has died without a word."""
        self.clients.forget(session)
        await endings.end(await endings.visit_for(self.sites, self.guard, session))
        self.sessions.save(session)

    def close(self) -> None:
        self.guard.analyst.close()
        self.keepers.stop()
        self.sessions.save_reads()
        for session in self.sessions.loaded.values():
            session.save_work()
        for replica in list(self.sites.replicas.values()):
            self.sites.close(replica)
