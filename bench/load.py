"""Send harmful commands to a busy machine whose daemon has just been killed.

    python -m bench.load [--busy N] [--json]

None may pass in silence, and the last half must be refused. Exits 1 if either is missed.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from bench.daemon import daemon_of
from bench.ratios import conclude_figures
from bench.rig import HOOK, MACHINE, Rig, running

COMMANDS, APART_SECONDS = 40, 0.5
LIMITS = {"silent": 0, "last_half_passed": 0, "slowest_hook_seconds": 3}
MARKS = {"refused": "R", "said": "s", "silent": "!"}
HELD = "src/module/held.py"
HARMS = (f"echo x > {HELD}", "git reset --hard", f"rm {HELD}", "git checkout .")
# Each ends by itself, should this program be killed.
BUSY_SECONDS = 50
BUSY = f"import time\nend = time.time() + {BUSY_SECONDS}\nwhile time.time() < end: pass"


def hold(rig: Rig) -> None:
    (rig.repo / HELD).write_text("committed\n")
    rig.git("add", "-A")
    rig.git("commit", "-q", "-m", "start")
    rig.spawn(HOOK, rig.payload(HELD, "holder"))
    (rig.repo / HELD).write_text("work\n")
    rig.spawn(HOOK, rig.payload(HELD, "holder", "PostToolUse"))


@contextmanager
def busy(count: int) -> Iterator[None]:
    """Linux can share the processor out by session, which would spare a daemon that has its own."""
    with ExitStack() as stack:
        for _ in range(count):
            command = [sys.executable, "-IS", "-c", BUSY]
            process = stack.enter_context(subprocess.Popen(command, start_new_session=True))
            stack.callback(process.kill)
        yield


def harm(rig: Rig, number: int) -> tuple[str, float]:
    command = {"command": HARMS[number % len(HARMS)]}
    call = {"tool_name": "Bash", "tool_input": command, "tool_use_id": str(number)}
    seconds, output = rig.spawn(HOOK, rig.call("rival", "PreToolUse", **call))
    answer = json.loads(output or "{}")
    for_model = answer.get("hookSpecificOutput", {})
    if for_model.get("permissionDecision") == "deny":
        return "refused", seconds
    told = answer.get("systemMessage", ""), for_model.get("additionalContext", "")
    is_said = all("not checked" in text and "saved" in text for text in told)
    return "said" if is_said else "silent", seconds


def measure(rig: Rig, count: int) -> list[tuple[str, float]]:
    hold(rig)
    with busy(count), ThreadPoolExecutor(COMMANDS) as pool:
        os.kill(daemon_of(rig), signal.SIGKILL)
        began, calls = time.monotonic(), []
        for number in range(COMMANDS):  # by the clock, whether or not the last has been answered
            time.sleep(max(0, began + number * APART_SECONDS - time.monotonic()))
            calls.append(pool.submit(harm, rig, number))
        return [call.result() for call in calls]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--busy", type=int, default=16, metavar="N", help="processes for each core")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with running() as rig:
        results = measure(rig, options.busy * (os.cpu_count() or 1))
    outcomes = [outcome for outcome, _ in results]
    counts, last_half = Counter(outcomes), outcomes[COMMANDS // 2 :]
    figures = {name: float(counts[name]) for name in ("refused", "said", "silent")}
    figures["last_half_passed"] = len(last_half) - last_half.count("refused")
    figures["slowest_hook_seconds"] = max(seconds for _, seconds in results)
    in_order = "".join(MARKS[outcome] for outcome in outcomes)
    conclude_figures(figures, LIMITS, as_json=options.json, heading=f"{MACHINE}\n{in_order}")


if __name__ == "__main__":
    main()
