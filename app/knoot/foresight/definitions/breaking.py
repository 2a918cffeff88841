"""The definer's side: which of a file's definitions can no longer be used as they were."""

import math
from collections.abc import Container, Mapping
from functools import cached_property

from msgspec.structs import replace

from knoot.core.breaks import MAX_FORMS, MAX_PARAMETERS, Break, Fate
from knoot.foresight.definitions.forms import Mask, covers, unshifted
from knoot.foresight.definitions.languages import family_of
from knoot.foresight.definitions.outlines import SUPER, Name, Outline, is_local
from knoot.foresight.definitions.resolver import UNKNOWN, Place, Resolver
from knoot.foresight.definitions.sources import Files, Source

MAX_SUSPECTS = 200


async def breaks(
    before: Source, after: Source, changed: Mapping[str, str | None], sound: Container[str] = ()
) -> dict[str, tuple[Break, ...]]:
    """`changed` maps a path in `before` to its path in `after`, or to None if it was removed.

    Those that are `sound` are known to break nothing, though a definition may have moved into one.
    """
    found, doubtful = {}, {path: x for path, x in changed.items() if path not in sound}
    for family in filter(None, {family_of(path) for path in doubtful}):
        old_paths, new_paths = await before.paths(), await after.paths()
        touched = {*filter(None, changed.values()), *(x for x in new_paths if x not in old_paths)}
        suspects = sorted(x for x in touched if family_of(x) == family)[:MAX_SUSPECTS]
        old = Resolver(Files(before, old_paths, ()), family)
        new = Resolver(Files(after, new_paths, suspects), family)
        for path, new_path in doubtful.items():
            if family_of(path) == family and (outline := await old.files.outline(path)):
                broken = await _Comparison(old, new, path, outline).breaks(new_path)
                if any(x.forms for x in broken):
                    mask = Mask(await before.read(path) or b"")
                    broken = [replace(x, forms=tuple(map(mask.form, x.forms))) for x in broken]
                if broken:
                    found[path] = tuple(broken)
    return found


