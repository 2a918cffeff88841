"""What this machine has found about each pair, and which of that the others need to hear."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from knoot.core.footprints import MAX_CLASHES, Foresight, Side, Verdict
from knoot.core.foresight import is_full
from knoot.foresight.judging import Finding

# How long a side that lacks the other's base commit waits for the other's machine to judge.
GRACE_SECONDS = 1.5


class Findings:
    """Both sides of a pair judge it. Whichever is first publishes, and the other then need not."""

    def __init__(self) -> None:
        self._found: dict[str, Finding] = {}  # a pair that is simply clean has none
        self._keys: dict[Side, set[str]] = defaultdict(set)
        self._deferred: dict[str, float] = {}  # until when
        self._unsent: dict[str, Finding] = {}
        self._was_full = False

    @property
    def next_due(self) -> float | None:
        return min(self._deferred.values(), default=None)

    def put(self, finding: Finding, foresight: Foresight, now: float) -> None:
        verdict, key = finding.verdict, finding.verdict.key
        self._forget(key)
        is_news = bool(verdict.clashes) or key in foresight.verdicts
        if verdict.clashes or finding.sight == "lacking":
            self._found[key] = finding
            self._keys[verdict.first].add(key)
            self._keys[verdict.second].add(key)
        if finding.sight == "lacking" and is_news:
            self._deferred[key] = now + GRACE_SECONDS
        elif is_news or finding.sight == "only_ours":
            self._unsent[key] = finding

    def drop(self, side: Side) -> None:
        for key in self._keys.pop(side, ()):
            self._forget(key)

    def of(self, side: Side, foresight: Foresight) -> Iterator[Finding]:
        """Ours, or in their place those of a judge that can see more."""
        for key in self._keys.get(side, ()):
            finding, theirs = self._found[key], foresight.verdicts.get(key)
            if finding.sight != "lacking":
                yield finding
            elif (
                theirs
                and theirs.basis
                and (key in self._deferred or _is_current(theirs, foresight))
            ):
                yield Finding(theirs)
            elif key in self._deferred:
                certain = tuple(x for x in finding.verdict.clashes if x.is_certain)
                yield Finding(replace(finding.verdict, clashes=certain))
            else:
                yield finding

    def take_news(self, foresight: Foresight, now: float) -> list[Verdict]:
        """The verdicts to publish."""
        for key, until in list(self._deferred.items()):
            if _is_current(foresight.verdicts.get(key), foresight):
                del self._deferred[key]
            elif until <= now:
                del self._deferred[key]
                self._unsent[key] = self._found[key]
        was_full, self._was_full = self._was_full, is_full(foresight)
        if was_full and not self._was_full:  # there is room for some that were left out
            self._unsent |= {key: x for key, x in self._found.items() if x.sight != "lacking"}
        findings, self._unsent = self._unsent.values(), {}
        news = []
        for finding in findings:
            verdict = replace(finding.verdict, clashes=finding.verdict.clashes[:MAX_CLASHES])
            published = foresight.verdicts.get(verdict.key)
            if finding.sight == "only_ours":
                news.append(replace(verdict, basis=_basis(verdict, foresight)))
            elif verdict.clashes != (published.clashes if published else ()):
                news.append(verdict if verdict.clashes else replace(verdict, basis=""))
        return news

    def _forget(self, key: str) -> None:
        self._deferred.pop(key, None)
        self._unsent.pop(key, None)
        if finding := self._found.pop(key, None):
            for side in (finding.verdict.first, finding.verdict.second):
                self._keys.get(side, set()).discard(key)


def _basis(verdict: Verdict, foresight: Foresight) -> str:
    """When each side's footprint last changed."""
    footprints = (foresight.footprints.get(side.key) for side in (verdict.first, verdict.second))
    return "".join(f"{round(x.at.timestamp() * 10**6):x}" for x in footprints if x)


def _is_current(verdict: Verdict | None, foresight: Foresight) -> bool:
    return verdict is not None and verdict.basis == _basis(verdict, foresight)
