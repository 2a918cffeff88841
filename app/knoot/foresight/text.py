"""Where git's merge would stop, told from two layers alone. No I/O."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from knoot.core.footprints import MAX_SPANS, Clash, FileChange, Hunk, Layer, Spans
from knoot.core.names import folders_above


def clashes(mine: Layer, theirs: Layer, *, can_match: bool = True) -> list[Clash]:
    """Without `can_match`, their digests have a key that ours lack, and tell us nothing."""
    found = [
        _in_one_file(path, mine[path], theirs[path], can_match)
        for path in sorted(mine.keys() & theirs.keys())
        if not (mine[path].is_folder or theirs[path].is_folder)
    ]
    arrivals, their_arrivals = _arrivals(mine), _arrivals(theirs)
    for path in sorted(arrivals.keys() & their_arrivals.keys()):
        source, their_source = arrivals[path], their_arrivals[path]
        if source != their_source and mine[source].digest != theirs[their_source].digest:
            found.append(Clash("text", path, path, is_certain=can_match))
    found += _over_folders(arrivals, their_arrivals, theirs)
    found += (clash.swapped for clash in _over_folders(their_arrivals, arrivals, mine))
    return [*{clash.path: clash for clash in reversed(found) if clash}.values()][::-1]


def forwarded(layer: Layer, between: Layer) -> Layer:
    """The layer as a change to a later base, without what that base has already."""
    carried: Layer = {}
    for path, change in layer.items():
        step = between.get(path)
        if step is None or change.is_folder:
            carried[path] = change
        elif step.digest and (step.digest, step.moved_to) != (change.digest, change.moved_to):
            moved = _after(change, step)
            if moved.hunks or not change.hunks or moved.moved_to:
                carried[step.moved_to or path] = moved
    return carried


def spans(ranges: Iterable[tuple[int, int]]) -> Spans:
    """From slices to lines as people count them. A deletion is at the line that follows it."""
    return tuple(dict.fromkeys((start + 1, max(end, start + 1)) for start, end in ranges))[
        :MAX_SPANS
    ]


def _in_one_file(path: str, one: FileChange, other: FileChange, can_match: bool) -> Clash | None:
    clash = Clash("text", one.moved_to or path, other.moved_to or path)
    if not (one.digest and other.digest):  # one has removed it
        edited = replace(clash, lines=_new_lines(one.hunks), other_lines=_new_lines(other.hunks))
        return edited if one.digest or other.digest else None
    if one.moved_to and other.moved_to and one.moved_to != other.moved_to:
        return clash
    ways = {one.merging, other.merging}
    if one.digest == other.digest or "always" in ways or not (_edits(one) and _edits(other)):
        return None
    if "whole" in ways and bool(one.blob) == bool(other.blob):
        return replace(clash, is_certain=can_match)
    if ways != {"by_line"} or one.blob != other.blob:
        return replace(clash, is_certain=False)
    if not (met := [*_meetings(one.hunks, other.hunks)]):
        return None
    ours, theirs = map(_new_lines, zip(*met, strict=True))
    is_certain = can_match or any(_shape(x) != _shape(y) for x, y in met)
    return Clash("text", clash.path, clash.other_path, ours, theirs, is_certain)


def _edits(change: FileChange) -> bool:
    """Whether its content changes, and not only its name or its mode."""
    return bool(change.hunks) or change.merging != "by_line"


def _meetings(ours: Sequence[Hunk], theirs: Sequence[Hunk]) -> Iterator[tuple[Hunk, Hunk]]:
    """Git stops at hunks that overlap or merely touch, unless they are the same."""
    first = 0
    for hunk in ours:
        while first < len(theirs) and theirs[first].end < hunk.start:
            first += 1
        for other in map(theirs.__getitem__, range(first, len(theirs))):
            if other.start > hunk.end:
                break
            if (_shape(hunk), hunk.digest) != (_shape(other), other.digest):
                yield hunk, other


def _shape(hunk: Hunk) -> tuple[int, int, int]:
    return hunk.start, hunk.end, hunk.new_end - hunk.new_start


def _new_lines(hunks: Iterable[Hunk]) -> Spans:
    return spans((hunk.new_start, hunk.new_end) for hunk in hunks)


def _arrivals(layer: Layer) -> dict[str, str]:
    """The paths that were not there before, each with its key in the layer."""
    return {
        change.moved_to or path: path
        for path, change in layer.items()
        if change.moved_to or not (change.blob or change.is_folder)
    }


def _over_folders(
    arrivals: dict[str, str], their_arrivals: dict[str, str], theirs: Layer
) -> Iterator[Clash]:
    """A new file in a folder that they have moved, or where they have put a file."""
    for path in arrivals:
        folder = posixpath.dirname(path)
        if folder in theirs and theirs[folder].is_folder:
            yield Clash("text", path, path)
        for folder in folders_above(path):
            kept = theirs.get(folder)
            if folder in their_arrivals or (kept and kept.digest and not kept.moved_to):
                yield Clash("text", path, folder)


def _after(change: FileChange, step: FileChange) -> FileChange:
    """`step` has `blob` set to what it leads to."""
    moved_to = None if change.moved_to == step.moved_to else change.moved_to
    if not change.blob or step.merging != "by_line":
        return replace(change, moved_to=moved_to)
    done = {(_shape(hunk), hunk.digest) for hunk in step.hunks}
    hunks = tuple(
        replace(hunk, start=_line(hunk.start, step.hunks)[0], end=_line(hunk.end, step.hunks)[1])
        for hunk in change.hunks
        if (_shape(hunk), hunk.digest) not in done
    )
    return replace(change, blob=step.blob, moved_to=moved_to, hunks=hunks)


def _line(line: int, steps: Sequence[Hunk]) -> tuple[int, int]:
    """The earliest and the latest place that the start of a line can have come to."""
    shift = 0
    for step in steps:
        if line < step.start:
            break
        if step.start < line < step.end or step.start == line == step.end:
            return step.new_start, step.new_end
        shift = step.new_end - step.end if line >= step.end else shift
    return line + shift, line + shift
