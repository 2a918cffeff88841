"""Asking git about changes and stashes. These run git, so they stay off the path of most edits."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec import Struct

from knoot.core.state import nfc
from knoot.git.process import Git
from knoot.git.submodules import submodules
from knoot.git.worktree import BRANCH_PREFIX

TRUNK_NAMES = ("main", "master", "trunk", "develop")
TRUNK_REFS = [BRANCH_PREFIX + name for name in TRUNK_NAMES] + [
    f"refs/remotes/{remote}/{name}"
    for remote in ("origin", "upstream")
    for name in ("HEAD", *TRUNK_NAMES)
]
MAX_PATHS = 200  # on one command line
STATUS = "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules"


class History(Struct, frozen=True):
    """Paths go in and come out in NFC, whatever form the file system has them in."""

    folder: str

    async def uncommitted(self, paths: Collection[str] = ()) -> dict[str, str]:
        """With git's two letters for each. With no `paths`, or very many, in the whole tree."""
        status = await self._git(*STATUS, "--", *_spellings(paths))
        found = {nfc(entry[3:]): entry[:2] for entry in status.split("\0") if entry}
        for prefix, inner, some in self._submodules(paths):
            found |= {prefix + x: y for x, y in (await inner.uncommitted(some)).items()}
        return found

    async def tracked(self, paths: Collection[str]) -> set[str]:
        found = _names(await self._git("ls-files", "-z", "--", *_spellings(paths)))
        for prefix, inner, some in self._submodules(paths):
            found |= {prefix + path for path in await inner.tracked(some)}
        return found

    async def committed_here(self, since: str) -> set[str]:
        """The files of commits made in this tree after HEAD left `since`. Not of any brought in."""
        moves = await self._git("log", "-g", "-n", "50", "--format=%H %gs", "HEAD", or_empty=True)
        paths: set[str] = set()
        for commit, _, reason in (line.partition(" ") for line in moves.splitlines()):
            if commit == since:
                break
            if reason.startswith("commit"):  # of a merge, this lists nothing
                flags = ("-r", "-z", "--root", "--name-only", "--no-commit-id")
                paths |= _names(await self._git("diff-tree", *flags, commit))
        return paths

    async def lately(
        self, paths: Collection[str], *, even_dropped: bool = True
    ) -> dict[str, set[str]]:
        """By path: the blobs that HEAD has there, or had in its last few moves."""
        moves = await self._git("log", "-g", "-n", "5", "--format=%H", "HEAD", or_empty=True)
        reachable = "--not", "--branches", "--tags", "--remotes", "HEAD", "--"
        unreachable = "rev-list", *moves.split(), *reachable
        dropped = "" if even_dropped else await self._git(*unreachable, or_empty=True)
        blobs = defaultdict(set)
        for commit in set(moves.split()) - set(dropped.split()) or {"HEAD"}:
            listing = ("ls-tree", "-r", "-z", commit, "--", *_spellings(paths))
            for entry in filter(None, (await self._git(*listing, or_empty=True)).split("\0")):
                about, _, path = entry.partition("\t")
                blobs[nfc(path)].add(about.split()[2])
        for prefix, inner, some in self._submodules(paths):
            inside = await inner.lately(some, even_dropped=even_dropped)
            blobs.update({prefix + path: found for path, found in inside.items()})
        return blobs

    async def stashes(self) -> list[str]:
        """Their commits, newest first."""
        listed = await self._git("log", "-g", "--format=%H", "refs/stash", "--", or_empty=True)
        return listed.split()

    async def stashed_files(self, stash: str) -> set[str]:
        listing = ("ls-tree", "-r", "-z", "--name-only", f"{stash}^3")
        untracked = _names(await self._git(*listing, or_empty=True))
        return untracked | await self.differing(f"{stash}^..{stash}", ())

    async def commit_of(self, revision: str) -> str:
        """Empty if it names none. As in `git switch`, a name may be that of a remote's branch."""
        for name in (revision, f"origin/{revision}"):
            arguments = ("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")
            if commit := await self._git(*arguments, or_empty=True):
                return commit
        return ""

    async def differing(self, revisions: str, paths: Collection[str]) -> set[str]:
        flags = ("--name-only", "-z", "--no-renames", "--no-ext-diff")
        return _names(await self._git("diff", *flags, revisions, "--", *_spellings(paths)))

    async def tip(self, ref: str) -> str:
        """Empty if there is no such ref."""
        return await self._git("rev-parse", "-q", "--verify", ref, or_empty=True)

    async def last_commit_to(self, path: str, tip: str) -> str:
        return await self._git("rev-list", "-1", tip, "--", *_spellings([path]))

    async def committer_since(self, path: str, moment: float) -> str:
        """The author of the last commit to a path, if that was made since then."""
        named = "--", *_spellings([path])
        last = ("log", "-1", f"--since=@{int(moment)}", "--format=%ct %an", *named)
        made, _, author = (await self._git(*last, or_empty=True)).partition(" ")
        # Git keeps whole seconds. One from that second counts if nothing else changed the file.
        is_doubtful = made == str(int(moment)) and await self._git("status", "--porcelain", *named)
        return "" if is_doubtful else author

    async def commit_time(self, commit: str) -> int:
        return int((await self._git("rev-list", "-1", "--timestamp", commit)).split()[0])

    async def head_contains(self, commit: str) -> bool:
        return await self._git("merge-base", commit, "HEAD", or_empty=True) == commit

    async def fork_point(self, revisions: Collection[str]) -> str:
        """The newest commit that HEAD shares with any of them that is here. Empty if none is."""
        listing = ("rev-list", "--no-walk", "--ignore-missing", *revisions, "--")
        present = (await self._git(*listing, or_empty=True)).split()
        return await self._git("merge-base", "HEAD", *present, or_empty=True) if present else ""

    async def branches_with(self, commit: str) -> list[str]:
        listing = ("for-each-ref", "--format=%(refname:lstrip=2)", f"--contains={commit}")
        return (await self._git(*listing, BRANCH_PREFIX, or_empty=True)).split()

    async def is_stashed(self, path: str, since: int) -> bool:
        """Whether a stash made since then holds the file, as changed or as untracked."""
        listed = await self._git("log", "-g", "--format=%ct %H", "refs/stash", "--", or_empty=True)
        for made, stash in map(str.split, listed.splitlines()):
            if int(made) >= since and (
                await self.differing(f"{stash}^..{stash}", [path])
                or await self.tip(f"{stash}^3:{path}")
            ):
                return True
        return False

    async def trunks_for(self, branch: str) -> list[str]:
        """The branches that `branch` may be merged into. None, if it is the main line itself."""
        listed = await self._git("for-each-ref", "--format=%(refname) %(symref)", *TRUNK_REFS)
        refs = {line.split()[-1] for line in listed.splitlines()}
        names = {ref: ref.split("/", 2 if ref.startswith(BRANCH_PREFIX) else 3)[-1] for ref in refs}
        return [] if branch in names.values() else sorted(refs)

    async def is_merged(self, path: str, tip: str, trunk: str) -> bool:
        """Whether the file as it is at `tip` has reached `trunk`, by merge, rebase or squash."""
        if not await self._git("merge-base", trunk, tip, or_empty=True):
            return False
        for revisions in (f"{trunk}...{tip}", f"{trunk}..{tip}"):
            if not await self.differing(revisions, [path]):
                return True
        # After a squash the trunk has the same bytes in a commit of its own, and may move on.
        blob = await self.tip(f"{tip}:{path}")
        search = ("log", "-1", "--format=%H", f"--find-object={blob}", f"{tip}..{trunk}")
        return bool(blob and await self._git(*search, "--", path))

    def _submodules(self, paths: Collection[str]) -> Iterator[tuple[str, "History", list[str]]]:
        """Those that have some of the paths in them, or all of them if there are no paths."""
        for name in submodules(self.folder):
            prefix = f"{nfc(name)}/"
            some = [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]
            if some or not paths:
                yield prefix, History(f"{self.folder}/{name}"), some

    async def _git(self, *arguments: str, or_empty: bool = False) -> str:
        output = await Git(self.folder).output(*arguments, or_empty=or_empty)
        return os.fsdecode(output).removesuffix("\n")


def is_from_git(letters: str) -> bool:
    """Of a file's status: it is as git put it there, in a checkout or with conflict marks."""
    return letters[1] == " " or "U" in letters or letters in ("AA", "DD")


def _names(listing: str) -> set[str]:
    return {nfc(name) for name in listing.split("\0") if name}


def _spellings(paths: Collection[str]) -> set[str]:
    if len(paths) > MAX_PATHS:
        return set()
    return {*paths, *(unicodedata.normalize("NFD", path) for path in paths)}
