"""One repository's rounds: look at what was written, publish it, and judge it against the rest."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from knoot.core.footprints import Footprint, Side
from knoot.daemon.clock import uptime
from knoot.daemon.foresight.comparing import Comparer
from knoot.daemon.foresight.findings import GRACE_SECONDS
from knoot.daemon.foresight.publishing import Publisher
from knoot.daemon.foresight.trees import Trees
from knoot.daemon.foresight.triggers import Triggers
from knoot.daemon.sync.replica import Replica
from knoot.daemon.workspace.checkouts import Checkouts
from knoot.daemon.workspace.sites import Site
from knoot.foresight.objects import Objects, Store
from knoot.foresight.work import Work
from knoot.git.process import GitFailed
from knoot.git.refs import remote_of

log = logging.getLogger(__name__)

# A round waits this long for the rest of a burst of writes, or as long as the last round took.
SETTLING_SECONDS = 0.25
MAX_SETTLING_SECONDS = 1.0
# For trees that cannot be watched, while sessions are at work and once they have not been.
POLL_SECONDS = 1.5
MAX_POLLING_SHARE = 0.05
IDLE_SECONDS = 15 * 60
IDLE_POLL_SECONDS = 60
RETRY_SECONDS = 10
BACKLOG_PATIENCE_SECONDS = 30


class Lookout:
    def __init__(self, replica: Replica, checkouts: Checkouts, store: Store) -> None:
        self.replica, self._store = replica, store
        self._woken, self._has_backlog = asyncio.Event(), asyncio.Event()
        self._triggers = Triggers(self._woken.set)
        self.trees = Trees(checkouts, store, self._triggers)
        self.publisher, self.comparer = Publisher(replica), Comparer(replica)
        self.works: dict[Side, Work] = {}  # those that change anything
        self.rounds = 0
        self._judged: dict[Side, object] = {}  # each side's work, or the time of its footprint
        self._backlog: dict[Side, Work] = {}  # to compare with the main line's definitions, slowly
        self._mains: dict[tuple[str, str], Objects] = {}  # by ref and tip
        self._are_mains_due = False
        self._heard, self._was_online = self._news(), False
        self._turn, self._backlog_turn = asyncio.Lock(), asyncio.Lock()
        self._took, self._poll_due = 0.0, 0.0
        replica.listeners.append(self._on_log)
        self._tasks: set[asyncio.Task[object]] = set()
        self._tasks.update(map(asyncio.create_task, (self._keep_watch(), self._work_off())))
        self._woken.set()

    @property
    def is_settled(self) -> bool:
        """Whether a clash that it does not know of is one that is not there."""
        is_busy = self._turn.locked() or self._backlog or not self.trees.is_current
        return self.rounds > 0 and not is_busy

    def note(self, site: Site) -> None:
        """Someone is at work there."""
        root = site.checkout.root
        if not self._triggers.is_watched(root):
            self.trees.add(site.checkout, site.project)
            self.trees.touch([root])
            self._woken.set()

    async def catch_up(self) -> bool:
        """With all that has been written here, and all that the relay has had, until now.

        False if the main line's definitions are taking too long to wait for.
        """
        await self.replica.round_trip()
        self.trees.touch(self._triggers.unwatched)
        self.trees.end_lag()
        self._judged |= dict.fromkeys(self.comparer.failures.keys() & self._judged)  # try again
        await self._round()
        while not self.trees.is_current:
            await self._round()
        self._tasks.add(clearing := asyncio.create_task(_logging_failure(self._clear_backlog)))
        clearing.add_done_callback(self._tasks.discard)
        await asyncio.wait([clearing], timeout=BACKLOG_PATIENCE_SECONDS)
        deadline = uptime() + GRACE_SECONDS
        while (due := self.comparer.findings.next_due) and due < deadline:
            await asyncio.sleep(0.1)
            await self._announce()
        return clearing.done()

    def close(self) -> None:
        self.replica.listeners.remove(self._on_log)
        for task in self._tasks:
            task.cancel()
        self._triggers.close()
        self._store.remove()

    def _news(self) -> object:
        return self.replica.state.foresight.changed, self.replica.is_online

    def _on_log(self) -> None:
        if self._heard != (news := self._news()):
            self._heard = news
            self._woken.set()

    async def _keep_watch(self) -> None:
        while True:
            self._triggers.listen()
            polling = self._triggers.unwatched and self._poll_due
            dues = [self.comparer.findings.next_due, self.trees.lag_ends, polling]
            with suppress(TimeoutError):
                async with asyncio.timeout(min((x - uptime() for x in dues if x), default=None)):
                    await self._woken.wait()
                await asyncio.sleep(min(max(SETTLING_SECONDS, self._took), MAX_SETTLING_SECONDS))
            self._woken.clear()
            if is_polling := self._poll_due <= (began := uptime()):
                self.trees.touch(self._triggers.unwatched)
            has_failed = not await _logging_failure(self._round)
            self._took = uptime() - began
            while not (has_failed or self.trees.is_current):
                has_failed = not await _logging_failure(self._round)
            if has_failed:
                await asyncio.sleep(RETRY_SECONDS)
                self._woken.set()
            if is_polling:
                is_idle = uptime() - self.replica.last_used > IDLE_SECONDS
                least = IDLE_POLL_SECONDS if is_idle else POLL_SECONDS
                self._poll_due = uptime() + max(least, (uptime() - began) / MAX_POLLING_SHARE)

    async def _work_off(self) -> None:
        while await self._has_backlog.wait():
            self._has_backlog.clear()
            await _logging_failure(self._clear_backlog)

    async def _round(self) -> None:
        async with self._turn:
            await self.trees.refresh(self.publisher.own())
            self.works = works = {x: work for x, work in self.trees.works.items() if work.files}
            abroad = self._abroad()
            sides: dict[Side, object] = {**{x.side: x.at for x in abroad.values()}, **works}
            if self.replica.is_online and not self._was_online:
                self._judged = dict.fromkeys(self._judged)  # the log may have missed anything
            self._was_online = self.replica.is_online
            changed = {side for side in sides if sides[side] != self._judged.get(side)}
            for side in self._judged.keys() - sides.keys():
                self.comparer.findings.drop(side)
            if self.replica.is_online:
                changed |= await self.publisher.publish(works, abroad, changed)
                own = self.publisher.own()
                looked_at = own if self.trees.is_current else own & self.trees.works.keys()
                await self.publisher.withdraw(looked_at - works.keys())
            await self.comparer.compare(works, abroad, changed)
            self._note_mains(
                is_news=self._judged.keys() != sides.keys() or any(x.tree for x in changed)
            )
            self._judged = sides
            self._backlog |= {side: work for side, work in works.items() if side in changed}
            self._has_backlog.set()
            await self._announce()

    def _note_mains(self, *, is_news: bool) -> None:
        """The fetched ones, which other machines may lag behind."""
        works, before = self.trees.works.values(), self._mains
        self._mains = {(x, w.mains[x]): w.objects for w in works for x in w.mains if remote_of(x)}
        is_due = is_news or self._mains.keys() != before.keys()
        self._are_mains_due |= is_due and bool(self._abroad())

    def _abroad(self) -> dict[Side, Footprint]:
        ours = self.trees.works.keys() | self.publisher.own()
        footprints = self.replica.state.foresight.footprints.values()
        return {x.side: x for x in footprints if x.side not in ours}

    async def _clear_backlog(self) -> None:
        async with self._backlog_turn:
            while self._backlog:
                side, work = next(iter(self._backlog.items()))
                try:
                    is_current = self.works.get(side) is work
                    found = await self.comparer.main_definitions(work) if is_current else []
                    self.comparer.keep(found if self.works.get(side) is work else [])
                finally:
                    if self._backlog.get(side) is work:
                        del self._backlog[side]
                await self._announce()
            if self._are_mains_due and self.replica.is_online:
                self._are_mains_due = False
                for (ref, tip), objects in self._mains.items():
                    await self.publisher.publish_main(objects, ref, tip)

    async def _announce(self) -> None:
        news = self.comparer.findings.take_news(self.replica.state.foresight, uptime())
        self.rounds += 1
        if self.replica.is_online:
            await self.publisher.announce(news)


async def _logging_failure(job: Callable[[], Awaitable[None]]) -> bool:
    """Whether it succeeded. A disk's trouble is no bug."""
    try:
        await job()
    except Exception as error:
        is_bug = not isinstance(error, OSError | GitFailed)
        log.error("comparing branches failed: %s", error, exc_info=error if is_bug else None)
        return False
    return True
