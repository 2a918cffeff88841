"""How soon a clash is known, and how events and time grow with the number of worktrees.

    python -m bench.foresight [--worktrees N]

Every worktree changes one shared file: each its own line, and then all of them the same line.
"""

import argparse
import json
import statistics
import time
from dataclasses import replace

import psutil

from bench.ratios import Target, conclude_on
from bench.rig import HOOK, Rig, resident_mb, running
from knoot.wording.conflicts import OPENING

SHARED = "src/module/shared.txt"
TRIALS = 10
PATIENCE_SECONDS = 60
KINDS = {  # the first side's file and its text, and the second's
    "text": [("src/module/note.txt", "one\n"), ("src/module/note.txt", "two\n")],
    "definition": [
        ("src/module/prices.py", "def basket_total(basket):\n    return sum(basket)\n"),
        ("src/module/till.py", "from module.prices import total\n\ntotal([])\n"),
    ],
}


def start(rig: Rig, lines: int) -> None:
    (rig.repo / SHARED).write_text("".join(f"line {number}\n" for number in range(lines)))
    (rig.repo / "src/module/note.txt").write_text("start\n")
    (rig.repo / "src/module/prices.py").write_text("def total(basket):\n    return sum(basket)\n")
    rig.git("add", "-A")
    rig.git("commit", "-qm", "start")


def worktree(rig: Rig, name: str) -> Rig:
    rig.git("worktree", "add", "-q", "-b", name, f"../{name}")
    return replace(rig, name=name)


def other_machine(rig: Rig) -> Rig:
    """A clone with a daemon of its own, and the same key."""
    home = rig.folder / "other-home"
    home.mkdir(0o700)
    (home / "keys.json").write_bytes((rig.folder / "home/keys.json").read_bytes())
    rig.git("clone", "-q", ".", "../far")
    far = Rig(rig.folder, rig.environment | {"KNOOT_HOME": str(home)}, "far")
    far.git("switch", "-qc", "far")
    return far


def hears(rig: Rig) -> bool:
    step = rig.call(rig.name, "PreToolUse", tool_name="Grep", tool_input={"pattern": "x"})
    return OPENING.encode() in rig.spawn(HOOK, step)[1]


def seconds_to_hear(sides: list[Rig], kind: str) -> float:
    """From the second side's write, made with no hook, until hooks have told both."""
    for side in sides:
        side.git("reset", "-q", "--hard")
        side.git("clean", "-qfd")
    for side in (*sides, *sides):
        side.knoot("conflicts")
        hears(side)
    for side, (path, text) in zip(sides, KINDS[kind], strict=True):
        time.sleep(1)  # so that the daemon has gone back to sleep
        (side.repo / path).write_text(text)
    began, waiting = time.perf_counter(), sides
    while waiting := [side for side in waiting if not hears(side)]:
        if time.perf_counter() - began > PATIENCE_SECONDS:
            raise SystemExit(f"{waiting[0].name} never heard of the {kind} clash")
        time.sleep(0.02)
    return time.perf_counter() - began


def latency(name: str, sides: list[Rig]) -> Target:
    times = [seconds_to_hear(sides, kind) for kind in KINDS for _ in range(TRIALS // len(KINDS))]
    detail = f"the slowest of {len(times)}; median {statistics.median(times):.2f} s"
    return Target(name, max(times), "s", at_most=3, detail=detail)


def daemon_of(rig: Rig) -> psutil.Process:
    return psutil.Process(int((rig.folder / "home/daemon.lock").read_text().split()[0]))


def change_all(rig: Rig, trees: list[Rig], *, is_one_line: bool) -> tuple[int, float]:
    """One tree after another, each judged before the next. Events, and processor seconds."""

    def spent() -> float:
        return sum(daemon_of(rig).cpu_times()[:4])  # with git's

    events, began = len(rig.log()), spent()
    for number, tree in enumerate(trees):
        lines = (rig.repo / SHARED).read_text().splitlines(keepends=True)
        lines[0 if is_one_line else 2 * number + 2] = f"changed by {number}\n"
        (tree.repo / SHARED).write_text("".join(lines))
        tree.knoot("conflicts")
    found = len(json.loads(rig.knoot("conflicts", "--all", "--json")))
    if found != is_one_line * len(trees) * (len(trees) - 1) // 2:
        raise SystemExit(f"{found} clashes were found among {len(trees)} worktrees")
    return len(rig.log()) - events, spent() - began


def crowd(size: int) -> tuple[list[Target], float]:
    """With the processor time of one far-apart change."""
    with running() as rig:
        start(rig, lines=1_000 + 2 * size)
        trees = [worktree(rig, f"tree-{number}") for number in range(size)]
        rig.knoot("conflicts")
        events, seconds = change_all(rig, trees, is_one_line=False)
        targets = [
            Target(f"{size}, apart: events for a change", events / size, "", at_most=2),
            Target(f"{size}, apart: processor for a change", 1000 * seconds / size, "ms"),
            latency(f"{size}: both have heard after", [worktree(rig, x) for x in ("one", "two")]),
        ]
        for name in ("one", "two"):
            rig.git("worktree", "remove", "--force", f"../{name}")
        rig.knoot("conflicts")
        events, worst = change_all(rig, trees, is_one_line=True)
        return [
            *targets,
            Target(f"{size}, one line: events for a change", events / size, "", at_most=2),
            Target(f"{size}, one line: processor for one", 1000 * worst / size, "ms"),
            Target(f"{size}: the daemon's memory", resident_mb(daemon_of(rig).pid), "MB"),
        ], seconds / size


def two_machines() -> Target:
    with running() as rig:
        start(rig, lines=10)
        far = other_machine(rig)
        try:
            return latency("two machines: both have heard after", [worktree(rig, "near"), far])
        finally:
            far.knoot("down")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worktrees", type=int, default=200)
    size = parser.parse_args().worktrees
    across = two_machines()
    (few, each_of_few), (many, each_of_many) = crowd(size // 10), crowd(size)
    # Were the time in the pairs, a change would cost ten times as much.
    growth = Target("a change among ten times as many", each_of_many / each_of_few, "x", at_most=3)
    conclude_on([across, *few, *many, growth])


if __name__ == "__main__":
    main()
