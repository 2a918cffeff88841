"""One repository's memory as it stands for one working tree: what is live, and writing more."""

import os
from datetime import timedelta

from msgspec import Struct

from knoot.api.memory import Staleness
from knoot.core.entries import Entry, Kind, next_clock
from knoot.daemon.clock import uptime
from knoot.daemon.memory import freshness
from knoot.daemon.memory.syncer import Syncer, Syncers
from knoot.daemon.workspace.sites import Site
from knoot.memory.store import EntryStore

MAX_PLANS = 200
MAX_CACHES_CHECKED = 200
FOLDER_CHECK_SECONDS = 60  # walking one is too dear for every round
# A plan can reach us before the news of its session does.
PLAN_GRACE = timedelta(minutes=1)


class Found(Struct, frozen=True):
    entry: Entry
    stale: Staleness | None


class RepoMemory(Struct):
    site: Site
    syncer: Syncer
    _digests: dict[str, str] = {}  # so it serves one request only

    @classmethod
    def at(cls, site: Site, syncers: Syncers) -> "RepoMemory":
        return cls(site, syncers.of(site.replica.link.access))

    @property
    def store(self) -> EntryStore:
        return self.syncer.account.store(self.site.replica.repo)

    @property
    def is_in_use(self) -> bool:
        """A repository that has never had an entry gets no store."""
        replica = self.site.replica
        if replica.state.memory and not self.syncer.account.has_store(replica.repo):
            self.syncer.account.store(replica.repo)
            self.syncer.nudge()
        return self.syncer.account.has_store(replica.repo)

    def is_about(self, path: str) -> bool:
        return self.is_in_use and bool(self.store.about(path, 1))

    async def live(self, entry: Entry) -> Found | None:
        """None for the plan of a session that has ended, or knowledge whose files have changed."""
        if entry.kind == "plan":
            return Found(entry, None) if entry.session in self.site.replica.state.sessions else None
        if entry.kind == "cache":
            return Found(entry, None) if self._check_cache(entry) else None
        return Found(entry, await freshness.staleness_of_fact(self.site, entry, self._digests))

    def draft(self, kind: Kind, topic: str) -> Entry:
        """It supersedes all that this machine has seen on the topic."""
        replica = self.site.replica
        latest = max((entry.clock for entry in self.store.versions(topic)[:1]), default=0)
        now = replica.now()
        author = replica.identity.author or self.syncer.email
        return Entry(
            id=os.urandom(12).hex(),
            repo=replica.repo,
            kind=kind,
            topic=topic,
            clock=next_clock(latest, now),
            created=now,
            author=author,
        )

    def publish(self, entry: Entry) -> None:
        self.syncer.account.publish(entry)
        self.syncer.nudge()

    def tidy(self) -> None:
        """Take plans and derived knowledge that are over off the relay too."""
        replica = self.site.replica
        if not self.is_in_use or not replica.is_online or (store := self.store).is_empty:
            return
        context = replica.context()
        if over := [
            version.id
            for plan in store.of_kind("plan", MAX_PLANS)
            if plan.session not in replica.state.sessions
            and (context.owns(plan.session) or plan.created + PLAN_GRACE < context.now)
            for version in store.versions(plan.topic)
        ]:
            store.erase(over)
            self.syncer.nudge()
        caches = store.of_kind("cache", MAX_CACHES_CHECKED)
        if uptime() < self.syncer.folders_due.get(self.site.place.tree, 0):
            caches = [x for x in caches if not any(anchor.is_folder for anchor in x.anchors)]
        else:
            self.syncer.folders_due[self.site.place.tree] = uptime() + FOLDER_CHECK_SECONDS
        for entry in (x for x in caches if x.tree == self.site.place.tree):
            self._check_cache(entry)

    def _check_cache(self, entry: Entry) -> bool:
        """Whether it holds here."""
        if stale := freshness.staleness(self.site, entry, self._digests):
            self._drop_if_outdated(entry, stale)
        return not stale

    def _drop_if_outdated(self, entry: Entry, stale: Staleness) -> None:
        """A checkout that is merely behind, or on another branch, only hides it."""
        places = [self.site.place, *([stale.by.place] if stale.by else [])]
        is_outdated = any(
            x.tree == entry.tree and not entry.is_of_another_branch(x) for x in places
        )
        # A tombstone would take with it a fact that was written without sight of this.
        if is_outdated and all(x.kind != "fact" for x in self.store.versions(entry.topic)):
            tombstone = self.draft("tombstone", entry.topic)
            tombstone.clock = entry.clock + 1  # which spares a newer one that is on its way
            self.publish(tombstone)