class _Comparison:
    def __init__(self, old: Resolver, new: Resolver, path: str, outline: Outline) -> None:
        self._old, self._new, self._path, self._outline = old, new, path, outline

    async def breaks(self, new_path: str | None) -> list[Break]:
        if new_path and family_of(new_path) and await self._is_unreadable(new_path):
            return []
        now = await self._new.files.outline(new_path) if new_path else None
        if now and new_path == self._path and now.package == self._outline.package:
            return await self._changes(self._path) + await self._dropped_stars(now)
        # Git carries edits to a moved file along with it. Other files still look in the old place.
        successor = self._new.layout.successor(self._path, self._outline.package)
        home = new_path if now else successor
        changes = await self._changes(home) if home else []
        gone = {x.position for x in changes if x.fate in ("gone", "hidden")}
        return changes + await self._left_behind(successor, gone)

    async def _changes(self, home: str) -> list[Break]:
        places = [x for x in self._places() if home in self._new.files or x.kind != "alias"]
        return [found for place in places if (found := await self._compare(place, home))]

    async def _left_behind(self, successor: str | None, gone: set[int]) -> list[Break]:
        hidden = [
            await self._break(x, "hidden")
            for x in self._places()
            if len(x.name) == 1 and not _is_private(x)
            if not (successor and await self._new.member(Place(successor), x.name[0]))
        ]
        unfiled = [Break(0, fate="unfiled")] if hidden or not successor else []
        return unfiled + [x for x in hidden if x.position not in gone]

    async def _dropped_stars(self, now: Outline) -> list[Break]:
        """Only where nothing has come in their place, and what they brought is as it was."""
        if now.definitions.keys() - self._outline.definitions.keys():
            return []
        kept, dropped = {x.steps for x in now.includes.get((), ())}, []
        for star in self._outline.includes.get((), ()):
            if star.steps not in kept and not await self._has_new_includes((), Place(self._path)):
                source = await self._old.resolve(self._path, star)
                was = await self._old.files.outline(source.path)
                if was and not source.name and was == await self._new.files.outline(source.path):
                    dropped.append(Break(star.position))
        return dropped

    def _places(self) -> list[Place]:
        """Each name that code elsewhere can mention. A field and a method may share one."""
        return [
            Place(self._path, name, alike)
            for name, found in self._outline.definitions.items()
            if not is_local(name)
            for is_field in (False, True)
            if (alike := tuple(x for x in found if (x.kind == "field") == is_field))
            and not all(x.is_incidental for x in alike)
        ]

    async def _compare(self, old: Place, home: str) -> Break | None:
        scope, name = old.name[:-1], old.name[-1]
        now = await self._new.files.outline(home)
        if now and old.name in now.definitions:
            if _gist(now, old.name) == _gist(self._outline, old.name):
                return None
            owner = Place(home, scope)
        elif not (owner := await self._owner(home, scope)).is_known:
            return None  # that its owner has gone says it all
        if not (new := await self._new.member(owner, name, is_called=old.kind == "function")):
            return await self._missing(old, owner)
        if not _is_private(old) and await self._new.is_private(owner, name):
            return await self._break(old, "hidden")
        if _is_confined(new) and not (_is_confined(old) or _is_private(old) or old.kind == "alias"):
            return await self._break(old, "confined")
        reshaped = await self._reshaped(old, new)
        return reshaped or (await self._break(old, "redirected") if old.kind == "alias" else None)

    async def _owner(self, home: str, scope: Name) -> Place:
        if home in self._new.files or not scope:
            return await self._new.owner(home, scope)
        outermost = await self._new.member(Place(home), scope[0]) or UNKNOWN
        return await self._new.owner(outermost.path, scope)

    async def _reshaped(self, old: Place, new: Place) -> Break | None:
        position = old.definitions[0].position
        if old.kind == "alias":
            old = await self._old.member(Place(old.path, old.name[:-1]), old.name[-1]) or old
        was = await self._old.forms(await self._old.callee(old))
        forms = await self._new.forms(callee := await self._new.callee(new))
        if self._outline.rules.implies_this and callee.kind == "function":  # overloads add up
            owner = Place(callee.path, callee.name[:-1])
            if above := await self._new.inherited(owner, callee.name[-1], is_called=True):
                forms += await self._new.forms(above)
        if not (was and forms) or (covers(forms, was) and unshifted(forms, was) == math.inf):
            return None
        is_small = len(forms) <= MAX_FORMS and max(map(len, forms)) <= MAX_PARAMETERS
        return Break(position, forms, "reshaped") if is_small else None

    async def _missing(self, old: Place, owner: Place) -> Break | None:
        scope, name = old.name[:-1], old.name[-1]
        if scope and name == self._outline.rules.constructor:
            return None  # its type says what it takes now
        nearby = [owner.path, *await self._new.layout.peers(owner.path, name)]
        if any([x in self._new.files and await self._is_unreadable(x) for x in nearby]):
            return None
        if self._outline.rules.implies_this and await self._has_new_namesake(owner.path, name):
            # A method and a static import can stand in for each other.
            return await self._break(old, "redirected" if old.kind == "alias" else "hidden")
        is_open = await self._new.is_open(owner)
        if (is_open or old.kind == "alias") and await self._has_new_includes(scope, owner):
            return await self._break(old, "redirected") if old.kind == "alias" else None
        if self._overrides(old) and not await self._old.inherited(Place(old.path, scope), name):
            return None  # a library still has it
        is_certain = not is_open or self._outline.rules.marks_overrides
        return replace(await self._break(old, "gone"), is_certain=is_certain)

    async def _break(self, old: Place, fate: Fate) -> Break:
        has_moved = fate != "redirected" and await self._has_moved(old.name)
        return Break(old.definitions[0].position, fate=fate, has_moved=has_moved)

    def _overrides(self, old: Place) -> bool:
        return old.name in self._passed_upward or any(x.is_override for x in old.definitions)

    @cached_property
    def _passed_upward(self) -> set[Name]:
        """The methods that call their namesake in a base."""
        references = (use.reference for use in self._outline.uses)
        return {(*x.scope, x.steps[-1]) for x in references if SUPER in x.steps}

    async def _has_new_namesake(self, path: str, word: str) -> bool:
        now = await self._new.files.outline(path)
        names = now.definitions.keys() - self._outline.definitions.keys() if now else ()
        return any(name[-1] == word and not is_local(name) for name in names)

    async def _has_new_includes(self, scope: Name, owner: Place) -> bool:
        now = await self._new.files.outline(owner.path)
        had = {x.steps for x in self._outline.includes.get(scope, ())}
        return bool(now and any(x.steps not in had for x in now.includes.get(owner.name, ())))

    async def _has_moved(self, name: Name) -> bool:
        for path in self._new.files.suspects if len(name) == 1 else ():
            now = await self._new.files.outline(path)
            if now and any(x.kind != "alias" for x in now.definitions.get(name, ())):
                was = await self._old.files.outline(path)
                if not was or all(x.kind == "alias" for x in was.definitions.get(name, ())):
                    return True
        return False

    async def _is_unreadable(self, path: str) -> bool:
        """Somebody is half-way through an edit. What the grammar never understood is no sign."""
        if not (now := await self._new.files.outline(path)):
            return True
        was = await self._old.files.outline(path) or self._outline
        return now.damage > was.damage


def _is_private(place: Place) -> bool:
    return all(x.is_private for x in place.definitions)


def _is_confined(place: Place) -> bool:
    return bool(place.definitions) and all(x.is_confined for x in place.definitions)


def _gist(outline: Outline, name: Name) -> object:
    """What matters to its users, without where it is in the file."""
    return outline.forms(name), [
        (x.kind, x.is_private, x.is_confined, x.kind != "function" and x.value and x.value.steps)
        for x in outline.definitions[name]
    ]
