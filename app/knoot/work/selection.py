"""Which tasks and branches the merge queue is asked for, in which order, and which it may take."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from knoot.api.work import Entry
from knoot.core.text import listing, word
from knoot.git.refs import REMOTE_PREFIX, branch_of
from knoot.git.worktree import BRANCH_PREFIX
from knoot.machine.home import Problem
from knoot.machine.task_files import BRANCH_FOLDER

_PREFIXES = BRANCH_PREFIX, REMOTE_PREFIX, "", f"{REMOTE_PREFIX}origin/"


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

    def obstacle(self, landed: Collection[str], *, has_check: bool) -> str:
        """`landed` are tasks that the board may not yet show as that."""
        if not (entry := self.entry):
            return ""
        if entry.is_uncommitted:
            return "its work is not committed"
        before = ((task, status) for task, status in entry.waits_for.items() if task not in landed)
        if waits := [task + f" ({status})" * (status != "done") for task, status in before]:
            return f"it waits for {listing(waits, 5)} to land"
        standing, fix = entry.work.standing, f"Run `knoot task accept {self.task}`, or name it"
        if self.is_named or standing == "own":
            return ""
        if entry.is_guests:
            return f"its work was done for a guest, or builds on someone else's. {fix}"
        if standing == "unknown":
            return f"its work is not signed by anyone known here. {fix}"
        return f"the check would run someone else's work. {fix}" * has_check


class Selection(Struct, frozen=True):
    """No I/O."""

    names: Sequence[str]
    entries: Sequence[Entry]  # each after those that it depends on
    refs: Mapping[str, str]
    abandoned: Mapping[str, str]

    def items(self) -> list[Item]:
        """In the order of the names, each task after all that it waits for."""
        open_entries = [entry for entry in self.entries if entry.awaits_landing]
        if not self.names:
            return [_item(entry) for entry in open_entries if not entry.is_submitted]
        named = {name: self._entry_called(name) for name in self.names}
        found: dict[str, Item] = {}
        for name, entry in named.items():
            if entry:
                needed = _leading_to(entry, open_entries)
                items = [_item(x, is_named=x in named.values()) for x in needed]
            else:
                tip = self.refs.get(self._ref(name), "")
                items = [Item(branch=name, commit=tip, is_named=True)] * bool(tip)
            found |= {item.name: item for item in items}
        return list(found.values())

    def check_names(self, *, accepts: bool) -> list[str]:
        """Returns the tasks among them that have nothing to land. Raises Problem."""
        idle = []
        for name in self.names:
            if entry := self._entry_called(name):
                _check_is_done(entry)
                idle += [entry.work.task] * (not entry.awaits_landing)
            elif not self._ref(name):
                raise Problem(f"There is no task or branch {word(name)}", "See `knoot task ls`.")
            elif branch_of(self._ref(name)).startswith(BRANCH_FOLDER) and not accepts:
                raise Problem(
                    f"{word(name)} is from an attempt that did not count as its task's result",
                    "If you have looked at it and want it, add --accept.",
                )
        return idle

    def _entry_called(self, name: str) -> Entry | None:
        """By its id or its branch, unless that is someone's own, and has gone on since."""
        ref = self._ref(name)
        branch, tip = branch_of(ref) or name, self.refs.get(ref)
        found = [x for x in self.entries if x.work.task == name]
        for entry in (x for x in reversed(self.entries) if x.work.branch == branch):
            is_at_tip = tip in (None, entry.work.commit)
            is_its_own = branch.startswith(BRANCH_FOLDER) and (
                is_at_tip or entry.status != "landed"
            )
            found += [entry] * (is_its_own or (entry.awaits_landing and bool(tip) and is_at_tip))
        return next(iter(found), None)

    def _ref(self, name: str) -> str:
        spellings = (prefix + name for prefix in _PREFIXES)
        return next((ref for ref in spellings if ref in self.refs and branch_of(ref)), "")


def _item(entry: Entry, *, is_named: bool = False) -> Item:
    return Item(branch=entry.work.branch, commit=entry.work.commit, entry=entry, is_named=is_named)


def _leading_to(last: Entry, entries: list[Entry]) -> list[Entry]:
    needed = {last.work.task}
    for entry in reversed(entries):
        needed.update(entry.waits_for if entry.work.task in needed else ())
    return [entry for entry in entries if entry.work.task in needed]


def _check_is_done(entry: Entry) -> None:
    if entry.status not in ("done", "landed"):
        task = word(entry.work.task)
        fix = f"See `knoot task show {task}`."
        raise Problem(f"Task {task} is not done: its status is {entry.status}", fix)
