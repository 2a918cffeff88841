"""Branches against branches: which pairs clash, and which branch is ready to merge. No I/O."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

from knoot.core import foresight, sides
from knoot.core.footprints import Clash, Footprint, Foresight, Side, Spans, Standing
from knoot.core.grouping import grouped
from knoot.core.state import State
from knoot.core.text import count, listing

MAX_IN_MATRIX = 12
MAX_LISTED = 200
MAX_PAIRS = 8
MAX_FINDINGS = 24  # shared evenly among those pairs
MAX_HANDLES = 3
MAX_SPANS = 3
SHORT_TREE = 6  # characters of a working tree's id that are shown

MAIN_LINE = Side("", "")  # whatever each clone calls it
Pair = tuple[Side, Side]  # in order, so the main line is first


class Label(NamedTuple):
    text: str
    tone: str


CLEAN, NOT_KNOWN = Label("Clean", "good"), Label("Not known", "plain")
CLASH, MAY_CLASH = Label("Conflict", "bad"), Label("May conflict", "warn")
READY = Label("Ready to merge", "good")


@dataclass(frozen=True)
class Snapshot:
    """Unlike the state, it holds still while a thread reads it."""

    foresight: Foresight
    handles: dict[Side, list[str]]


class Finding(NamedTuple):
    side: Side  # the one that has `clash.path`
    other: Side
    clash: Clash

    @property
    def id(self) -> str:
        return f"{zlib.crc32(repr(self).encode()):x}"


@dataclass(frozen=True)
class Branch:
    side: Side
    whose: str  # empty, unless another has its name
    sessions: str
    readiness: Label


@dataclass(frozen=True)
class Clashing:
    pair: Pair
    outcome: Label
    findings: list[Finding]
    left_out: int


@dataclass(frozen=True)
class Comparison:
    branches: dict[Side, Branch]
    ready: int
    matrix: dict[Side, list[Label | None]]  # against the main line, then each row; None for itself
    listed: list[Side]  # those that are not in the matrix, the ready ones first
    clashing: list[Clashing]
    pairs_left_out: int
    files: Counter[str]  # how many pairs clash in each
    is_full: bool


def snapshot(state: State) -> Snapshot:
    trees = {key: x for key, x in state.foresight.footprints.items() if x.side.tree}
    copy = Foresight(trees, {**state.foresight.verdicts})
    return Snapshot(copy, sides.handles_by_side(state))


def compare(seen: Snapshot) -> Comparison:
    """Its cost grows with the branches and the clashes, and not with the pairs."""
    footprints = {x.side: x for x in seen.foresight.footprints.values()}
    is_full = foresight.is_full(seen.foresight)
    unknown = {side for side, x in footprints.items() if is_full or x.standing.is_partial}
    findings = _findings(seen.foresight)
    outcomes = {pair: _outcome(found) for pair, found in findings.items()}
    branches = _branches(seen, outcomes, unknown)
    ready = {side for side, x in branches.items() if x.readiness == READY}

    # What is certain and recent is chosen. It is shown by name, so that rows keep their places.
    latest = sorted(footprints, key=lambda side: footprints[side].at, reverse=True)
    age = {side: n for n, side in enumerate(latest)} | {MAIN_LINE: len(latest)}
    pairs = sorted(findings, key=lambda x: (outcomes[x] != CLASH, min(age[x[0]], age[x[1]])))
    foremost = [x for x in dict.fromkeys(chain(*pairs, latest)) if x != MAIN_LINE]
    rows = sorted(foremost[:MAX_IN_MATRIX], key=_name)
    rest = sorted(foremost[MAX_IN_MATRIX:], key=lambda side: (side not in ready, _name(side)))
    shown = sorted(pairs[:MAX_PAIRS], key=lambda pair: sorted(map(_name, pair)))

    return Comparison(
        branches=branches,
        ready=len(ready),
        matrix={x: [_cell(x, y, outcomes, unknown) for y in (MAIN_LINE, *rows)] for x in rows},
        listed=rest[:MAX_LISTED],
        clashing=[_clashing(x, findings[x], MAX_FINDINGS // len(shown)) for x in shown],
        pairs_left_out=len(pairs) - len(shown),
        files=Counter(path for found in findings.values() for path in _paths(found)),
        is_full=is_full,
    )


def lines(spans: Spans) -> str:
    if not spans:
        return "the whole file"
    ranges = [f"{first}\N{EN DASH}{last}" if last > first else str(first) for first, last in spans]
    noun = "line" if ranges == [str(spans[0][0])] else "lines"
    return f"{noun} {listing(ranges, MAX_SPANS)}"


def _findings(known: Foresight) -> dict[Pair, list[Finding]]:
    found: dict[Pair, list[Finding]] = {}
    for verdict, standing in groupby(foresight.standing_clashes(known), itemgetter(0)):
        first, second = (x if x.tree else MAIN_LINE for x in (verdict.first, verdict.second))
        clashes = [clash for _, clash in standing]
        if verdict.subject == "changes" and second < first:
            first, second, clashes = second, first, [clash.swapped for clash in clashes]
        of_pair = found.setdefault(_pair(first, second), [])
        of_pair += [Finding(first, second, clash) for clash in clashes]
    return found


def _paths(findings: Iterable[Finding]) -> list[str]:
    return sorted({x.clash.path for x in findings})


def _outcome(findings: Iterable[Finding]) -> Label:
    return CLASH if any(x.clash.is_certain for x in findings) else MAY_CLASH


def _clashing(pair: Pair, findings: list[Finding], most: int) -> Clashing:
    # `main` and `origin/main` are judged apart, and may each have the same clash.
    distinct = sorted(dict.fromkeys(findings), key=lambda x: not x.clash.is_certain)
    return Clashing(pair, _outcome(findings), distinct[:most], len(distinct[most:]))


def _cell(
    row: Side, column: Side, outcomes: Mapping[Pair, Label], unknown: Collection[Side]
) -> Label | None:
    if row == column:
        return None
    is_known = row not in unknown and column not in unknown
    return outcomes.get(_pair(row, column), CLEAN if is_known else NOT_KNOWN)


def _branches(
    seen: Snapshot, outcomes: Mapping[Pair, Label], unknown: Collection[Side]
) -> dict[Side, Branch]:
    footprints = seen.foresight.footprints.values()
    namesakes = grouped((x.side.branch, x) for x in footprints)
    rivals = grouped((side, x) for pair, x in outcomes.items() if pair[0].tree for side in pair)
    return {
        x.side: Branch(
            side=x.side,
            whose=_whose(x, namesakes[x.side.branch]),
            sessions=listing(seen.handles.get(x.side, []), MAX_HANDLES),
            readiness=_readiness(
                x.standing,
                outcomes.get((MAIN_LINE, x.side)),
                rivals.get(x.side, []),
                is_known=x.side not in unknown,
            ),
        )
        for x in footprints
    }


def _whose(footprint: Footprint, namesakes: list[Footprint]) -> str:
    if len(namesakes) == 1:
        return ""
    if any(x.author == footprint.author for x in namesakes if x is not footprint):
        return f"{footprint.author}, tree {footprint.side.tree[:SHORT_TREE]}"
    return footprint.author


def _readiness(
    standing: Standing, with_main: Label | None, with_others: list[Label], *, is_known: bool
) -> Label:
    if with_main:
        verb = "Conflicts" if with_main == CLASH else "May conflict"
        return Label(f"{verb} with the main line", with_main.tone)
    if with_others:
        certain = with_others.count(CLASH)
        verb = "conflicts" if certain else "may conflict"
        trouble = f"{verb} with {count(certain or len(with_others), 'other')}"
        if standing.is_dirty:
            trouble = f"uncommitted work; {trouble}"
        elif is_known:
            trouble = f"merges into the main line now, but {trouble}"
        return Label(trouble.capitalize(), "warn")
    if standing.is_dirty:
        return Label("Uncommitted work", "plain")
    if not standing.commits:
        return Label("Nothing to merge", "plain")
    return READY if is_known else Label("Not fully compared", "plain")


def _pair(one: Side, other: Side) -> Pair:
    return (one, other) if one < other else (other, one)


def _name(side: Side) -> tuple[str, str]:
    return side.branch, side.tree
