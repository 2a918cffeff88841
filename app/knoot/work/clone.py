"""One clone, as seen from one of its working trees: its main line, its remote, and merging."""

import asyncio
import fcntl
import os
import re
import shutil
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

from msgspec import Struct

from knoot.core.redact import mask_secrets
from knoot.core.text import clip, one_line
from knoot.foresight import main_line
from knoot.foresight.memo import Memo
from knoot.git.files import read_bytes
from knoot.git.refs import REMOTE_PREFIX, RefReader, Snapshot, branch_of, remote_of
from knoot.git.worktree import BRANCH_PREFIX, Worktree, git_environment
from knoot.machine.home import Problem
from knoot.machine.task_files import BRANCH_FOLDER

GIT_SECONDS = 600
FETCH_SECONDS = 120
LOCK_POLL_SECONDS = 0.02
NO_MAIN_LINE = (
    "This repository has no `main` with a commit, and no other branch is known to be its main line",
    "Name that with `git config knoot.main BRANCH`.",
)
# A repository can keep its hooks among its files, where a bot may have written them.
_NO_HOOKS = f"core.hooksPath={os.devnull}"
_QUIET = "gc.auto=0", "maintenance.auto=false", "core.fsmonitor=false", "submodule.recurse=false"
_PLAIN_NAME = re.compile(r"[^\s:*?\[\\^~\0]+")  # that means no more in a refspec
_UNTOLD = "the remote is out of reach, or a pre-push hook said no"
_BEGINNING = re.compile(rb"[^\t]*\t(commit \(initial\)|clone):")  # of a reflog
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_identified: set[str] = set()  # clones in which git knows who commits
_ancestry: Memo[bool] = Memo(10_000)


class Refusal(Problem):
    """Git's. Its `words` may go on the board, so they lose any password. Its `output` may not."""

    def __init__(self, command: str, words: str, output: str = "") -> None:
        lines = (x for x in words.splitlines() if not x.startswith("hint:"))
        said = mask_secrets(_URL_LOGIN.sub("", one_line(" ".join(lines))))
        super().__init__(f"git {command} failed: {clip(said, 300).rstrip('.')}")
        self.output = output or words


class MainLine(Struct, frozen=True):
    name: str
    tips: dict[str, str]  # by ref: the local one, and those that were fetched

    @property
    def ref(self) -> str:
        return BRANCH_PREFIX + self.name

    @property
    def local(self) -> str:
        return self.tips.get(self.ref, "")

    def on(self, remote: str) -> str:
        return self.tips.get(f"{REMOTE_PREFIX}{remote}/{self.name}", "")


