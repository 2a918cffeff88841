"""Asking git about commits: which a ref reaches, what they change, and how they came about."""

import os
from collections.abc import Collection, Iterable

from msgspec import Struct

from knoot.core.state import nfc
from knoot.git.history import MAX_PATHS
from knoot.git.process import Git

MAX_COMMITS = 1_000
MAX_MOVES = 1_000
MAX_SUBJECT_CHARS = 200

_DESCRIBED = ("rev-list", "--ignore-missing", "--format=%P%x00%ae%x00%at%x00%ct%x00%s")
_DIFFED = ("-r", "--no-renames", "--no-ext-diff", "--no-textconv")
_PATCHED = (*_DIFFED, "-p", "-U0", "--full-index")


class Commit(Struct, frozen=True):
    id: str
    parents: tuple[str, ...]
    author: str  # an address
    written: int  # the author's date, which a copy keeps
    made: int
    subject: str


class Move(Struct, frozen=True):
    """An entry of a reflog."""

    commit: str
    previous: str
    reason: str


class Edit(Struct):
    """The lines that a diff changes in one file. A binary file has its blob's id as one line."""

    removed: list[str] = []
    added: list[str] = []


Patch = dict[str, Edit]  # by path


class Graph(Struct, frozen=True):
    git: Git

    async def commits(
        self,
        tips: Iterable[str],
        hidden: Iterable[str] = (),
        *,
        most: int = MAX_COMMITS,
        since: int = 0,
        paths: Collection[str] = (),
    ) -> list[Commit]:
        """Those that `tips` reach and `hidden` do not, newest first."""
        hidden = set(hidden)
        if not (wanted := [tip for tip in dict.fromkeys(tips) if tip not in hidden]):
            return []
        limits = [f"--max-count={most}", *[f"--max-age={since}"] * (since > 0), "--stdin"]
        limits += ["--full-history", "--no-merges", "--", *paths] if _if_few(paths) else []
        lines = [*wanted, *(f"^{tip}" for tip in hidden)]
        return _commits(await self.git.text(*_DESCRIBED, *limits, lines=lines))

    async def describe(self, ids: Collection[str]) -> list[Commit]:
        listing = (*_DESCRIBED, "--no-walk=unsorted", "--stdin")
        return _commits(await self.git.text(*listing, lines=ids)) if ids else []

    async def resolve(self, revision: str) -> str:
        """Empty if it names no commit."""
        named = "--end-of-options", revision if revision[:2] == ":/" else f"{revision}^{{commit}}"
        return await self.git.text("rev-parse", "-q", "--verify", *named, or_empty=True)

    async def full_name(self, revision: str) -> str:
        """The ref that something like `@{-1}` stands for, if any."""
        named = "--symbolic-full-name", "--end-of-options", revision
        return await self.git.text("rev-parse", "-q", "--verify", *named, or_empty=True)

    async def branches_with(self, commit: str) -> list[str]:
        listing = "for-each-ref", "--format=%(refname:lstrip=2)", f"--contains={commit}"
        return (await self.git.text(*listing, "refs/heads/")).split()

    async def moves(self, ref: str, most: int = MAX_MOVES) -> list[Move]:
        """Newest first."""
        flags = "-g", f"-n{most}", "--no-show-signature", "--format=%H %gs"
        log = await self.git.text("log", *flags, ref, "--", or_empty=True)
        entries = [line.partition(" ") for line in log.split("\n") if line]
        earlier = [*(commit for commit, _, _ in entries[1:]), ""]
        return [Move(x[0], previous, x[2]) for x, previous in zip(entries, earlier, strict=False)]

    async def files(self, ids: Collection[str]) -> dict[str, list[str]]:
        """By commit: the paths that it changes. A merge changes none."""
        found: dict[str, list[str]] = {commit: [] for commit in ids}
        flags = "--stdin", "--root", "--name-only", "-z", *_DIFFED
        paths: list[str] = []
        listed = await self.git.text("diff-tree", *flags, lines=ids) if ids else ""
        for name in listed.split("\0"):
            if name in found:
                paths = found[name]
            elif name:
                paths.append(nfc(name))
        return found

    async def patches(self, ids: Collection[str], paths: Collection[str] = ()) -> dict[str, Patch]:
        """By commit. Past the limit on output some are left out."""
        if not ids:
            return {}
        flags = "--stdin", "--root", "--always", *_PATCHED, "--", *_if_few(paths)
        found: dict[str, list[str]] = {}
        lines: list[str] = []
        # Git echoes a line that is no commit, which shows that the last patch is whole.
        for line in (await self.git.text("diff-tree", *flags, lines=[*ids, "end"])).split("\n"):
            if line in ids or line == "end":
                lines = found[line] = []
            else:
                lines.append(line)
        return {commit: _patch(found[commit]) for commit in list(found)[:-1]}

    async def changed(self, old: str, new: str) -> set[str]:
        flags = "--name-only", "-z", *_DIFFED
        listed = await self.git.text("diff-tree", *flags, old, new, or_empty=True)
        return set(map(nfc, listed.split("\0")))

    async def between(self, old: str, new: str) -> Patch:
        return _patch((await self.git.text("diff-tree", *_PATCHED, old, new)).split("\n"))

    async def uncommitted(self, base: str, paths: Collection[str], *, is_staged: bool) -> Patch:
        """From `base` to the index, or else to the files."""
        flags = *_PATCHED, *["--cached"] * is_staged, base, "--", *_if_few(paths)
        return _patch((await self.git.text("diff-index", *flags)).split("\n"))

    async def settings(self, section: str) -> dict[str, str]:
        listed = await self.git.text("config", "-z", "--get-regexp", section, or_empty=True)
        return {key: value for key, _, value in (x.partition("\n") for x in listed.split("\0"))}


