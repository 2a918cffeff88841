"""A program's arguments, read the way getopt reads them. Names are given as one spaced string."""

from collections import deque
from collections.abc import Iterable


class Options:
    def __init__(
        self,
        arguments: Iterable[str],
        valued: str = "",
        *,
        attached: str = "",
        in_front: bool = False,
        clusters: bool = True,
    ) -> None:
        """`valued` options take a value, and `attached` ones only if it is joined on (`-i.bak`).

        With `in_front` the first operand ends the options. Without `clusters`, `-ab` is one name.
        """
        self.given: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self.dashes_at: int | None = None  # how many operands came before `--`
        self._valued, self._attached = valued.split(), attached.split()
        ahead = deque(arguments)
        while ahead:
            word = ahead.popleft()
            if word == "--":
                self.dashes_at = len(self.operands)
                break
            if word == "-" or not word.startswith("-"):
                self.operands.append(word)
                if in_front:
                    break
            elif word.startswith("--") or not clusters:
                name, equals, value = word.partition("=")
                takes_next = not equals and name in self._valued and ahead
                self.given.append((name, ahead.popleft() if takes_next else value))
            else:
                self._read_cluster(word, ahead)
        self.operands += ahead

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def has_only(self, names: str) -> bool:
        return {name for name, _ in self.given} <= set(names.split())

    def value(self, names: str) -> str | None:
        return next(reversed(self.values(names)), None)

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.given if name in wanted]

    def _read_cluster(self, word: str, ahead: deque[str]) -> None:
        for at, letter in enumerate(word[1:], 2):
            name = f"-{letter}"
            if name in self._attached or name in self._valued:
                takes_next = at == len(word) and name in self._valued and ahead
                self.given.append((name, ahead.popleft() if takes_next else word[at:]))
                return
            self.given.append((name, ""))
