"""What a plan says about order away from its tasks, as in Spec Kit's "Dependencies" section."""

import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import msgspec

from knoot.core.plans import phrases
from knoot.core.plans.outline import Line, Section
from knoot.core.plans.phrases import ARROW, DASH
from knoot.core.plans.references import Meaning, Names

_CLAUSE = re.compile(rf"; |\. | {DASH}+ (?![A-Z]{{0,6}}\d)")
_BRACKETS = re.compile(r"\([^()]*\)")
_DOUBT = re.compile(
    r"\b(?:no|not|never|none|may|might|could|if|or|unless|except|without|independent\w*)\b|n't",
    re.I,
)
_NO_ORDER = re.compile(
    r"\bno (?:\S+ )?(?:dependenc|prereq)|\bnone\b|\bparallel|\bindependent", re.I
)
_SUBJECT = re.compile(rf"([^:]*?) ?(?::|{ARROW}(?= ?(?:after|depends|needs|requires)\b)) ?", re.I)
_FILLER = re.compile(
    r"(?:\W|\b(?:all|both|each|can|must|only|be|start|starts|begin|runs?)\b)*+", re.I
)


@dataclass
class Order:
    # Each pair has those that wait, and what they wait for.
    pairs: list[tuple[Meaning, Meaning]] = field(default_factory=list)
    unread: list[Line] = field(default_factory=list)


class _Wave(msgspec.Struct):
    tasks: list[str | int]


class _Waves(msgspec.Struct):
    waves: list[_Wave]


def read(sections: list[Section], names: Names) -> Order:
    order = Order()
    for section in sections:
        if not section.is_about_order:
            _read_labels(order, section, names)
            continue
        for is_code, group in groupby(section.lines, lambda line: line.is_code):
            lines = list(group)
            if is_code and (waves := _waves(lines, names)):
                order.pairs += [(later, earlier) for earlier, later in pairwise(waves)]
            else:
                is_optional = "parallel" in section.title.casefold()
                unread = [x for x in lines if not _read_line(order, x, names)]
                order.unread += [x for x in unread if not is_optional or _is_order(x.text)]
    return order


def _is_order(text: str) -> bool:
    return bool(phrases.ORDER.search(text))


def _read_labels(order: Order, section: Section, names: Names) -> None:
    """`Depends on: Phase 1` under a heading is about all the tasks there."""
    for line in (x for x in section.lines if not x.is_code):
        if (label := phrases.labelled(line.text)) and label.is_firm:
            meaning = names.read(label.names, is_firm=True)
            is_read = section.items and not meaning.unknown
            if not (is_read and _add(order, Meaning(phases=[section]), meaning, names)):
                order.unread.append(line)
        elif _is_order(line.text):  # in running text it is only pointed out
            found = Order()
            _read_line(found, line, names)
            stated = [
                pair for pair in found.pairs if all(x.tasks and names.places_of(x) for x in pair)
            ]
            order.unread += [line] * bool(stated)


def _waves(lines: list[Line], names: Names) -> list[Meaning]:
    """Kiro's graph, in which each wave of tasks waits for the one before."""
    try:
        graph = msgspec.json.decode("\n".join(x.text for x in lines[1:-1]), type=_Waves)
    except (msgspec.DecodeError, RecursionError):
        return []
    waves = [names.read(", ".join(map(str, wave.tasks))) for wave in graph.waves if wave.tasks]
    return [Meaning(wave.tasks + wave.unknown) for wave in waves]


def _read_line(order: Order, line: Line, names: Names) -> bool:
    """Returns whether all that it says about order was understood."""
    text = phrases.without_bullet(line.text).replace("**", "")
    if not re.search(r"\w", text) or text.startswith(("```", "~~~")) or text.endswith(":"):
        return True
    asides = [x for x in _BRACKETS.findall(text) if _DOUBT.search(x)]
    text = _BRACKETS.sub(lambda found: "" if _DOUBT.search(found[0]) else found[0], text)
    subject = Meaning()
    if (lead := _SUBJECT.match(text)) and not _is_order(lead[1]):
        subject, text = names.read(lead[1], is_firm=True), text[lead.end() :]
    is_understood, says_something = not any(map(_is_order, asides)), False
    for clause in _CLAUSE.split(text):
        if _is_order(clause):
            is_read = not _DOUBT.search(clause) and _read_clause(order, clause, subject, names)
            is_understood &= is_read
        says_something |= _is_order(clause) or bool(_NO_ORDER.search(clause))
    return is_understood and says_something


def _read_clause(order: Order, clause: str, subject: Meaning, names: Names) -> bool:
    verbs = list(phrases.ORDER.finditer(clause))
    edges = [0, *(at for verb in verbs for at in verb.span()), len(clause)]
    sides = [clause[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    is_understood, left = True, sides[0]
    for at, verb in enumerate(verbs):
        right = following = sides[at + 1]
        # "T2 needs T1, T3 needs T2" is two statements, and "T1 before T2 before T3" a chain.
        is_between = at + 1 < len(verbs) and not verb["arrow"]
        if is_between and (found := re.fullmatch(r"(.*)(?:,| and )(.*)", right)):
            right, following = found[1], found[2]
        if not _FILLER.fullmatch(left):
            subject = names.read(left, is_firm=True)
        other = names.read(right, is_firm=True)
        waiting, awaited = (subject, other) if verb["waits"] else (other, subject)
        # With other words around it, an arrow may point either way.
        is_plain = not verb["arrow"] or all(map(_is_bare, (left, right)))
        is_clear = is_plain and subject.names_some and other.names_some
        is_read = is_clear and _add(order, waiting, awaited, names)
        is_understood &= is_read and not subject.unknown and not other.unknown
        left = following
    return is_understood


def _is_bare(side: str) -> bool:
    return not re.search(
        r"\b(?:must|needs?|complete\w*|done|first)\b", side.partition("(")[0], re.I
    )


def _add(order: Order, waiting: Meaning, awaited: Meaning, names: Names) -> bool:
    """Prose can be misread. So only plain ids make a task wait for itself, or for a later one."""
    is_plain = all(x.is_exact and not x.phases and not x.unknown for x in (waiting, awaited))
    first = min(names.places_of(waiting), default=len(names.places))
    if not is_plain and any(place >= first for place in names.places_of(awaited)):
        return False
    order.pairs.append((waiting, awaited))
    return True
