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
from knoot.core.text import listing, word
from knoot.git.files import read_bytes
from knoot.git.worktree import BRANCH_PREFIX, is_root
from knoot.machine import project, task_files
from knoot.machine.home import write_atomically
from knoot.work import omissions
from knoot.work import sources as sourcing
from knoot.work.clone import Clone, MainLine, Refusal

_OMITTED = (
    "knoot commits no ignored file, new file with a secret's name, or part of another repository"
)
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
    written: set[str] = set()  # by the bot's own tools, as far as the host was told
    is_submitted: bool = False


class TaskTree:
    """Each method may raise Problem or OSError."""

    def __init__(self, origin: Clone, name: str, task: str) -> None:
        self.origin, self._name, self.branch = origin, name, task_files.branch(name)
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

    def bases(self, main: MainLine) -> list[str]:
        """What is in these commits is not the task's own work."""
        return [*main.tips.values(), *self.record.bases]

    def save(self) -> None:
        self._file.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self._file, msgspec.json.encode(self.record), sync=True)

    async def prepare(self, sources: Sequence[Source], author: str) -> None:
        """Bring it up to the main line and the sources. An attempt that was cut short goes on."""
        record, main = self.record, await self.origin.newest(self.origin.main())
        if record.stage == "making" or not os.path.exists(f"{self.folder}/.git"):
            await self._make(main)
        else:
            unmerged = await self.clone.changed("--diff-filter=U")  # by a killed host's merge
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
        """Commit what has been left, less by-products. Returns what else stays out, and why."""
        clone = self.clone
        Path(clone.worktree.git_dir, "index.lock").unlink(missing_ok=True)  # a killed agent's
        await self._note_by_products()
        remarks = await self._return_to_branch(author)
        if omitted := await self._commit_left(message, author):
            files = listing([*map(word, sorted(omitted))], 5)
            remarks.append(f"it left {files} uncommitted: {_OMITTED}")
            self.save()  # so that its tree is not taken for clean
        return remarks

    async def _commit_left(self, message: str, author: str) -> set[str]:
        clone, left = self.clone, await self._left()
        omitted = await omissions.among(clone, left, self.record.written)
        files = [path for path in left if path not in omitted]
        if files or os.path.exists(f"{clone.worktree.git_dir}/MERGE_HEAD"):
            await self._stage(files)
            await clone.commit(message, author=author)
        return omitted

    async def _return_to_branch(self, author: str) -> list[str]:
        """An agent may have renamed it, or gone on in another. Nothing that it did is lost."""
        clone, ref = self.clone, BRANCH_PREFIX + self.branch
        if clone.worktree.is_mid_operation():
            await clone.run("rebase", "--quit")
        if clone.worktree.branch() == self.branch:
            return []
        own, current = self.head, clone.worktree.head_commit()
        if not own or await clone.contains(current, own):
            await clone.git("update-ref", ref, current)
            await clone.git("symbolic-ref", "HEAD", ref)
            return []
        await clone.git("update-ref", "--no-deref", "HEAD", current or own)
        await self._commit_left(f"Keep what task {self.record.task} left off its branch", author)
        stray, bases = clone.worktree.head_commit(), [own, *self.origin.main().tips.values()]
        name = f"{self.branch}-{stray[:7]}"
        if has_work := await clone.has_own_commits(stray, bases):
            await clone.git("update-ref", BRANCH_PREFIX + name, stray)
        await clone.git("checkout", "--quiet", "--force", self.branch, "--")
        return [f"it did some of its work off its branch, which is kept as {name}"] * has_work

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
            task_files.output(self._name).write_text(refusal.output, errors="replace")
            return f"its branch is not pushed: {refusal}"
        return ""

    async def secrets(self, commit: str) -> list[str]:
        return await omissions.secrets_in(self.origin, self.bases(self.origin.main()), commit)

    def unresolved(self) -> list[str]:
        paths = self.record.conflicts
        return [path for path in paths if _MARKER.search(read_bytes(f"{self.folder}/{path}"))]

    def close_attempt(self) -> None:
        self.record.start, self.record.conflicts = "", self.unresolved()
        self.save()

    async def is_clean(self) -> bool:
        if self.record.stage == "making" or not os.path.exists(self.folder):
            return True
        if not is_root(self.folder) or self.clone.worktree.head_commit() != self.head:
            return False
        return not (
            await self._left() or await omissions.among(self.clone, (), self.record.written)
        )

    async def edited(self) -> list[str]:
        """The tracked files that someone has changed, and not committed."""
        changed = (
            await self.clone.changed("--ignore-submodules", "HEAD") if is_root(self.folder) else []
        )
        return [path for path in await self._left() if path in changed] if changed else []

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
