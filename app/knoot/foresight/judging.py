"""Judging one side against another: on this machine, on the main line, or by its footprint.

Each function may raise GitFailed.
"""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from knoot.core.footprints import MAX_COMMITS, Clash, Footprint, Layer, Side, Verdict
from knoot.core.names import folders_above
from knoot.foresight import landing, layers, merging, new_names, uses
from knoot.foresight.aligning import Aligned, Placed, align, forward, start_apart
from knoot.foresight.definitions import Lost
from knoot.foresight.objects import Entry
from knoot.foresight.sequences import place_of
from knoot.foresight.work import Work
from knoot.git.worktree import BRANCH_PREFIX

# Across machines, only a side that has both base commits can compare in full.
Sight = Literal["shared", "only_ours", "lacking"]


class Finding(Struct, frozen=True):
    """A verdict, with what stays on this machine."""

    verdict: Verdict
    lost: list[Lost] = []
    sight: Sight = "shared"


class Allowance(Struct):
    """How many more merges git is asked for. The rest are judged as they are across machines."""

    merges: int

    def take(self) -> bool:
        self.merges -= 1
        return self.merges >= 0


async def against_work(one: Work, other: Work, allowance: Allowance) -> list[Finding]:
    fork = one.fork_from(other.standing)
    mine, theirs = await _placed(one, fork), await _placed(other, fork)
    aligned = await align(one.objects, mine, theirs, one.standing.main, b"")
    text = aligned.text()
    if (text or aligned.shares_a_file) and allowance.take():
        text = await _by_git(one, other.tip, Aligned(mine, theirs), text)
    return [
        _changes(one.side, other.side, text + aligned.sequence()),
        await uses_in(one, mine, other.side, other.lost[theirs.start]),
        await uses_in(other, theirs, one.side, one.lost[mine.start]),
    ]


async def against_main(work: Work, name: str) -> Finding:
    objects, main = work.objects, work.mains[name]
    mine = await _since_main(work, main)
    theirs = await layers.between(objects, mine.start, main, bearing_on(mine.layer))
    aligned = Aligned(mine, Placed(mine.start, theirs))
    text = aligned.text()
    if text or aligned.shares_a_file or work.standing.is_partial:
        text = await _by_git(work, main, aligned, text)
    return Finding(Verdict(work.side, Side("", name), "changes", (*text, *aligned.sequence())))


async def definitions_against_main(work: Work, name: str) -> list[Finding]:
    """This can take long, since the main line may have changed thousands of files."""
    objects, main, side = work.objects, work.mains[name], Side("", name)
    mine = await _since_main(work, main)
    start, stale = mine.start, []
    lost = await uses.lost_on_main(objects, start, main) if uses.added_lines(mine.layer) else []
    if work.lost[start]:
        theirs = await layers.between(objects, start, main)
        stale = await uses.clashes(objects, start, main, theirs, work.lost[start])
    return [
        await uses_in(work, mine, side, lost),
        Finding(Verdict(side, work.side, "uses", (*stale,)), work.lost[start]),
    ]


async def against_footprint(work: Work, other: Footprint) -> list[Finding]:
    objects, standing = work.objects, other.standing
    fork = work.fork_from(standing)
    start = fork if fork in other.layers else standing.base
    mine, key = await _placed(work, fork), await objects.key(start)
    theirs = Placed(start, new_names.revealed(other.layers.get(start, {}), key))
    is_apart, broken = start_apart(mine.layer, theirs.layer), other.layers.get(mine.start, {})
    if await _is_past(work, other):
        theirs, broken = Placed(start, {}), {}
    # Ours are keyed even if their key is not here, or a made-up footprint could test guesses.
    keyed = Placed(mine.start, await work.keyed(mine.start, key or await objects.key(mine.start)))
    aligned = Aligned(keyed, theirs)
    if key:
        unmerged = await _without_merged(work, other, theirs, key) if is_apart else theirs
        aligned = await align(objects, keyed, unmerged, work.standing.main, key)
    found = aligned.text(can_match=bool(key)) + aligned.sequence()
    sight: Sight = "shared" if key else "lacking"
    if key and mine.start != start and (found or is_apart or aligned.shares_a_file):
        sight = "shared" if await objects.contains(standing.main, mine.start) else "only_ours"
    return [
        _changes(work.side, other.side, found, sight),
        await uses_in(work, mine, other.side, await uses.lost_in(objects, theirs.layer | broken)),
    ]


