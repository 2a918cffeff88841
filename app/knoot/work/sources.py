"""Getting the work that a task starts from, and saying why it cannot start from it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from knoot.api.work import Source
from knoot.core.teamwork_state import Work
from knoot.core.text import word
from knoot.git.worktree import BRANCH_PREFIX
from knoot.machine.home import Problem
from knoot.machine.task_files import BRANCH_FOLDER
from knoot.work import guarded
from knoot.work.clone import Clone, Refusal


async def unlanded(clone: Clone, sources: Iterable[Source]) -> list[Source]:
    """Those that the main line lacks, as this clone has it."""
    main = clone.main()
    tip = await clone.newest(main)
    return [x for x in sources if x.commit and not await is_in(clone, tip, x)]


async def obtain(clone: Clone, source: Source) -> None:
    """Raises Problem."""
    if await clone.has(source.commit):
        return
    missing = f"the work of {word(source.task)} (branch {word(source.branch)}) is not here"
    if not (remote := await clone.remote()):
        raise Problem(f"{missing}, and this clone has no remote to fetch it from")
    try:
        await clone.fetch(remote, source.branch)
    except Refusal as refusal:
        raise Problem(f"{missing}, and {refusal}") from None
    if not await clone.has(source.commit):
        fix = "Push that branch; `knoot bot add NAME --push` has a bot push its own"
        raise Problem(f"{missing} or on {remote}", fix)


async def refresh(clone: Clone) -> None:
    """Fetch the main line, if that can be done."""
    with suppress(Refusal):
        if remote := await clone.remote():
            await clone.fetch(remote, clone.main().name)


async def check_usable(clone: Clone, sources: Sequence[Source], *, runs_code: bool) -> None:
    """For a tree of its own, in which knoot `runs_code` or not. Raises Problem."""
    if any(source.landed for source in await unlanded(clone, sources)):
        await refresh(clone)
    for source in await unlanded(clone, sources):
        task = word(source.task)
        fix = f"It can once that has landed, or its owner has run `knoot task accept {task}`"
        if source.standing == "unknown":
            raise Problem(f"the work of {task} is not signed by anyone known here", fix)
        if source.standing != "own" and runs_code:
            raise Problem(f"its check or setup would run someone else's work on {task}", fix)
        await obtain(clone, source)
        if source.standing != "own":
            changed = await clone.changed(f"{await clone.newest(clone.main())}...{source.commit}")
            if any(map(guarded.is_setting, changed)):
                raise Problem(f"someone else's work on {task} changes the agents' settings", fix)


async def check_present(clone: Clone, sources: Iterable[Source]) -> None:
    """For a bot that works in place, into whose checkout knoot merges nothing. Raises Problem."""
    for source in sources:
        if source.commit and not await is_in(clone, clone.worktree.head_commit(), source):
            raise Problem(
                f"it works in place, and its checkout lacks the work of {word(source.task)}",
                f"Merge the branch {word(source.branch)} there, or land it",
            )


async def moved_on(clone: Clone, branch: str, commit: str) -> str:
    """The tip of a task's branch here, if that now has work that its recorded commit lacks.

    A branch of someone's own goes on to other things, so there only a rewrite counts.
    """
    tip = clone.refs().refs.get(ref := BRANCH_PREFIX + branch, "")
    if tip in ("", commit) or not await clone.has_own_commits(
        tip, [*filter(None, [commit]), *clone.main().tips.values()]
    ):
        return ""
    if branch.startswith(BRANCH_FOLDER):
        return tip
    was_there = commit in (await clone.run("rev-list", "-g", ref, "--"))[1].split()
    return tip if was_there and not await clone.contains(tip, commit) else ""


async def files_of(clone: Clone, source: Source) -> list[str]:
    """Those that its work changed, with all that it was built on and that had not landed."""
    if not source.commit or source.commit == source.landed:
        return []
    if source.landed and await clone.has(f"{source.landed}^2"):
        return await clone.changed(f"{source.landed}^", source.landed)
    return await clone.changed(f"{await clone.newest(clone.main())}...{source.commit}")


async def is_in(clone: Clone, tip: str, source: Source | Work) -> bool:
    return any([await clone.contains(tip, x) for x in (source.commit, source.landed) if x])
