"""The user's side: which of its new lines use something that another side has broken."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from knoot.core.breaks import Form
from knoot.core.grouping import grouped
from knoot.foresight.definitions.forms import fits, unshifted
from knoot.foresight.definitions.languages import family_of
from knoot.foresight.definitions.losses import Lost, module_name
from knoot.foresight.definitions.novelty import NewUse, Ranges, named_like, new_among, on_lines
from knoot.foresight.definitions.outlines import CALL, Call, Key, Outline, Use
from knoot.foresight.definitions.resolver import UNKNOWN, Place, Resolver
from knoot.foresight.definitions.sources import Files, Source


class StaleUse(Struct, frozen=True):
    path: str
    line: int  # from 1
    lost: Lost
    is_certain: bool


async def stale_uses(
    before: Source, after: Source, added: Mapping[str, Ranges], lost: Sequence[Lost]
) -> list[StaleUse]:
    """`added` has the lines of each file in `after` that are new or changed, as slices.

    `lost` is what one other side broke.
    """
    families = {path: family_of(path) for path in {*added, *(x.path for x in lost)}}
    found: list[StaleUse] = []
    for family, losses in grouped((families[x.path], x) for x in lost).items():
        words, judge = {word for loss in losses for word in loss.words}, None
        for path, ranges in added.items():
            if not (family and families[path] == family and (now := await after.outline(path))):
                continue
            if uses := on_lines(now, named_like(now, words), ranges):
                if not judge:
                    files = Files(after, await after.paths(), sorted({x.path for x in losses}))
                    judge = _Judge(Resolver(files, family), losses)
                new = new_among(uses, await before.outline(path), now, ranges)
                found += await judge.file(path, now, new)
    return sorted(found, key=lambda x: (x.path, x.line))


class _Judge:
    def __init__(self, resolver: Resolver, lost: Sequence[Lost]) -> None:
        self._resolver = resolver
        self._by_key = grouped((x.key, x) for x in lost)
        self._methods = grouped((x.key.name[-1], x) for x in lost if len(x.key.name) > 1)

    async def file(self, path: str, outline: Outline, uses: list[NewUse]) -> list[StaleUse]:
        found = {
            (stale.line, stale.lost): stale
            for new in uses
            for stale in await self._use(path, outline, new.use)
            if (new.is_new_mention if stale.lost.is_gone else new.is_new_call)
        }
        # That a file has gone is only worth saying where nothing in it is named.
        named = {(line, loss.path) for line, loss in found if loss.key.name}
        return [
            stale
            for (line, loss), stale in found.items()
            if loss.key.name or (line, loss.path) not in named
        ]

    async def _use(self, path: str, outline: Outline, use: Use) -> list[StaleUse]:
        place = await self._resolver.resolve(path, use.reference, is_called=bool(use.call))
        if place == UNKNOWN:
            methods = self._methods.get(use.name, []) if use.call else []
            likely = [x for x in methods if _is_likely(path, outline, use, x)]
            return [
                StaleUse(path, use.line, x, False) for x in likely if await self._may(path, use, x)
            ]
        callee = await self._resolver.callee(place) if use.call else place
        stale: list[Lost] = []  # what is nearest to the definition
        for key in dict.fromkeys([*place.trail, callee.key]):
            losses = self._by_key.get(key, [])
            stale = [
                x for x in losses if await self._hits(path, use.call, place, callee, x)
            ] or stale
            if any(x.change.fate in ("redirected", "reshaped") for x in losses):
                break
        return [StaleUse(path, use.line, x, x.change.is_certain) for x in stale]

    async def _hits(
        self, path: str, call: Call | None, place: Place, callee: Place, loss: Lost
    ) -> bool:
        layout, fate = self._resolver.layout, loss.change.fate
        if fate == "reshaped":
            return call is not None and await self._misfits(call, callee, loss)
        is_found_anew = loss.change.has_moved and place.starred_by not in ("", path)
        if fate == "redirected" or loss.key not in place.trail or is_found_anew:
            return False
        if fate == "unfiled":
            return place.key == loss.key and not self._has_left(path)
        if fate == "confined":
            return not await layout.shares_package(path, loss.path)
        if fate == "hidden":
            # An alias in its own file, as `export default` is, can still reach it.
            earlier = place.trail[: place.trail.index(loss.key)]
            is_reached_inside = any(x.path == loss.path and x.name for x in earlier)
            is_seen = is_reached_inside or layout.sees_private(path, loss.path)
            return not is_seen and not (loss.change.has_moved and self._has_left(path))
        return True

    def _has_left(self, path: str) -> bool:
        """Files that move together, as a folder's do, still find each other."""
        return Key(path) in self._by_key

    async def _misfits(self, call: Call, callee: Place, loss: Lost) -> bool:
        outline, is_bound = await self._resolver.files.outline(loss.path), callee.is_instance
        ours = {*outline.forms(loss.key.name)} - {*loss.old_forms} if outline else set()
        old, new = tuple(map(loss.mask.form, loss.old_forms)), loss.change.forms
        is_shifted = len(call.types) - (not is_bound and _has_receiver(old)) > unshifted(new, old)
        return (
            fits(call, await self._resolver.forms(callee), is_bound=is_bound)
            and not fits(call, ours, is_bound=is_bound)
            and (is_shifted or not fits(loss.mask.call(call), new, is_bound=is_bound))
        )

    async def _may(self, path: str, use: Use, loss: Lost) -> bool:
        """Whether the call would be stale, if its receiver were of the lost method's type."""
        owner = await self._resolver.owner(loss.path, loss.key.name[:-1])
        method = await self._resolver.member(owner, use.name, is_called=True)
        if not (use.call and method and fits(use.call, await self._resolver.forms(method))):
            return False
        method = replace(method, is_instance=True)
        return method.key == loss.key and await self._hits(path, use.call, method, method, loss)


def _has_receiver(forms: Sequence[Form]) -> bool:
    return any(x.passed == "receiver" for form in forms for x in form)


def _is_likely(path: str, outline: Outline, use: Use, loss: Lost) -> bool:
    """That a receiver whose type is not evident has the lost method."""
    steps, owner = [x for x in use.reference.steps if x != CALL], loss.key.name[-2]
    namesakes = {(*x, use.name) for x in outline.types} & outline.definitions.keys()
    if len(steps) < 2 or namesakes - {loss.key.name}:
        return False
    if _words(steps[-2])[-1:] == _words(owner)[-1:]:
        return True
    # A name of several words is seldom a coincidence, in a file that knows of the type.
    known = owner, module_name(loss.path)
    is_acquainted = path == loss.path or any(x.name in known for x in outline.uses)
    return is_acquainted and len(_words(use.name)) > 1


def _words(name: str) -> list[str]:
    return [x.lower() for x in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", name)]
