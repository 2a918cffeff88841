"""The main line as a side of its own, for machines that have not fetched all of it.

Without it a warning would end just as the other's work is merged. A clone that is ahead publishes
the main line's footprint, with a layer from each base that needs one.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from knoot.core.footprints import MAX_CLASHES, MAX_LAYERS, Footprint, Layer, Side, Verdict
from knoot.foresight import landing, layers, new_names, uses
from knoot.foresight.aligning import Aligned, Placed
from knoot.foresight.judging import Finding, bearing_on, uses_in
from knoot.foresight.objects import Objects
from knoot.foresight.work import Work

_MARK = "unfetched "  # no ref has a space in its name


def side_of(ref: str) -> Side:
    return Side("", _MARK + ref)


def ref_of(side: Side) -> str:
    """Of the main line, fetched or not."""
    return side.branch.removeprefix(_MARK)


def is_unfetched(side: Side) -> bool:
    return not side.tree and side.branch.startswith(_MARK)


async def lagging(objects: Objects, main: str, footprints: Iterable[Footprint]) -> list[Footprint]:
    """The latest first."""
    return [
        x
        for x in sorted(footprints, key=lambda x: x.at, reverse=True)
        if x.side.tree and x.standing.main != main
        if await objects.contains(main, x.standing.main)
        if await objects.contains(main, x.standing.base)
        if not await landing.seems_landed(objects, x, main)
    ]


async def footprint(objects: Objects, main: str, behind: list[Footprint]) -> dict[str, Layer]:
    """Only the files that break a definition, or that bear on what those sides change."""
    found = {}
    for base in [*dict.fromkeys(x.standing.base for x in behind)][:MAX_LAYERS]:
        key, broken = await objects.key(base), await uses.breaks_on_main(objects, base, main)
        theirs = [new_names.revealed(x.files, key) for x in behind if x.standing.base == base]
        layer = await layers.between(objects, base, main, bearing_on(*theirs, also=broken))
        layer = {path: replace(x, breaks=broken.get(path, ())) for path, x in layer.items()}
        if layer:
            found[base] = new_names.hidden(layers.within_limits(layers.keyed(layer, key)), key)
    return found


async def uses_on_main(objects: Objects, side: Side, main: str, other: Footprint) -> Verdict:
    """Of what a lagging side has broken. It cannot see those for itself."""
    base, found = other.standing.base, []
    if lost := await uses.lost_in(objects, other.files):
        ours = await layers.between(objects, base, main)
        found = await uses.clashes(objects, base, main, ours, lost)
    return Verdict(side, other.side, "uses", (*found[:MAX_CLASHES],))


async def is_behind(work: Work, main: Footprint) -> bool:
    return not await work.objects.contains(work.standing.main, main.standing.base)


async def against(work: Work, main: Footprint, *, is_behind: bool) -> list[Finding]:
    """Nothing clashes with it for a side that has fetched it, and so can see for itself."""
    base = work.standing.base
    key = await work.objects.key(base)
    theirs = new_names.revealed(main.layers.get(base, {}), key) if is_behind else {}
    mine = Placed(base, await work.keyed(base, key))
    aligned = Aligned(mine, Placed(base, theirs))
    return [
        Finding(Verdict(work.side, main.side, "changes", (*aligned.text(), *aligned.sequence()))),
        await uses_in(work, mine, main.side, await uses.lost_in(work.objects, theirs)),
    ]
