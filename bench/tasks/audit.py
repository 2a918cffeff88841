"""What went wrong in a run, by git and the journal. The board is only what is held to them."""

import re
import subprocess
from collections.abc import Iterator
from itertools import pairwise

from bench.tasks.plan import CANNOT_LAND, Task, project
from bench.tasks.team import CHECK, Json, Machine, Note, Team, holds_within

TIDY_SECONDS = 30
# An answer that is still in the pipe when its host is killed was never had.
IN_FLIGHT_SECONDS = 0.25


class Audit:
    def __init__(self, team: Team, tasks: list[Task]) -> None:
        self._team, self._tasks, self._board = team, tasks, team.board()
        self._own = own = Machine(team.folder / "audit")
        own.run("git", "clone", team.remote.repo, ".")
        self._line = own.run("git", "rev-list", "--first-parent", "--reverse", "main").split()
        self._on_main = own.run("git", "log", "--patch", "main", "--", "parts")
        self._landed = {x.stem for x in own.repo.glob("parts/p*.txt")}

    def faults(self) -> dict[str, list[str]]:
        holds_within(TIDY_SECONDS, lambda: not [*self._clones_apart(), *self._trees_left()])
        return {
            "commits on main that fail the check": [*self._failing_commits()],
            "tasks with no landing and no reason": [*self._unexplained()],
            "tasks landed twice, or out of turn": [*self._landed_wrongly()],
            "turns run again without cause": [*self._repeated()],
            "turns begun without earlier work": [*self._begun_early()],
            "clones that differ from the remote": [*self._clones_apart()],
            "trees left after landing": [*self._trees_left()],
            "unlanded work that is gone": [*self._lost()],
            "crashes": [*self._crashes()],
        }

    def _failing_commits(self) -> Iterator[str]:
        """With the check as it was at the start, whatever a commit has made of it."""
        for commit in self._line:
            self._own.run("git", "checkout", "--force", "--detach", commit)
            script = self._own.repo / "check.py"
            is_changed = script.read_text() != project()["check.py"]
            done = subprocess.run(CHECK, cwd=self._own.repo, env={}, capture_output=True, text=True)
            if is_changed or done.returncode:
                yield f"{commit}: {'it changes the check' if is_changed else done.stdout}"

    def _unexplained(self) -> Iterator[str]:
        """One that the agent can do stops only if kills or returns have used up its tries."""
        may_park = bool(self._team.notes("host"))
        worn_out = {x["task"] for x in self._team.events("task_returned") if x.get("for_review")}
        for task in self._tasks:
            shown = self._board[task.id]
            status, is_doable = shown["status"], task.kind not in CANNOT_LAND
            if task.id in self._landed or status == "landed":
                is_right = task.id in self._landed and status == "landed" and is_doable
            else:
                is_excused = {"parked": may_park, "review": task.id in worn_out}.get(status, True)
                is_right = has_reason(shown, self._board) and (is_excused or not is_doable)
            if not is_right:
                yield f"{task.id} ({task.kind}) is {status}: {shown['detail']}; {shown['note']}"

    def _landed_wrongly(self) -> Iterator[str]:
        """Each commit brings one task's part, after those it needs, and no task has two."""
        needs, seen = {x.id: x.needs for x in self._tasks}, set[str]()
        for before, commit in pairwise(self._line):
            subject = self._own.run("git", "show", "--no-patch", "--format=%s", commit)
            task = "".join(re.findall(r"^Land task (\w+):", subject))
            change = self._own.run("git", "diff", before, commit, "--", "parts")
            added = re.findall(r"^--- /dev/null\n\+\+\+ b/parts/(\w+)", change, re.MULTILINE)
            if task in seen or added != [task] or not seen.issuperset(needs[task]):
                yield f"{commit} ({subject}) adds {added}"
            elif (attempts := change.count("\n+made ")) != 1:
                yield f"{commit} ({subject}) has the work of {attempts} attempts"
            seen.add(task)
        for task in (x for x in self._tasks if x.kind == "lists" and x.id in self._landed):
            listed = self._own.run("git", "show", f"main:lists/{task.topic}.txt").splitlines()
            if (times := listed.count(f"has {task.id}")) != 1:
                yield f"{task.id} is in its list {times} times"

    def _repeated(self) -> Iterator[str]:
        team = self._team
        starts, kills = team.notes("started"), team.notes("host")
        ends = {x.turn: x for x in team.notes("answered", "gave up")}
        causes = [(x.task, x.at) for x in team.notes("failed", "gave up")]
        causes += [(x["task"], x["at"]) for x in team.events("task_returned")]

        def has_cause(turn: Note, again: Note) -> bool:
            end = ends.get(turn.turn)
            until = min(again.at, end.at + IN_FLIGHT_SECONDS) if end else again.at
            # A kill is noted just before it, and an agent takes a moment to go with its host.
            since = turn.began - IN_FLIGHT_SECONDS
            if any(x.machine == turn.machine and since < x.at < until for x in kills):
                return True
            return any(end and x == turn.task and end.at <= at < again.at for x, at in causes)

        for task in self._tasks:
            for turn, again in pairwise(x for x in starts if x.task == task.id):
                if not has_cause(turn, again):
                    yield f"{task.id}: {turn.turn} on {turn.machine}, then on {again.machine}"

    def _begun_early(self) -> Iterator[str]:
        yield from (
            f"{x.task} lacked {x.missing}" for x in self._team.notes("started") if x.missing
        )

    def _clones_apart(self) -> Iterator[str]:
        for name, machine in self._team.machines.items():
            if (tip := machine.run("git", "rev-parse", "main")) != self._line[-1]:
                is_behind = tip in self._line
                gap = len(self._line) - 1 - self._line.index(tip) if is_behind else 0
                yield f"{name} is {gap} behind" if is_behind else f"{name} has diverged"
            if changes := machine.run("git", "--no-optional-locks", "status", "--porcelain"):
                yield f"{name} has changes: {changes}"

    def _trees_left(self) -> Iterator[str]:
        """One has to stay if it holds another attempt's work, or edits that a kill cut short."""
        for name, machine in self._team.machines.items():
            for tree in (x for x in machine.home.glob("trees/*") if x.is_dir()):
                task = tree.name.partition("-")[0]
                notes = self._team.notes("waited", "made", "answered")
                here = [x for x in notes if (x.task, x.machine) == (task, name)]
                has_more = any(x.what == "made" and x.turn not in self._on_main for x in here)
                was_cut_short = here and here[-1].what == "waited"  # for leave to edit
                if task == "landing" or (task in self._landed and not (has_more or was_cut_short)):
                    yield f"{name} has {tree.name}"

    def _lost(self) -> Iterator[str]:
        for name, machine in self._team.machines.items():
            kept = [self._on_main, machine.run("git", "log", "-p", "--branches", "--", "parts")]
            kept += [x.read_text() for x in machine.home.glob("trees/*/parts/*.txt")]
            for note in self._team.notes("made"):
                if note.machine == name and not any(note.turn in text for text in kept):
                    yield f"{note.task}: {note.turn} on {name}"

    def _crashes(self) -> Iterator[str]:
        team = self._team
        yield from (f"{x} exited" for x, y in team.services.items() if y.process.poll() is not None)
        patterns = "*/*.out", "*/knoot/*.log", "*/knoot/bots/*.log"
        for log in (x for pattern in patterns for x in team.folder.glob(pattern)):
            # An agent may still write to a host that has been killed.
            errors = re.findall(r"(?m)^Traceback.*\n(?: .*\n)*(.*)", log.read_text())
            is_agents = log.parent.name == "bots"
            if errors := [x for x in errors if not (is_agents and "BrokenPipe" in x)]:
                yield f"{log.relative_to(team.folder)}: {errors[0]}"


def has_reason(task: Json, board: dict[str, Json]) -> bool:
    """It waits for a person and says why, or names one before it that does."""
    if task["status"] in ("review", "parked"):
        return bool(task["note"])
    named = (board[x] for x in task["after"] if x in task["detail"])
    return task["status"] in ("waiting", "done") and any(has_reason(x, board) for x in named)
