"""Landing one branch: merge it in a scratch tree, check the result, and only then move main."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from knoot.core.text import SHORT_ID, listing, word
from knoot.git.worktree import SCRATCH_PREFIX
from knoot.machine import task_files
from knoot.machine.home import Problem
from knoot.work import commands, guarded, moving, sources
from knoot.work.clone import Clone, MainLine, Refusal

MAX_RACES = 10

Outcome = Literal["landed", "conflict", "check", "review", "delayed"]
Confirm = Callable[[], Awaitable[None]]  # called before main moves. Raises Moved, or InTheWay


class Options(Struct, frozen=True, kw_only=True):
    check: str = ""
    check_seconds: float = 1_800
    pushes: bool = False
    accepts: bool = False  # the person has looked at whatever they named


class Candidate(Struct, frozen=True, kw_only=True):
    commit: str
    branch: str  # that has to be as it was when that commit was recorded, if any
    message: str
    log: Path
    is_reviewed: bool
    was_returned: bool
    unwanted: dict[str, str]  # by commit: the tasks of work that must not come along


class Verdict(Struct, frozen=True):
    outcome: Outcome
    note: str = ""
    commit: str = ""  # of the main line, if it has landed
    main: str = ""  # its name
    output: str = ""  # of a check that failed
    may_clear: bool = False  # so it is worth trying again soon


class Merger:
    """Each method may raise Problem."""

    def __init__(self, clone: Clone, options: Options) -> None:
        self._clone, self._options = clone, options
        self._prefix = SCRATCH_PREFIX + task_files.name("clone", clone.worktree.common_dir)
        # A git that an earlier, killed run has left at work must not find this run's tree.
        self._folder = str(task_files.tree(f"{self._prefix}-{os.urandom(3).hex()}"))
        self._hopeless: dict[tuple[str, str], Verdict] = {}  # until main moves, by it and a commit

    async def tidy(self) -> None:
        """Remove this run's scratch tree, and those of runs that were killed."""
        folders = map(str, task_files.folder().glob(f"{self._prefix}-*"))
        for root in {*self._clone.worktree.linked_roots(scratch=True), *folders}:
            if os.path.basename(root).startswith(SCRATCH_PREFIX):
                await self._clone.remove_tree(root)

    async def catch_up(self) -> None:
        """With `pushes`, main takes in what the remote has, such as a killed run's last landing."""
        if remote := await self._remote():
            with suppress(moving.Moved, moving.InTheWay):
                main, base = await self._base()
                if base == main.on(remote):
                    await moving.advance(self._clone, main, base)

    async def unpushed(self) -> MainLine | None:
        """With `pushes`, the main line if it has commits that the remote lacks."""
        remote, main = await self._remote(), self._clone.main()
        is_there = not (remote and main.local) or await self._clone.contains(
            main.on(remote), main.local
        )
        return None if is_there else main

    async def land(self, candidate: Candidate, confirm: Confirm) -> Verdict:
        for _ in range(MAX_RACES):
            try:
                return await self._try(candidate, confirm)
            except moving.Moved:
                continue
            except moving.InTheWay as obstacle:
                return Verdict("delayed", str(obstacle), may_clear=True)
        return Verdict("delayed", "the main line kept moving while it was checked", may_clear=True)

    async def _try(self, candidate: Candidate, confirm: Confirm) -> Verdict:
        main, base = await self._base()
        if await self._clone.contains(base, candidate.commit):
            verdict = await self._judge_unpushed(main, base, candidate.log)
        elif (verdict := await self._merge(candidate, main, base)).outcome == "landed":
            await confirm()
        if verdict.outcome == "landed":
            await self._publish(main, verdict.commit)
        return verdict

    async def _judge_unpushed(self, main: MainLine, base: str, log: Path) -> Verdict:
        is_due = self._options.check and await self.unpushed()
        if is_due and (failure := (await self._check_main(base, log)).failure):
            why = f"the check fails on commits of {word(main.name)} that are not pushed yet"
            return Verdict("delayed", f"{why} ({failure})", output=commands.tail(log))
        return Verdict("landed", commit=base, main=main.name)

    async def _merge(self, candidate: Candidate, main: MainLine, base: str) -> Verdict:
        """`landed` means that it may, as that commit."""
        if why := await self._doubt(candidate, base):
            return Verdict("delayed", why)
        if known := self._hopeless.get((base, candidate.commit)):
            return known
        scratch = await self._scratch(base)
        try:
            conflicts = await scratch.merge(candidate.commit)
        except Refusal as refusal:
            return Verdict("delayed", str(refusal))
        if conflicts:
            files = listing([*map(word, conflicts)], 8)
            return Verdict("conflict", f"it conflicts with {word(main.name)} in {files}")
        result = await scratch.commit(candidate.message)
        objection = await self._judge(candidate, main, base, result)
        return objection or Verdict("landed", commit=result, main=main.name)

    async def _doubt(self, candidate: Candidate, base: str) -> str:
        """Why the commit may not be what anyone means to land."""
        clone, commit = self._clone, candidate.commit
        if candidate.branch and await sources.moved_on(clone, candidate.branch, commit):
            return "its branch has changed since. `knoot task accept` takes it as it is now"
        new = (
            (await clone.git("rev-list", commit, f"^{base}")).split() if candidate.unwanted else []
        )
        if tasks := sorted({candidate.unwanted[x] for x in new if x in candidate.unwanted}):
            return (
                f"it was built on work of {listing([*map(word, tasks)], 5)} that no longer counts. "
                "To land that too, name it with --accept"
            )
        return ""

    async def _judge(
        self, candidate: Candidate, main: MainLine, base: str, result: str
    ) -> Verdict | None:
        """None if the result may land."""
        clone, check, name = self._clone, self._options.check, word(main.name)
        if not candidate.is_reviewed:
            changed = await clone.changed(base, result)
            if kept := await guarded.among(clone, changed, base, result, check):
                return Verdict("review", guarded.reason(kept))
        await moving.check_clear(clone, main, result)
        if not (check and (failure := (await self._check(candidate.log)).failure)):
            return None
        output = commands.tail(candidate.log)
        alone = await self._check_main(base, task_files.output("main"))
        if alone.status in commands.CANNOT_START:
            why = f"the check cannot start in a fresh tree ({failure})"
            return Verdict("delayed", f"{why}. Have --check install what it needs", output=output)
        # It goes back once even so, as its check may be one that only its own work can pass.
        if alone.failure and candidate.was_returned:
            waiting = Verdict("delayed", f"the check fails on {name} by itself", output=output)
            return self._hopeless.setdefault((base, candidate.commit), waiting)
        why = f"the check fails when it is merged onto {name} at {base[:SHORT_ID]} ({failure})"
        return Verdict(
            "check", why + f", as it does on {name} alone" * bool(alone.failure), output=output
        )

    async def _check(self, log: Path) -> commands.Ended:
        """Of what the scratch tree has."""
        options, given = self._options, {"KNOOT_CHECKOUT": self._clone.root}
        return await commands.run(options.check, self._folder, log, options.check_seconds, given)

    async def _check_main(self, base: str, log: Path) -> commands.Ended:
        await self._scratch(base)
        return await self._check(log)

    async def _base(self) -> tuple[MainLine, str]:
        clone, remote = self._clone, await self._remote()
        if remote:
            await clone.fetch(remote, clone.main().name)
        main = clone.main()
        base = await clone.newest(main)
        if remote and main.on(remote) and not await clone.contains(base, main.on(remote)):
            raise Problem(
                f"{word(main.name)} and {remote}/{main.name} have diverged",
                "Merge or rebase one of them onto the other, then run `knoot land` again.",
            )
        return main, base

    async def _publish(self, main: MainLine, commit: str) -> None:
        """The remote goes first, so that a push that is refused leaves this clone as it was."""
        clone, remote = self._clone, await self._remote()
        if remote and main.on(remote) != commit:
            moving.check_unmoved(clone, main)
            await moving.check_clear(clone, main, commit)
            try:
                await clone.push(remote, commit, main.name)
            except Refusal as refusal:
                await clone.fetch(remote, main.name)
                if clone.main().on(remote) != main.on(remote):
                    raise moving.Moved from None
                fix = "If the branch is protected, hand work over with `knoot bot add --submit`."
                is_by_remote = "remote rejected" in str(refusal)
                raise Problem(str(refusal), fix * is_by_remote) from refusal
        await moving.advance(clone, main, commit)

    async def _remote(self) -> str:
        remote = await self._clone.remote() if self._options.pushes else ""
        if self._options.pushes and not remote:
            raise Problem("This clone has no remote to push to", "Add one, or leave --push out.")
        return remote

    async def _scratch(self, base: str) -> Clone:
        """With nothing in it that an earlier check has made."""
        if not os.path.exists(self._folder):
            task_files.folder().mkdir(mode=0o700, exist_ok=True)
            await self._clone.add_tree(self._folder, "--detach", base)
            return Clone(self._folder)
        scratch = Clone(self._folder)
        await scratch.git("checkout", "--quiet", "--force", "--detach", base)
        await scratch.git("clean", "-qffdx")
        return scratch
