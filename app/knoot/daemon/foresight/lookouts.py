"""A lookout for each repository that the daemon has open."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress

from knoot.daemon.clock import uptime
from knoot.daemon.foresight.lookout import Lookout
from knoot.daemon.foresight.outliner import Outliner
from knoot.daemon.sync.replica import Replica
from knoot.daemon.workspace.sites import Site, Sites
from knoot.foresight.definitions import Outline
from knoot.foresight.objects import Store
from knoot.machine.home import Problem, home

FOLDER = "foresight"
OUTLINER_IDLE_SECONDS = 120


class Lookouts:
    def __init__(self, sites: Sites) -> None:
        self._sites, self._outliner = sites, Outliner()
        self._lookouts: dict[str, Lookout] = {}  # by replica
        self._parsed: float | None = None
        self._known = set(sites.checkouts.known)

    def at(self, site: Site) -> Lookout:
        lookout = self.of(site.replica)
        lookout.note(site)
        return lookout

    def has_work_in(self, replica: Replica) -> bool:
        """Then other machines rely on this one to say when that work has gone."""
        return replica.key in self._lookouts and bool(self._lookouts[replica.key].works)

    def tend(self) -> None:
        for key, lookout in list(self._lookouts.items()):
            if self._sites.replicas.get(key) is not lookout.replica:
                self._lookouts.pop(key).close()
        new, self._known = (
            self._sites.checkouts.known.keys() - self._known,
            set(self._sites.checkouts.known),
        )
        for replica in list(self._sites.replicas.values()):
            self._add_clones(self.of(replica), new)
        if self._parsed and uptime() - self._parsed > OUTLINER_IDLE_SECONDS:
            self._outliner.close()
            self._parsed = None

    def close(self) -> None:
        while self._lookouts:
            self._lookouts.popitem()[1].close()
        self._outliner.close()

    def of(self, replica: Replica) -> Lookout:
        if (old := self._lookouts.get(replica.key)) and old.replica is replica:
            return old
        if old:
            old.close()
        folder = home() / FOLDER / hashlib.sha256(replica.key.encode()).hexdigest()[:16]
        lookout = Lookout(replica, self._sites.checkouts, Store(folder, self._outline))
        self._lookouts[replica.key] = lookout
        self._add_clones(lookout, [*self._sites.checkouts.known])
        return lookout

    def _add_clones(self, lookout: Lookout, trees: Iterable[str]) -> None:
        checkouts, replica = self._sites.checkouts, lookout.replica
        for known in {checkouts.known[x].common_dir: checkouts.known[x] for x in trees}.values():
            checkout = checkouts.at(known.root) or checkouts.at(os.path.dirname(known.common_dir))
            with suppress(Problem):
                project = checkout.project.get() if checkout else None
                is_alike = checkout and project and project.repo == replica.repo
                site = self._sites.at(checkout.root) if checkout and is_alike else None
                if site and site.replica is replica:
                    lookout.note(site)

    async def _outline(self, path: str, content: bytes) -> Outline | None:
        self._parsed = uptime()
        return await self._outliner.outline(path, content)
