"""Footprints and verdicts in the log. Each replaces the last, so none piles up in the state."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Meta

from knoot.core.commands import Command, Context, Refused
from knoot.core.events import Event
from knoot.core.footprints import (
    HIDDEN,
    MAX_LAYERS,
    Clash,
    FileChange,
    Footprint,
    Foresight,
    Layer,
    Side,
    Standing,
    Verdict,
)
from knoot.core.names import Commit, RepoPath
from knoot.core.state import State
from knoot.core.text import count, listing, word

LIFETIME = timedelta(weeks=1)
MAX_FOOTPRINTS = 1_000
MAX_WEIGHT = 150_000  # of them all
MAX_VERDICTS = 2_000
MAX_CLASHES_IN_ALL = 10_000

_CLEAN = {
    "changes": "merge cleanly",
    "uses": "no longer conflict over a definition",
}

# By base commit and path: what differs from the last footprint. None takes a file out of it.
Patch = Annotated[dict[Commit, dict[RepoPath, FileChange | None]], Meta(max_length=MAX_LAYERS)]


class PublishFootprint(Command, kw_only=True):
    side: Side
    standing: Standing
    patch: Patch  # a layer that it does not name goes


class DropFootprints(Command, kw_only=True):
    sides: Annotated[list[Side], Meta(max_length=MAX_FOOTPRINTS)]


class PublishVerdicts(Command, kw_only=True):
    """One with neither clashes nor a basis takes the pair's verdict away."""

    verdicts: Annotated[list[Verdict], Meta(max_length=MAX_VERDICTS)]


ForesightCommand = PublishFootprint | DropFootprints | PublishVerdicts


class FootprintChanged(Event, kw_only=True):
    side: Side
    device: str
    standing: Standing
    patch: Patch

    def sentence(self) -> str:
        paths = self.patch.get(self.standing.base, {})
        names = [word(path) for path in paths if not path.startswith(HIDDEN)]
        new = [count(len(paths) - len(names), "new file")] * (len(paths) > len(names))
        news = f"changed in {listing([*new, *names], 3)}" if paths else "is at another commit"
        return f"the work on {_named(self.side)} {news}"


class FootprintDropped(Event, kw_only=True):
    side: Side

    def sentence(self) -> str:
        return f"the work on {_named(self.side)} is no longer compared"


class BranchesCompared(Event, kw_only=True):
    verdicts: list[Verdict]

    def sentence(self) -> str:
        verdict, *rest = sorted(self.verdicts, key=lambda x: not x.clashes)
        pair = f"{_named(verdict.first)} and {_named(verdict.second)}"
        paths = [*dict.fromkeys(word(clash.path) for clash in verdict.clashes)]
        will = "will" if any(clash.is_certain for clash in verdict.clashes) else "may"
        news = f"{will} conflict in {listing(paths, 3)}" if paths else _CLEAN[verdict.subject]
        return f"{pair} {news}" + f" (and {count(len(rest), 'more finding')})" * bool(rest)


def _named(side: Side) -> str:
    return word(side.branch) if side.tree else "the main line"


def patch_between(old: Mapping[str, Layer], new: Mapping[str, Layer]) -> Patch:
    return {
        base: {
            **dict.fromkeys(sorted(old.get(base, {}).keys() - layer.keys())),
            **{path: x for path, x in layer.items() if old.get(base, {}).get(path) != x},
        }
        for base, layer in new.items()
    }


def standing_clashes(foresight: Foresight) -> Iterator[tuple[Verdict, Clash]]:
    """Without those that one side has since put right, while their judge was away."""
    for verdict in foresight.verdicts.values():
        yield from ((verdict, x) for x in verdict.clashes if still_stands(foresight, verdict, x))


def still_stands(foresight: Foresight, verdict: Verdict, clash: Clash) -> bool:
    definer = foresight.footprints.get(verdict.second.key)
    if verdict.subject == "changes" or definer is None:
        return True
    changes = (layer.get(clash.other_path) for layer in definer.layers.values())
    return any(x.position == clash.position for change in changes if change for x in change.breaks)


def is_full(foresight: Foresight) -> bool:
    """Then a pair with no verdict may clash all the same."""
    clashes = sum(len(verdict.clashes) for verdict in foresight.verdicts.values())
    return len(foresight.verdicts) >= MAX_VERDICTS or clashes >= MAX_CLASHES_IN_ALL


