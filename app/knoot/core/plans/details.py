"""The lines under an item: its body, and the dependencies that are taken out of that."""

import re
from dataclasses import dataclass, field

from knoot.core.plans import phrases
from knoot.core.plans.outline import Line
from knoot.core.plans.phrases import DASH, Label
from knoot.core.plans.references import Meaning, Names

_REMARK = re.compile(rf"\([^()]*\)|(\.[*_]* | {DASH}+ (?![A-Z]{{0,6}}\d)| [|\u00b7] )")
# In the middle of a line, it takes brackets or a colon to set a dependency apart from prose.
_SET_APART = re.compile(
    r"`[^`]*`|\((?:depends on|blocked by):? ([^()]+)\)"
    r"|(?<![^\W_])(?:depends on|blocked by|dependencies)[*_]*:[*_]* (.+?)(?=\. |[|;()]|$)",
    re.I,
)
_ASSIGNEE = re.compile(r"[*_]*(?:assignee|assigned to|owner)[*_]*:[*_]* @(\w[\w.@+-]*)", re.I)


@dataclass
class Details:
    body: str = ""
    after: Meaning = field(default_factory=Meaning)
    before: list[str] = field(default_factory=list)
    assignee: str = ""
    doubts: list[Line] = field(default_factory=list)  # left in the body, yet may be dependencies


def read(lines: list[Line], names: Names) -> Details:
    details, kept, at = Details(), [], 0
    margin = min((x.indent for x in lines if x.text.strip() and not x.is_code), default=0)
    while at < len(lines):
        line, at = lines[at], at + 1
        if line.is_code:
            kept.append(line)
            continue
        if label := phrases.labelled(line.text):
            below = _names_below(lines, at, label)
            # Further in, it may be a field of something that the task describes.
            is_own = line.indent <= margin + 1
            said = [x for x in (label.names, *(phrases.without_bullet(x.text) for x in below)) if x]
            known = len(details.after.tasks)
            if (remarks := _take(details, label, said, names, is_own)) is not None:
                kept += [line._replace(text=f"{' ' * line.indent}- {x}") for x in remarks]
                at += len(below)
                continue
            details.doubts += [line] * (label.is_dependence and known == len(details.after.tasks))
        elif found := _ASSIGNEE.fullmatch(phrases.without_bullet(line.text)):
            details.assignee = found[1].rstrip("._")
            continue
        else:
            for found in _SET_APART.finditer(line.text):
                if (meaning := names.read(found[1] or found[2] or "")).names_some:
                    details.after.add(meaning)
        kept.append(line)
    details.body = _dedented(kept)
    return details


def _names_below(lines: list[Line], start: int, label: Label) -> list[Line]:
    """A list of names under the label, or the rest of a line that was wrapped."""
    end, indent = start, lines[start - 1].indent
    goes_on = not label.names or label.names.endswith((",", " and"))
    while goes_on and end < len(lines) and not lines[end].is_code and lines[end].text.strip():
        is_bullet_under_text = _has_bullet(lines[end]) and not _has_bullet(lines[start - 1])
        if lines[end].indent < indent + (not is_bullet_under_text):
            break
        end += 1
    return lines[start:end]


def _has_bullet(line: Line) -> bool:
    return line.text.lstrip()[:2] in ("- ", "* ", "+ ")


def _take(
    details: Details, label: Label, said: list[str], names: Names, is_own: bool
) -> list[str] | None:
    """None if the line stays in the body. Otherwise, the remarks that came after the names."""
    meaning, remarks = Meaning(), []
    for text in said:
        is_firm = label.is_firm and is_own
        part = names.read(text, is_firm=is_firm)
        cut = next((x for x in _REMARK.finditer(text) if x[1]), None)
        if cut and not (part.is_clear and part.is_exact):
            part = names.read(text[: cut.start()], is_firm=is_firm)
            remarks.append(text[cut.end() :])
        meaning.add(part)
    if not _is_meant(label, meaning, is_own):
        return None
    if label.is_reversed:
        details.before += meaning.tasks
    else:
        details.after.add(meaning)
    # "Needs the key from T003" is a dependency, and says more than that.
    return remarks if meaning.is_exact or label.has_colon else None


def _is_meant(label: Label, meaning: Meaning, is_own: bool) -> bool:
    if label.is_reversed:
        return meaning.is_clear and not meaning.phases
    if meaning.is_clear or not is_own:
        return meaning.is_clear
    are_words = all(" " not in name for name in meaning.unknown)  # each may be an id on the board
    if label.has_colon or label.is_dependence:
        return label.is_firm or are_words or (label.has_colon and meaning.names_some)
    return False


def _dedented(lines: list[Line]) -> str:
    written = [x for x in lines if x.text.strip()]
    # A line of code that is further out than its fence does not move the margin.
    margin = min((x.indent for x in written if not x.is_code or x is written[0]), default=0)
    texts: list[str] = []
    for line in lines:
        at = column = 0
        while column < margin and line.text[at : at + 1].isspace():
            column += 4 - column % 4 if line.text[at] == "\t" else 1
            at += 1
        text = " " * max(0, column - margin) + line.text[at:]
        if line.is_code or text.strip() or texts[-1:] != [""]:
            texts.append(text if line.is_code else text.rstrip())
    return "\n".join(texts).strip("\n")
