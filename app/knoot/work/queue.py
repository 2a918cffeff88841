"""`knoot land`: what may land and in which order, and taking turns with others who land."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from math import inf

from msgspec import Struct

from knoot.api import work as api
from knoot.api.client import Client
from knoot.api.work import Entry
from knoot.core.text import listing, one_line, word
from knoot.git.refs import REMOTE_PREFIX, branch_of
from knoot.git.worktree import BRANCH_PREFIX
from knoot.machine import task_files
from knoot.machine.home import Problem
from knoot.work import moving, sources
from knoot.work.clone import Clone
from knoot.work.merging import Candidate, Merger, Options, Verdict

TURN_SECONDS = 20  # for which others wait, if this is killed
POLL_SECONDS = 0.25
# Until it tries again what a person may clear, and what has cost a fetch or a check.
SOON_SECONDS, LATER_SECONDS = 2, 60


class Item(Struct, frozen=True, kw_only=True):
    """A task, or else a branch."""

    branch: str
    commit: str
    entry: Entry | None = None
    is_named: bool = False

    @property
    def task(self) -> str:
        return self.entry.work.task if self.entry else ""

    @property
    def name(self) -> str:
        return f"task {self.task}" if self.entry else f"branch {self.branch}"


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
        self._call = Client().call_async
        self.tried: dict[str, Tried] = {}  # by name

    async def run(self, patience: float) -> None:
        """Waits that long for what is in the way to be cleared. Raises Problem."""
        queue = await self._call(api.GetQueue(self._names))
        self._check_names(queue)
        if not queue.online:
            self._tell("The relay is away, so this takes no turns with other machines.")
        await self._round(is_first=True)
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline and any(x.verdict.may_clear for x in self.tried.values()):
            await asyncio.sleep(POLL_SECONDS)
            await self._round()

    async def watch(self) -> None:
        """Until it is cancelled. A fault is told once, and waited out."""
        position, told, is_first, pause = -1, "", True, SOON_SECONDS
        while True:
            try:
                queue = await self._call(api.GetQueue(after=position))
                position = queue.position
                if queue.online:
                    await self._round(is_first=is_first)
                    told, is_first, pause = "", False, SOON_SECONDS
            except (Problem, OSError) as problem:
                if str(problem) != told:
                    self._tell(told := str(problem))
                await asyncio.sleep(pause)
                pause = min(2 * pause, LATER_SECONDS)  # each try may cost a check
            await asyncio.sleep(POLL_SECONDS)

    async def _round(self, *, is_first: bool = False) -> None:
        """Until nothing more can land. The board is read afresh for each."""
        if not ((item := await self._next()) or is_first):
            return
        merger = Merger(self._clone, self._options)
        async with self._turn():
            try:
                await merger.tidy()
                await merger.catch_up()
                while item := await self._next():
                    verdict = await self._land(merger, item)
                    rest = SOON_SECONDS if verdict.may_clear else LATER_SECONDS
                    await self._settle(item, verdict, rest if verdict.outcome == "delayed" else inf)
            except Problem as problem:  # which would stop the others too
                if item:
                    await self._report(item, Verdict("delayed", str(problem)))
                raise
            finally:
                await asyncio.shield(merger.tidy())

    async def _next(self) -> Item | None:
        """Says why, of each on the way to it that cannot land."""
        items = self._items(queue := await self._call(api.GetQueue(self._names)))
        for name in self.tried.keys() - {item.name for item in items} if queue.online else ():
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

    async def _land(self, merger: Merger, item: Item) -> Verdict:
        entry, is_reviewed = item.entry, item.is_named and self._options.accepts
        message = f"Merge branch '{item.branch}'" if item.branch else f"Merge commit {item.commit}"
        if entry:
            message = f"Land task {item.task}: {one_line(entry.title)}\n\n{message}."
            is_reviewed |= entry.work.is_reviewed
            try:
                await sources.obtain(self._clone, entry.work)
            except Problem as problem:
                return Verdict("delayed", str(problem))

        async def confirm() -> None:
            if refusal := (await self._call(api.HoldLanding(TURN_SECONDS))).refusal:
                raise moving.InTheWay(f"its turn ran out. {refusal}")
            now = self._items(await self._call(api.GetQueue(self._names)))
            same = (x for x in now if (x.name, x.commit) == (item.name, item.commit))
            if entry and all(map(self._obstacle, same)):
                raise moving.InTheWay("the task changed while it was checked")

        log = task_files.output(entry.name if entry else "landing")
        candidate = Candidate(commit=item.commit, message=message, log=log, is_reviewed=is_reviewed)
        return await merger.land(candidate, confirm)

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

    # What is wanted

    def _items(self, queue: api.Queue) -> list[Item]:
        """Tasks in their order, with all that the named ones wait for; then branches as named."""
        named = {name: self._entry_called(queue, name) for name in self._names}
        wanted = asked = {entry.work.task for entry in named.values() if entry}
        for entry in reversed(queue.entries):
            wanted = wanted | {*entry.waits_for} if entry.work.task in wanted else wanted
        items = [
            Item(branch=x.work.branch, commit=x.work.commit, entry=x, is_named=x.work.task in asked)
            for x in queue.entries
            if x.awaits_landing and (x.work.task in wanted if self._names else not x.is_submitted)
        ]
        branches = ((name, self._tip(name)) for name, entry in named.items() if not entry)
        return items + [Item(branch=x, commit=tip, is_named=True) for x, tip in branches if tip]

    def _obstacle(self, item: Item) -> str:
        if not (entry := item.entry):
            return ""
        if entry.is_uncommitted:
            return "its work is not committed"
        landed = {x.item.task for x in self.tried.values() if x.verdict.outcome == "landed"}
        if waits := [task for task in entry.waits_for if task not in landed]:
            return f"it waits for {listing(waits, 5)} to land"
        standing, fix = entry.work.standing, f"Run `knoot task accept {item.task}`, or name it"
        if item.is_named or standing == "own":
            return ""
        if entry.is_guests:
            return f"its work was done for a guest, or builds on someone else's. {fix}"
        if standing == "unknown":
            return f"its work is not signed by anyone known here. {fix}"
        return f"the check would run someone else's work. {fix}" * bool(self._options.check)

    def _check_names(self, queue: api.Queue) -> None:
        for name in self._names:
            if entry := self._entry_called(queue, name):
                self._check_task(entry)
            elif not self._tip(name):
                raise Problem(f"There is no task or branch {word(name)}", "See `knoot task ls`.")
            elif branch_of(self._ref(name)).startswith(task_files.BRANCH_FOLDER) and (
                not self._options.accepts
            ):
                raise Problem(
                    f"{word(name)} is from an attempt that did not count as its task's result",
                    "If you have looked at it and want it, add --accept.",
                )

    def _check_task(self, entry: Entry) -> None:
        task = word(entry.work.task)
        if entry.status not in ("done", "landed"):
            step = f"accept {task}" if entry.status == "review" else f"show {task}"
            raise Problem(
                f"Task {task} is not done: it is {entry.status}", f"See `knoot task {step}`."
            )
        if not entry.awaits_landing:
            self._tell(f"Task {task} has no work that is not on the main line.")

    def _entry_called(self, queue: api.Queue, name: str) -> Entry | None:
        """By its id or its branch, unless that is someone's own, and has gone on since."""
        branch, tip = branch_of(self._ref(name)) or name, self._tip(name)
        is_knoots = branch.startswith(task_files.BRANCH_FOLDER)
        on_branch = (x for x in reversed(queue.entries) if x.work.branch == branch)
        by_branch = (
            x for x in on_branch if is_knoots or (x.awaits_landing and x.work.commit == tip)
        )
        return next((x for x in queue.entries if x.work.task == name), None) or next(
            by_branch, None
        )

    def _ref(self, name: str) -> str:
        refs = self._clone.refs().refs
        spellings = (
            prefix + name for prefix in (BRANCH_PREFIX, REMOTE_PREFIX, "", "refs/remotes/origin/")
        )
        return next((ref for ref in spellings if ref in refs and branch_of(ref)), "")

    def _tip(self, name: str) -> str:
        return self._clone.refs().refs.get(self._ref(name), "")

    # Taking turns

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """In this clone by a lock, and among clones by the log."""
        async with self._clone.lock("queue"):
            told = ""
            while refusal := (await self._call(api.HoldLanding(TURN_SECONDS))).refusal:
                if refusal != told:
                    self._tell(f"{(told := refusal)} Waiting for the turn.")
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