def decide(state: State, command: ForesightCommand, context: Context) -> list[Event]:
    foresight = state.foresight
    match command:
        case PublishFootprint():
            return _publish(foresight, command, context)
        case DropFootprints():
            found = (foresight.footprints.get(side.key) for side in dict.fromkeys(command.sides))
            return _drop(x for x in found if x and _is_theirs(x, context))
        case PublishVerdicts():
            news = _news(foresight, command.verdicts)
            return [BranchesCompared(verdicts=news)] if news else []


def expire(state: State, now: datetime) -> list[Event]:
    return _drop(x for x in state.foresight.footprints.values() if x.at + LIFETIME <= now)


def evict(state: State, key_id: str) -> list[Event]:
    footprints = state.foresight.footprints.values()
    return _drop(x for x in footprints if x.device.startswith(f"{key_id}."))


def _is_theirs(footprint: Footprint, context: Context) -> bool:
    """The main line's is kept by whoever has fetched the most."""
    return footprint.author == context.author or not footprint.side.tree


def _drop(footprints: Iterable[Footprint]) -> list[Event]:
    return [FootprintDropped(side=footprint.side) for footprint in footprints]


def _publish(foresight: Foresight, command: PublishFootprint, context: Context) -> list[Event]:
    old = foresight.footprints.get(command.side.key)
    if old and not _is_theirs(old, context):
        raise Refused(
            "That working tree belongs to another member, so you cannot report its changes."
        )
    layers = _patched(old, command.patch)
    if old and (old.standing, old.layers) == (command.standing, layers):
        return []
    others = [x.weight for x in foresight.footprints.values() if x is not old]
    if len(others) >= MAX_FOOTPRINTS or sum(others) + _weight(layers) > MAX_WEIGHT:
        raise Refused(
            "This repository has as much unmerged work as the relay compares. Merge or delete "
            "some branches, or remove their worktrees."
        )
    side, standing, patch = command.side, command.standing, command.patch
    return [FootprintChanged(side=side, device=context.device, standing=standing, patch=patch)]


def _patched(old: Footprint | None, patch: Patch) -> dict[str, Layer]:
    before = old.layers if old else {}
    return {
        base: {path: x for path, x in {**before.get(base, {}), **changes}.items() if x}
        for base, changes in patch.items()
    }


def _weight(layers: Mapping[str, Layer]) -> int:
    return sum(x.weight + len(path) // 40 for y in layers.values() for path, x in y.items())


def _news(foresight: Foresight, verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Those that change something, as far as there is room for them."""
    room = MAX_VERDICTS - len(foresight.verdicts)
    room_for_clashes = MAX_CLASHES_IN_ALL - sum(len(x.clashes) for x in foresight.verdicts.values())
    latest = {x.key: x for x in verdicts}.values()
    news = []
    # Those that make room go first. One may be left out only if `is_full` then says so.
    for verdict in sorted(latest, key=lambda x: not (_is_void(x) or _growth(foresight, x) < 0)):
        old, trees = foresight.verdicts.get(verdict.key), [verdict.first, verdict.second]
        known = [side.key in foresight.footprints for side in trees if side.tree]
        if not (known and all(known)) or verdict == old or (old is None and _is_void(verdict)):
            continue
        growth = _growth(foresight, verdict)
        if (old or room > 0) and (room_for_clashes > 0 or (old and growth <= 0)):
            room += _is_void(verdict) - (old is None)
            room_for_clashes -= growth
            news.append(verdict)
    return news


def _growth(foresight: Foresight, verdict: Verdict) -> int:
    old = foresight.verdicts.get(verdict.key)
    return len(verdict.clashes) - (len(old.clashes) if old else 0)


def _is_void(verdict: Verdict) -> bool:
    return not (verdict.clashes or verdict.basis)


def apply(state: State, event: Event) -> None:
    foresight = state.foresight
    match event:
        case FootprintChanged(side=side):
            layers = _patched(foresight.footprints.get(side.key), event.patch)
            foresight.footprints[side.key] = Footprint(
                side, event.standing, layers, event.author, event.device, event.ts, _weight(layers)
            )
        case FootprintDropped(side=side):
            del foresight.footprints[side.key]
            verdicts = foresight.verdicts.items()
            foresight.verdicts = {k: x for k, x in verdicts if side not in (x.first, x.second)}
            foresight.found = {k: x for k, x in foresight.found.items() if k in foresight.verdicts}
        case BranchesCompared():
            for verdict in event.verdicts:
                foresight.verdicts[verdict.key] = verdict
                since = foresight.found.pop(verdict.key, event.ts)
                if any(clash.is_certain for clash in verdict.clashes):
                    foresight.found[verdict.key] = since
                if _is_void(verdict):
                    del foresight.verdicts[verdict.key]
        case _:
            return
    foresight.changed = event.seq
