"""What the daemon does between hooks: follow clients, branches, merges, files and memory."""

import asyncio
import logging
import os
import sqlite3
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct, field

from knoot.core.commands import End, Refused, session_id
from knoot.core.state import Change, Place
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.clock import uptime
from knoot.daemon.foresight.lookouts import Lookouts
from knoot.daemon.foresight.publishing import Publisher
from knoot.daemon.guard import stale_reads
from knoot.daemon.guard.analyser import Analyser
from knoot.daemon.guard.calls import Guard
from knoot.daemon.hooks.lifecycle import Lifecycle
from knoot.daemon.hooks.renewal import LeaseRenewer
from knoot.daemon.memory.repo_memory import RepoMemory
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.messaging.waking import Wakers
from knoot.daemon.needs.reporter import Reporter
from knoot.daemon.sync.replica import Replica
from knoot.daemon.tasks.followers import Followers
from knoot.daemon.workspace import review
from knoot.daemon.workspace.activity import Activities
from knoot.daemon.workspace.client_processes import ClientProcesses
from knoot.daemon.workspace.sessions import LocalSessions, forget_old_sessions
from knoot.daemon.workspace.sites import Sites, check_branch
from knoot.machine.home import NOTIFY_FILE, home
from knoot.shim.cold_start import is_paused

if TYPE_CHECKING:  # a daemon that has no address to send to does without it
    from knoot.daemon.needs.notifier import Notifier

log = logging.getLogger(__name__)

ROUND_SECONDS = 1.0
SLOWEST_ROUND_SECONDS = 5.0
# A dead client's leases have to be free within ten seconds.
QUIET_ROUND_SECONDS = 6.5
# With no hook or command for this long, rounds are as slow as they may be.
QUIET_SECONDS = 30
MAX_CPU_SHARE = 0.002
IDLE_SECONDS = 15 * 60


