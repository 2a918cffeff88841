"""What has come onto the main line, so that a move of it is no reason to look for every task."""

from collections.abc import Iterable

from msgspec import Struct

from knoot.work.clone import Clone, MainLine

Tips = frozenset[str]


class _Absent(Struct):
    tips: Tips  # that lack it
    files: set[str]  # that it changes
    untouched: set[str]  # those of them that the main line has not changed


class Arrivals:
    """Work arrives as its own commit, or as changes to all of its files. May raise Refusal."""

    def __init__(self, clone: Clone) -> None:
        self._clone = clone
        self._absent: dict[str, _Absent] = {}  # by commit
        self._latest: tuple[Tips, Tips, set[str]] | None = None  # what came between two places

    async def note_absent(self, main: MainLine, commit: str) -> None:
        tips = frozenset(main.tips.values())
        files = {x for tip in tips for x in await self._clone.changed(f"{tip}...{commit}")}
        self._absent[commit] = _Absent(tips, files, files - await self._between({commit}, tips))

    async def is_still_absent(self, main: MainLine, commit: str) -> bool:
        """False if it has to be looked for."""
        if not (known := self._absent.pop(commit, None)):
            return False
        now = frozenset(main.tips.values())
        if not (self._latest and self._latest[:2] == (known.tips, now)):
            self._latest = known.tips, now, await self._between(known.tips, now)
        came = self._latest[2]
        untouched = known.untouched - came
        if commit not in came and (untouched or known.files.isdisjoint(came)):
            self._absent[commit] = _Absent(now, known.files, untouched)
        return commit in self._absent

    async def _between(self, before: Iterable[str], after: Iterable[str]) -> set[str]:
        """The commits, and the files that they change."""
        listing = "log", "--format=%H", "-z", "--name-only", "--no-renames", "-m"
        came = await self._clone.git(*listing, "--ignore-missing", *after, "--not", *before, "--")
        return {x.strip("\n") for x in came.split("\0")} - {""}
