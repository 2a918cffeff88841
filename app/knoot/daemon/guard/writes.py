"""A write's life: claimed before it happens, then either recorded or given up."""

import operator
import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec import Struct

from knoot.core.commands import Release
from knoot.core.events import ClaimAcquired, ClaimDenied, Event
from knoot.core.state import fold, write_key
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.watchlist import Watchlist
from knoot.daemon.sync.link import TOO_OLD
from knoot.daemon.workspace.activity import Activities, Activity, Kind
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import LocalSessions, Slot
from knoot.daemon.workspace.sites import Site, Sites, Target, batches, check_branch
from knoot.git.files import Stamp, stamp

# A client that reports the end of a call at all has usually done so by now.
REPORT_NS = 900 * 10**6


class FirstWrite(Struct, frozen=True):
    """A write that took a lease, and has not been reported to have happened."""

    call: str
    agent: str
    root: str
    path: str
    real_path: str
    before: Stamp
    intent: str

    def is_part_of(self, command: Activity) -> bool:
        return self.call == command.call and self.real_path in command.targets


class PendingWrites(Struct):
    firsts: dict[tuple[str, str], FirstWrite] = {}  # by agent and real path
    # Those of jobs in the background, which may land long after their call has ended.
    aside: list[FirstWrite] = []

    def set_aside(self, agent: str, call: str) -> None:
        keys = [key for key, x in self.firsts.items() if (x.agent, x.call) == (agent, call)]
        self.aside += map(self.firsts.pop, keys)

    def recall(self) -> list[FirstWrite]:
        recalled, self.aside = self.aside, []
        for write in recalled:
            self.firsts.setdefault((write.agent, write.real_path), write)
        return recalled


PENDING = Slot(PendingWrites)


