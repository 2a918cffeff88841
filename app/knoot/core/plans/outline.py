"""The shape of a Markdown file: its sections, its items, and the lines under each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from knoot.core.plans import phrases
from knoot.core.plans.plan import check_count

_ITEM = re.compile(
    r"[\s>]*+(?:(?:[-*+\u2022]|(?P<number>\d+)[.)])(?:\s+|(?=\[))|(?=\[.?\]\*?\s))"
    r"(?:\[\s?(?P<box>[ xX\u2713\u2714~/-]?)\s?\](?![(\[])(?P<star>\\?\*(?=\s))?)?\s*(?P<text>.*)"
)
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_TASK_HEADING = re.compile(r"(?:\[(?P<box>[ xX])\]\s+)?(?:Task\s+)?(?P<text>[*\[]*T\d{3}\b.*)")
_FENCE = re.compile(r"\s*+(?:[-*+]\s+)?(`{3,}+(?!.*`)|~{3,})")
_QUOTED = re.compile(r"(?:> ?)*")
_COMMENT_OR_CODE = re.compile(r"`[^`]*`|<!--")
_FRONT_MATTER = re.compile(r"---\n[\w-]+:.*?\n---\n", re.DOTALL)


class Line(NamedTuple):
    number: int
    text: str
    is_code: bool = False

    @property
    def indent(self) -> int:
        return len(self.text[: len(self.text) - len(self.text.lstrip())].expandtabs(4))


@dataclass(eq=False)
class Section:
    title: str = ""
    level: int = 0
    above: list["Section"] = field(default_factory=list)
    items: list["Item"] = field(default_factory=list)  # with those of its subsections
    lines: list[Line] = field(default_factory=list)  # its own, that are under no item

    @property
    def is_about_order(self) -> bool:
        """Not one like "Install dependencies", which has tasks."""
        return any(phrases.ORDER_HEADING.search(x.title) and not x.items for x in self.path)

    @property
    def path(self) -> list["Section"]:
        return [*self.above, self]


@dataclass(eq=False)
class Item:
    line: int
    text: str
    indent: int
    section: Section
    box: str | None
    number: str = ""
    is_optional: bool = False
    parent: "Item | None" = None
    details: list[Line] = field(default_factory=list)
    id: str = ""


@dataclass
class Outline:
    items: list[Item] = field(default_factory=list)
    sections: list[Section] = field(default_factory=lambda: [Section()])
    notes: list[str] = field(default_factory=list)

    def add(self, item: Item) -> None:
        self.items.append(item)
        check_count(len(self.items))
        for section in item.section.path:
            section.items.append(item)

    def start(self, title: str, level: int) -> None:
        above = [x for x in self.sections[-1].path if x.level < level]
        self.sections.append(Section(title, level, above))


def read(markdown: str) -> Outline:
    outline = Outline()
    lines = list(_lines(markdown, outline.notes))
    items = [found for x in lines if not x.is_code and (found := _ITEM.match(x.text))]
    has_ids = any(x["box"] is not None and _TASK_HEADING.match(x["text"]) for x in items)
    if not has_ids and any(map(_task_heading, lines)):
        _read_headings(outline, lines)
    else:
        _read_lists(outline, lines, has_boxes=any(x["box"] is not None for x in items))
    return outline


def _read_lists(outline: Outline, lines: list[Line], has_boxes: bool) -> None:
    above: list[Item] = []
    was_code = False
    list_of_names = None  # the indent of a "Depends on:" whose names are on the lines below
    for line in lines:
        section, indent = outline.sections[-1], line.indent
        is_in_fence, was_code = line.is_code and was_code, line.is_code
        if is_in_fence or not line.text.strip():  # its indent says nothing
            (above[-1].details if above else section.lines).append(line)
            continue
        found = None if line.is_code else _ITEM.match(line.text)
        label = None if line.is_code else phrases.labelled(line.text)
        is_name = list_of_names is not None and indent > list_of_names
        if not is_name:
            list_of_names = indent if label and label.is_firm and not label.names else None
        is_detail = is_name or bool(above and label and label.is_firm and indent > above[0].indent)
        if found and not is_detail and _is_task(found, section, has_boxes):
            above = [x for x in above if x.indent < indent - 1]
            item = Item(line.number, found["text"], indent, section, found["box"])
            item.number = found["number"] or ""
            item.is_optional, item.parent = bool(found["star"]), above[-1] if above else None
            outline.add(item)
            above.append(item)
            continue
        # People leave out the indent of a dependency, and it still means the task above.
        if not (label and label.is_firm and label.names and above and indent == above[-1].indent):
            above = [x for x in above if x.indent < indent]
        if above:
            above[-1].details.append(line)
        elif heading := _heading(line):
            outline.start(heading[2], len(heading[1]))
        elif label and label.is_firm and not label.names:
            outline.start("Dependencies", 7)
            list_of_names = None
        else:
            section.lines.append(line)


def _is_task(found: re.Match[str], section: Section, has_boxes: bool) -> bool:
    text = found["text"]
    if has_boxes:
        return found["box"] is not None and bool(re.search(r"\w", text))
    is_about_order = section.is_about_order and phrases.ORDER.search(text)
    return bool(re.search(r"\w", text)) and not is_about_order and not phrases.ASIDE.match(text)


def _read_headings(outline: Outline, lines: list[Line]) -> None:
    """Spec Kit's other layout, where a task is a heading and all that is under it."""
    item, level = None, 0
    for line in lines:
        heading = _heading(line)
        if heading and (found := _task_heading(line)):
            item = Item(line.number, found["text"], 0, outline.sections[-1], found["box"])
            level = len(heading[1])
            outline.add(item)
        elif heading and not (item and len(heading[1]) > level):
            item = None
            outline.start(heading[2], len(heading[1]))
        elif line.is_code or line.text.strip() != "---":
            (item.details if item else outline.sections[-1].lines).append(line)


