"""Moving the main line forward, wherever it is checked out, without harm to work that is there."""

import os

from knoot.core.names import folders_above
from knoot.core.text import listing, word
from knoot.git.worktree import Worktree
from knoot.machine.home import Problem
from knoot.work.clone import Clone, MainLine, Refusal

_UNDER_WAY = {
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
}


class Moved(Exception):
    """Someone else has moved the main line since it was read."""


class InTheWay(Problem):
    """Something that a person may clear at any moment."""


async def check_clear(clone: Clone, main: MainLine, commit: str) -> None:
    """Raises InTheWay."""
    if not (checkout := _checkout_of(clone, main)):
        return
    where = f"the checkout of {word(main.name)}"
    for mark, what in _UNDER_WAY.items():
        if os.path.exists(f"{checkout.worktree.git_dir}/{mark}"):
            raise InTheWay(f"{what} is under way in {where}", "Finish or abort it.")
    changed = await clone.changed(main.local, commit)
    added = await clone.changed("--diff-filter=A", main.local, commit)
    around = {*changed, *(folder for path in changed for folder in folders_above(path))}
    dirty = (path.rstrip("/") for path in await checkout.dirty())
    clashing = {x for x in dirty if x in around or not {*folders_above(x)}.isdisjoint(changed)}
    clashing |= {x for x in added if os.path.isfile(f"{checkout.root}/{x}")}  # though ignored
    if clashing:
        files = listing([*map(word, sorted(clashing))], 5)
        raise InTheWay(f"uncommitted work in {where} is in the way: {files}", "Commit or stash it.")


async def advance(clone: Clone, main: MainLine, commit: str) -> None:
    """By fast-forward, from where `main` says that it is. Raises Moved, or InTheWay."""
    if main.local == commit:
        return
    check_unmoved(clone, main)
    try:
        if checkout := _checkout_of(clone, main):
            careful = "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash"
            await checkout.git("merge", "--quiet", *careful, commit)
        else:
            await clone.git("update-ref", "-m", "knoot land", main.ref, commit, main.local)
    except Refusal as refusal:
        check_unmoved(clone, main)
        await check_clear(clone, main, commit)
        raise InTheWay(str(refusal)) from None
    # The checkout may have changed branch just then.
    if not await clone.contains(clone.main().local, commit):
        raise Moved


def check_unmoved(clone: Clone, main: MainLine) -> None:
    if clone.main().local != main.local:
        raise Moved


def _checkout_of(clone: Clone, main: MainLine) -> Clone | None:
    roots = (root for root in clone.refs().heads if Worktree(root).branch() == main.name)
    return next(map(Clone, roots), None) if main.local else None
