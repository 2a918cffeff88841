"""Tables of what one side changes and the other adds. A line says `stale` or `maybe` if it is."""

import re
from dataclasses import dataclass, field
from textwrap import dedent

from bench.definitions import trees

_MARK = re.compile(rb"(?:#|//) (stale|maybe)\b")


@dataclass
class Case:
    """An edit is (old, new), None to remove the file, or text to add to the file or begin it."""

    name: str
    theirs: dict
    ours: dict
    moves: dict = field(default_factory=dict)

    def __str__(self):
        return self.name

    def check(self, base, spoil=lambda content: content):
        base = edited({}, base)
        theirs = edited({self.moves.get(x, x): base[x] for x in base}, self.theirs)
        ours = edited(base, self.ours)
        marked = {
            (path, number, mark[1].decode())
            for path, content in ours.items()
            for number, line in enumerate(content.split(b"\n"), 1)
            if (mark := _MARK.search(line))
        }
        base, theirs, ours = ({x: spoil(y[x]) for x in y} for y in (base, theirs, ours))
        found = trees.stale(base, ours, trees.broken(base, theirs, self.moves))
        assert {(x.path, x.line, "stale" if x.is_certain else "maybe") for x in found} == marked


def edited(files, edits):
    files = dict(files)
    for path, edit in edits.items():
        if edit is None:
            del files[path]
        elif isinstance(edit, str):
            files[path] = files.get(path, b"") + dedent(edit).strip("\n").encode() + b"\n"
        else:
            for old, new in zip(edit[::2], edit[1::2], strict=True):
                assert old.encode() in files[path]
                files[path] = files[path].replace(old.encode(), new.encode())
    return files
