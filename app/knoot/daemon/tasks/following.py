"""Following tasks' work in one clone: its commit, its merge, and removing its tree after."""

import asyncio
import logging
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

from msgspec.structs import replace

from knoot.core.teamwork import commands as c
from knoot.core.teamwork_state import Task, Work
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.saving.saver import Saver
from knoot.daemon.tasks.arrivals import Arrivals
from knoot.daemon.tasks.sources import stem_of
from knoot.daemon.trust.signer import Signer
from knoot.daemon.trust.verifier import keys_behind
from knoot.daemon.workspace.sites import Site, Sites
from knoot.foresight import landing
from knoot.foresight.objects import Objects, Store
from knoot.git.process import GitFailed
from knoot.machine import task_files
from knoot.machine.home import Problem
from knoot.work import in_place
from knoot.work.clone import Clone, MainLine
from knoot.work.trees import TaskTree

log = logging.getLogger(__name__)


class Follower:
    def __init__(
        self,
        sites: Sites,
        syncers: Syncers,
        root: str,
        busy: Callable[[], Collection[str]],
        saver: Saver,
    ) -> None:
        """`busy` gives the tasks that a bot of this machine is still at."""
        self._sites, self._syncers, self._busy, self._saver = sites, syncers, busy, saver
        self._clone, self._lock = Clone(root), asyncio.Lock()
        self._arrivals = Arrivals(self._clone)
        self._seen: dict[str, object] = {}  # for each question: what it was last asked about

    async def follow(self, site: Site) -> None:
        async with self._lock:
            board, names = site.replica.state.teamwork.tasks, task_files.names()
            position = site.replica.state.seq
            for task in list(board.values()):
                try:
                    if task.work and task.work.is_unlanded and task.status in ("done", "review"):
                        await self._follow(site, task, task.work)
                    task = site.replica.state.teamwork.tasks.get(task.id, task)
                    is_settled = task.is_over and not task.awaits_landing
                    stem = stem_of(site, task) if names and is_settled else ""
                    for name in (x for x in names if stem and x.startswith(stem)):
                        await self._tidy(task, name)
                except (Problem, GitFailed, OSError) as error:
                    log.info("cannot follow task %s: %s", task.id, error)
            if site.replica.state.seq != position:
                await site.replica.round_trip()  # for the tasks that this has made ready

    def _is_news(self, question: str, *facts: object) -> bool:
        before, self._seen[question] = self._seen.get(question), facts
        return before != facts

    async def _follow(self, site: Site, task: Task, work: Work) -> None:
        name = site.replica.identity.author.partition("@")[0]
        if not work.uncommitted:
            main = self._clone.main()
            is_news = self._is_news(f"merged {task.id}", work.grant, work.commit, main.tips)
            if is_news and (tip := await self._landing(main, work.commit)):
                landed = c.Land(task=task.id, grant=work.grant, outcome="landed", commit=tip)
                await site.replica.attempt(replace(landed, name=name))
        elif task.is_done:
            await self._follow_commits(site, task, work, name)

    async def _follow_commits(self, site: Site, task: Task, work: Work, name: str) -> None:
        replica, home = site.replica, self._sites.of_tree(work.tree, site)
        syncer, refs = self._syncers.of(replica.link.access), self._clone.refs()
        if not self._is_news(f"committed {task.id}", work.grant, bool(home), refs):
            return
        own = [proof for proof in work.proofs[:1] if proof.signer == syncer.account.device]
        made_here = own if keys_behind(own, work.text, replica.repo) != {""} else []
        clone = Clone(home.checkout.root) if home else self._clone
        if made_here and (now := await in_place.committed(clone, work, is_its_tree=bool(home))):
            # It is still the work of whoever led its maker to it.
            signer = Signer(syncer, replica, made_here[0].chain)
            await replica.attempt(
                await signer.sign(c.ReviseWork(name=name, task=task.id, work=now))
            )

    async def _tidy(self, task: Task, name: str) -> None:
        """Git is asked, and not the log, whether anything in the tree has yet to land."""
        tree, main = TaskTree(self._clone, name, task.id), self._clone.main()
        if task.id in self._busy() or not self._is_news(name, task.status, tree.head, main.tips):
            return
        has_work = tree.head and await self._clone.has_own_commits(tree.head, tree.bases(main))
        if (not has_work or await self._landing(main, tree.head)) and await tree.is_clean():
            self._saver.let_go(tree.folder)
            await tree.remove()

    async def _landing(self, main: MainLine, commit: str) -> str:
        """A tip of the main line that has the commit, or its changes by a squash or a rebase."""
        if await self._arrivals.is_still_absent(main, commit) or not await self._clone.has(commit):
            return ""
        if tip := await self._clone.tip_with(main, commit):
            return tip
        with tempfile.TemporaryDirectory() as folder:
            store = Store(Path(folder), _no_outline)
            store.see([self._clone.worktree.common_dir])
            objects = Objects(store, self._clone.root)
            for tip in dict.fromkeys(main.tips.values()):
                base = await objects.merge_base(commit, tip)
                if base and await landing.has_landed(objects, base, commit, tip):
                    return tip
        await self._arrivals.note_absent(main, commit)
        return ""


async def _no_outline(path: str, content: bytes) -> None:
    return None