class Writes(Struct):
    sites: Sites
    sessions: LocalSessions
    activities: Activities
    watchlist: Watchlist
    audit: Audit

    async def claim(
        self, scope: Scope, call: str, wanted: Iterable[Target]
    ) -> list[tuple[Site, ClaimDenied]]:
        """Lease every file of a tool call, or none. Returns what stands in the way."""
        firsts: dict[tuple[str, str], FirstWrite] = {}
        for site, targets in batches(sorted(wanted, key=_is_free)):  # a refusal before any grant
            command = site.claim(scope.session.id, scope.agent, [x.path for x in targets])
            await self._check_holders_branches(site, targets)
            events = await site.replica.claim(command)
            if denials := [(site, event) for event in events if isinstance(event, ClaimDenied)]:
                await _let_go(scope, firsts.values())  # those of earlier batches
                return denials
            acquired = {event.path for event in events if isinstance(event, ClaimAcquired)}
            if any(type(event) is Event for event in events) and site.replica.would_change(command):
                # It may have been no.
                scope.coverage.problem = f"A claim's answer cannot be read: {TOO_OLD}."
            for target in targets:
                if target.path in acquired:
                    firsts[scope.agent, target.real_path] = _first_write(scope, call, target)
        PENDING.of(scope.session).firsts |= firsts
        return []

    async def record(
        self, scope: Scope, written: Iterable[Target], command: Activity | None = None
    ) -> None:
        """`command` is the shell command that wrote them, if one did."""
        agent = command.agent if command else scope.agent
        # A write that landed after its refusal has been reported as that, and is nobody's work.
        suspects = self.watchlist.suspects
        own = [x for x in written if not any(call.was_refused for call in suspects(x.real_path))]
        for site, targets in batches(own):
            for target in targets:
                PENDING.of(scope.session).firsts.pop((agent, target.real_path), None)
            # Normally held already, but a lease can lapse at a permission prompt.
            made = site.claim(scope.session.id, agent, [target.path for target in targets])
            made.mode = "made"
            await site.replica.claim(made)
            # The command may have gone on to commit what it wrote.
            base = command.heads.get(site.checkout.root, "") if command else ""
            by = command.party if command else scope.author()
            await self._wrote(scope, site, agent, targets, by.intent, base)

    async def failed(self, scope: Scope, call: str, targets: Iterable[Target]) -> None:
        """The call failed or was declined. That frees a file only after a first write to it."""
        for target in targets:
            first = PENDING.of(scope.session).firsts.get((scope.agent, target.real_path))
            if first is None and not _is_on_record(scope, target):
                await _let_go(scope, [_first_write(scope, call, target)])  # of an earlier daemon's
            elif first and (first.call == call or not (first.call and call)):
                await self.give_up(scope, partial(operator.is_, first))

    async def give_up(self, scope: Scope, is_over: Callable[[FirstWrite], bool]) -> None:
        """Settle first writes that ended unreported: record those that happened, free the rest."""
        pending = PENDING.of(scope.session).firsts
        for write in [pending.pop(key) for key, write in list(pending.items()) if is_over(write)]:
            if stamp(write.real_path) == write.before:
                await _let_go(scope, [write])
            elif site := await scope.enter_at(write.root):
                target = Target(site, write.path, write.real_path)
                await self._wrote(scope, site, write.agent, [target], write.intent)

    async def log_unreported(self, *, only_lapsed: bool = False) -> None:
        """Record writes that were let through and have landed, though their client has not said so.

        Without that, the work would be nobody's once its lease had lapsed.
        """
        for call in self.activities.open():
            for real_path, before in list(call.unlogged.items()):
                current, is_due = stamp(real_path), time.time_ns() - call.began > REPORT_NS
                if is_due and current != before and (target := self._target(real_path)):
                    await self._log_write(call, target, only_lapsed=only_lapsed)

    async def _wrote(
        self,
        scope: Scope,
        site: Site,
        agent: str,
        targets: Sequence[Target],
        intent: str,
        base: str = "",
    ) -> None:
        wrote = site.wrote(scope.session.id, agent, targets, base)
        wrote.intent = intent
        await self.audit.sweep([target.real_path for target in targets])
        for target in targets:
            self.watchlist.accept(target)
        await site.replica.record(wrote)

    async def _check_holders_branches(self, site: Site, targets: Sequence[Target]) -> None:
        """A holder's tree on this machine may have changed branch since its last hook."""
        held = site.replica.state.leases
        trees = {x.place.tree for target in targets for x in held.get(fold(target.path), ())}
        for tree in trees - {site.place.tree}:
            if checkout := self.sites.checkouts.of_tree(tree):
                await check_branch(site.replica, checkout.place())

    async def _log_write(self, call: Activity, target: Target, *, only_lapsed: bool) -> None:
        site, real_path = target.site, target.real_path
        holders = {owner.party.session for owner in site.owners(target.path) if owner.is_holder}
        is_ours = holders <= {site.replica.key_of(call.session)}
        if (holders and only_lapsed) or not is_ours or not site.replica.session(call.session):
            return
        await self.audit.sweep([real_path])
        if real_path not in call.unlogged or self.watchlist.suspects(real_path):
            return
        if real_path in call.targets and call.kind is not Kind.EDIT:
            call.targets[real_path] = stamp(real_path)  # so that its end does not log it again
        if session := self.sessions.loaded.get(call.session):
            PENDING.of(session).firsts.pop((call.agent, real_path), None)
        self.watchlist.accept(target)
        base = call.heads.get(site.checkout.root, "")
        wrote = site.wrote(call.session, call.agent, [target], base)
        wrote.intent = call.party.intent
        await site.replica.record(wrote)

    def _target(self, real_path: str) -> Target | None:
        checkout = self.sites.checkouts.around(os.path.dirname(real_path))
        site = self.sites.at(checkout.root) if checkout else None
        path = site.checkout.leasable(real_path) if site else None
        return Target(site, path, real_path) if site and path else None


def _is_free(target: Target) -> bool:
    return not target.site.replica.state.holds_on(fold(target.path))


def _first_write(scope: Scope, call: str, target: Target) -> FirstWrite:
    root, real_path = target.site.checkout.root, target.real_path
    before, intent = stamp(real_path), scope.author().intent
    return FirstWrite(call, scope.agent, root, target.path, real_path, before, intent)


def _is_on_record(scope: Scope, target: Target) -> bool:
    replica = target.site.replica
    return write_key(replica.key_of(scope.session.id), target.path) in replica.state.writes


async def _let_go(scope: Scope, writes: Iterable[FirstWrite]) -> None:
    for write in writes:
        if site := await scope.enter_at(write.root):
            release = Release(
                session=scope.session.id,
                reason="unwritten",
                paths=[write.path],
                agent=write.agent,
                tree=site.place.tree,
            )
            await site.replica.record(release)
