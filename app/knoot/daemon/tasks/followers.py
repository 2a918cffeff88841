"""A follower for each clone that has tasks with work to follow."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from msgspec import Struct

from knoot.core.grouping import grouped
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.saving.saver import Saver
from knoot.daemon.sync.replica import Replica
from knoot.daemon.workspace.sites import Site, Sites
from knoot.machine import task_files

if TYPE_CHECKING:
    from knoot.daemon.tasks.following import Follower


class Followers(Struct):
    sites: Sites
    syncers: Syncers
    busy: Callable[[], Collection[str]]  # the tasks that a bot of this machine is still at
    saver: Saver
    _by_root: "dict[str, Follower]" = {}

    async def tend(self, replica: Replica) -> None:
        known = self.sites.checkouts.known.values() if _has_work(replica) else ()
        for trees in grouped((tree.common_dir, tree.root) for tree in known).values():
            sites = (self.sites.at(root) for root in trees if not task_files.is_tree(root))
            if site := next((x for x in sites if x and x.replica is replica), None):
                await self.follow(site)

    async def follow(self, site: Site) -> None:
        if site.replica.is_online and _has_work(site.replica):
            from knoot.daemon.tasks.following import Follower  # which most daemons do without

            root = site.checkout.worktree.main_root
            if root not in self._by_root:
                self._by_root[root] = Follower(
                    self.sites, self.syncers, root, self.busy, self.saver
                )
            await self._by_root[root].follow(site)


def _has_work(replica: Replica) -> bool:
    tasks = replica.state.teamwork.tasks.values()
    return any(x.work and x.work.is_unlanded for x in tasks) or bool(tasks and task_files.names())