def _heading(line: Line) -> re.Match[str] | None:
    return None if line.is_code else _HEADING.match(line.text)


def _task_heading(line: Line) -> re.Match[str] | None:
    return _TASK_HEADING.match(heading[2]) if (heading := _heading(line)) else None


def _lines(markdown: str, notes: list[str]) -> Iterator[Line]:
    """Without front matter, comments, or the marks of a quotation."""
    texts = markdown.split("\n")
    start = found[0].count("\n") if (found := _FRONT_MATTER.match(markdown)) else 0
    last_close = max((at for at, text in enumerate(texts) if "-->" in text), default=-1)
    fence, opener, is_quoted, in_comment = "", Line(0, ""), False, False
    for at, raw in enumerate(texts[start:], start):
        text = _QUOTED.sub("", raw, count=1) if raw[:1] == ">" else raw
        if fence:
            line = Line(at + 1, text if is_quoted else raw, is_code=True)
            item = _ITEM.match(line.text)
            # The next task ends a fence that the last one left open.
            if not (item and item["box"] is not None and line.indent < opener.indent - 1):
                is_close = text.strip().startswith(fence) and not text.strip().strip(fence[0])
                fence = "" if is_close else fence
                yield line
                continue
            fence = ""
        if not in_comment and (found := _FENCE.match(text)):
            fence, opener, is_quoted = found[1], Line(at + 1, text, is_code=True), text != raw
            yield opener
        elif in_comment or ("<!--" in text and at <= last_close):
            text, in_comment = _without_comments(text, in_comment)
            yield from [Line(at + 1, text)] if text.strip() else []
        else:
            yield Line(at + 1, text)
    if fence:
        notes.append(f"The code at line {opener.number} is never closed, so no task follows it.")


def _without_comments(text: str, in_comment: bool) -> tuple[str, bool]:
    kept: list[str] = []
    at = 0
    while True:
        if in_comment:
            if (end := text.find("-->", at)) < 0:
                return "".join(kept), True
            at = end + 3
        if not (found := _COMMENT_OR_CODE.search(text, at)):
            return "".join([*kept, text[at:]]), False
        in_comment = found[0] == "<!--"
        kept.append(text[at : found.start() if in_comment else found.end()])
        at = found.end()
