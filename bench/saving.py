"""Time what saving adds to the hooks, and how that grows with the number of dirty files.

    python -m bench.saving [--samples N] [--json]

The baseline is a second daemon of the same code, with its saver's methods emptied. Exits 1 if a
target is missed.
"""

import argparse
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from bench.big_tree import UNREADABLE, file_name, fill
from bench.ratios import Timings, conclude
from bench.rig import HOOK, Rig, running

FILES, DIRTY, WARM_UP = 50_000, 200, 5
LIMITS = {
    "edit": ("edit, unsaved", 1.2),
    "readable": ("readable, unsaved", 1.2),
    "read": ("read, unsaved", 1.05),  # which is the noise between two daemons
    "unreadable, 200 dirty": ("git status", 0.5),
    "unreadable, 2000 dirty": ("unreadable, 200 dirty", 10),
    "first save, 2000 dirty": ("first save, 200 dirty", 10),
}
WITHOUT_SAVING = """
import sys
if sys.orig_argv[-1] == "daemon":
    from knoot.daemon.saving.saver import Saver
    Saver.within = lambda self, roots: []
    Saver.drain = Saver.keep = lambda self, *_, **__: None
"""


def around(rig: Rig, path: str | None, **tool: object) -> float:
    """Both hooks of a call that writes a file, or none."""
    seconds = rig.silent(rig.call("bench", "PreToolUse", **tool))
    if path:
        with open(rig.repo / path, "a") as file:
            file.write(f"more = {time.time_ns()}\n")
    return seconds + rig.silent(rig.call("bench", "PostToolUse", **tool))


def make_dirty(rig: Rig, number: int) -> None:
    for each in range(number):
        with open(rig.repo / file_name(1_000 + each * 7), "a") as file:
            file.write(f"# by hand {time.time_ns()}\n")


def time_calls(rigs: dict[str, Rig], samples: int, timings: Timings) -> None:
    for number in range(WARM_UP + samples):
        edited, appended = file_name(number % 25), file_name(25 + number % 25)
        for suffix, rig in [*rigs.items()][:: 1 if number % 2 else -1]:
            edit = {"file_path": str(rig.repo / edited)}
            calls = {
                "edit": (edited, "Edit", edit),
                "readable": (appended, "Bash", {"command": f"echo more >> {appended}"}),
                "read": (None, "Read", edit),
            }
            for name, (path, tool, given) in calls.items():
                timings[name + suffix].append(around(rig, path, tool_name=tool, tool_input=given))
                time.sleep(0.005)  # a model takes longer than this to make its next call
            rig.silent(rig.call("bench", "Stop"))  # so that each claim is a fresh one


def time_unreadable(rig: Rig, samples: int, timings: Timings, name: str) -> None:
    for number in range(WARM_UP + samples):
        began = time.perf_counter()
        subprocess.run(
            ["git", "status", "--porcelain"], cwd=rig.repo, env=rig.environment, capture_output=True
        )
        timings["git status"].append(time.perf_counter() - began)
        (rig.repo / file_name(900)).write_text(f"saved in an editor = {number}\n")
        timings[name].append(around(rig, file_name(100 + number), **UNREADABLE))
        rig.silent(rig.call("bench", "Stop"))  # which waits for what runs behind the hooks


def save_all(rig: Rig) -> float:
    """The hooks before commands, until one no longer says that saving took too long."""
    total, said = 0.0, b"?"
    while said:
        seconds, said = rig.spawn(HOOK, rig.call("bench", "PreToolUse", **UNREADABLE))
        total += seconds
    rig.spawn(HOOK, rig.call("bench", "Stop"))
    return total


def time_first_saves(rig: Rig, timings: Timings) -> None:
    """Every dirty file has changed since the last call."""
    for _ in range(WARM_UP + 5):
        for number in (DIRTY, DIRTY * 10):
            make_dirty(rig, number)
            timings[f"first save, {number} dirty"].append(save_all(rig))


def verify(rig: Rig) -> None:
    """A hook that fails open is fast and silent too, so check that the saving was done."""
    objects = rig.folder / "home/rescue/objects"
    before = len([*objects.iterdir()])
    around(rig, None, **UNREADABLE)
    if len([*objects.iterdir()]) != before:
        sys.exit("unchanged bytes were stored again")
    (file := rig.repo / file_name(901)).write_text("saved a moment before\n")
    rig.silent(rig.call("bench", "PreToolUse", **UNREADABLE))
    file.unlink()
    told = rig.spawn(HOOK, rig.call("bench", "PostToolUse", **UNREADABLE))[1]
    rig.knoot("rescue", str(file), "--restore")
    if b"knoot rescue" not in told or file.read_text() != "saved a moment before\n":
        sys.exit("a file that an editor had just saved was not covered")


def prepare(rig: Rig) -> None:
    fill(rig, FILES)
    rig.git("update-index", "-q", "--refresh")
    make_dirty(rig, DIRTY)
    save_all(rig)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=400, choices=range(10, 5001), metavar="N")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    timings: Timings = defaultdict(list)
    with running() as rig, running(startup=WITHOUT_SAVING) as unsaved:
        for each in (rig, unsaved):
            prepare(each)
        time_calls({"": rig, ", unsaved": unsaved}, options.samples, timings)
        if Path(unsaved.folder, "home/rescue").exists():
            sys.exit("the baseline saved files too")
        time_unreadable(rig, options.samples // 10, timings, f"unreadable, {DIRTY} dirty")
        verify(rig)
        status = timings.pop("git status")  # of the tree with the fewer dirty files
        time_first_saves(rig, timings)
        time_unreadable(rig, options.samples // 10, timings, f"unreadable, {DIRTY * 10} dirty")
        timings["git status"] = status
    conclude(timings, LIMITS, WARM_UP, as_json=options.json)


if __name__ == "__main__":
    main()
