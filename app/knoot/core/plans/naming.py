"""Giving each item of a list its id, and telling whose list it is."""

import re
from collections import Counter

from knoot.core.plans import phrases, titles
from knoot.core.plans.outline import Item, Outline
from knoot.core.plans.phrases import DASH
from knoot.core.plans.references import Names
from knoot.core.teamwork.planning import ID_PATTERN as _ID

CHECKLIST, KIRO, SPEC_KIT = "a checklist", "Kiro's tasks", "Spec Kit's tasks"

_STATED_ID = re.compile(rf"[(\[{{] ?(?:id ?[:=] ?|#(?=[^\W\d]))`?({_ID})`? ?[)\]}},;]", re.I)
_NUMBER = re.compile(
    rf"(?P<open>[*~]*)(?:(?:task|step) (\d[\d.]*?)\**(?:[.:]| {DASH})|(\d+)\\?[.):]"
    rf"|(\d+(?:\.\d+)+[a-z]?)[.:]?|#(\d+):?)(?P<close>\**) (?:{DASH} )?",
    re.I,
)
_LABEL = re.compile(
    rf"(?:\*\*|`)({_ID})(?::\*\*|(?:\*\*|`)(?::| {DASH})) |\[({_ID})\]:? |#?({_ID}): "
    rf"|([A-Za-z]{{1,6}}-?\d+|[A-Z])(?:[.)]| {DASH}) "
)
_BARE_LABEL = re.compile(r"\**([A-Za-z]{1,6}-?\d+)\** ")  # an id only if another refers to it
_MARKER = r"[*`]*\[(?:P\??|US ?\d[^\]]{0,30})\][*`]*"
_SPEC_KIT_ID = re.compile(
    rf"(?:{_MARKER} ?)*(?P<open>[*~]*)[`\[]?"
    rf"(?P<id>T-?\d{{2,}}(?:[a-zA-Z]|[.-]\w{{1,3}})?|[A-Z]{{1,6}}-?\d[\w.]*(?=[*`\]:]* {_MARKER}))"
    rf"[`\]]?[.:]?(?P<close>[*~]*):?(?: {DASH})?(?: |(?=\[))"
)
# Projects add their own, such as [API], but [Name] and [a link](to.md) belong to the title.
_MARKERS = re.compile(
    rf"^(?:(?:{_MARKER}|\[(?:[A-Z][A-Z\d ,/+-]{{0,30}}|Story ?\d*|Setup|Found\w+|Polish|Shared)\])"
    rf"(?!\()(?::| {DASH})? ?)+| {_MARKER}(?= |$)"
)
_REFERRING = re.compile(rf"\b{phrases.WAITS}\b[*_:]* ([^;()]+)", re.I)


def name(outline: Outline, is_from_kiro: bool) -> str:
    """Takes the ids out of the items' texts, and returns the kind of plan."""
    items = outline.items
    written = [item for item in items if _take_number(item) and item.box is not None]
    for item in items:
        _take_spec_kit_id(item)
    kind = SPEC_KIT if any(item.id for item in items) else CHECKLIST
    if kind == CHECKLIST and written and (is_from_kiro or _looks_like_kiro(outline, written)):
        kind, uses = KIRO, Counter(item.number for item in written)
        for item in written:
            item.id = item.number if uses[item.number] == 1 else ""
    _take_labels(items)
    _nest_by_number(items)
    return kind


def name_the_rest(items: list[Item]) -> None:
    taken, uses = {item.id for item in items}, Counter[str]()
    for item in (item for item in items if not item.id):
        words = re.findall(r"\w+", titles.bare(item.text).casefold())
        item.id = slug = "-".join(words[:6])[:48] or "task"
        while item.id in taken:
            uses[slug] += 1
            item.id = f"{slug}-{uses[slug] + 1}"
        taken.add(item.id)


def _take_number(item: Item) -> bool:
    item.text = " ".join(item.text.split())
    if found := _NUMBER.match(item.text):
        item.number = next(filter(None, found.groups()[1:]))
        item.text = _left_open(found) + item.text[found.end() :]
    return bool(found)


def _take_spec_kit_id(item: Item) -> None:
    if found := _SPEC_KIT_ID.match(item.text):
        item.id = found["id"]
        item.text = _left_open(found) + _MARKERS.sub("", item.text[found.end() :])


def _left_open(found: re.Match[str]) -> str:
    """The emphasis that starts before an id, and ends in the title. One struck out stays so."""
    return found["open"] if not found["close"] or "~" in found["open"] else ""


def _looks_like_kiro(outline: Outline, numbered: list[Item]) -> bool:
    numbers = {item.number for item in numbered}
    return 2 * len(numbered) >= sum(not item.parent for item in outline.items) and (
        any(x.title.casefold().startswith("implementation plan") for x in outline.sections)
        or any(number.rpartition(".")[0] in numbers for number in numbers)
        or any(item.is_optional for item in numbered)
        or any(phrases.ASIDE.match(line.text) for item in numbered for line in item.details)
    )


def _take_labels(items: list[Item]) -> None:
    """A label that several items share, such as `fix:`, is not an id unless it has a number."""
    unnamed = [item for item in items if not item.id]
    referred = _referred(items) if any(_BARE_LABEL.match(x.text) for x in unnamed) else set()
    leading = [_label_of(item.text, referred) for item in unnamed]
    labels = [next(filter(None, found.groups())) if found else "" for found in leading]
    uses = Counter(labels)
    for item, found, label in zip(unnamed, leading, labels, strict=True):
        if given := _STATED_ID.search(item.text):
            item.id = given[1]
            item.text = item.text.replace(given[0], "(" * (given[0][-1] in ",;"))
        elif found and (uses[label] == 1 or len(label) == 1 or re.search(r"\d", label)):
            item.id, item.text = label, item.text[found.end() :]


def _referred(items: list[Item]) -> set[str]:
    texts = [text for item in items for text in (item.text, *(x.text for x in item.details))]
    nobody = Names()
    meanings = (nobody.read(names) for text in texts for names in _REFERRING.findall(text))
    return {name for meaning in meanings for name in (*meaning.tasks, *meaning.unknown)}


def _label_of(text: str, referred: set[str]) -> re.Match[str] | None:
    bare = _BARE_LABEL.match(text)
    return _LABEL.match(text) or (bare if bare and bare[1] in referred else None)


def _nest_by_number(items: list[Item]) -> None:
    """2.1 is a part of 2, indented or not."""
    latest: dict[str, Item] = {}
    for item in (item for item in items if item.number):
        item.parent = item.parent or latest.get(item.number.rpartition(".")[0])
        latest[item.number] = item
