"""What a working tree will clash with."""

from typing import Literal

from msgspec import Struct

from knoot.api.base import Request
from knoot.core.footprints import Kind

Where = Literal["main line", "unfetched main line", "this machine", "another machine"]
Lines = tuple[tuple[int, int], ...]  # the first and last of each run; none for the whole file


class Conflict(Struct, kw_only=True):
    path: str  # this side's file. For a definition, the file with the use, on whichever side
    kind: Kind
    branch: str  # the other side's
    session: str | None  # who wrote it there, or is at work there
    lines: Lines
    other_path: str  # the other side's file. For a definition, the file that had it
    other_lines: Lines
    certain: bool
    where: Where  # the other side is
    ref: str | None = None  # of the main line, as in origin/main
    tree: str | None = None  # the other side's id, unless it is the main line
    author: str | None = None  # the member whose machine that is on
    name: str | None = None  # of the definition, if this machine can read it
    removed: bool | None = None  # or renamed. Otherwise its parameters have changed
    used_here: bool | None = None  # so the other side changed the definition
    this_branch: str
    this_session: str | None = None


class Conflicts(Struct):
    rows: list[Conflict]
    online: bool
    compared_with: int  # other branches and worktrees that change anything
    is_partial: bool = False  # this tree changes more files than are compared
    failure: str = ""  # why some pairs could not be judged
    refusal: str = ""  # why other machines cannot see this tree's changes


class FindConflicts(Request[Conflicts]):
    SECONDS = 120  # for a first look at hundreds of worktrees

    everywhere: bool = False  # between every two sides, not only with this tree
