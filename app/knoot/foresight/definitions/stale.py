"""The user's side: which of its new lines use something that another side has broken."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from knoot.foresight.definitions.forms import fits
from knoot.foresight.definitions.languages import family_of
from knoot.foresight.definitions.losses import Lost
from knoot.foresight.definitions.outlines import CALL, DEFAULT, IMPORT, STAR, Outline, Use, word_of
from knoot.foresight.definitions.resolver import UNKNOWN, Key, Place, Resolver
from knoot.foresight.definitions.sources import Files, Source

Ranges = Sequence[tuple[int, int]]


class StaleUse(Struct, frozen=True):
    path: str
    line: int  # from 1
    lost: Lost
    is_certain: bool


async def stale_uses(
    before: Source, after: Source, added: Mapping[str, Ranges], lost: Sequence[Lost]
) -> list[StaleUse]:
    """`added` has the lines of each file in `after` that are new or changed, as slices."""
    families = {path: family_of(path) for path in {*added, *(x.path for x in lost)}}
    found: list[StaleUse] = []
    for family in filter(None, {families[path] for path in added}):
        if losses := [x for x in lost if families[x.path] == family]:
            suspects = sorted({x.path for x in losses})
            judge = _Judge(Resolver(Files(after, await after.paths(), suspects), family), losses)
            for path, ranges in added.items():
                if ranges and families[path] == family:
                    found += await judge.file(path, ranges, before)
    return sorted(found, key=lambda x: (x.path, x.line))


class _Judge:
    def __init__(self, resolver: Resolver, lost: Sequence[Lost]) -> None:
        self._resolver = resolver
        self._by_key: dict[Key, list[Lost]] = defaultdict(list)
        self._by_word: dict[str, list[Lost]] = defaultdict(list)
        for loss in lost:
            self._by_key[loss.key].append(loss)
            for word in loss.words:
                self._by_word[word].append(loss)

    async def file(self, path: str, ranges: Ranges, before: Source) -> list[StaleUse]:
        if not (outline := await self._resolver.files.outline(path)):
            return []
        words = self._words_in(outline)
        uses = [x for x in outline.uses if x.name in words]
        touched = [x for x in uses if _touches(ranges, x.line, x.last_line)]
        if not touched:
            return []
        # A use that was there already is one that the other side had to change, so git reports it.
        was = await before.outline(path)
        old = [x for x in was.uses if x.name in words] if was else []
        mentions = Counter(map(_mention, uses)) - Counter(map(_mention, old))
        calls = Counter(map(_call, uses)) - Counter(map(_call, old))
        found = {}
        for use in touched:
            is_new = _touches(ranges, use.line, use.line) and _mention(use) in mentions
            if is_new or _call(use) in calls:
                for stale in await self._use(path, outline, use):
                    if is_new if stale.lost.is_gone else _call(use) in calls:
                        found[stale.line, stale.lost] = stale
        named = {(line, loss.path, loss.side) for line, loss in found if loss.key.name}
        return [
            stale
            for (line, loss), stale in found.items()
            if loss.key.name or (line, loss.path, loss.side) not in named
        ]

    def _words_in(self, outline: Outline) -> set[str]:
        """What this file might call the lost things: by an alias, or through a subclass."""
        if STAR in self._by_word:
            return {use.name for use in outline.uses}
        words = set(self._by_word)
        for name, (first, *_) in outline.definitions.items():
            if first.kind == "alias" and first.value:
                last = first.value.steps[-1]
                if word_of(last) in words or (last.startswith(IMPORT) and DEFAULT in words):
                    words.add(name[-1])
        for name, bases in outline.includes.items():
            if name and any(x.steps[-1] in words for x in bases):
                words.add(name[-1])
        return words

    async def _use(self, path: str, outline: Outline, use: Use) -> list[StaleUse]:
        place = await self._resolver.resolve(path, use.reference, is_called=bool(use.call))
        if place == UNKNOWN:
            return await self._guess(path, outline, use)
        callee = await self._resolver.callee(place) if use.call else place
        trail = [*place.trail, callee.key] if use.call else place.trail
        stale: dict[str, list[Lost]] = {}  # of each side, what is nearest to the definition
        mended = set()
        for key in dict.fromkeys(trail):
            here = defaultdict(list)
            for loss in self._by_key.get(key, ()):
                if loss.side in mended:
                    continue
                if loss.change.forms:
                    is_stale = await self._misfits(use, callee, loss)
                else:
                    is_stale = key in place.trail and self._misses(path, place, loss)
                if is_stale:
                    here[loss.side].append(loss)
            stale |= here
            mended |= {x.side for x in self._by_key.get(key, ()) if not _is_dead_end(x)}
        return [StaleUse(path, use.line, x, x.change.is_certain) for y in stale.values() for x in y]

    def _misses(self, path: str, place: Place, loss: Lost) -> bool:
        if loss.change.fate == "redirected":
            return False
        if loss.change.has_moved and place.starred_by not in ("", path):
            return False
        if loss.change.fate == "unfiled":
            return place.key == loss.key and path != loss.path
        if loss.change.fate == "hidden":
            # An import in its own file, as `export default` is, can still reach it.
            is_reached_inside = any(
                x.path == loss.path and x.name for x in place.trail[: place.trail.index(loss.key)]
            )
            return not (is_reached_inside or self._resolver.layout.sees_private(path, loss.path))
        return True

    async def _misfits(self, use: Use, callee: Place, loss: Lost) -> bool:
        if not use.call:
            return False
        is_bound = callee.is_instance
        outline = await self._resolver.files.outline(loss.path)
        ours = (
            [x for x in outline.forms(loss.key.name) if x not in loss.old_forms] if outline else []
        )
        return (
            fits(use.call, await self._resolver.forms(callee), is_bound=is_bound)
            and not fits(use.call, ours, is_bound=is_bound)
            and not fits(loss.mask.call(use.call), loss.change.forms, is_bound=is_bound)
        )

    async def _guess(self, path: str, outline: Outline, use: Use) -> list[StaleUse]:
        """A method of something whose type is not evident."""
        found = []
        for loss in self._by_word.get(use.name, ()) if use.call else ():
            if len(loss.key.name) < 2 or not _is_likely(outline, use, loss):
                continue
            owner = await self._resolver.owner(loss.path, loss.key.name[:-1])
            method = await self._resolver.member(owner, use.name, is_called=True)
            if use.call and method and method.key == loss.key:
                method = replace(method, is_instance=True)
                if loss.change.forms:
                    is_stale = await self._misfits(use, method, loss)
                else:
                    forms = await self._resolver.forms(method)
                    is_stale = fits(use.call, forms) and self._misses(path, method, loss)
                if is_stale:
                    found.append(StaleUse(path, use.line, loss, is_certain=False))
        return found


def _touches(ranges: Ranges, first: int, last: int) -> bool:
    return any(max(start, first - 1) < min(end, last) for start, end in ranges)


def _is_dead_end(loss: Lost) -> bool:
    return loss.change.fate not in ("redirected", "reshaped")


def _is_likely(outline: Outline, use: Use, loss: Lost) -> bool:
    """The receiver is named after the type, or the method's name is too long to be chance."""
    steps = [x for x in use.reference.steps if x != CALL]
    if len(steps) < 2 or any(
        name[-1] == use.name and name != loss.key.name and name[:-1] in outline.types
        for name in outline.definitions
    ):
        return False
    receiver, owner = _words(steps[-2]), _words(loss.key.name[-2])
    return receiver[-1:] == owner[-1:] or len(_words(use.name)) > 1


def _words(name: str) -> list[str]:
    return [x.lower() for x in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", name)]


def _mention(use: Use) -> object:
    """Its receiver may have been renamed, and it is still the same use."""
    return use.name, len(use.reference.steps) > 1


def _call(use: Use) -> object:
    return use.name, use.call and (len(use.call.types), use.call.names)
