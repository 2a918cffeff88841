"""The saved copies and lost commits that `knoot rescue` lists and restores."""

import msgspec

from knoot.api.rescue import LostCommit, Rescued, SavedCopy
from knoot.cli.output import local_time
from knoot.core.text import SHORT_ID, quote, word

FILE_HINT = "To put a file back: knoot rescue PATH --restore. For another version, add --copy N."
COMMIT_HINT = "To put a commit on a branch: knoot rescue ID --restore."
STILL_LISTED = "An entry stays on this list after you restore it."
_ORIGINS = {
    "work": "the work of {}",
    "intruder": "left by an earlier overwrite",
    "replaced": "replaced when {} restored this file",
}


def listing(found: Rescued) -> list[str]:
    lines = [
        f"{x.id:>5}  {local_time(x.ts)}  {_file(x)}  {x.size:,} bytes, {_origin(x)}"
        for x in found.copies
    ]
    for commit in found.commits:
        owner = f"the work of {word(commit.owner)}" if commit.owner else "no session's work"
        place = f", lost from {word(commit.branch)}" if commit.branch else ""
        lines.append(f"commit {_commit(commit)}  {local_time(commit.ts)}  {owner}{place}")
    hints = [FILE_HINT] * bool(found.copies) + [COMMIT_HINT] * bool(found.commits)
    return [*lines, "", *hints, STILL_LISTED] if lines else []


def outcomes(done: Rescued) -> list[str]:
    return [*map(_file_outcome, done.copies), *map(_commit_outcome, done.commits)]


def document(found: Rescued) -> list[object]:
    """One list, in which a commit has the keys that tell a file."""
    head = {"kind": "commit", "id": None, "path": None}
    commits = [head | msgspec.to_builtins(x) | {"ts": x.ts.isoformat()} for x in found.commits]
    return [*found.copies, *commits]


def _file_outcome(copy: SavedCopy) -> str:
    if not copy.restored:
        return f"{_file(copy)} already matches copy {copy.id}; nothing changed."
    undo = f" To undo that: knoot rescue --restore --copy {copy.replaced}" * bool(copy.replaced)
    return f"Restored {_file(copy)} from copy {copy.id}, {_origin(copy)}.{undo}"


def _commit_outcome(commit: LostCommit) -> str:
    branch = word(commit.restored_to or "")
    if commit.restored:
        return f"Restored commit {_commit(commit)} to the new branch {branch}."
    return f"Commit {_commit(commit)} is on {branch} already; nothing changed."


def _file(copy: SavedCopy) -> str:
    tree = copy.removed_tree
    return word(copy.path) + (f" in the removed worktree {word(tree)}" if tree else "")


def _commit(commit: LostCommit) -> str:
    place = f" in the submodule {word(commit.submodule)}" if commit.submodule else ""
    return f"{commit.commit[:SHORT_ID]} {quote(commit.subject, 60)}{place}"


def _origin(copy: SavedCopy) -> str:
    text = _ORIGINS[copy.origin].format(copy.owner) if copy.owner else "left by a program"
    is_earlier = copy.fate not in ("lost", "discarded") and copy.origin == "work"
    return text + ", as it was staged" * copy.staged + ", an earlier version" * is_earlier
