"""Spare copies of a repository's commits, in packs of our own where `git gc` does not look.

A ref would keep them too, but `git push --mirror` sends every ref and `git log --all` shows it.
"""

import asyncio
import os
import re
import tempfile
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from knoot.git.files import read_bytes
from knoot.git.graph import Commit, Graph, boundary
from knoot.git.process import Git

# What a remote has is safe unless a push removes it, and that befalls the newest.
MAX_PUBLISHED = 50
MAX_PACK_BYTES = 256 * 2**20
MAX_PACKS = 40
PIN_REASON = "knoot rescue"

_PACKING = ("pack-objects", "-q", "--revs", "--window=0", "--missing=allow-any")


class TooBig(Exception):
    pass


class ObjectStore:
    def __init__(self, folder: Path, common_dir: str) -> None:
        self._folder, self._common = folder, common_dir
        self._own_git = Git(common_dir, {"GIT_DIR": common_dir})
        self._variables = writing_apart(folder, [common_dir])
        self._git = Git(common_dir, {"GIT_DIR": common_dir, **self._variables})
        self._turn = asyncio.Lock()
        self._tips: set[str] | None = None

    @property
    def graph(self) -> Graph:
        return Graph(self._git if self._folder.is_dir() else self._own_git)

    def graph_in(self, root: str) -> Graph:
        """For what depends on the working tree, as HEAD and the index do."""
        return Graph(Git(root, self._variables if self._folder.is_dir() else {}))

    def has(self, tips: set[str]) -> bool:
        return tips <= self._kept()

    async def keep(self, tips: set[str], published: Collection[str]) -> None:
        """Copy the commits that `tips` have gained. Raises GitFailed, OSError or TooBig."""
        async with self._turn:
            if not self.has(tips):
                try:
                    await self._pack(await self._worth_keeping(tips, published, self._kept()))
                except TooBig:
                    self._note_kept(tips)  # it would be no smaller next time
                    raise
                self._note_kept(tips)

    async def add(self, lost: set[str], present: set[str]) -> None:
        """They may be deeper in history than `keep` goes, or have come and gone since."""
        async with self._turn:
            await self._pack(await self.graph.commits(lost, present))

    def is_untidy(self, max_age: float) -> bool:
        dates = [pack.stat().st_mtime for pack in self._folder.glob("pack/*.pack")]
        return len(dates) > MAX_PACKS or min(dates, default=time.time()) < time.time() - max_age

    async def repack(self, tips: set[str], published: Collection[str], lost: set[str]) -> None:
        """Into one pack, and let go of what neither `tips` nor `lost` need."""
        async with self._turn:
            old = list(self._folder.glob("pack/*"))
            commits = await self._worth_keeping(tips, published, set())
            commits += await self.graph.commits(lost, tips) + await self.graph.describe(lost)
            name = await self._pack(commits)
            for path in old:
                if path.stem == f"pack-{name}":
                    os.utime(path)
                else:
                    path.unlink(missing_ok=True)
            self._note_kept(tips)

    async def borrow(self, repository: str, ref: str) -> str:
        """Copy a ref's commits from a repository on this machine. Empty if it has no such ref."""
        self._make_folder()
        fetch = "fetch-pack", "-q", "--keep", "--no-progress", repository, ref
        lines = (await self._git.text(*fetch, or_empty=True)).split("\n")
        return next((line.split()[0] for line in lines if line.endswith(f" {ref}")), "")

    async def give_back(self, tips: Iterable[str], present: Iterable[str], *, pin: bool) -> str:
        """Put commits in the repository itself. With `pin`, returns a file that stops `git gc`."""
        commits = await self.graph.commits(tips, present)
        if not commits:
            return ""
        with tempfile.TemporaryFile(dir=self._folder.parent) as pack:
            await self.graph.git.into(pack, *_PACKING, "--stdout", lines=_revisions(commits))
            pack.seek(0)
            flags = ["--stdin", *[f"--keep={PIN_REASON}"] * pin]
            indexed = await self._own_git.output("index-pack", *flags, source=pack)
        outcome, name = indexed.decode().split()
        return f"{self._common}/objects/pack/pack-{name}.keep" if outcome == "keep" else ""

    async def make_branch(self, name: str, commit: str) -> bool:
        """False if the name is taken."""
        create = "update-ref", "-m", PIN_REASON, f"refs/heads/{name}", commit, ""
        await self._own_git.text(*create, or_empty=True)
        return await Graph(self._own_git).resolve(f"refs/heads/{name}") == commit

    async def _worth_keeping(
        self, tips: set[str], published: Collection[str], kept: set[str]
    ) -> list[Commit]:
        newest = await self.graph.commits(tips, kept, most=MAX_PUBLISHED)
        if len(newest) < MAX_PUBLISHED:
            return newest
        return newest + await self.graph.commits(tips, [*kept, *published])

    async def _pack(self, commits: list[Commit]) -> str:
        self._make_folder()
        if not commits:
            return ""
        # A limit on the size of packs in the user's settings would give us several.
        packing = "-c", "pack.packSizeLimit=0", *_PACKING, f"{self._folder}/pack/pack"
        name = await self._git.text(*packing, lines=_revisions(commits))
        if (self._folder / f"pack/pack-{name}.pack").stat().st_size > MAX_PACK_BYTES:
            for path in self._folder.glob(f"pack/pack-{name}.*"):
                path.unlink()
            raise TooBig
        return name

    def _make_folder(self) -> None:
        (self._folder / "pack").mkdir(parents=True, exist_ok=True)

    def _kept(self) -> set[str]:
        if self._tips is None:
            listed = re.findall(rb"\b[0-9a-f]{40,64}\b", read_bytes(f"{self._folder}/tips"))
            self._tips = set(map(bytes.decode, listed))
        return self._tips

    def _note_kept(self, tips: set[str]) -> None:
        (self._folder / "tips").write_text("\n".join(tips))
        self._tips = tips


def writing_apart(folder: Path, common_dirs: Iterable[str]) -> dict[str, str]:
    """The variables with which git sees those repositories' objects, and writes to `folder`."""
    alternates = ":".join(_quoted(f"{common_dir}/objects") for common_dir in common_dirs)
    return {"GIT_OBJECT_DIRECTORY": str(folder), "GIT_ALTERNATE_OBJECT_DIRECTORIES": alternates}


def _revisions(commits: Collection[Commit]) -> list[str]:
    return [*(commit.id for commit in commits), *(f"^{parent}" for parent in boundary(commits))]


def _quoted(path: str) -> str:
    """As git reads a list of paths, in which a colon would part them."""
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'
