"""The guard's long-lived parts, and what it does for all of a machine's sessions at once."""

import os
import time

from knoot.daemon.clock import uptime
from knoot.daemon.commits.journal import RefJournal
from knoot.daemon.guard.analyser import Analyser
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.losses import Losses
from knoot.daemon.guard.provenance import Provenance
from knoot.daemon.guard.stashes import Stashes
from knoot.daemon.guard.survey import Survey
from knoot.daemon.guard.watch import Watch
from knoot.daemon.saving.saver import Saver
from knoot.daemon.saving.vault import Vault
from knoot.daemon.workspace import owners
from knoot.daemon.workspace.activity import MAX_OPEN_NS, Activities, Activity, Kind
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Site, Sites, Target
from knoot.git.files import is_within, stamp

# A client that reports the end of a call at all has usually done so by now.
REPORT_NS = 900 * 10**6
TIDY_SECONDS = 10


class Guard:
    def __init__(self, sites: Sites, sessions: LocalSessions) -> None:
        self._sites, self.sessions = sites, sessions
        self.checkouts = sites.checkouts
        self.analyser = Analyser()
        self.activities = Activities()
        vault = Vault()
        provenance = Provenance(sites, self.activities, vault)
        self.saver = Saver(vault, provenance.record)
        self.watch = Watch(sites.checkouts, self.activities, self.saver)
        self.losses = Losses(sites, sessions, self.saver, provenance, self.watch, self.tell_person)
        self.audit = Audit(sites, self.activities, self.watch)
        self.survey = Survey(sites, sessions, self.activities, self.watch, self.audit)
        self.stashes = Stashes(sites, self.activities)
        self.refs = RefJournal(sites, sessions, self.activities)
        self.for_people: dict[str, list[str]] = {}
        self._tidied = uptime()

    async def tend(self) -> None:
        """Between hooks, of which there may be no more."""
        self.saver.drain()
        since = time.time_ns() - MAX_OPEN_NS
        running = [*self.activities.loose, *(x for x in self.activities.jobs if x.began > since)]
        self.saver.start(root for call in running for root in call.saved)
        await self.settle(is_final=False)
        await self.log_unreported()
        await self.refs.tend()
        self.survey.follow_open_commands()
        if uptime() - self._tidied > TIDY_SECONDS:
            self._tidied = uptime()
            self.activities.end_forgotten()
            self.audit.forget_settled()
            await self.losses.verify()
            await self.saver.tidy(self._is_forgotten)

    async def settle(self, *, is_final: bool) -> None:
        """Find what open commands have done so far, and tell whoever has lost work."""
        await self.audit.sweep(is_final=is_final)
        await self.losses.tell()

    async def log_unreported(self, *, only_lapsed: bool = False) -> None:
        """Record writes that were let through and have landed, though their client has not said so.

        Without that, the work would be nobody's once its lease had lapsed.
        """
        for call in self.activities.open():
            for real_path, before in list(call.unlogged.items()):
                current, is_due = stamp(real_path), time.time_ns() - call.began > REPORT_NS
                if is_due and current != before and (target := self._target(real_path)):
                    await self._log_write(call, target, only_lapsed=only_lapsed)

    def check_reads(self, site: Site, command: Activity) -> None:
        if runner := site.replica.session(command.session):
            by = runner.party(command.agent, site.place)
            for key, session in self.sessions.loaded.items():
                if key != command.session:
                    session.reads.check_tree(by, command.began, site.replica.now())

    def tell_person(self, root: str, text: str) -> None:
        """With the next hook in that working tree that can show it."""
        self.for_people[root] = [*self.for_people.get(root, [])[-2:], f"knoot: {text}"]

    async def _log_write(self, call: Activity, target: Target, *, only_lapsed: bool) -> None:
        site, real_path = target.site, target.real_path
        found = owners.of_file(site.replica.state, site.place, target.path)
        holders = {owner.party.session for owner in found if owner.is_holder}
        is_ours = holders <= {site.replica.key_of(call.session)}
        if (holders and only_lapsed) or not is_ours or not site.replica.session(call.session):
            return
        await self.audit.sweep([real_path])
        if real_path not in call.unlogged or self.watch.suspects(real_path):
            return
        if real_path in call.targets and call.kind is not Kind.EDIT:
            call.targets[real_path] = stamp(real_path)  # so that its end does not log it again
        if session := self.sessions.loaded.get(call.session):
            session.first_writes.pop((call.agent, real_path), None)
        self.watch.accept(target)
        base = call.heads.get(site.checkout.root, "")
        await site.replica.ask(site.wrote(call.session, call.agent, [target], base))

    def _is_forgotten(self, root: str) -> bool:
        known = self._sites.checkouts.known.values()
        return not any(is_within(root, tree.root) for tree in known)

    def _target(self, real_path: str) -> Target | None:
        checkout = self._sites.checkouts.around(os.path.dirname(real_path))
        site = self._sites.at(checkout.root) if checkout else None
        path = site.checkout.leasable(real_path) if site else None
        return Target(site, path, real_path) if site and path else None
