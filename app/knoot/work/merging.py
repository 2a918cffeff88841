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
from knoot.work import commands, guarded, moving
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
    message: str
    log: Path
    is_reviewed: bool


class Verdict(Struct, frozen=True):
    outcome: Outcome
    note: str = ""
    commit: str = ""  # of the main line, if it has landed
    output: str = ""  # of a check that failed
    may_clear: bool = False  # so it is worth trying again soon


class Merger:
    """For one turn at the queue. Each method may raise Problem."""

    def __init__(self, clone: Clone, options: Options) -> None:
        self._clone, self._options = clone, options
        self._prefix = SCRATCH_PREFIX + task_files.name("clone", clone.worktree.common_dir)
        # A git that an earlier, killed run has left at work must not find this run's tree.
        self._folder = str(task_files.tree(f"{self._prefix}-{os.urandom(3).hex()}"))

    async def tidy(self) -> None:
        """Remove this run's scratch tree, and those of runs that were killed."""
        folders = map(str, task_files.folder().glob(f"{self._prefix}-*"))
        for root in {*self._clone.worktree.linked_roots(scratch=True), *folders}:
            if os.path.basename(root).startswith(SCRATCH_PREFIX):
                await self._clone.remove_tree(root)

    async def catch_up(self) -> None:
        """Finish what a killed run left: with `pushes`, this clone and the remote agree again."""
        if self._options.pushes:
            with suppress(moving.Moved, moving.InTheWay):
                main, base = await self._base()
                await self._publish(main, base)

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
        clone, (main, base) = self._clone, await self._base()
        result = base
        if not await clone.contains(base, candidate.commit):
            scratch = await self._scratch(base)
            try:
                conflicts = await scratch.merge(candidate.commit)
            except Refusal as refusal:
                return Verdict("delayed", str(refusal))
            if conflicts:
                files = listing([*map(word, conflicts)], 8)
                return Verdict("conflict", f"it conflicts with {word(main.name)} in {files}")
            result = await scratch.commit(candidate.message)
            if verdict := await self._judge(candidate, main, base, result):
                return verdict
            await confirm()
        await self._publish(main, result)
        return Verdict("landed", commit=result)

    async def _judge(
        self, candidate: Candidate, main: MainLine, base: str, result: str
    ) -> Verdict | None:
        """None if the result may land."""
        clone, check = self._clone, self._options.check
        if not candidate.is_reviewed:
            changed = await clone.changed(base, result)
            if kept := await guarded.among(clone, changed, base, result, check):
                return Verdict("review", guarded.reason(kept))
        await moving.check_clear(clone, main, result)
        if not check:
            return None
        seconds, given = self._options.check_seconds, {"KNOOT_CHECKOUT": clone.root}
        ended = await commands.run(check, self._folder, candidate.log, seconds, given)
        output = commands.tail(candidate.log)
        if ended.status in commands.CANNOT_START:  # which is no fault of the branch's
            why = f"the check cannot start in a fresh tree ({ended.failure})"
            return Verdict("delayed", f"{why}. Have --check install what it needs", output=output)
        onto = f"merged onto {word(main.name)} at {base[:SHORT_ID]}"
        why = f"the check fails when it is {onto} ({ended.failure})"
        return Verdict("check", why, output=output) if ended.failure else None

    async def _base(self) -> tuple[MainLine, str]:
        clone, remote = self._clone, await self._remote()
        if remote:
            await clone.fetch(remote, clone.main().name)
        main = clone.main()
        base = await clone.newest(main)
        if remote and main.on(remote) and not await clone.contains(base, main.on(remote)):
            raise Problem(
                f"{word(main.name)} and {remote}/{main.name} have diverged",
                "Merge or rebase the one onto the other, then land again.",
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
                raise Problem(str(refusal), fix) from None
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
