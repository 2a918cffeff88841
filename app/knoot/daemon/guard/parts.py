"""The guard's long-lived parts, and what it does for all of a machine's sessions at once."""

import os
import time

from knoot.core.commands import session_id
from knoot.core.state import Party
from knoot.daemon.clock import uptime
from knoot.daemon.guard import owners
from knoot.daemon.guard.activity import Activities, Activity, Kind
from knoot.daemon.guard.analyst import Analyst
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.stashes import Stashes
from knoot.daemon.guard.survey import Survey
from knoot.daemon.guard.watch import Watch, tolerating
from knoot.daemon.sessions import LocalSessions
from knoot.daemon.sites import Site, Sites, Target
from knoot.git.files import stamp

# A client that reports the end of a call at all has usually done so by now.
REPORT_NS = 900 * 10**6
TIDY_SECONDS = 10
PRUNE_SECONDS = 3_600


class Guard:
    def __init__(self, sites: Sites, sessions: LocalSessions) -> None:
        self._sites, self._sessions = sites, sessions
        self.analyst = Analyst()
        self.activities = Activities()
        self.watch = Watch(sites.checkouts, self.activities)
        self.audit = Audit(sites, self.activities, self.watch)
        self.survey = Survey(sites, sessions, self.activities, self.watch, self.audit)
        self.stashes = Stashes(sites, self.activities)
        self._tidied, self._pruned = uptime(), uptime() - PRUNE_SECONDS

    async def tend(self) -> None:
        """Between hooks, of which there may be no more."""
        await self.audit.sweep(is_final=False)
        await self.log_unreported()
        self.survey.follow_open_commands()
        if uptime() - self._tidied > TIDY_SECONDS:
            self._tidied = uptime()
            self.activities.end_forgotten()
            self.audit.forget_settled()
        if uptime() - self._pruned > PRUNE_SECONDS and self.watch.vault.exists:
            self._pruned = uptime()
            with tolerating("prune the saved copies"):
                self.watch.vault.prune()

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
            for key, session in self._sessions.loaded.items():
                if key != command.session:
                    session.reads.check_tree(by, command.began, site.replica.now())

    def tell(self, party: Party, text: str) -> None:
        """For a session of this machine."""
        self._sessions.get(session_id(party.session), party.handle).note("", text)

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
        if session := self._sessions.loaded.get(call.session):
            session.first_writes.pop((call.agent, real_path), None)
        self.watch.accept(target)
        base = call.heads.get(site.checkout.root, "")
        await site.replica.ask(site.wrote(call.session, call.agent, [target], base))

    def _target(self, real_path: str) -> Target | None:
        checkout = self._sites.checkouts.around(os.path.dirname(real_path))
        site = self._sites.at(checkout.root) if checkout else None
        path = site.checkout.leasable(real_path) if site else None
        return Target(site, path, real_path) if site and path else None
