"""Following one repository's refs. A hook only takes a snapshot; git is asked about it behind."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping

from msgspec.structs import replace

from knoot.core.state import Party, put_newest
from knoot.daemon.commits.added import AddedCommits
from knoot.daemon.commits.ledger import Ledger
from knoot.daemon.commits.lost import LostCommits
from knoot.daemon.commits.notifier import Notifier
from knoot.daemon.commits.ownership import Ownership
from knoot.daemon.commits.records import Origin, RefCommand
from knoot.daemon.commits.step import Step
from knoot.daemon.workspace.activity import MAX_OPEN, MAX_OPEN_NS, Activity
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Site, Sites
from knoot.git.process import GitFailed
from knoot.git.refs import RefReader
from knoot.git.worktree import Worktree

log = logging.getLogger(__name__)

# A job that a command leaves in the background is a suspect for this long.
LINGER_NS = 600 * 10**9
WIND_UP_NS = 5 * 10**9  # between the end of a command and our hearing of it
MAX_FOR_PERSON = 3


class Repository:
    def __init__(
        self,
        worktree: Worktree,
        sites: Sites,
        sessions: LocalSessions,
        all_origins: Callable[[], Mapping[str, Origin]],
    ) -> None:
        self._sites, self._sessions, self._all_origins = sites, sessions, all_origins
        self._reader = RefReader(worktree)
        self.ledger = Ledger(worktree.common_dir)
        self.site: Site | None = None  # where it was last seen from
        self.for_person: deque[str] = deque(maxlen=MAX_FOR_PERSON)
        self.accounting: asyncio.Task[None] | None = None  # up to the latest snapshot
        self._branches: dict[str, str] = {}  # by root, at the last look from there
        self._chores: set[asyncio.Task[str]] = set()
        # Each with its command. One that began under an earlier daemon has none.
        self.calls: dict[RefCommand, Activity | None] = dict.fromkeys(self.ledger.load_calls())

    def ownership(self, site: Site) -> Ownership:
        return Ownership(site.replica.state, self._all_origins(), site.replica.context().owns)

    def is_quiet(self, site: Site) -> bool:
        """At a glance: no command is running, no branch has moved, and there is nothing to tell."""
        if self._branches.get(site.checkout.root) != site.place.branch:
            return False
        is_busy = self.calls or self.accounting or self.for_person
        return not (is_busy or self._reader.have_branches_moved())

    def look(
        self,
        site: Site,
        *,
        reporter: Party | None = None,
        unannounced: RefCommand | None = None,
        just_ended: Activity | None = None,
    ) -> None:
        """`reporter` has just said that a command is over, which may be an `unannounced` one."""
        self.site, ledger = site, self.ledger
        snapshot = self._reader.read_if_changed()
        if snapshot:
            self._branches.clear()
        self._branches[site.checkout.root] = site.place.branch
        if snapshot is None or snapshot == ledger.latest:
            return
        before, ledger.latest = ledger.latest, snapshot
        if ledger.is_new:
            ledger.book.snapshot, ledger.is_new = snapshot, False
            ledger.save()
            return
        calls = [*self._suspects(site, reporter, just_ended), *filter(None, [unannounced])]
        step = Step(before, snapshot, calls, reporter)
        trees = {known.root: tree for tree, known in self._sites.checkouts.known.items()}
        notifier = Notifier(site.replica, self._sessions, trees, self.for_person.append)
        notifier.tell_of_trees(step)
        self.accounting = asyncio.create_task(self._account(site, step, notifier, self.accounting))

    def keep_copies(self) -> "asyncio.Task[str]":
        """Its result is why they were not kept, if they were not."""
        return self._start(self.ledger.keep_copies)

    def tidy(self) -> None:
        self._start(self._tidy)

    def begin(self, call: RefCommand, command: Activity) -> None:
        put_newest(self.calls, call, command, limit=MAX_OPEN)
        self.ledger.save_calls(list(self.calls))

    def end(self, command: Activity) -> None:
        if not command.outlives_call:
            self._keep_calls(lambda _, other: other is not command)

    def end_inherited(self, party: Party) -> None:
        """An agent that has spoken to this daemon is done with what it began under the last."""
        if None in self.calls.values():
            agent = party.session, party.agent
            self._keep_calls(lambda call, x: bool(x) or (call.by.session, call.by.agent) != agent)

    def is_running(self, command: Activity) -> bool:
        return command in self.calls.values()

    def has_call_of(self, party: Party) -> bool:
        return any(call.by.session == party.session for call in self.calls)

    def end_forgotten(self) -> None:
        self._keep_calls(_may_be_running)

    def _suspects(
        self, site: Site, reporter: Party | None, just_ended: Activity | None
    ) -> list[RefCommand]:
        def is_doubtful(call: RefCommand, command: Activity | None) -> bool:
            if command is None or command is just_ended:
                return False
            if reporter and reporter.session == call.by.session:
                return command.ended is not None
            has_died = call.by.session not in site.replica.state.sessions
            return command.is_doubtful or command.ended is not None or has_died

        return [
            replace(call, is_doubtful=is_doubtful(call, command))
            for call, command in self.calls.items()
            if _may_be_running(call, command)
        ]

    def _keep_calls(self, is_kept: Callable[[RefCommand, Activity | None], bool]) -> None:
        kept = {call: command for call, command in self.calls.items() if is_kept(call, command)}
        if len(kept) < len(self.calls):
            self.calls = kept
            self.ledger.save_calls(list(kept))

    async def _account(
        self, site: Site, step: Step, notifier: Notifier, earlier: "asyncio.Task[None] | None"
    ) -> None:
        if earlier:
            await earlier
        ledger, ownership = self.ledger, self.ownership(site)
        try:
            tips, earlier_tips = step.after.tips().values(), step.before.tips().values()
            new = await ledger.store.graph.commits(tips, earlier_tips)
            await AddedCommits(ledger, ownership, notifier, step).settle(new)
            await LostCommits(ledger, ownership, notifier, step).settle(new)
        except GitFailed as error:
            log.warning("cannot follow the refs of %s: %s", ledger.book.common_dir, error)
        except Exception:  # the steps that follow still have to be accounted for
            log.exception("following the refs failed")
        ledger.book.snapshot = step.after
        ledger.save()
        if self.accounting is asyncio.current_task():
            self.accounting = None
            self.tidy()

    async def _tidy(self) -> str:
        trouble = await self.ledger.keep_copies()
        if self.accounting is None:  # else it may need commits that are in no ref and no loss yet
            await self.ledger.tidy()
        return trouble

    def _start(self, chore: Callable[[], Awaitable[str]]) -> "asyncio.Task[str]":
        task = asyncio.ensure_future(chore())
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
        return task


def _may_be_running(call: RefCommand, command: Activity | None) -> bool:
    if command and command.ended:
        patience = LINGER_NS if command.outlives_call else WIND_UP_NS
        return time.time_ns() - command.ended < patience
    return time.time_ns() - call.began < MAX_OPEN_NS
