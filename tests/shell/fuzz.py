"""Feed the analyser mangled commands, through the worker as the daemon does.

    python -m tests.shell.fuzz [SECONDS] [SEED]

It fails if the analyser raises, or if an answer takes longer than the daemon would wait.
"""

import argparse
import itertools
import pickle
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from knoot.daemon.guard.analyser import PATIENCE_SECONDS
from knoot.machine.limited import LENGTH_BYTES, frame
from knoot.shell.effects import Question
from knoot.shell.programs import PROGRAMS
from tests.shell import commands
from tests.support.world import FILES

SEEDS = [*commands.generated(0), *commands.each(commands.WHOLE + commands.UNREADABLE.lstrip())]
SEEDS += [*commands.each(commands.ZSH), *commands.each(commands.ZSH_BEYOND), *commands.POWERSHELL]
DIALECTS = ("bash", "bash", "zsh", "pwsh")
PIECES = [
    *"\"'`\\$(){}[]<>|&;#!*?~=-+%/,.:@ \t\n\0\ufdd0\ufdd1\udcff²é",
    *[
        "$(",
        "${",
        "$((",
        "<<EOF\n",
        "\nEOF\n",
        "[[",
        "]]",
        "&&",
        "||",
        ";;",
        "{}",
        "\\;",
        "--",
        "''",
    ],
    *["if ", "then ", "fi", "do ", "done", "case ", "esac", "while ", "9" * 30, "{1..99999}", "$X"],
    *(f" -{letter} " for letter in "acdefinoprstuvCIT0"),
    *(f" {name} " for name in PROGRAMS),
]


def mangled(chance):
    text = chance.choice(SEEDS)
    for _ in range(chance.choice([1, 1, 2, 3, 8])):
        start = chance.randrange(len(text) + 1)
        end = min(len(text), start + chance.choice([0, 0, 1, 3, 12]))
        words = text.split(" ")
        text = chance.choice(
            [
                text[:start] + chance.choice(PIECES) + text[end:],
                text[:start] + chance.choice(PIECES) + text[end:],
                text[:start] + text[end:],
                text[:start] + chance.choice(SEEDS) + text[end:],
                text[:start] + text[start:end] * chance.choice([2, 2, 2, 30, 1000]) + text[end:],
                " ".join(chance.sample(words, len(words))),
                " ".join([chance.choice(list(PROGRAMS)), *words[1:]]),
            ]
        )
    return text[:50_000]


def started_worker():
    """It says that it is ready with an answer to no question."""
    command = [sys.executable, "-m", "knoot.shell.worker"]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    worker.stdout.read(int.from_bytes(worker.stdout.read(LENGTH_BYTES)))
    return worker


def fuzz(seed, *, seconds=None, rounds=None):
    """Counts the commands that were read, and those over which the kernel ended the worker."""
    chance, counts, worker = random.Random(seed), Counter(), None
    deadline = time.monotonic() + (seconds or 1e9)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        subprocess.run(["git", "init", "-q", folder], check=True)
        for _ in range(rounds) if rounds else itertools.count():
            if time.monotonic() > deadline:
                break
            worker = worker or started_worker()
            command, began = mangled(chance), time.monotonic()
            question = Question(command, folder, [f"{folder}/src/auth.js"], chance.choice(DIALECTS))
            worker.stdin.write(frame(question))
            worker.stdin.flush()
            if length := int.from_bytes(worker.stdout.read(LENGTH_BYTES)):
                effects = pickle.loads(worker.stdout.read(length))
                counts["read in part" if effects.is_partial else "read whole"] += 1
            else:
                worker.communicate()
                assert worker.returncode != 1, f"the analyser raised on {command[:2000]!r}"
                counts[
                    signal.Signals(-worker.returncode).name if worker.returncode else "memory"
                ] += 1
                worker = None
            counts["slowest ms"] = max(
                counts["slowest ms"], round((time.monotonic() - began) * 1000)
            )
        if worker:
            worker.communicate()
        assert {name: Path(folder, name).read_text() for name in FILES} == FILES
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=600)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    options = parser.parse_args()
    print(result := dict(fuzz(options.seed, seconds=options.seconds)))
    sys.exit(result["slowest ms"] > PATIENCE_SECONDS * 1000)
