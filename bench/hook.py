"""Time the whole hook process against /bin/true, through a real daemon and a loopback relay.

    python -m bench.hook [--samples N] [--json]

Exits 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

from bench.rig import HOOK, MACHINE, Rig, running
from knoot import shim

TRUE = "/bin/true" if os.path.exists("/bin/true") else "/usr/bin/true"
WARM_UP = 20


def time_fsync(file: int) -> float:
    os.write(file, bytes(4096))
    began = time.perf_counter()
    os.fsync(file)
    return time.perf_counter() - began


def fallback_hook(folder: Path) -> str:
    """The script that a build without a compiler installs, as an installer would write it."""
    source = Path(shim.__file__).with_name("knoot-hook").read_text()
    script = folder / "knoot-hook"
    script.write_text(source.replace("#!python", f"#!{sys.executable}", 1))
    script.chmod(0o755)
    return str(script)


def use_every_feature(rig: Rig) -> str:
    """So that no hook is spared work by an empty table. Returns the file that a peer holds."""
    rig.silent(rig.payload(held := "src/peer.py", "peer"))
    (rig.repo / held).write_text("changed\n")
    rig.spawn(HOOK, rig.payload(held, "peer", "PostToolUse"))
    rig.knoot("remember", "--name", "peer", "--path", held, "It is generated")
    rig.knoot("task", "add", "Regenerate it")
    rig.spawn(HOOK, rig.call("bench", "UserPromptSubmit", prompt="Rework the module"))
    return held


def reading(rig: Rig, number: int) -> bytes:
    """Of a file that the session has not seen."""
    (file := rig.repo / f"src/module/read{number}.py").write_text("pass\n" * 200)
    return rig.call("bench", "PreToolUse", tool_name="Read", tool_input={"file_path": str(file)})


def measure(rig: Rig, samples: int) -> dict[str, list[float]]:
    compiled = HOOK
    if Path(compiled[0]).read_bytes().startswith(b"#!"):
        sys.exit("knoot-hook was installed without a C compiler. Install one, then knoot again.")
    fallback = [fallback_hook(rig.folder), "--agent", "claude"]
    timings = defaultdict(list)
    claimed = [use_every_feature(rig)]

    def sample(name: str, command: list[str], payload: bytes) -> None:
        seconds, output = rig.spawn(command, payload)
        if output:
            sys.exit(f"{name}: expected no answer, got {output!r}")
        timings[name].append(seconds)

    scratch = os.open(rig.folder / "home/fsync", os.O_WRONLY | os.O_CREAT)
    for number in range(WARM_UP + samples):
        claimed.append(path := f"src/module/file{number}.py")
        edit = rig.payload(path)
        for name, payload in {"fresh": edit, "held": edit, "read": reading(rig, number)}.items():
            sample("true", [TRUE], payload)
            sample(name, compiled, payload)
        timings["fsync"].append(time_fsync(scratch))
    os.close(scratch)
    # Apart from the rest: an interpreter's start empties the processor's caches for all of them.
    for number in range(WARM_UP + samples // 4):
        claimed.append(path := f"src/module/other{number}.py")
        sample("python", [sys.executable, "-c", "pass"], b"")
        sample("fallback", fallback, rig.payload(path))

    verify(rig, claimed, compiled)
    return {name: times[WARM_UP:] for name, times in timings.items()}


def verify(rig: Rig, paths: list[str], hook: list[str]) -> None:
    """A hook that fails open is fast and silent too, so check that each sample did its work."""
    acquired = [event["path"] for event in rig.log() if event["type"] == "claim_acquired"]
    if acquired != paths:
        sys.exit(f"the relay logged {len(acquired)} claims for {len(paths)} samples")
    if b'"deny"' not in rig.spawn(hook, rig.payload(paths[-1], session="rival"))[1]:
        sys.exit("a rival was not refused a file that the benchmark holds")


def report(timings: dict[str, list[float]]) -> list[dict[str, object]]:
    median = {name: statistics.median(times) * 1000 for name, times in timings.items()}
    limits = {
        "fresh": ("true", 3 * median["true"]),
        "held": ("true", 1.8 * median["true"]),
        "read": ("true", 1.6 * median["true"]),
        "fallback": ("python", 1.5 * median["python"]),
    }
    rows = []
    for name, times in timings.items():
        p99 = statistics.quantiles(times, n=100)[98] * 1000
        row: dict[str, object] = {"name": name, "median_ms": median[name], "p99_ms": p99}
        if name in limits:
            baseline, limit = limits[name]
            row |= {"ratio": median[name] / median[baseline], "limit_ms": limit}
            row["met"] = median[name] <= limit
        if name == "fresh":
            row["p99_limit_ms"] = p99_limit = 10 * median["true"]
            row["met"] = row["met"] and p99 <= p99_limit
        rows.append(row)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000, choices=range(8, 5001), metavar="N")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with running() as rig:
        rows = report(measure(rig, options.samples))
    if options.json:
        print(json.dumps(rows, indent=2))
    else:
        print(MACHINE)
        print(f"{'':10}{'median':>10}{'p99':>10}{'ratio':>8}{'limit':>10}")
        for row in rows:
            line = f"{row['name']:10}{row['median_ms']:7.2f} ms{row['p99_ms']:7.2f} ms"
            if "met" in row:
                verdict = "met" if row["met"] else "MISSED"
                line += f"{row['ratio']:7.2f}x{row['limit_ms']:7.2f} ms  {verdict}"
            if "p99_limit_ms" in row:
                line += f" (p99 at most {row['p99_limit_ms']:.2f} ms)"
            print(line)
    sys.exit(not all(row.get("met", True) for row in rows))


if __name__ == "__main__":
    main()
