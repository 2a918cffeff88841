"""Noticing that a watched file has changed, and reporting it if that was a loss to someone."""

import asyncio
import os
import time
from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from knoot.core.commands import MAX_RUNNING, Report, Runner
from knoot.core.grouping import grouped
from knoot.core.state import write_key
from knoot.daemon.guard import blame
from knoot.daemon.guard.watchlist import WatchedFile, Watchlist
from knoot.daemon.workspace.activity import Activities, Kind
from knoot.daemon.workspace.sites import Site, Sites, Target
from knoot.git.files import own_stamp
from knoot.git.history import History, is_from_git
from knoot.git.index import is_blob_of
from knoot.git.process import GitFailed

VERIFY_SECONDS = 0.4
# How long a write that was let through gets to be reported, before its change counts as a loss.
GRACE_NS = 300 * 10**6


class _Finding(Struct):
    target: Target
    before: WatchedFile
    verdict: blame.Verdict

    @property
    def is_local(self) -> bool:
        """Else the file was only this tree's copy of one that is held in another."""
        return any(x.party.place.tree == self.target.site.place.tree for x in self.verdict.victims)


class Audit:
    def __init__(self, sites: Sites, activities: Activities, watchlist: Watchlist) -> None:
        self._sites, self._activities, self._watchlist = sites, activities, watchlist
        self._turn = asyncio.Lock()

    async def sweep(self, only: Collection[str] | None = None, *, is_final: bool = True) -> None:
        """Look at the watched files, or `only` at some, and report what has happened to them.

        A change that an open write may yet account for is left for later, unless `is_final`.
        """
        changed = self._watchlist.changed(only)
        if not changed and not self._turn.locked():
            return
        while is_final and any(map(self._is_in_doubt, changed)):  # noqa: ASYNC110 (by the clock)
            await asyncio.sleep(0.02)
        async with self._turn:  # so that whoever sweeps returns only once the letters are there
            found = (self._examine(x, is_final=is_final) for x in self._watchlist.changed(changed))
            for findings in grouped((x.before.root, x) for x in found if x).values():
                await self._report(findings[0].target.site, findings)

    def forget_settled(self) -> None:
        """Stop watching files that nobody holds or has uncommitted work in any more."""
        files = self._watchlist.files
        sites = {root: self._sites.at(root) for root in {x.root for x in files.values()}}
        for real_path, watched in list(files.items()):
            site = sites[watched.root]
            if site and not site.replica.is_online:
                continue  # its state may be out of date, or yet to be loaded
            if not (site and site.owners(watched.path)):
                del files[real_path]

    def _is_in_doubt(self, real_path: str) -> bool:
        stamp, watched = own_stamp(real_path), self._watchlist.files.get(real_path)
        if not watched or not stamp or not 0 <= time.time_ns() - stamp[1] < GRACE_NS:
            return False
        site = self._sites.at(watched.root)
        known = self._evidence(site, real_path) if site else None
        return known is not None and known.judge(trusting=True) != known.judge(trusting=False)

    def _examine(self, real_path: str, *, is_final: bool) -> _Finding | None:
        before = self._watchlist.files[real_path]
        # If the whole worktree is gone, its repository's log is still there to report to.
        if (site := self._sites.at(before.root) or before.site) is None:
            del self._watchlist.files[real_path]
            return None
        target, evidence = Target(site, before.path, real_path), self._evidence(site, real_path)
        verdict = evidence.judge(trusting=not is_final)
        if write := verdict.gated:
            is_certain = not verdict.rivals or (write.has_landed and write.kind != Kind.UNREADABLE)
            if is_final or is_certain:
                self._watchlist.renew(target)
            return None
        if not is_final and site.checkout.worktree.is_mid_operation():
            return None  # git has set the file aside, and may put it back

        if self._is_another_daemons(site, before, verdict):
            self._watchlist.account_for(real_path)
            verdict = blame.Verdict()
        after = self._watchlist.renew(target, is_intrusion=verdict.is_intrusion)
        if not verdict.victims:
            return None
        after.reported, finding = set(verdict.running), _Finding(target, before, verdict)
        if before.reported != after.reported:
            return finding
        self._mark_lost(finding)  # the same commands are still at it, which is no news
        return None

    def _is_another_daemons(self, site: Site, before: WatchedFile, verdict: blame.Verdict) -> bool:
        """A tree can be under two, as in a container. Each sees the calls of its own sessions."""
        replica, age = site.replica, (time.time_ns() - before.seen) / 10**9
        victims = [x.party for x in verdict.victims if x.party.place.tree == site.place.tree]
        if not victims or any(replica.context().owns(victim.session) for victim in victims):
            return False
        keys = (write_key(victim.session, before.path) for victim in victims)
        times = [write.at for key in keys if (write := replica.state.writes.get(key))]
        return not verdict.running or any((replica.now() - x).total_seconds() < age for x in times)

    def _mark_lost(self, finding: _Finding) -> None:
        if finding.before.copy and finding.verdict.victims:
            self._watchlist.mark_lost(finding.before.copy, finding.verdict.victims)
        if finding.is_local:
            self._watchlist.account_for(finding.target.real_path)

    def _evidence(self, site: Site, real_path: str) -> blame.Evidence:
        watched, stamp = self._watchlist.files[real_path], own_stamp(real_path)
        # A file that is gone, or that came with its folder, does not say when.
        until = stamp[1] if stamp and stamp[1] >= watched.seen else time.time_ns()
        parties = {
            activity: session.party(activity.agent)
            for activity in self._activities
            if activity.began <= until and (session := site.replica.session(activity.session))
        }
        # The log may already have the work down as discarded, by this very change.
        found = site.owners(watched.path) or [
            replace(owner, is_holder=False)
            for owner in watched.owners[:1]
            if owner.party.place.tree == site.place.tree
        ]
        return blame.Evidence(
            site.replica.state, watched.root, site.place.tree, real_path, found, until, parties
        )

    async def _report(self, site: Site, findings: list[_Finding]) -> None:
        with suppress(TimeoutError, GitFailed):
            async with asyncio.timeout(VERIFY_SECONDS):
                await self._rule_out_commits(site, findings)
        reports = []
        for finding in findings:
            target, running = finding.target, finding.verdict.running
            self._mark_lost(finding)
            reports += [
                Report(
                    place=site.place,
                    path=target.path,
                    holder=owner.party.session,
                    running=[*{Runner(x.session, x.agent): None for x in running}][:MAX_RUNNING],
                    held=owner.is_holder,
                    removed=not os.path.lexists(target.real_path),
                    after_refusal=bool(running) and all(x.was_refused for x in running),
                    copy=finding.before.work_keeping,
                )
                for owner in finding.verdict.victims
            ]
        for report in reports[:-1]:
            site.replica.post(report)
        if reports:  # they are answered in order
            await site.replica.ask(reports[-1])

    async def _rule_out_commits(self, site: Site, findings: list[_Finding]) -> None:
        """Committed work is not lost, and what git brings in is nobody's writing."""
        history, paths = History(site.checkout.root), [x.target.path for x in findings]
        blobs, changed = await asyncio.gather(history.lately(paths), history.uncommitted(paths))
        for finding in findings:
            path, copy, verdict = finding.target.path, finding.before.copy, finding.verdict
            if copy and (content := self._watchlist.vault.content_of(copy)) is not None:
                if not any(is_blob_of(blob, content) for blob in blobs.get(path, ())):
                    continue
            elif finding.is_local:
                continue
            is_merging = any(activity.brings_commits for activity in verdict.running)
            is_brought = path not in changed or (is_merging and is_from_git(changed[path]))
            verdict.victims = [] if is_brought else [x for x in verdict.victims if x.is_holder]
            if not verdict.victims:
                self._watchlist.files.pop(finding.target.real_path, None)
