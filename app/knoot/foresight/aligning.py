"""Bringing two layers that start at different commits to one base."""

from msgspec import Struct
from msgspec.structs import replace

from knoot.core.footprints import Clash, Layer
from knoot.foresight import layers, sequences, text
from knoot.foresight.objects import Objects


class Placed(Struct, frozen=True):
    """A layer, and the commit that it starts at."""

    start: str
    layer: Layer
    own_names: dict[str, str] = {}  # of the files that the main line has renamed since

    def own_name(self, path: str) -> str:
        return self.own_names.get(path, path)


class Aligned(Struct, frozen=True):
    mine: Placed
    theirs: Placed

    @property
    def shares_a_file(self) -> bool:
        return not self.mine.layer.keys().isdisjoint(self.theirs.layer)

    def text(self, *, can_match: bool = True) -> list[Clash]:
        mine, theirs = self.mine, self.theirs
        return [
            replace(x, path=mine.own_name(x.path), other_path=theirs.own_name(x.other_path))
            for x in text.clashes(mine.layer, theirs.layer, can_match=can_match)
        ]

    def sequence(self) -> list[Clash]:
        return sequences.clashes(self.mine.layer, self.theirs.layer)


def start_apart(mine: Layer, theirs: Layer) -> bool:
    """Whether both change a file, and began from different versions of it."""
    return any(mine[path].blob != theirs[path].blob for path in mine.keys() & theirs.keys())


async def align(objects: Objects, mine: Placed, theirs: Placed, main: str, key: bytes) -> Aligned:
    """Both commits have to be here. `key` is that of the layers' digests, if they have one."""
    is_needed = mine.start != theirs.start and (
        start_apart(mine.layer, theirs.layer)
        or await _was_renamed(objects, mine, main)
        or await _was_renamed(objects, theirs, main)
    )
    if not is_needed:
        return Aligned(mine, theirs)
    if await objects.contains(mine.start, theirs.start):
        return Aligned(mine, await forward(objects, theirs, mine.start, key))
    return Aligned(await forward(objects, mine, theirs.start, key), theirs)


async def forward(objects: Objects, placed: Placed, start: str, key: bytes) -> Placed:
    plain = await layers.between(objects, placed.start, start, lambda x: x.path in placed.layer)
    steps = layers.keyed(plain, key) if key else plain
    steps = {path: replace(x, blob=plain[path].digest) for path, x in steps.items()}
    names = {x.moved_to: placed.own_name(path) for path, x in steps.items() if x.moved_to}
    return Placed(start, text.forwarded(placed.layer, steps), placed.own_names | names)


async def _was_renamed(objects: Objects, placed: Placed, main: str) -> bool:
    entries = await objects.entries(placed.start, main)
    return any(entries[path].new_path != path for path in entries.keys() & placed.layer.keys())
