"""What has come onto the main line, so that a move of it is no reason to look for every task."""

from knoot.work.clone import Clone, MainLine

Tips = frozenset[str]


class Arrivals:
    """Work arrives as its own commit, or as a change to one of its files. May raise Refusal."""

    def __init__(self, clone: Clone) -> None:
        self._clone = clone
        self._absent: dict[str, tuple[Tips, set[str]]] = {}  # by commit: where, and its signs
        self._latest: tuple[Tips, Tips, set[str]] | None = None  # what came between two places

    async def note_absent(self, main: MainLine, commit: str) -> None:
        listing = "log", "--format=", "-z", "--name-only", "--no-renames", "-m", commit, "--not"
        files = await self._clone.git(*listing, *main.tips.values(), "--")
        self._absent[commit] = frozenset(main.tips.values()), {commit, *_words(files)}

    async def is_still_absent(self, main: MainLine, commit: str) -> bool:
        """False if it has to be looked for."""
        if not (known := self._absent.pop(commit, None)):
            return False
        (before, signs), now = known, frozenset(main.tips.values())
        if not (self._latest and self._latest[:2] == (before, now)):
            listing = "log", "--format=%H", "-z", "--name-only", "--no-renames", "-m"
            came = await self._clone.git(*listing, "--ignore-missing", *now, "--not", *before, "--")
            self._latest = before, now, _words(came)
        if signs.isdisjoint(self._latest[2]):
            self._absent[commit] = now, signs
        return commit in self._absent


def _words(listing: str) -> set[str]:
    return {x.strip("\n") for x in listing.split("\0")} - {""}
