"""Seed changes to definitions in real code, and let its compiler say which new uses they break.

    python -m bench.definitions [--seed N] [--rounds N] [--explain] CLONE[:FOLDER]...

In each round, one side changes many definitions, harmfully or not, and mends their users. For each
of them, one line that has its name is withheld from the base, and the other side adds it back. It
may be a use, a comment, or something else of the same name. It is a clash if the checker rejects
that line in the merged result. A line of code is left out if the checker would accept any name
there. One change can spoil the verdict on another, so where knoot and the checker differ,
both are asked again about that change alone. Exits 1 if a target is missed.

It needs `pyright`, `tsc`, `go`, `rustc` or `javac` on PATH, for the language that most of the
folder is in. It installs none of the project's dependencies.
"""

import argparse
import io
import subprocess
import tarfile
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

from bench.definitions.languages import LANGUAGES
from bench.definitions.rounds import Outcome, Project
from bench.ratios import Target, conclude_on

RECALL, PRECISION = 90, 95


def git(clone: str, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", clone, *arguments], capture_output=True, check=True).stdout


def files_of(clone: str) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(git(clone, "archive", "HEAD"))) as archive:
        return {
            x.name: file.read() for x in archive if x.isfile() and (file := archive.extractfile(x))
        }


def measure(clone: str, folder: str, seed: int, rounds: int) -> tuple[str, list[Outcome]]:
    files = files_of(clone)
    inside = [path for path in files if path.startswith(folder)]
    language = max(LANGUAGES, key=lambda x: sum(map(x.has, inside)))
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(files, list(filter(language.has, inside)), language, Path(scratch))
        chance = Random(seed)
        return language.name, [x for _ in range(rounds) for x in project.round(chance)]


def targets(language: str, outcomes: list[Outcome]) -> list[Target]:
    count = Counter((x.is_clash, x.is_flagged) for x in outcomes)
    found, missed, false = count[True, True], count[True, False], count[False, True]
    recall, precision = (100 * found / max(found + x, 1) for x in (missed, false))
    unjudged = count[None, True] + count[None, False]
    of_clashes = (
        f"{found} of {found + missed} clashes; {sum(x.was_alone for x in outcomes)} asked again"
    )
    of_others = (
        f"{false} alarms in {false + count[False, False]} harmless;"
        f" {count[None, True]} in {unjudged} that the checker cannot judge"
    )
    return [
        Target(f"{language} recall", recall, "%", at_least=RECALL, detail=of_clashes),
        Target(f"{language} precision", precision, "%", at_least=PRECISION, detail=of_others),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("clones", nargs="+", metavar="CLONE[:FOLDER]")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--explain", action="store_true", help="list each miss and false alarm")
    options = parser.parse_args()
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for argument in options.clones:
        clone, _, folder = argument.partition(":")
        language, found = measure(clone, folder, options.seed, options.rounds)
        print(argument, "at", git(clone, "rev-parse", "--short=10", "HEAD").decode().strip())
        outcomes[language] += found
        for outcome in found if options.explain else ():
            if bool(outcome.is_clash) != outcome.is_flagged:
                print(" ", outcome)
    conclude_on([x for language, found in outcomes.items() for x in targets(language, found)])


main()