def ancestry(tip: str, commits: Iterable[Commit]) -> set[str]:
    """The ids that `tip` reaches by way of `commits`, with the parents at which they end."""
    parents = {commit.id: commit.parents for commit in commits}
    found, ahead = set(), [tip]
    while ahead:
        if (commit := ahead.pop()) not in found:
            found.add(commit)
            ahead += parents.get(commit, ())
    return found


def boundary(commits: Collection[Commit]) -> set[str]:
    return {parent for commit in commits for parent in commit.parents} - {x.id for x in commits}


def _if_few(paths: Collection[str]) -> Collection[str]:
    return paths if len(paths) <= MAX_PATHS else ()


def _commits(listing: str) -> list[Commit]:
    lines, commits = listing.split("\n"), []
    for header, line in zip(lines[::2], lines[1::2], strict=False):
        parents, author, written, made, subject = [*line.split("\0"), "", "", "", ""][:5]
        commit, dates = header.removeprefix("commit "), (int(written or 0), int(made or 0))
        author, subject = _as_text(author), _as_text(subject)[:MAX_SUBJECT_CHARS]
        commits.append(Commit(commit, tuple(parents.split()), author, *dates, subject))
    return commits


def _patch(lines: Iterable[str]) -> Patch:
    patch: Patch = {}
    edit, blobs, is_in_hunk = Edit(), ["", ""], False
    for line in lines:
        if line.startswith("diff --git "):
            edit, is_in_hunk = patch.setdefault(_path_in(line), Edit()), False
        elif is_in_hunk and line[:1] in ("-", "+"):
            (edit.added if line[0] == "+" else edit.removed).append(line[1:])
        elif line.startswith("@@"):
            is_in_hunk = True
        elif line.startswith("index "):
            blobs = line.split()[1].split("..")
        elif line.startswith("Binary files "):
            edit.removed, edit.added = blobs[:1], blobs[1:]
    return patch


def _path_in(header: str) -> str:
    """With no renames, it names the same path twice."""
    both = header.removeprefix("diff --git ")
    path = both[: len(both) // 2]
    if path.startswith('"'):
        path = os.fsdecode(os.fsencode(path[1:-1]).decode("unicode_escape").encode("latin-1"))
    return path.removeprefix("a/")


def _as_text(text: str) -> str:
    return os.fsencode(text).decode(errors="replace")
