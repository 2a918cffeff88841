"""A task's own working tree on this machine, and the record that lets it outlast any crash."""

import os
import re
import shutil
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from knoot.agents.registry import ENROLLABLE
from knoot.api.work import Source
from knoot.core.text import word
from knoot.git.files import read_bytes
from knoot.git.worktree import BRANCH_PREFIX
from knoot.machine import project, task_files
from knoot.machine.home import write_atomically
from knoot.memory.vetting import is_secret_file
from knoot.work import sources as sourcing
from knoot.work.clone import Clone, Refusal

_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)


class Record(msgspec.Struct):
    task: str
    # Until it is `made`, nothing in its folder is anyone's work.
    stage: Literal["making", "made", "set up"] = "making"
    start: str = ""  # the commit that the attempt began on. Empty once that has a result
    bases: list[str] = []  # the commits of other tasks that were merged in
    conflicts: list[str] = []  # that those merges left for the bot
    by_products: dict[str, str] = {}  # of the owner's commands and of knoot, each with its stamp
    left_before: list[str] | None = None  # what was uncommitted, while such a command runs
    is_submitted: bool = False


class TaskTree:
    """Each method may raise Problem or OSError."""

    def __init__(self, origin: Clone, name: str, task: str) -> None:
        self.origin, self.branch = origin, task_files.branch(name)
        self.folder, self._file = str(task_files.tree(name)), task_files.record(name)
        # Without its record, a folder is taken to hold work.
        self.record = Record(task, "made" if os.path.exists(self.folder) else "making")
        with suppress(OSError, msgspec.DecodeError):
            self.record = msgspec.json.decode(self._file.read_bytes(), type=Record)

    @property
    def clone(self) -> Clone:
        return Clone(self.folder)

    @property
    def head(self) -> str:
        return self.origin.refs().refs.get(BRANCH_PREFIX + self.branch, "")

    def save(self) -> None:
        self._file.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self._file, msgspec.json.encode(self.record), sync=True)

    async def prepare(self, sources: Sequence[Source], author: str) -> None:
        """Bring it up to the main line and the sources. An attempt that was cut short goes on."""
        record, main = self.record, await self.origin.newest(self.origin.main())
        if record.stage == "making" or not os.path.exists(f"{self.folder}/.git"):
            await self._make(main)
        elif unmerged := await self.clone.changed("--diff-filter=U"):  # a killed host's merge
            record.conflicts = list(dict.fromkeys([*record.conflicts, *unmerged]))
            self.save()
        await self.collect(f"Keep what an attempt at task {record.task} left", author)
        wanted = {  # by that very tip, since one of them may have landed just now
            x.commit: f"task {word(x.task)}"
            for x in sources
            if x.commit and not await sourcing.is_in(self.origin, main, x)
        }
        was_changed = bool(record.start and await self.clone.changed(record.start, self.head))
        record.bases = list(dict.fromkeys([*record.bases, *wanted]))
        for commit, name in ({main: "the main line"} | wanted).items():
            await self._take_in(commit, name, author)
        record.start = record.start if was_changed else self.head
        await self._lend_settings(main)
        record.stage = "made" if record.stage == "making" else record.stage
        self.save()

    async def collect(self, message: str, author: str) -> list[str]:
        """Commit what has been left, less by-products.

        Returns what else stays out: new files with a secret's name, and nested repositories.
        """
        clone = self.clone
        Path(clone.worktree.git_dir, "index.lock").unlink(missing_ok=True)  # a killed agent's
        if clone.worktree.branch() != self.branch or clone.worktree.is_mid_operation():
            await clone.run("rebase", "--quit")
            await clone.git("symbolic-ref", "HEAD", BRANCH_PREFIX + self.branch)
        await self._note_by_products()
        left = await self._left()
        if secrets := {*filter(is_secret_file, left)}:
            tracked = await clone.git("ls-tree", "-z", "--name-only", "HEAD", "--", *secrets)
            secrets -= {*tracked.split("\0")}
        left_out = [path for path in left if path in secrets or path.endswith("/")]
        files = [path for path in left if path not in left_out]
        if files or os.path.exists(f"{clone.worktree.git_dir}/MERGE_HEAD"):
            await self._stage(files)
            await clone.commit(message, author=author)
        return left_out

    @asynccontextmanager
    async def making_by_products(self) -> AsyncIterator[None]:
        """What appears meanwhile stays uncommitted, unless the bot then changes it."""
        self.record.left_before = await self._left()
        self.save()
        try:
            yield
        finally:
            await self._note_by_products()

    async def _note_by_products(self) -> None:
        """Also for a command that ended with the last host."""
        if (before := self.record.left_before) is not None:
            paths = set(await self.clone.dirty()).difference(before)
            self.record.by_products = {path: stamp(f"{self.folder}/{path}") for path in paths}
            self.record.left_before = None
            self.save()

    async def push(self, commit: str) -> str:
        """Returns why it failed, if it did."""
        try:
            if not (remote := await self.origin.remote()):
                return "its branch is not pushed, as its clone has no remote"
            await self.origin.push(remote, commit, self.branch)
        except Refusal as refusal:
            return f"its branch is not pushed: {refusal}"
        return ""

    def unresolved(self) -> list[str]:
        paths = self.record.conflicts
        return [path for path in paths if _MARKER.search(read_bytes(f"{self.folder}/{path}"))]

    def close_attempt(self) -> None:
        self.record.start, self.record.conflicts = "", self.unresolved()
        self.save()

    async def is_clean(self) -> bool:
        if not os.path.exists(f"{self.folder}/.git") or self.record.stage == "making":
            return True
        return self.clone.worktree.head_commit() == self.head and not await self._left()

    async def remove(self) -> None:
        """With its branch, unless someone has that checked out."""
        self.record.stage = "making"
        self.save()
        Path(self.folder, ".git").unlink(missing_ok=True)  # at once, so that nobody looks in
        await self.origin.remove_tree(self.folder)
        await self.origin.run("branch", "--quiet", "-D", self.branch)
        self._file.unlink()

    async def _make(self, main: str) -> None:
        if self.record.stage != "making" and os.path.isdir(self.folder):
            os.rename(self.folder, f"{self.folder}.{os.urandom(3).hex()}")  # it may hold work
        self.record.stage, self.record.by_products, self.record.left_before = "making", {}, None
        self.save()
        await self.origin.remove_tree(self.folder)
        what = [self.branch] if self.head else ["--no-track", "-b", self.branch, main]
        await self.origin.add_tree(self.folder, *what)

    async def _take_in(self, commit: str, name: str, author: str) -> None:
        """A conflict is committed with its markers: a bot may have no right to run git."""
        clone, record = self.clone, self.record
        if await clone.contains(self.head, commit):
            return
        incoming = await clone.changed(f"{self.head}...{commit}") if record.by_products else []
        for path in record.by_products.keys() & set(incoming):
            Path(self.folder, path).unlink(missing_ok=True)
        if await clone.contains(commit, self.head):
            await clone.git("merge", "--quiet", "--ff-only", "--no-autostash", commit)
            return
        if conflicts := await clone.merge(commit):
            record.conflicts = list(dict.fromkeys([*record.conflicts, *conflicts]))
            self.save()
            await self._stage(conflicts)
        await clone.commit(f"Merge {name} into task {record.task}", author=author)

    async def _lend_settings(self, main: str) -> None:
        """It is enrolled and hooked as the owner's checkout is, whatever has been committed."""
        names = {file.name for client in ENROLLABLE.values() for file in client.files()}
        changed = await self.origin.changed(f"{main}...{self.head}")
        for name in {project.FILE_NAME, *names}.difference(changed):
            own, lent = Path(self.origin.root, name), Path(self.folder, name)
            is_plain = own.is_file() and lent.resolve() == lent  # a link could lead anywhere
            # A worktree that has no `.knoot.toml` goes by that of the first checkout.
            is_borrowed = name == project.FILE_NAME and not lent.exists()
            in_force = Path(self.origin.worktree.main_root, name) if is_borrowed else lent
            if is_plain and read_bytes(str(in_force)) != own.read_bytes():
                lent.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(own, lent)
                self.record.by_products[name] = stamp(str(lent))

    async def _left(self) -> list[str]:
        known, paths = self.record.by_products, await self.clone.dirty()
        return [path for path in paths if known.get(path) != stamp(f"{self.folder}/{path}")]

    async def _stage(self, paths: Iterable[str]) -> None:
        staging = "update-index", "--add", "--remove", "--replace", "-z", "--stdin"
        await self.clone.git(*staging, fed="".join(f"{path}\0" for path in paths))


def stamp(path: str) -> str:
    try:
        status = os.lstat(path)
    except OSError:
        return "gone"
    return f"{status.st_mtime_ns} {status.st_size} {status.st_mode}"
