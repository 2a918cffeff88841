"""Time the hooks in a repository of 50,000 files, against one of 50 and against `git status`.

    python -m bench.big_tree [--samples N] [--json]

Exits 1 if a target is missed.
"""

import argparse
import shutil
import sys
import time
from collections import defaultdict
from dataclasses import replace

from bench.ratios import Timings, conclude
from bench.rig import HOOK, Rig, running

SIZES = {"small": 50, "big": 50_000}
FILES_IN_A_FOLDER = 25
PEER_FILES = 20
WARM_UP = 5
UNREADABLE = {"tool_name": "Bash", "tool_input": {"command": "python3 generate.py"}}
LIMITS = {
    "claim, big": ("claim, small", 1.2),
    "record, big": ("record, small", 1.2),
    "around a command": ("git status", 1.0),
}


def file_name(number: int) -> str:
    folder = number // FILES_IN_A_FOLDER
    return f"src/part{folder // 50}/module{folder}/file{number}.py"


def fill(rig: Rig, files: int) -> None:
    for number in range(files):
        path = rig.repo / file_name(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n")
    rig.git("add", "-A")
    rig.git("commit", "-qm", "start")


def populate(first: Rig, name: str) -> Rig:
    """A committed tree in which a peer holds some files and has changed them."""
    rig = replace(first, name=name)
    rig.repo.mkdir()
    shutil.copy(first.repo / ".gitignore", rig.repo)
    rig.git("init", "-q")
    rig.knoot("init")
    fill(rig, SIZES[name])
    for number in range(PEER_FILES):
        edit(rig, file_name(number), "peer")
    return rig


def edit(rig: Rig, path: str, session: str = "bench") -> tuple[float, float]:
    before = rig.silent(rig.payload(path, session))
    (rig.repo / path).write_text(f"edited = {time.time_ns()}\n")
    return before, rig.silent(rig.payload(path, session, "PostToolUse"))


def time_edits(rigs: list[Rig], samples: int, timings: Timings) -> None:
    for number in range(WARM_UP + samples):
        for rig in rigs if number % 2 else reversed(rigs):
            before, after = edit(rig, file_name(PEER_FILES + number % 25))
            timings[f"claim, {rig.name}"].append(before)
            timings[f"record, {rig.name}"].append(after)
            rig.silent(rig.call("bench", "Stop"))  # so that each claim is a fresh one
    for rig in rigs:
        claims = sum(event["type"] == "claim_acquired" for event in rig.log())
        if claims != PEER_FILES + WARM_UP + samples:
            sys.exit(f"the relay logged {claims} claims in the {rig.name} tree")


def time_commands(rig: Rig, samples: int, timings: Timings) -> None:
    status = [shutil.which("git") or "git", "-C", str(rig.repo), "status", "--porcelain"]
    rig.git("update-index", "-q", "--refresh", "--ignore-missing")
    for number in range(WARM_UP + samples):
        timings["git status"].append(rig.spawn(status, b"")[0])
        before = rig.silent(rig.call("bench", "PreToolUse", **UNREADABLE))
        (rig.repo / file_name(100 + number)).write_text("generated\n")
        after = rig.silent(rig.call("bench", "PostToolUse", **UNREADABLE))
        timings["around a command"].append(before + after)
        # The end of a turn waits for the survey, so nothing is left to run into the next sample.
        timings["survey"].append(rig.silent(rig.call("bench", "Stop")))

    # A hook that fails open is fast and silent too, so check that the audit did its work.
    found = [event["path"] for event in rig.log() if event.get("inferred")]
    if found != [file_name(100 + number) for number in range(WARM_UP + samples)]:
        sys.exit(f"the relay logged {len(found)} of the commands' writes")
    rig.silent(rig.call("bench", "PreToolUse", **UNREADABLE))
    (rig.repo / file_name(0)).write_text("overwritten\n")
    if b"knoot rescue" not in rig.spawn(HOOK, rig.call("bench", "PostToolUse", **UNREADABLE))[1]:
        sys.exit("an overwrite of the peer's file was not reported")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=500, choices=range(10, 5001), metavar="N")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    timings: Timings = defaultdict(list)
    with running() as first:
        small, big = (populate(first, name) for name in SIZES)
        time_edits([small, big], options.samples, timings)
        time_commands(big, options.samples // 10, timings)
    conclude(timings, LIMITS, WARM_UP, as_json=options.json)


if __name__ == "__main__":
    main()
