"""A line of work that this machine has the whole of, and the footprint that it sends others."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from knoot.core.footprints import (
    MAX_COMMITS,
    MAX_LAYERS,
    FileChange,
    Footprint,
    Layer,
    Side,
    Standing,
)
from knoot.foresight import landing, layers, new_names, uses
from knoot.foresight.definitions import Lost
from knoot.foresight.objects import Objects


class Work(Struct, eq=False):
    """Each method may raise GitFailed."""

    side: Side
    objects: Objects
    tip: str  # a snapshot, if it has uncommitted work
    standing: Standing
    mains: dict[str, str]  # the main line's tips, by ref
    lost: dict[str, list[Lost]] = {}  # what each layer breaks, by where that starts
    _layers: dict[str, Layer] = {}
    _keyed: dict[tuple[str, bytes], Layer] = {}

    @property
    def files(self) -> Layer:
        return self._layers[self.standing.base]

    def fork_from(self, other: Standing) -> str:
        """The newest commit that both have and the main line has not, if there is one."""
        theirs = set(other.commits)
        return next((commit for commit in self.standing.commits if commit in theirs), "")

    async def layer(self, start: str) -> Layer:
        if start not in self._layers:
            layer = await layers.between(self.objects, start, self.tip)
            broken = await uses.breaks(self.objects, start, self.tip)
            layer = layer | {x: replace(layer[x], breaks=broken[x]) for x in broken.keys() & layer}
            self._layers[start], self.lost[start] = layer, await uses.lost_in(self.objects, layer)
        return self._layers[start]

    async def keyed(self, start: str, key: bytes) -> Layer:
        if (start, key) not in self._keyed:
            self._keyed[start, key] = layers.keyed(await self.layer(start), key)
        return self._keyed[start, key]

    async def footprint(self, abroad: Sequence[Footprint]) -> dict[str, Layer]:
        """With a layer for each side on another machine that could not use the first one."""
        base, found, abroad = self.standing.base, {}, [x for x in abroad if x.side.tree]
        forks = sorted({self.fork_from(other.standing) for other in abroad} - {""})
        for start in [base, *forks][:MAX_LAYERS]:
            if key := await self.objects.key(start):
                layer = layers.within_limits(await self.keyed(start, key))
                found[start] = new_names.hidden(layer, key)
        older = sorted({x.standing.base for x in abroad} - found.keys()) if self.lost[base] else []
        for start in older:
            if len(found) < MAX_LAYERS and (breaks := await self._breaks_since(start)):
                found[start] = breaks
        return found

    async def _breaks_since(self, start: str) -> Layer:
        """Our breaks in the files that were different at an older base, as places in those."""
        objects, base = self.objects, self.standing.base
        if not await objects.contains(base, start):
            return {}
        ours = {(lost.path, lost.name) for lost in self.lost[base]}
        changed = await objects.entries(start, base)
        if not (paths := {path for path, _ in ours} & changed.keys()):
            return {}
        others = (await objects.entries(start, self.tip)).keys() - paths
        layer = {
            path: FileChange(changed[path].blob, breaks=breaks)
            for path, breaks in (await uses.breaks(objects, start, self.tip, others)).items()
        }
        lost = await uses.lost_in(objects, layer)
        self.lost.setdefault(start, lost)
        kept = {(x.path, x.position) for x in lost if (x.path, x.name) in ours}
        return {
            path: replace(change, breaks=breaks)
            for path, change in layer.items()
            if (breaks := tuple(x for x in change.breaks if (path, x.position) in kept))
        }


async def survey(
    objects: Objects,
    side: Side,
    parents: Sequence[str],
    tip: str,
    mains: dict[str, str],
    *,
    is_partial: bool = False,
) -> Work | None:
    """None if it has no history in common with the main line. Raises GitFailed.

    `tip` is the first of `parents`, or a snapshot on top of them.
    """
    is_dirty = tip != parents[0]
    base = await objects.merge_base(tip if parents[1:] else parents[0], *mains.values())
    if not base:
        return None
    commits = ""
    if list(parents) != [base]:
        listing = "rev-list", "--topo-order", f"--max-count={MAX_COMMITS}", *parents, "--not"
        commits = await objects.git.text(*listing, *mains.values(), "--")
    for main in mains.values():
        if commits and await landing.has_landed(objects, base, tip, main):
            tip, commits = base, ""
    is_partial |= len(await objects.entries(base, tip)) > layers.MAX_FILES
    main = next(iter(mains.values()))
    work = Work(
        side, objects, tip, Standing(base, main, (*commits.split(),), is_dirty, is_partial), mains
    )
    await work.layer(base)
    return work