class Upkeep(Struct):
    sites: Sites
    sessions: LocalSessions
    clients: ClientProcesses
    activities: Activities
    analyser: Analyser
    guard: Guard
    lookouts: Lookouts
    syncers: Syncers
    wakers: Wakers
    renewer: LeaseRenewer
    lifecycle: Lifecycle
    hosts: Hosts
    followers: Followers
    reporter: Reporter
    _notifier: "Notifier | None" = None
    _started: float = field(default_factory=uptime)
    _taken_over: set[str] = set()  # replicas
    _fingerprints: dict[str, dict[Place, list[object]]] = {}

    async def run(self) -> None:
        forget_old_sessions()
        await asyncio.sleep(ROUND_SECONDS)  # the hook that started us comes first
        if (
            not is_paused()
        ):  # an earlier daemon may have left commands unsent, and changes to follow
            self.sites.reopen_all()
        chores: asyncio.Task[None] | None = None
        try:
            while True:
                began = time.process_time()
                await self._end_orphaned()
                if chores is None or chores.done():
                    chores = asyncio.create_task(self._do_chores())
                # A slow git must not keep a dead client's leases from being freed.
                await asyncio.wait([chores], timeout=ROUND_SECONDS)
                await asyncio.sleep(self._rest_after(time.process_time() - began))
        finally:
            if chores:
                chores.cancel()

    async def _end_orphaned(self) -> None:
        try:
            self._take_over_sessions()
            if (orphaned := self.clients.orphaned()) and not is_paused():
                await asyncio.gather(*map(self.lifecycle.end_orphan, orphaned))
        except Exception as error:
            _complain("following the clients", error)

    def _take_over_sessions(self) -> None:
        """Those that an earlier daemon was following."""
        for key in self.sites.replicas.keys() - self._taken_over:
            self._taken_over.add(key)
            for logged in self.sites.replicas[key].own_sessions():
                session = self.sessions.get(session_id(logged.key), logged.name)
                if session.record.roots:
                    self.clients.follow(session)
                    self.renewer.keep(session)

    async def _do_chores(self) -> None:
        try:
            if not is_paused():
                await self.guard.tend()
                self.syncers.tend()
                self.lookouts.tend()
            self._tend_analyser()
        except Exception as error:
            _complain("upkeep", error)
        for replica in list(self.sites.replicas.values()):
            try:
                await self._tend(replica)
            except Exception as error:
                _complain(f"upkeep of {replica.repo}", error)
        stale_reads.save(self.sessions.loaded.values())
        try:
            if not is_paused():
                await self.reporter.report()
                self._tend_notifier()
        except Exception as error:
            _complain("reporting what needs a person", error)

    def _tend_notifier(self) -> None:
        if self._notifier is None and os.access(home() / NOTIFY_FILE, os.F_OK):
            from knoot.daemon.needs.notifier import Notifier

            self._notifier = Notifier(self.sites)
        if self._notifier:
            self._notifier.tend()

    def _tend_analyser(self) -> None:
        self.analyser.retire_spares()
        if not self.sites.replicas and uptime() - self.analyser.last_used > IDLE_SECONDS:
            self.analyser.close()

    @property
    def is_quiet(self) -> bool:
        uses = (replica.last_used for replica in self.sites.replicas.values())
        return uptime() - max(uses, default=self._started) > QUIET_SECONDS

    def _rest_after(self, spent: float) -> float:
        if self.clients.is_any_in_grace:
            return ROUND_SECONDS
        if self.is_quiet and not any(self.activities.open()):
            return QUIET_ROUND_SECONDS
        return min(max(ROUND_SECONDS, spent / MAX_CPU_SHARE), SLOWEST_ROUND_SECONDS)

    async def pause(self) -> None:
        """End this machine's sessions, which frees their leases, and close every link."""
        self.lookouts.close()
        self.sites.reopen_all()
        await asyncio.gather(*map(self._leave, list(self.sites.replicas.values())))
        self.syncers.stop()

    def close(self) -> None:
        """Stop what works in the background, and save what a later daemon needs."""
        if self._notifier:
            self._notifier.close()
        self.analyser.close()
        self.lookouts.close()
        self.syncers.stop()
        stale_reads.save(self.sessions.loaded.values())
        self.renewer.save()
        for replica in list(self.sites.replicas.values()):
            self.sites.close(replica)

    async def _leave(self, replica: Replica) -> None:
        await replica.ready()
        for session in replica.own_sessions():
            await replica.ask(End(session=session_id(session.key), reason="paused"))
        publisher = Publisher(replica)  # nothing would keep its footprints true
        await publisher.withdraw(publisher.own())
        self.sites.close(replica)

    async def _tend(self, replica: Replica) -> None:
        replica.link.notice_sleep()
        replica.expire_offline()
        if not replica.is_saved:
            with suppress(Refused):  # the journal has logged it
                await replica.save()
        self.wakers.tend(replica)
        await self.hosts.tend(replica)
        await self.followers.tend(replica)
        checkouts, sessions = self.sites.checkouts, replica.own_sessions()
        memories = []
        for tree in {*replica.branches, *(session.place.tree for session in sessions)}:
            if checkout := checkouts.of_tree(tree):
                await check_branch(replica, checkout.place())
                if (site := self.sites.at(checkout.root)) and site.replica is replica:
                    memories.append(memory := RepoMemory.at(site, self.syncers))
                    memory.tidy()

        def has_facts(path: str) -> bool:
            """Then other machines should hear at once when its old bytes are back."""
            return any(memory.is_about(path) for memory in memories[:1])

        changes = [change for on_path in replica.state.changes.values() for change in on_path]
        groups = review.reviewable(replica.state, checkouts, changes, has_facts)
        await self._review_what_moved(replica, groups)
        is_needed = sessions or groups or replica.queued or replica.is_watched
        is_needed = is_needed or self.lookouts.has_work_in(replica)
        if not is_needed and uptime() - replica.last_used > IDLE_SECONDS:
            self.sites.close(replica)

    async def _review_what_moved(self, replica: Replica, groups: dict[Place, list[Change]]) -> None:
        checkouts = self.sites.checkouts
        before = self._fingerprints.get(replica.key, {})
        now = {place: review.fingerprint(checkouts, place, groups[place]) for place in groups}
        self._fingerprints[replica.key] = now
        for place, group in groups.items():
            if now[place] != before.get(place):
                await review.review_group(replica, checkouts, place, group)


def _complain(job: str, error: Exception) -> None:
    """A disk's trouble is no bug, and comes again with each round."""
    is_bug = not isinstance(error, OSError | sqlite3.OperationalError)
    log.error("%s failed: %s", job, error, exc_info=error if is_bug else None)
