"""Bringing the log's footprints and verdicts up to what this machine knows."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate

from msgspec.structs import replace

from knoot.core.commands import Refused
from knoot.core.footprints import FileChange, Footprint, Layer, Side, Standing, Verdict
from knoot.core.foresight import (
    DropFootprints,
    Patch,
    PublishFootprint,
    PublishVerdicts,
    patch_between,
)
from knoot.core.grouping import grouped
from knoot.daemon.pacing import paced
from knoot.daemon.sync.replica import Replica
from knoot.foresight import new_names, unfetched
from knoot.foresight.objects import Objects
from knoot.foresight.work import Work
from knoot.git.process import GitFailed

# Hooks share the connection, and must not wait long behind one of these.
WEIGHT_AT_ONCE = 2_000
CLASHES_AT_ONCE = 400


class Publisher:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._abroad: set[Side] = set()
        self.refusals: dict[Side, str] = {}  # why the relay would not take a footprint

    def own(self) -> set[Side]:
        """The log's footprints from this machine, also those of an earlier key or daemon."""
        machine = self._replica.identity.device.partition(".")[2]
        footprints = self._replica.state.foresight.footprints.values()
        return {x.side for x in footprints if x.side.tree and x.device.partition(".")[2] == machine}

    async def publish(
        self, works: Mapping[Side, Work], abroad: Mapping[Side, Footprint], changed: set[Side]
    ) -> set[Side]:
        """Returns the sides that the log has heard anew of."""
        logged, published = self._replica.state.foresight.footprints, set()
        due = changed | {x for x in works if x.key not in logged and x not in self.refusals}
        # What a footprint has to hold depends on who else is there.
        if self._abroad != abroad.keys() or not changed.isdisjoint(abroad):
            due |= self.own()
        self._abroad = set(abroad)
        async for side in paced(due & works.keys()):
            self.refusals.pop(side, None)
            try:
                if await _publish(self._replica, works[side], [*abroad.values()]):
                    published.add(side)
            except (Refused, GitFailed) as error:
                self.refusals[side] = str(error)
        return published

    async def publish_main(self, objects: Objects, ref: str, main: str) -> None:
        """For those who have not fetched it, with what they cannot find themselves. It is slow."""
        side, footprints = unfetched.side_of(ref), self._replica.state.foresight.footprints
        old = footprints.get(side.key)
        if old and not await objects.contains(main, old.standing.base):
            return None  # another machine has fetched more
        behind = await unfetched.lagging(objects, main, footprints.values())
        layers = await unfetched.footprint(objects, main, behind)
        found = [await unfetched.uses_on_main(objects, side, main, x) for x in behind]
        if not (layers or any(verdict.clashes for verdict in found)):
            return await self.withdraw([side])
        old = self._replica.state.foresight.footprints.get(side.key)
        with suppress(Refused):
            patch = patch_between(old.layers if old else {}, layers)
            await _send(self._replica, side, Standing(main, main), patch)
        return await self.announce(found)

    async def withdraw(self, sides: Collection[Side]) -> None:
        with suppress(Refused):
            await self._replica.tell(DropFootprints(sides=sorted(sides)))

    async def announce(self, verdicts: Sequence[Verdict]) -> None:
        with suppress(Refused):
            async for batch in paced(_in_batches(verdicts)):
                await self._replica.tell(PublishVerdicts(verdicts=batch))


async def _publish(replica: Replica, work: Work, abroad: Sequence[Footprint]) -> bool:
    """Whether there was anything new. Raises Refused or GitFailed."""
    old = replica.state.foresight.footprints.get(work.side.key)
    before = old.layers if old else {}
    patch = patch_between(before, await work.footprint(abroad))
    for start, changes in patch.items():
        for path in await _private_rewrites(work, start, before.get(start, {}), changes, abroad):
            del changes[path]
    # A fetch alone is no news, or each would be an event for every worktree.
    is_where_it_was = old and old.standing == replace(work.standing, main=old.standing.main)
    if is_where_it_was and patch.keys() == before.keys() and not any(patch.values()):
        return False
    await _send(replica, work.side, work.standing, patch)
    return True


async def _send(replica: Replica, side: Side, standing: Standing, patch: Patch) -> None:
    *parts, last = _in_parts(patch)
    for part in parts:
        so_far = replace(standing, is_partial=True)
        await replica.tell(PublishFootprint(side=side, standing=so_far, patch=part))
    await replica.tell(PublishFootprint(side=side, standing=standing, patch=last))


async def _private_rewrites(
    work: Work,
    start: str,
    before: Layer,
    changes: Mapping[str, FileChange | None],
    abroad: Sequence[Footprint],
) -> set[str]:
    """What a new file holds is no news until another side has one of that name.

    A log that git does not ignore would otherwise be an event for each line.
    """
    rewritten = {
        path
        for path, new in changes.items()
        if new and not new.blob and (old := before.get(path))
        if replace(new, digest=old.digest) == old
    }
    objects = work.objects
    for other in abroad if rewritten else ():
        for their_start, layer in other.layers.items():
            theirs = new_names.revealed(layer, await objects.key(their_start))
            as_new = dict.fromkeys([x.moved_to or path for path, x in theirs.items()], FileChange())
            rewritten -= new_names.hidden(as_new, await objects.key(start)).keys()
    return rewritten


def _in_parts(patch: Patch) -> Iterator[Patch]:
    part: Patch = {start: {} for start in patch}
    weight = 0
    for start, changes in patch.items():
        for path, change in changes.items():
            if weight >= WEIGHT_AT_ONCE:
                yield part
                part, weight = {each: {} for each in patch}, 0
            part[start][path] = change
            weight += change.weight if change else 1
    yield part


def _in_batches(verdicts: Sequence[Verdict]) -> Iterable[list[Verdict]]:
    totals = accumulate(max(1, len(verdict.clashes)) for verdict in verdicts)
    return grouped(zip((x // CLASHES_AT_ONCE for x in totals), verdicts, strict=True)).values()
