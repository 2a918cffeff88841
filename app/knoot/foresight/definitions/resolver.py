"""Following a reference to the definition that it means, in one version of a repository."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from knoot.core.breaks import Form
from knoot.foresight.definitions import outlines
from knoot.foresight.definitions.layouts import LAYOUTS
from knoot.foresight.definitions.outlines import CALL, DEFAULT, Definition, Key, Name, Reference
from knoot.foresight.definitions.sources import Files

MAX_DEPTH = 40
MAX_EFFORT = 2000  # lookups for one name, since modules that star each other have endless routes


class Place(Struct, frozen=True):
    """Where a reference has got to: a module, a definition, or an instance of a type."""

    path: str
    name: Name = ()
    definitions: tuple[Definition, ...] = ()
    is_instance: bool = False  # or, for a method, reached through one
    wrappers: int = 0
    trail: tuple[Key, ...] = ()  # the imports that led here from its name, and then itself
    starred_by: str = ""  # the last file whose star import it was found through

    @property
    def is_known(self) -> bool:
        return self.path not in (FOREIGN.path, UNKNOWN.path)

    @property
    def kind(self) -> outlines.Kind:
        return self.definitions[0].kind if self.definitions else "type" if self.name else "module"

    @property
    def key(self) -> Key:
        return Key(self.path, self.name, self.kind == "field")


FOREIGN = Place("<foreign>")  # it belongs to the language or a library
UNKNOWN = Place("<unknown>")


class Resolver:
    def __init__(self, files: Files, family: str) -> None:
        self.files, self.layout = files, LAYOUTS[family](files)
        self._following: set[Hashable] = set()
        self._effort = 0
        self._included: dict[tuple[str, Name], list[Place]] = {}

    async def resolve(self, path: str, reference: Reference, *, is_called: bool = False) -> Place:
        steps = reference.steps
        are_called = [step == CALL for step in steps[1:]] + [is_called]
        place = await self._root(path, reference, are_called[0])
        for step, is_called in zip(steps[1:], are_called[1:], strict=True):
            place = await self._step(await self.content(place), step, is_called)
        return place

    async def content(self, place: Place) -> Place:
        """What a variable holds. Anything else is its own content."""
        if place.kind not in ("value", "field"):
            return place
        outline = await self.files.outline(place.path)
        return place if outline and place.name in outline.types else await self._value(place)

    async def member(self, owner: Place, name: str, *, is_called: bool = False) -> Place | None:
        """None if it has no such member that this repository defines."""
        with self._once((owner.key, name)) as is_first:
            if is_first and (found := await self._declared(owner, name, is_called)):
                return found
            if not owner.name and (child := self.layout.child(owner.path, name)):
                return _module(child)
            return await self.inherited(owner, name, is_called=is_called) if is_first else None

    async def inherited(self, owner: Place, name: str, *, is_called: bool = False) -> Place | None:
        for base in await self._includes(owner):
            if base.is_known and (found := await self.member(base, name, is_called=is_called)):
                if base.name:
                    return found
                if not await self.is_private(base, name) or self._sees(owner, base):
                    trail, starred_by = base.trail + found.trail, found.starred_by or owner.path
                    return replace(found, trail=trail, starred_by=starred_by)
        return None

    async def is_private(self, owner: Place, name: str) -> bool:
        outline = await self.files.outline(owner.path)
        found = outline.definitions.get((*owner.name, name)) if outline else None
        return bool(found and all(x.is_private for x in found))

    async def is_open(self, owner: Place) -> bool:
        """Whether it may have members that this repository does not define."""
        with self._once((owner.key, "bases")) as is_first:
            bases = await self._includes(owner) if is_first else []
            return any([not x.is_known or await self.is_open(x) for x in bases])

    async def callee(self, place: Place) -> Place:
        """What a call of it runs: for a type, its constructor if it has one."""
        place = await self.content(place)
        if place.is_known and not place.name:
            place = await self.content(await self.member(place, DEFAULT) or UNKNOWN)
        if place.kind != "type" or not (outline := await self.files.outline(place.path)):
            return place
        if place.is_instance:
            return UNKNOWN
        if outline.rules.inherits_constructors and not outline.forms(place.name):
            place = await self.member(place, outline.rules.constructor) or place
        return replace(place, is_instance=True)

    async def forms(self, callee: Place) -> tuple[Form, ...]:
        """Empty if they are not known."""
        if not (outline := await self.files.outline(callee.path)):
            return ()
        if callee.kind != "type":
            return tuple(x.form for x in callee.definitions if x.form is not None)
        may_inherit = outline.rules.inherits_constructors and callee.name in outline.includes
        is_bare = callee.name in outline.types and not may_inherit
        return outline.forms(callee.name) or (((),) if is_bare else ())

    async def _root(self, path: str, reference: Reference, is_called: bool) -> Place:
        step, scope = reference.steps[0], reference.scope
        if step.startswith(outlines.IMPORT):
            return _module(await self.layout.imported(path, step[1:]))
        if step == outlines.LITERAL:
            return FOREIGN
        if step == outlines.OPAQUE or not (outline := await self.files.outline(path)):
            return UNKNOWN
        if step == outlines.SELF:
            return await self.owner(path, scope)
        for end in range(len(scope), -1, -1):
            here = Place(path, scope[:end])
            if here.name in outline.types:
                rules = outline.rules
                is_seen = rules.implies_this or (rules.reads_class_body and end == len(scope))
                found = await self.member(here, step, is_called=is_called) if is_seen else None
                if found and rules.implies_this and is_called != (found.kind == "function"):
                    found = found if found.kind == "type" else None  # methods' names are apart
            elif here.name and here.name[-1].startswith(outlines.UNNAMED):
                found = await self._local(here, outline, reference, is_called)
            elif step == outlines.HERE:
                return here
            else:
                found = await self._declared(here, step, is_called)
                found = found or await self.inherited(here, step, is_called=is_called)
            if found:
                return found
        return _module(await self.layout.ambient(path, step))

    async def owner(self, path: str, scope: Name) -> Place:
        """The type or module whose members are in a scope. It may be defined in another file."""
        if not scope or scope[-1].startswith(outlines.UNNAMED):
            return Place(path, scope)
        place = await self.resolve(path, Reference(scope[-1:], scope[:-1], 2**31))
        return replace(await self.content(place), trail=())

    async def _local(
        self, scope: Place, outline: outlines.Outline, reference: Reference, is_called: bool
    ) -> Place | None:
        name = (*scope.name, reference.steps[0])
        found = [x for x in outline.definitions.get(name, ()) if x.kind != "field" or not is_called]
        above = [x for x in found if x.since <= reference.position]
        if meant := above[-1:] or (found[:1] if outline.rules.hoists else []):
            return await self._arrive(Place(scope.path, name, tuple(meant)), is_called)
        return await self.inherited(scope, name[-1], is_called=is_called)

    async def _step(self, place: Place, step: str, is_called: bool) -> Place:
        if not place.is_known:
            return Place(place.path)
        if step in (outlines.WRAP, outlines.UNWRAP):
            wrappers = place.wrappers + (1 if step == outlines.WRAP else -1)
            return replace(place, wrappers=wrappers) if wrappers >= 0 else UNKNOWN
        if step == CALL:
            return await self._result(place)
        if place.wrappers:
            return FOREIGN
        if step == outlines.SUPER:
            return replace(next(iter(await self._includes(place)), FOREIGN), trail=())
        if step == outlines.PARENT:
            inline = Place(place.path, place.name[:-1])
            return inline if place.name else _module(self.layout.parent(place.path))
        if found := await self.member(place, step, is_called=is_called):
            trail = found.trail if place.name else place.trail + found.trail
            return replace(
                found, trail=trail, is_instance=place.is_instance and found.kind != "type"
            )
        return place if step == DEFAULT else FOREIGN

    async def _result(self, place: Place) -> Place:
        if not place.name:
            place = await self.content(await self.member(place, DEFAULT) or UNKNOWN)
        if place.kind == "function":
            return await self._value(place)
        is_type = place.name and not place.is_instance
        return replace(place, is_instance=True, trail=()) if is_type else UNKNOWN

    async def _value(self, place: Place) -> Place:
        value = next((x.value for x in place.definitions if x.value), None)
        with self._once((place.path, value)) as is_first:
            if not (value and is_first):
                return UNKNOWN
            return await self.content(replace(await self.resolve(place.path, value), trail=()))

    async def _declared(self, owner: Place, name: str, is_called: bool) -> Place | None:
        """In the owner's own file, or else in one that adds to it."""
        if found := await self._in_file(owner.path, (*owner.name, name), is_called):
            return await self._arrive(found, is_called)
        if not owner.name:
            for path in await self.layout.peers(owner.path, name):
                found = await self._in_file(path, (name,), is_called)
                if found and found.kind != "alias":
                    return await self._arrive(found, is_called)
        elif owner.kind == "type" and self.layout.spreads_types:
            title = owner.name[-1:]
            for path in *await self.layout.peers(owner.path, name), *self.files.suspects:
                found = await self._in_file(path, (*title, name), is_called)
                if found and (await self.owner(path, title)).key == owner.key:
                    return await self._arrive(found, is_called)
        return None

    async def _in_file(self, path: str, name: Name, is_called: bool) -> Place | None:
        outline = await self.files.outline(path)
        found = outline.definitions.get(name, ()) if outline else ()
        fields = () if is_called else tuple(x for x in found if x.kind == "field")
        meant = fields or tuple(x for x in found if x.kind != "field")
        return Place(path, name, meant) if meant else None

    async def _arrive(self, place: Place, is_called: bool) -> Place | None:
        """Goes on through an import. None if that is the import which is being followed."""
        if place.kind != "alias" or not (target := place.definitions[0].value):
            return replace(place, trail=(place.key,))
        with self._once(place.key) as is_first:
            if not is_first:
                return None
            end = await self.resolve(place.path, target, is_called=is_called)
        return replace(end, trail=(place.key, *end.trail))

    async def _includes(self, owner: Place) -> list[Place]:
        if (key := (owner.path, owner.name)) not in self._included:
            bases = self._included[key] = []  # so that a base is not looked for in itself
            outline = await self.files.outline(owner.path)
            for reference in outline.includes.get(owner.name, ()) if outline else ():
                base = await self.content(await self.resolve(owner.path, reference))
                bases.append(replace(base, trail=(Key(owner.path, outlines.star_name(reference)),)))
        return self._included[key]

    def _sees(self, user: Place, definer: Place) -> bool:
        return self.layout.sees_private(user.path, definer.path)

    @contextmanager
    def _once(self, what: Hashable) -> Iterator[bool]:
        """Code can be circular, and a chain of variables as long as its file."""
        self._effort = self._effort + 1 if self._following else 0
        if what in self._following or len(self._following) > MAX_DEPTH or self._effort > MAX_EFFORT:
            yield False
            return
        self._following.add(what)
        try:
            yield True
        finally:
            self._following.remove(what)


def _module(path: str | None) -> Place:
    return Place(path, trail=(Key(path),)) if path else FOREIGN
