"""`knoot land`: landing one thing after another, and taking turns with others who land."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from math import inf

from msgspec import Struct

from knoot.api import work as api
from knoot.api.client import Client, Interrupted
from knoot.core.text import one_line, word
from knoot.machine import task_files
from knoot.machine.home import Problem
from knoot.work import moving, sources
from knoot.work.clone import Clone, Refusal
from knoot.work.merging import Candidate, Merger, Options, Verdict
from knoot.work.selection import Item, Selection

TURN_SECONDS = 20  # for which others wait, if this is killed
POLL_SECONDS = 0.25
# Until it tries again what a person may clear, and what has cost a fetch or a check.
SOON_SECONDS, LATER_SECONDS = 2, 60


class Tried(Struct):
    item: Item
    verdict: Verdict
    until: float  # it is not tried again before then, unless it has changed


class Queue:
    def __init__(
        self,
        clone: Clone,
        names: Sequence[str],
        options: Options,
        show: Callable[[Item, Verdict], None],
        tell: Callable[[str], None],
    ) -> None:
        self._clone, self._names, self._options = clone, tuple(names), options
        self._show, self._tell = show, tell
        self._call, self._merger = Client().call_async, Merger(clone, options)
        self._selection = Selection(self._names, [], {}, {})  # as it was last seen
        self.tried: dict[str, Tried] = {}  # by name

    async def run(self, patience: float) -> None:
        """Waits that long for what is in the way to be cleared. Raises Problem."""
        selection, is_online = await self._look(follows=True)
        for task in selection.check_names(accepts=self._options.accepts):
            self._tell(
                f"Task {word(task)} has nothing to land: all of its work is on the main line."
            )
        if not is_online:
            self._tell(
                "The relay is unreachable, so another machine may be landing at the same time."
            )
        await self._round(is_first=True)
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline and any(x.verdict.may_clear for x in self.tried.values()):
            await asyncio.sleep(POLL_SECONDS)
            await self._round()
        await self._look(follows=True)

    async def watch(self) -> None:
        """Until it is cancelled. A fault is told once, and waited out."""
        position, told, is_first, pause = -1, "", True, SOON_SECONDS
        landed = 0
        while True:
            try:
                queue = await self._call(api.GetQueue(follows=True, after=position))
                position = queue.position
                if queue.online:
                    await self._round(is_first=is_first)
                    if self._options.pushes and landed != queue.landed:
                        await self._follow_others()
                    landed = queue.landed
                    told, is_first, pause = "", False, SOON_SECONDS
            except Interrupted:  # the next call starts another daemon
                is_first = True
            except (Problem, OSError) as problem:
                if str(problem) != told:
                    self._tell(told := str(problem))
                await asyncio.sleep(pause)
                pause = min(2 * pause, LATER_SECONDS)  # each try may cost a check
            await asyncio.sleep(POLL_SECONDS)

    async def _follow_others(self) -> None:
        """That moves main only to where the remote has it, so it takes no turn."""
        async with self._clone.lock("queue"):
            await self._merger.catch_up()

    async def _round(self, *, is_first: bool = False) -> None:
        """Until nothing more can land. The board is read afresh for each."""
        if not ((item := await self._next()) or is_first):
            return
        merger = self._merger
        async with self._turn():
            try:
                await merger.tidy()
                await merger.catch_up()
                while item := await self._next():
                    await self._take_on(item)
                # Commits that were made on main itself are checked too, before they are pushed.
                if is_first and (ahead := await merger.unpushed()):
                    await self._take_on(Item(branch=ahead.name, commit=ahead.local))
            except Problem as problem:  # which would stop the others too
                if isinstance(cause := problem.__cause__, Refusal):
                    self._tell(cause.output.strip())
                if item:
                    await self._report(item, Verdict("delayed", str(problem)))
                raise
            finally:
                await asyncio.shield(merger.tidy())

    async def _next(self) -> Item | None:
        """Says why, of each on the way to it that cannot land."""
        selection, is_online = await self._look()
        items = selection.items()
        for name in self.tried.keys() - {item.name for item in items} if is_online else ():
            self.tried[name].until = 0
            if self.tried[name].verdict.outcome == "delayed":  # someone else has seen to it
                del self.tried[name]
        for item in items:
            tried = self.tried.get(item.name)
            if tried and tried.item == item and time.monotonic() < tried.until:
                continue
            if not (why := self._obstacle(item)):
                return item
            await self._settle(item, Verdict("delayed", why), rest=0)
        return None

    async def _take_on(self, item: Item) -> None:
        verdict = await self._land(item)
        rest = SOON_SECONDS if verdict.may_clear else LATER_SECONDS
        await self._settle(item, verdict, rest if verdict.outcome == "delayed" else inf)

    async def _land(self, item: Item) -> Verdict:
        entry, is_accepted = item.entry, item.is_named and self._options.accepts
        message = f"Merge branch '{item.branch}'" if item.branch else f"Merge commit {item.commit}"
        if entry:
            message = f"Land task {item.task}: {one_line(entry.title)}\n\n{message}."
            try:
                await sources.obtain(self._clone, entry.work)
            except Problem as problem:
                return Verdict("delayed", str(problem))

        async def confirm() -> None:
            if refusal := (await self._call(api.HoldLanding(TURN_SECONDS))).refusal:
                raise moving.InTheWay(f"its turn ran out. {refusal}")
            now = (await self._look())[0].items()
            same = (x for x in now if (x.name, x.commit) == (item.name, item.commit))
            if entry and all(map(self._obstacle, same)):
                raise moving.InTheWay("the task changed while it was checked")

        abandoned = self._selection.abandoned.items()
        candidate = Candidate(
            commit=item.commit,
            branch=item.branch if entry and not is_accepted else "",
            message=message,
            log=task_files.output(entry.name if entry else "landing"),
            is_reviewed=is_accepted or bool(entry and entry.work.is_reviewed),
            was_returned=bool(entry and entry.was_returned),
            unwanted={} if is_accepted else {x: task for x, task in abandoned if task != item.task},
        )
        return await self._merger.land(candidate, confirm)

    async def _settle(self, item: Item, verdict: Verdict, rest: float) -> None:
        before = self.tried.get(item.name)
        if not (before and verdict.outcome == "delayed" and verdict.note == before.verdict.note):
            self._show(item, verdict)
            await self._report(item, verdict)
        # Only now, or a report that a dying daemon missed would never be made again.
        self.tried[item.name] = Tried(item, verdict, time.monotonic() + rest)

    async def _report(self, item: Item, verdict: Verdict) -> None:
        if entry := item.entry:
            fields = verdict.outcome, verdict.commit, verdict.note
            await self._call(api.ReportLanding(item.task, entry.grant, *fields))

    async def _look(self, *, follows: bool = False) -> tuple[Selection, bool]:
        """With whether the board is current."""
        queue = await self._call(api.GetQueue(self._names, follows))
        refs = self._clone.refs().refs
        self._selection = Selection(self._names, queue.entries, refs, queue.abandoned)
        return self._selection, queue.online

    def _obstacle(self, item: Item) -> str:
        landed = {x.item.task for x in self.tried.values() if x.verdict.outcome == "landed"}
        return item.obstacle(landed, has_check=bool(self._options.check))

    # Taking turns

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """In this clone by a lock, and among clones by the log."""
        async with self._clone.lock("queue"):
            told = ""
            while refusal := (await self._call(api.HoldLanding(TURN_SECONDS))).refusal:
                if refusal != told:
                    self._tell(f"{(told := refusal)} Waiting for this machine's turn.")
                await asyncio.sleep(POLL_SECONDS)
            renewing = asyncio.create_task(self._renew())
            try:
                yield
            finally:
                renewing.cancel()
                with suppress(Problem, OSError):
                    await asyncio.shield(self._call(api.HoldLanding(0)))

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(TURN_SECONDS / 3)
            with suppress(Problem, OSError):
                await self._call(api.HoldLanding(TURN_SECONDS))
