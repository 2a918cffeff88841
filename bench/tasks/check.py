"""The scratch project's check. It is committed there, and needs only the standard library.

A part is a file of lines. It `needs` other parts, and `uses` a name by its present spelling.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path


def faults() -> Iterator[str]:
    for path in sorted(Path().glob("*/*.txt")):
        for line in path.read_text().splitlines():
            match line.split():
                case ["needs", part] if not Path(f"parts/{part}.txt").exists():
                    yield f"MISSING {path} {part}"
                case ["uses", name, spelling] if Path(f"names/{name}").read_text() != spelling:
                    yield f"STALE {path} {name}"
                case ["typo" | "hopeless" | "<<<<<<<" | ">>>>>>>" as word, *_]:
                    yield f"WRONG {path} {word}"


if __name__ == "__main__":
    began, found = time.time(), list(faults())
    print("\n".join(found))
    if journal := os.environ.get("BENCH_JOURNAL"):
        time.sleep(0.1)  # so that some kills come during a check
        task, times = os.environ.get("KNOOT_TASK", ""), {"began": began, "at": time.time()}
        with open(journal, "a") as file:
            what = "failed" if found else "passed"
            file.write(json.dumps({"what": what, "task": task, **times}) + "\n")
    sys.exit(bool(found))
