"""What each task's branch clashes with, by the verdicts that `knoot conflicts` reads. No I/O."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from knoot.core import foresight
from knoot.core.footprints import Clash, Footprint, Foresight, Side
from knoot.core.grouping import grouped
from knoot.core.state import State
from knoot.core.teamwork import views
from knoot.core.teamwork_state import Task

MAX_SHOWN = 8


class Branch(NamedTuple):
    """Many checkouts may have one of a name. A task's is that of a tree, or has its commit."""

    name: str
    tree: str = ""
    commit: str = ""

    def is_that_of(self, footprint: Footprint) -> bool:
        if not (self.tree or self.commit):  # knoot has named it, and no other is called so
            return True
        return footprint.side.tree == self.tree or self.commit in footprint.standing.commits


class Conflict(NamedTuple):
    other: str  # a branch, or nothing for the main line
    clash: Clash  # its `path` is on the task's branch
    is_used_here: bool  # of a definition: the task's branch has the use


@dataclass(frozen=True)
class Snapshot:
    """Unlike the state, it holds still while a thread reads it."""

    foresight: Foresight
    branches: dict[str, Branch]  # by task


@dataclass
class Found:
    is_compared: bool  # in full, so that to find none means that there are none
    conflicts: list[Conflict] = field(default_factory=list)  # the certain ones first
    left_out: int = 0


def snapshot(state: State, tasks: Iterable[str]) -> Snapshot:
    branches = {x: _branch(state, state.teamwork.tasks[x]) for x in tasks}
    copy = Foresight({**state.foresight.footprints}, {**state.foresight.verdicts})
    return Snapshot(copy, {task: branch for task, branch in branches.items() if branch})


def find(seen: Snapshot) -> dict[str, Found]:
    """By task, for each that has a branch with work that may yet land."""
    known, is_full = seen.foresight, foresight.is_full(seen.foresight)
    by_name = grouped((x.side.branch, x) for x in known.footprints.values() if x.side.tree)
    own = {
        task: [x for x in by_name.get(branch.name, []) if branch.is_that_of(x)]
        for task, branch in seen.branches.items()
    }
    by_side, found = _conflicts(known, {x.side for each in own.values() for x in each}), {}
    for task, footprints in own.items():
        # `main` and `origin/main` are judged apart, and may each have the same clash.
        distinct = dict.fromkeys(y for x in footprints for y in by_side[x.side])
        conflicts = sorted(distinct, key=lambda x: not x.clash.is_certain)
        is_compared = not is_full and any(not x.standing.is_partial for x in footprints)
        found[task] = Found(is_compared, conflicts[:MAX_SHOWN], len(conflicts[MAX_SHOWN:]))
    return found


def _branch(state: State, task: Task) -> Branch | None:
    place, work = views.held_on(state, task), task.work
    if place.branch:
        return Branch(place.branch, place.tree)
    if work and work.is_unlanded and task.status in ("review", "done"):
        return Branch(work.branch, work.tree, work.commit)
    return None


def _conflicts(known: Foresight, sides: set[Side]) -> dict[Side, list[Conflict]]:
    found: dict[Side, list[Conflict]] = {side: [] for side in sides}
    for verdict in known.verdicts.values():
        for side, other in ((verdict.first, verdict.second), (verdict.second, verdict.first)):
            is_first, name = side is verdict.first, other.branch * bool(other.tree)
            for clash in verdict.clashes if side in sides else ():
                if foresight.still_stands(known, verdict, clash):
                    found[side].append(
                        Conflict(name, clash if is_first else clash.swapped, is_first)
                    )
    return found
