"""Finding the files that an unreadable command changed, and logging them as its session's writes.

This takes a `git status`, so in a big tree no hook waits for it. Each changed file is matched to
the commands that were running by its date, which needs no look at the tree beforehand.
"""

import asyncio
import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from knoot.core import conflicts, leases
from knoot.core.commands import MAX_RUNNING, Refused
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.watchlist import Watchlist
from knoot.daemon.workspace.activity import Activities, Activity, Kind
from knoot.daemon.workspace.checkouts import as_text
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Site, Sites, Target, batches
from knoot.git.files import own_stamp, stamp
from knoot.git.history import History, is_from_git
from knoot.git.process import GitFailed

log = logging.getLogger(__name__)

# With an index this small, of about 2,000 files, git answers in a few milliseconds.
SMALL_INDEX_BYTES = 200_000
PATIENCE_SECONDS = 0.6
MAX_LOGGED = 1_000
FIRST_LOOK_NS = 10**9

_MERGING = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Survey(Struct):
    _sites: Sites
    _sessions: LocalSessions
    _activities: Activities
    _watchlist: Watchlist
    _audit: Audit
    _wanted: set[str] = set()
    _tasks: dict[str, asyncio.Task[None]] = {}
    _gone: dict[str, set[str]] = {}  # by root: deletions that are no news

    async def after(self, activities: Iterable[Activity]) -> None:
        """Survey where they may have written. Waits for that only in small trees."""
        roots = {root for x in activities if x.kind is Kind.UNREADABLE for root in x.surveyed}
        for root in roots:
            self._request(root)
        if tasks := [self._tasks[root] for root in roots if self._is_small(root)]:
            await asyncio.wait(tasks, timeout=PATIENCE_SECONDS)

    async def finished(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=PATIENCE_SECONDS)

    def follow_open_commands(self) -> None:
        """Their end may never be reported. The longer one has run, the less often we look."""
        now = time.time_ns()
        for activity in self._activities.loose:
            is_due = now > max(activity.next_survey, activity.began + FIRST_LOOK_NS)
            if is_due and activity.kind is Kind.UNREADABLE:
                activity.next_survey = now + (now - activity.began) // 2
                for root in activity.surveyed:
                    self._request(root)

    def _request(self, root: str) -> None:
        self._wanted.add(root)
        if root not in self._tasks:
            self._tasks[root] = asyncio.create_task(self._keep_up(root))

    async def _keep_up(self, root: str) -> None:
        try:
            while root in self._wanted and (site := self._sites.at(root)):
                self._wanted.discard(root)
                await self._survey(site)
        except (GitFailed, Refused) as error:
            log.info("cannot survey %s: %s", root, error)
        finally:
            self._wanted.discard(root)
            del self._tasks[root]

    def _is_small(self, root: str) -> bool:
        checkout = self._sites.checkouts.at(root)
        index = checkout and stamp(f"{checkout.worktree.git_dir}/index")
        return not index or index[2] < SMALL_INDEX_BYTES

    async def _survey(self, site: Site) -> None:
        root, worktree = site.checkout.root, site.checkout.worktree
        history, began = History(root), time.time_ns()
        commands = [x for x in self._activities if root in x.surveyed and x.kind is Kind.UNREADABLE]
        changed = await history.uncommitted()
        is_merging = any(os.path.exists(f"{worktree.git_dir}/{name}") for name in _MERGING)
        committed = set()
        for head in {x.heads[root] for x in commands} - {worktree.head_commit()}:
            committed |= await history.committed_here(since=head)
        await self._audit.sweep(is_final=False)  # a loss is not the runner's writing

        found: dict[tuple[Activity, ...], list[Target]] = defaultdict(list)
        gone_before, self._gone[root] = self._gone.get(root, set()), set()
        for path in [*changed, *committed.difference(changed)]:
            real_path = site.checkout.on_disk(path)
            if is_gone := own_stamp(real_path) is None:
                self._gone[root].add(path)
            if (is_gone and path in gone_before) or path.endswith("/"):
                continue
            running = self._running_at_change(site, real_path, commands)
            may_be_brought = is_merging or any(activity.brings_commits for activity in running)
            if running and not (may_be_brought and path in changed and is_from_git(changed[path])):
                found[running].append(Target(site, as_text(path), real_path))
        for activity in commands:
            if activity.ended and activity.ended < began:
                activity.surveyed.discard(root)
        for running, targets in found.items():
            for _, some in batches(targets[:MAX_LOGGED]):
                await self._log(site, running, some)

    def _running_at_change(
        self, site: Site, real_path: str, commands: list[Activity]
    ) -> tuple[Activity, ...]:
        """The likeliest comes first. None, if something else accounts for the change."""
        current, folder = own_stamp(real_path), real_path
        while (dated := own_stamp(folder)) is None:  # a removal dates the folder that it was in
            folder = os.path.dirname(folder)
        since, until = dated[1] if current else 0, dated[1]
        running = [x for x in commands if x.spans(since, until) and site.replica.session(x.session)]
        if not running or self._watchlist.is_accounted_for(real_path):
            return ()
        for activity in self._activities:
            is_gated = real_path in activity.targets and activity.kind is not Kind.REFUSED
            if is_gated and not activity.ended and activity.targets[real_path] != stamp(real_path):
                return ()
        running.sort(key=lambda x: (x.is_doubtful, real_path not in x.mentions, -x.began))
        return tuple(running)

    async def _log(self, site: Site, running: tuple[Activity, ...], targets: list[Target]) -> None:
        first, replica, root = running[0], site.replica, site.checkout.root
        people = [x for x in self._activities if x.kind is Kind.EDITOR and not x.ended]
        others = [*running, *(x for x in people if root in x.heads and not x.targets)]
        alongside = list(dict.fromkeys(x.session for x in others if x.session != first.session))
        for target in targets:
            self._watchlist.account_for(target.real_path)
        paths = [target.path for target in targets]
        session = self._sessions.loaded.get(first.session)
        is_alone = all(x.is_doubtful or x.session == first.session for x in others)
        if is_alone and session and not session.is_resting:
            claim = site.claim(first.session, first.agent, paths)
            stakes = leases.stakes_of(claim, replica.key_of(first.session))
            claim.paths = [x.path for x in stakes if not conflicts.blockers(replica.state, x)]
            claim.mode = "made"
            await replica.claim(claim)
        wrote = site.wrote(first.session, first.agent, targets, first.heads[root])
        wrote.inferred, wrote.alongside = True, alongside[:MAX_RUNNING]
        wrote.intent = first.party.intent
        await replica.record(wrote)
        self._watchlist.secure(targets if len(replica.own_sessions()) > 1 else ())
