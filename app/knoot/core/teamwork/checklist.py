"""Reading tasks from a Markdown checklist, as people write one."""

import re
from collections import ChainMap, Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from knoot.core.state import nfc
from knoot.core.teamwork.commands import Draft
from knoot.core.text import clean, one_line

_HIDDEN = re.compile(r"<!--.*?-->|^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.DOTALL | re.MULTILINE)
_ITEM = re.compile(
    r"(?P<indent>[ >]*)(?:(?:[-*+\u2022]|(?P<number>\d+)[.)])(?:\s+|(?=\[))|(?=\[.?\]\s))"
    r"(?:\[\s?(?P<box>[ xX\u2713\u2714~/-]?)\s?\](?![(\[]))?\s*(?P<text>.*)"
)
_ID = r"\w[\w.-]{0,63}"
_DASH = r"[-\u2013\u2014]"
_STATED_ID = re.compile(rf"[(\[{{]\s*(?:id\s*[:=]\s*|#(?=[^\W\d]))`?({_ID})`?\s*[)\]}},;]", re.I)
_NUMBER = re.compile(
    rf"\**(?:(?:task|step)\s+(\d[\d.]*?)\**(?:[.:]|\s{_DASH})|(\d+)[.):]|(\d+(?:\.\d+)+)[.:]?|#(\d+):?)\**\s+",
    re.I,
)
_LABEL = re.compile(
    rf"(?:\*\*|`)({_ID})(?::\*\*|(?:\*\*|`)(?::|\s{_DASH}))\s+|\[({_ID})\]:?\s+|#?({_ID}):\s+"
    rf"|([A-Za-z]{{1,6}}-?\d+|[A-Z])(?:[.)]|\s{_DASH})\s+"
)
_BARE_LABEL = re.compile(r"\**([A-Za-z]{1,6}-?\d+)\**\s+")  # an id only if another refers to it
_WAITS = r"(?:depends?\s+on|depends|deps?|blocked\s+by|after|requires|needs)"
_END = r"(?=\s*(?:[;()\[\]]|,?\s*(?:skills?|assign(?:ee)?|owner|id)\s*:|,?\s*@|\.\s|\.?$))"
# The first kind has to name tasks. The second may be prose, as in "clean up after the release".
_STATED_AFTER = re.compile(
    rf"(?:(?<=[(\[;])\s*(?:(?!needs|requires){_WAITS}\b:?|{_WAITS}:)|\bafter:"
    rf"|\b(?:depends\s+on|blocked\s+by):?)\s*(.+?){_END}",
    re.I,
)
_PROSE_AFTER = re.compile(rf"\b{_WAITS}:?\s+(.+?){_END}", re.I)
_RANGE = re.compile(rf"([A-Za-z-]*)(\d{{1,3}})\s*(?:{_DASH}|\.\.|to)\s*\1?(\d{{1,3}})")
_SKILLS = re.compile(rf"\bskills?\s*:\s*(.+?)(?=,?\s*{_WAITS}\b|{_END})", re.I)
# A tag in the middle of a sentence, as in "support @media queries", assigns nothing.
_ASSIGNEE = re.compile(
    r"(?:\b(?:assign(?:ee)?|owner)\s*:\s*@?|(?<![\w`/])@)(\w[\w.@+-]*\w|\w)(?=\s*(?:[(),;:\]]|\.?$))",
    re.I,
)


@dataclass
class _Item:
    indent: int
    number: str
    box: str | None
    text: str
    id: str = ""
    children: list["_Item"] = field(default_factory=list)


def parse(markdown: str) -> list[Draft]:
    """An item waits for those nested under it. With no checkbox at all, every list item counts."""
    # Composed, or an accent would split the word that an id is made of.
    items = _items(nfc(clean(markdown)))
    _name(items)
    names = {key.casefold(): item.id for item in items for key in (_title(item.text), item.id)}
    names |= {item.id.casefold(): item.id for item in items}
    # Each section may count from 1 again, so a number means the nearest such item above.
    numbers = {item.number: item.id for item in reversed(items) if item.number}
    drafts = []
    for item in items:
        drafts.append(_draft(item, ChainMap(names, numbers)))
        numbers |= {item.number: item.id} if item.number else {}
    return drafts


def _items(markdown: str) -> list[_Item]:
    lines = _HIDDEN.sub("", markdown).expandtabs(4).splitlines()
    matches = [_ITEM.match(line[:2_000]) for line in lines]
    has_boxes = any(found and found["box"] is not None for found in matches)
    items: list[_Item] = []
    above: list[_Item] = []
    for line, found in zip(lines, matches, strict=True):
        indent = len(line) - len(line.lstrip(" >"))
        is_item = found and (found["box"] is not None or not has_boxes)
        if found and is_item and re.search(r"\w", found["text"]):
            item = _Item(indent, found["number"] or "", found["box"], found["text"].strip())
            above = [x for x in above if x.indent < indent - 1]
            for parent in above[-1:]:
                parent.children.append(item)
            items.append(item)
            above.append(item)
        elif above and indent > above[-1].indent and line.strip():  # it goes on, or is a detail
            above[-1].text += f"; {found['text']}" if found else f" {line.strip()}"
        elif line.strip():
            above = []
    return items


def _name(items: list[_Item]) -> None:
    """A label that several items share, such as `fix:`, is not an id unless it has a number."""
    for item in items:
        if found := _NUMBER.match(item.text):
            item.number, item.text = next(filter(None, found.groups())), item.text[found.end() :]
    stated = (found[1] for item in items for found in _PROSE_AFTER.finditer(item.text))
    referred = {name for text in stated for name in _references(text, {})}
    leading = [_label_of(item.text, referred) for item in items]
    labels = [next(filter(None, found.groups())) if found else "" for found in leading]
    uses = Counter(labels)
    for item, found, label in zip(items, leading, labels, strict=True):
        if given := _STATED_ID.search(item.text):
            item.id = given[1]
            item.text = item.text.replace(given[0], "(" * (given[0][-1] in ",;"))
        elif found and (uses[label] == 1 or len(label) == 1 or re.search(r"\d", label)):
            item.id, item.text = label, item.text[found.end() :]
    taken = {item.id for item in items}
    for item in (item for item in items if not item.id):
        slug = "-".join(re.findall(r"\w+", _title(item.text).casefold())[:6])[:48] or "task"
        numbered = (f"{slug}-{number}" for number in range(2, len(items) + 2))
        item.id = next(x for x in (slug, *numbered) if x not in taken)
        taken.add(item.id)


def _label_of(text: str, referred: set[str]) -> re.Match[str] | None:
    bare = _BARE_LABEL.match(text)
    return _LABEL.match(text) or (bare if bare and bare[1] in referred else None)


def _draft(item: _Item, names: Mapping[str, str]) -> Draft:
    text, after = item.text, [child.id for child in item.children]
    for found in _STATED_AFTER.finditer(text):
        after += _references(found[1], names)
    prose = _PROSE_AFTER.search(_STATED_AFTER.sub("", text))
    if prose and set(named := _references(prose[1], names)) <= set(names.values()) - {item.id}:
        after, text = after + named, text.replace(prose[0], "")
    skills, assignee = _SKILLS.search(text), _ASSIGNEE.search(text)
    draft = Draft(_title(text)[:500], item.id, after, assignee=assignee[1] if assignee else "")
    draft.skills = re.findall(r"[^,\s]+", skills[1]) if skills else []
    if item.box and item.box in "xX\u2713\u2714":
        draft.status = "done"
    elif item.box == "-" or text.startswith("~~"):
        draft.status = "cancelled"
    return draft


def _references(text: str, names: Mapping[str, str]) -> list[str]:
    def tidy(name: str) -> str:
        return re.sub(r"^(?:tasks?|steps?)\s+|^#", "", name.strip(" .*`'\""), flags=re.I)

    def spelled_out(name: str) -> list[str]:
        if name.casefold() in names or not (span := _RANGE.fullmatch(name)):
            return [name]
        return [f"{span[1]}{number}" for number in range(int(span[2]), int(span[3]) + 1)] or [name]

    is_one = tidy(text).casefold() in names
    parts = [text] if is_one else re.split(r"\s*[,&+]\s*(?:and\s+)?|\s+and\s+", text)
    found = [names.get(x.casefold(), x) for part in parts for x in spelled_out(tidy(part))]
    return [name for name in found if name.casefold() not in ("", "none", "nothing", "-")]


def _title(text: str) -> str:
    for pattern in (_STATED_AFTER, _SKILLS, _ASSIGNEE):
        text = pattern.sub("", text)
    text = re.sub(r"(?<!\w)[(\[][\s,;]*[)\]]|\*\*|~~", "", text)
    text = re.sub(r"\s[-\u2013\u2014]\s\s+", " ", text)  # a dash that led to what has gone
    return one_line(text).replace(" . ", ". ").removesuffix(" .").strip(" ,;:-\u2013\u2014")
