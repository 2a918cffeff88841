"""Which uses in a file are both new and named like something that was lost."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec import Struct

from knoot.foresight.definitions.outlines import DEFAULT, IMPORT, STAR, Outline, Use, word_of

Ranges = Sequence[tuple[int, int]]  # of lines, as slices


class NewUse(Struct, frozen=True):
    use: Use
    is_new_mention: bool
    is_new_call: bool  # an old mention may have been given other arguments


def named_like(outline: Outline, lost_words: Collection[str]) -> set[str]:
    """What this file might call the lost things: by an alias too, or through a subclass."""
    if STAR in lost_words:
        return {use.name for use in outline.uses}
    words = set(lost_words)
    for name, (first, *_) in outline.definitions.items():
        if first.kind == "alias" and first.value:
            last = first.value.steps[-1]
            if word_of(last) in words or (last.startswith(IMPORT) and DEFAULT in words):
                words.add(name[-1])
    for name, bases in outline.includes.items():
        if name and any(x.steps[-1] in words for x in bases):
            words.add(name[-1])
    return words


def on_lines(outline: Outline, words: set[str], ranges: Ranges) -> list[Use]:
    return [x for x in outline.uses if x.name in words and _touches(ranges, x.line, x.last_line)]


def new_among(uses: list[Use], was: Outline | None, now: Outline, ranges: Ranges) -> list[NewUse]:
    """A use that was there already is one that the other side had to change, so git reports it."""
    words = {use.name for use in uses}
    old, new = ([x for x in y.uses if x.name in words] if y else [] for y in (was, now))
    mentions = Counter(map(_mention, new)) - Counter(map(_mention, old))
    calls = Counter(map(_call, new)) - Counter(map(_call, old))
    found = [
        NewUse(x, _mention(x) in mentions and _touches(ranges, x.line, x.line), _call(x) in calls)
        for x in uses
    ]
    return [x for x in found if x.is_new_mention or x.is_new_call]


def _touches(ranges: Ranges, first: int, last: int) -> bool:
    return any(max(start, first - 1) < min(end, last) for start, end in ranges)


def _mention(use: Use) -> object:
    """Its receiver may have been renamed, and it is still the same use."""
    return use.name, len(use.reference.steps) > 1


def _call(use: Use) -> object:
    return use.name, use.call and (len(use.call.types), use.call.names)
