"""A lookout's findings and the log's verdicts, as the rows that a person or an agent reads."""

from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from knoot.api.conflicts import Conflict, Where
from knoot.core import foresight as published
from knoot.core.footprints import Clash, Side
from knoot.core.sides import handles_by_side
from knoot.core.state import fold
from knoot.daemon.foresight.lookout import Lookout
from knoot.foresight import unfetched
from knoot.foresight.definitions import Lost
from knoot.foresight.judging import Finding
from knoot.git.refs import branch_of, short_name

_KINDS = ("definition", "sequence", "text")  # those that no merge would show come first
_PLACES = ("main line", "unfetched main line", "this machine", "another machine")


class Rows:
    def __init__(self, lookout: Lookout) -> None:
        self._lookout, self._state = lookout, lookout.replica.state

    @cached_property
    def _handles(self) -> dict[Side, list[str]]:
        return handles_by_side(self._state)

    def of(self, side: Side) -> list[Conflict]:
        return _tidy([row for x in self._findings(side) for row in self._rows(x, side)])

    def of_all(self, here: Side) -> list[Conflict]:
        """Each pair once, as `here` sees it if that is one of the two."""
        works, foresight = self._lookout.works, self._state.foresight
        findings = {x.verdict.key: x for side in works for x in self._findings(side)}
        for verdict in foresight.verdicts.values():
            if verdict.first not in works and verdict.second not in works:
                standing = (
                    x for x in verdict.clashes if published.still_stands(foresight, verdict, x)
                )
                findings[verdict.key] = Finding(replace(verdict, clashes=(*standing,)))
        rows: dict[Side, list[Conflict]] = {here: []}
        for finding in findings.values():
            pair = finding.verdict.first, finding.verdict.second
            side = here if here in pair else next(side for side in pair if side.tree)
            rows.setdefault(side, []).extend(self._rows(finding, side))
        order = sorted(rows, key=lambda side: (side != here, side.branch))
        return [row for side in order for row in _tidy(rows[side])]

    def _findings(self, side: Side) -> Iterator[Finding]:
        works, foresight = self._lookout.works, self._state.foresight
        if (work := works.get(side)) is None:
            return
        yield from self._lookout.comparer.findings.of(side, foresight)
        # What only another machine can find. It may not have seen our latest change yet.
        lost = [x for of_layer in work.lost.values() for x in of_layer]
        for verdict in foresight.verdicts.values():
            is_about_us = verdict.subject == "uses" and verdict.second == side
            if is_about_us and self._is_out_of_sight(verdict.first, side):
                standing = (clash for clash in verdict.clashes if _name(clash, lost))
                yield Finding(replace(verdict, clashes=(*standing,)), lost)

    def _is_out_of_sight(self, other: Side, side: Side) -> bool:
        if other.tree:
            return other not in self._lookout.works
        return (side, other) in self._lookout.comparer.behind

    def _rows(self, finding: Finding, side: Side) -> Iterator[Conflict]:
        verdict = finding.verdict
        is_first = verdict.first == side
        other = verdict.second if is_first else verdict.first
        for clash in verdict.clashes:
            is_use = verdict.subject == "uses"
            seen = clash if is_first or is_use else clash.swapped
            own_path, their_path = seen.path, seen.other_path
            if is_use and not is_first:
                own_path, their_path = their_path, own_path
            lost = _name(clash, finding.lost) if is_use else None
            footprint = self._state.foresight.footprints.get(other.key)
            yield Conflict(
                path=seen.path,
                kind=clash.kind,
                branch=other.branch if other.tree else branch_of(unfetched.ref_of(other)),
                session=self._writer(other, their_path),
                lines=seen.lines,
                other_path=seen.other_path,
                other_lines=seen.other_lines,
                certain=clash.is_certain,
                where=self._where(other),
                ref=None if other.tree else short_name(unfetched.ref_of(other)),
                tree=other.tree or None,
                author=footprint.author if footprint and other.tree else None,
                name=lost.name if lost else None,
                removed=lost.is_gone if lost else None,
                used_here=is_first if is_use else None,
                this_branch=side.branch,
                this_session=self._writer(side, own_path),
            )

    def _where(self, other: Side) -> Where:
        if other.tree:
            return "this machine" if other in self._lookout.works else "another machine"
        return "unfetched main line" if unfetched.is_unfetched(other) else "main line"

    def _writer(self, side: Side, path: str) -> str | None:
        """Whoever wrote the file there, unless they have gone and another is at work there."""
        present = self._handles.get(side, [])
        writers = [
            change.by.handle
            for change in self._state.changes.get(fold(path), ())
            if (change.by.place.tree, change.by.place.branch) == (side.tree, side.branch)
        ]
        return next(iter([*(x for x in writers if x in present), *present, *writers]), None)


def _name(clash: Clash, lost: list[Lost]) -> Lost | None:
    return next(
        (x for x in lost if (x.path, x.position) == (clash.other_path, clash.position)), None
    )


def _tidy(rows: list[Conflict]) -> list[Conflict]:
    """In order, and without what the main line's row says already, as of a checkout of it."""
    rows.sort(key=lambda x: (_PLACES.index(x.where), x.branch, _KINDS.index(x.kind), x.path))
    on_main: set[object] = set()
    kept = []
    for row in rows:
        gist = row.branch, row.kind, row.path, row.lines, row.name
        if gist not in on_main or row.where == "another machine":
            kept.append(row)
        if row.ref:
            on_main.add(gist)
    return kept