class Clone:
    """Each method that runs git raises Refusal, unless it says otherwise."""

    def __init__(self, root: str) -> None:
        self.root, self.worktree = root, Worktree(root)
        self._reader, self._refs = RefReader(self.worktree), Snapshot()

    async def git(self, *arguments: str, fed: str = "", settings: Iterable[str] = ()) -> str:
        status, output, error = await self.run(*arguments, fed=fed, settings=settings)
        if status:
            raise Refusal(arguments[0], error or output)
        return output.removesuffix("\n")

    async def run(
        self,
        *arguments: str,
        fed: str = "",
        settings: Iterable[str] = (),
        seconds: float = GIT_SECONDS,
    ) -> tuple[int, str, str]:
        """It has a session of its own, so it asks nobody for a password, and ends its step whole
        if we are killed. Only a push runs hooks: Git LFS needs that.
        """
        hooks = [_NO_HOOKS] * (arguments[0] != "push")
        options = [word for x in (*_QUIET, *hooks, *settings) for word in ("-c", x)]
        git = await asyncio.create_subprocess_exec(
            *("git", "-C", self.root, *options, *arguments),
            env=git_environment() | {"GIT_TERMINAL_PROMPT": "0"},
            stdin=PIPE if fed else DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(seconds):
                output, error = await git.communicate(os.fsencode(fed) or None)
        except TimeoutError:
            with suppress(ProcessLookupError):
                git.terminate()
            return 1, "", "it took too long"
        return await git.wait(), os.fsdecode(output), error.decode(errors="replace")

    @asynccontextmanager
    async def lock(self, name: str) -> AsyncIterator[None]:
        """Among all of knoot's processes that use this clone. It ends with its process."""
        file = os.open(f"{self.worktree.common_dir}/knoot-{name}", os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                await asyncio.sleep(LOCK_POLL_SECONDS)
            yield
        finally:
            os.close(file)

    # Reading

    def refs(self) -> Snapshot:
        self._refs = self._reader.read_if_changed() or self._refs
        return self._refs

    def main(self) -> MainLine:
        """Raises Problem."""
        common_dir, refs = self.worktree.common_dir, self.refs().refs
        if name := self._chosen_main():
            tips = main_line.tips_of(name, refs)
        else:
            tips = main_line.candidates(common_dir, refs, "")[0]
            tips = tips or main_line.tips_of(self._first_branch(), refs)
        if not tips:
            raise Problem(*NO_MAIN_LINE)
        return MainLine(branch_of(next(iter(tips))), tips)

    def _chosen_main(self) -> str:
        is_set = b"[knoot]" in read_bytes(f"{self.worktree.common_dir}/config").lower()
        return self.worktree.git("config", "knoot.main") if is_set else ""

    def _first_branch(self) -> str:
        """The one that the repository began with, or the only one. Not whichever is checked out."""
        local = (branch_of(ref) for ref in self.refs().refs if ref.startswith(BRANCH_PREFIX))
        names = [name for name in local if not name.startswith(BRANCH_FOLDER)]
        logs = f"{self.worktree.common_dir}/logs/{BRANCH_PREFIX}"
        oldest = [name for name in names if _BEGINNING.match(read_bytes(logs + name))]
        return next((x[0] for x in (oldest, names) if len(x) == 1), "")

    async def newest(self, main: MainLine) -> str:
        """The local tip, unless one that was fetched is ahead of it."""
        best = main.local or next(iter(main.tips.values()))
        for tip in main.tips.values():
            best = tip if await self.contains(tip, best) else best
        return best

    async def has(self, commit: str) -> bool:
        return not (await self.run("cat-file", "-e", f"{commit}^{{commit}}"))[0]

    async def contains(self, tip: str, commit: str) -> bool:
        """Of two commits, by their ids. False if either is not here."""
        asked = self.worktree.common_dir, tip, commit
        if (known := tip == commit or _ancestry.get(asked)) is not None:
            return known
        status, _, _ = await self.run("merge-base", "--is-ancestor", commit, tip)
        return status in (0, 1) and _ancestry.put(asked, status == 0)

    async def tip_with(self, main: MainLine, commit: str) -> str:
        """A tip of the main line that has the commit. Empty if none has."""
        for tip in dict.fromkeys(main.tips.values()) if commit else ():
            if await self.contains(tip, commit):
                return tip
        return ""

    async def changed(self, *span: str) -> list[str]:
        listing = await self.git("diff", "--name-only", "--no-renames", "-z", *span, "--")
        return listing.split("\0")[:-1]

    async def has_own_commits(self, tip: str, bases: Iterable[str]) -> bool:
        """Merges do not count, since knoot makes those."""
        listing = "rev-list", "--ignore-missing", "--no-merges", "-1", tip, "--not", *bases, "--"
        return bool(await self.git(*listing))

    async def dirty(self) -> list[str]:
        """What differs from HEAD, or is untracked and not ignored."""
        status = await self.git("status", "--porcelain", "-z", "-uall", "--no-renames")
        return list(dict.fromkeys(entry[3:] for entry in status.split("\0")[:-1]))

    # Changing a tree of knoot's own

    async def add_tree(self, folder: str, *what: str) -> None:
        async with self.lock("refs"):  # git can trip over a worktree that is half made
            await self.git("worktree", "add", "--quiet", "--force", "--force", folder, *what)

    async def remove_tree(self, folder: str) -> None:
        """Also one that is half made, or half removed."""
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        async with self.lock("refs"):
            await self.run("worktree", "remove", "--force", "--force", folder)

    async def merge(self, commit: str) -> list[str]:
        """Leaves the result for `commit` to record, and returns the files that conflict."""
        merging = "merge", "--quiet", "--no-ff", "--no-commit", "--no-autostash", "--no-squash"
        settings = [*await self._identity(), "rerere.enabled=false"]
        status, output, error = await self.run(*merging, commit, settings=settings)
        conflicts = await self.changed("--diff-filter=U") if status else []
        if status and not conflicts:
            raise Refusal("merge", error or output)
        return conflicts

    async def commit(self, message: str, *, author: str = "") -> str:
        """One by an `author` other than the owner does not get the owner's signature."""
        by = [f"author.name={author}", "commit.gpgSign=false"] * bool(author)
        committing = "commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"
        await self.git(*committing, fed=message, settings=[*await self._identity(), *by])
        return self.worktree.head_commit()

    async def _identity(self) -> list[str]:
        if (clone := self.worktree.common_dir) not in _identified:
            if (await self.run("var", "GIT_COMMITTER_IDENT"))[0]:
                return ["user.name=knoot", "user.email=knoot@localhost"]
            _identified.add(clone)
        return []

    # The remote

    async def remote(self) -> str:
        """Empty if there is none."""
        if "origin" in (fetched := [*map(remote_of, self.refs().refs)]):
            return "origin"
        names = (await self.git("remote")).split()
        return next((x for x in ("origin", *fetched, *names) if x in names), "")

    async def fetch(self, remote: str, branch: str) -> None:
        """It is no fault if the remote lacks that branch. The name may be anyone's word."""
        if not _PLAIN_NAME.fullmatch(branch):
            return
        spec = f"+{BRANCH_PREFIX}{branch}:{REMOTE_PREFIX}{remote}/{branch}"
        fetching = "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", remote, spec
        async with self.lock("refs"):
            status, _, error = await self.run(*fetching, seconds=FETCH_SECONDS)
        asking = "ls-remote", "--exit-code", remote, BRANCH_PREFIX + branch
        if status and (await self.run(*asking, seconds=FETCH_SECONDS))[0] != 2:
            raise Refusal("fetch", error)

    async def push(self, remote: str, commit: str, branch: str) -> None:
        """Never by force. What a hook prints can quote code, so only git's own status is told."""
        pushing = "push", "--porcelain", "--no-follow-tags", remote
        status, output, error = await self.run(*pushing, f"{commit}:{BRANCH_PREFIX}{branch}")
        if status:
            told = re.search(rf"^!\t{commit}:\S+\t(.*)", output, re.MULTILINE)
            raise Refusal("push", told[1] if told else _UNTOLD, output + error)