async def _is_past(work: Work, other: Footprint) -> bool:
    """Whether it has been merged, or is a mere copy of our branch from before we rewrote that."""
    objects, theirs = work.objects, other.standing
    is_copy = other.side.branch == work.side.branch and not theirs.is_dirty
    if is_copy and theirs.commits and theirs.commits[0] not in work.standing.commits:
        reflog = "rev-list", "-g", f"-n{MAX_COMMITS}", BRANCH_PREFIX + work.side.branch, "--"
        if theirs.commits[0] in (await objects.git.text(*reflog, or_empty=True)).split():
            return True
    return await landing.seems_landed(objects, other, work.standing.main)


async def _placed(work: Work, fork: str) -> Placed:
    start = fork or work.standing.base
    return Placed(start, await work.layer(start))


async def _since_main(work: Work, main: str) -> Placed:
    is_only = len(work.mains) == 1
    return await _placed(work, "" if is_only else await work.objects.merge_base(work.tip, main))


async def _without_merged(work: Work, other: Footprint, theirs: Placed, key: bytes) -> Placed:
    """Some of their commits may have reached our main line before their clone has heard."""
    commits = other.standing.commits
    here = await work.objects.sizes(commits)
    newest = next((commit for commit in commits if commit in here), "")
    merged = newest and await work.objects.merge_base(work.standing.base, newest)
    return await forward(work.objects, theirs, merged, key) if merged in commits else theirs


def _changes(one: Side, other: Side, clashes: list[Clash], sight: Sight = "shared") -> Finding:
    """In the order that both sides agree on."""
    if other < one:
        one, other, clashes = other, one, [clash.swapped for clash in clashes]
    ordered = sorted(clashes, key=lambda x: (x.kind, x.path, x.other_path))
    return Finding(Verdict(one, other, "changes", (*ordered,)), sight=sight)


async def uses_in(user: Work, placed: Placed, definer: Side, lost: list[Lost]) -> Finding:
    found = await uses.clashes(user.objects, placed.start, user.tip, placed.layer, lost)
    return Finding(Verdict(user.side, definer, "uses", (*found,)), lost)


def bearing_on(*others: Layer, also: Iterable[str] = ()) -> Callable[[Entry], bool]:
    """Which of the main line's many changes can clash with those."""
    files = [(x.moved_to or path, path, x) for layer in others for path, x in layer.items()]
    paths = {*also, *(name for new, old, _ in files for name in (new, old))}
    above = {
        x for new, old, change in files if new != old or not change.blob for x in folders_above(new)
    }
    sequences = {place_of(new)[0] for new, _, change in files if change.slots}
    return lambda entry: (
        entry.path in paths
        or not paths.isdisjoint([entry.new_path, *folders_above(entry.new_path)])
        or entry.new_path in above
        or place_of(entry.new_path)[0] in sequences
    )


async def _by_git(work: Work, tip: str, sides: Aligned, estimate: list[Clash]) -> list[Clash]:
    """Git's verdict, with the estimate's lines. The estimate itself if git cannot say."""
    objects, mine, theirs = work.objects, sides.mine, sides.theirs
    if (merged := await merging.merge(objects, work.tip, tip)) is None:
        return estimate
    foreseen = {path: x for x in estimate for path in (x.other_path, x.path)}
    found = {}
    for paths in merged.conflicts:
        clash = next((foreseen[path] for path in paths if path in foreseen), None)
        # What the main line did between two bases is for each side to meet there.
        if clash or (await objects.entries(mine.start, theirs.start)).keys().isdisjoint(paths):
            names = _name_in(mine.layer, paths), _name_in(theirs.layer, paths)
            clash = clash or Clash("text", *names, is_certain=False)
            found[clash.path] = clash
    ways = await layers.mergings(objects, [path for path, x in found.items() if not x.is_certain])
    return [
        replace(clash, is_certain=ways.get(path) != "unknown")
        for path, clash in found.items()
        if ways.get(path) != "always"
    ]


def _name_in(layer: Layer, paths: list[str]) -> str:
    names = {name: x.moved_to or path for path, x in layer.items() for name in (path, x.moved_to)}
    return next((names[path] for path in paths if path in names), paths[-1])
