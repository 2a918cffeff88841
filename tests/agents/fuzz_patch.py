"""Feed the patch parser patches whose files are known, and then the same patches mangled.

    python -m tests.agents.fuzz_patch [SECONDS] [SEED]

It fails if the parser raises, misses or invents a file, or misjudges what is replaced unseen.
"""

from collections import Counter

from knoot.shell.patch import paths_in
from tests.support import fuzzing

HEADERS = "*** Add File: ", "*** Delete File: ", "*** Update File: ", "*** Move to: "
ADD, DELETE, UPDATE, MOVE = HEADERS
NAMES = (
    "a.py",
    "b.py",
    "a b.py",
    "C:\\x:y",
    "dir/é.py",
    "../up",
    "/abs",
    "x\u2028y",
    "*** End Patch",
)
LINES = "", "text", "@@", "\t", "*** End Patch", "\0", *(f"{x}decoy" for x in HEADERS)
BREAKS = "", "", "\r", "\v", "\f", "\x85", "\u2028"  # none of which ends a line for Codex
PIECES = [*"\n\r\t :*+-\0\udcff\u2028", "\n" * 50, *HEADERS, *(f"\n{x}" for x in HEADERS)]


def generated(chance):
    """A patch, and the answer that it should get."""
    lines, expected, kind = ["*** Begin Patch"], {}, None

    def header(start, indent=""):
        name = chance.choice(NAMES)
        expected[name] = expected.get(name, False) or start in (ADD, MOVE)
        lines.append(indent + start + name + chance.choice(["", " ", "\t"]))

    for _ in range(chance.randrange(5)):
        indent = "" if kind == UPDATE else chance.choice(["", "", "  ", "\t"])
        header(kind := chance.choice([ADD, DELETE, UPDATE]), indent)
        if kind == UPDATE and chance.random() < 0.3:
            header(MOVE)
        for _ in range(0 if kind == DELETE else chance.randrange(1, 5)):
            mark = "+" if kind == ADD else chance.choice([" ", "+", "-", "@@ "])
            lines.append(mark + chance.choice(BREAKS) + chance.choice(LINES))
        if kind == UPDATE and chance.random() < 0.2:
            lines.append("*** End of File")
    return chance.choice(["\n", "\r\n"]).join([*lines, "*** End Patch"]), expected


def batch(chance):
    counts = Counter()
    for _ in range(200):
        patch, expected = generated(chance)
        assert paths_in(patch) == expected, repr(patch)
        counts["well formed"] += 1
        found = paths_in(patch := fuzzing.mangled(chance, patch, PIECES))
        named = {
            indent: {
                line.partition(":")[2].strip()
                for line in patch.split("\n")
                if (line.lstrip() if indent else line).startswith(tuple(map(str.rstrip, HEADERS)))
            }
            - {""}
            for indent in (False, True)
        }
        # Whatever surrounds it, a header at the margin is one, and nothing but a header is.
        assert named[False] <= found.keys() <= named[True], repr(patch)
        counts["mangled, same files" if found == expected else "mangled, other files"] += 1
    return counts


if __name__ == "__main__":
    fuzzing.main(batch, __doc__)
