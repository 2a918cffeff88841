"""The daemon's long-lived parts."""

from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.guard.parts import Guard
from knoot.daemon.memory.keeper import Keepers
from knoot.daemon.sessions import LocalSessions
from knoot.daemon.sites import Sites
from knoot.daemon.teamwork.waking import Wakers


class Parts:
    def __init__(self) -> None:
        self.sites = Sites()
        self.sessions = LocalSessions()
        self.guard = Guard(self.sites, self.sessions)
        self.keepers = Keepers(self.sites)
        self.wakers = Wakers()
        self.hosts = Hosts(self.sites)

    def close(self) -> None:
        self.guard.analyst.close()
        self.keepers.stop()
        self.sessions.save_reads()
        for replica in list(self.sites.replicas.values()):
            self.sites.close(replica)
