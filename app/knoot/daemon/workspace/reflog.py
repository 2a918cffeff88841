"""Telling the commits that were made in a working tree from those that were brought into it."""

import os
import re

from msgspec import Struct

from knoot.core.state import nfc
from knoot.git.process import Git

MAX_MOVES = 200
# A rebase that goes on after a conflict commits what was written meanwhile.
_BRINGING = re.compile(r"(branch|checkout|reset|pull|merge|rebase)\b(?!.*\(continue\):)")


class Reflog(Struct):
    """It serves one review, and asks git once for all the files that were written on a commit."""

    root: str
    _committed: dict[str, set[str] | None] = {}

    async def may_have_committed(self, path: str, since: str) -> bool:
        """Since HEAD first came to that commit. True if the reflog does not go back so far."""
        if since not in self._committed:
            self._committed[since] = await self._files_committed(since)
        files = self._committed[since]
        return files is None or path in files

    async def _files_committed(self, since: str) -> set[str] | None:
        git, listing = Git(self.root), ("log", "-g", f"-{MAX_MOVES}", "--format=%H %gs", "HEAD")
        lines = (await git.text(*listing, "--", or_empty=True)).split("\n")
        moves = [line.partition(" ") for line in reversed(lines)]
        commits = [commit for commit, _, _ in moves]
        if not since or since not in commits:
            return None
        made = [x for x, _, why in moves[commits.index(since) + 1 :] if not _BRINGING.match(why)]
        flags = ("--stdin", "-r", "-m", "-z", "--root", "--name-only", "--no-commit-id")
        names = await git.output("diff-tree", *flags, source="\n".join([*made, ""]).encode())
        return set(map(nfc, os.fsdecode(names).split("\0")))
