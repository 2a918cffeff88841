"""An item's first line: its title, and what it says of dependencies, skills and an assignee."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from knoot.core.plans.phrases import DASH, FIRM, WAITS
from knoot.core.plans.references import Meaning, Names

_GONE = "\0"  # stands where something was taken out, so that only there is punctuation tidied
_END = (
    r"(?= ?(?:[()\[\]\0]|;(?! ?[a-z]{0,6}-?\d)"
    r"|,? ?(?:skills?|assign(?:ee)?|owner|id) ?:|,? ?@|\. |[*_]*\.?$"
    rf"|, ?(?:blocks|{FIRM})\b))"
)
# A remark in brackets may stand between two names: "T001 (the model), T002".
_NAMES = rf"(?P<names>(?:\([^()]*\)(?= ?(?:[,)]|and ))|.)+?){_END}(?! ?\([^()]*\) ?(?:[,)]|and ))"
# The first kind has to name tasks. The second may be prose, as in "clean up after the release".
_STATED = re.compile(
    r"(?:(?:(?<=[(\[;])|(?<=\0,)) ?[*_]*"
    rf"(?P<marked>{WAITS}[*_]*:|(?:depends?(?: on)?|deps?|blocked by|after)\b)"
    r"|(?:\b|[*_]{1,2})(?:after:|(?:depends on|blocked by)\b[*_]*:?)|[*_]{1,2}dependencies[*_]*:)"
    rf"[*_]* ?{_NAMES}[*_]*",
    re.I,
)
_PROSE = re.compile(rf"\b(?:{WAITS}|(?P<blocks>blocks)):? {_NAMES}", re.I)
_SKILLS = re.compile(rf"\bskills? ?: ?(.+?)(?=,? ?{WAITS}\b|{_END})", re.I)
_NAME = r"(\w[\w.@+-]{0,250}\w|\w)"
# A tag in the middle of a sentence, as in "support @media queries", assigns nothing.
_ASSIGNEE = re.compile(
    rf"(?:\b(?:assign(?:ee)?|owner) ?: ?@?|(?<![\w`/.@+-])@){_NAME}(?= ?(?:[(),;:\]\0]|\.?$))", re.I
)
_LAST_TAG = re.compile(rf"(?<= )@{_NAME}(?=(?: ?\(?\0[\0 ,;]*+\)?)*+\.?$)")
_CODE = re.compile(r"`[^`]*`")
_EMPHASIS = re.compile(r"(`[^`]*`)|~~|(?<![\w/*])\*\*(?=[^\s/*])([^*]+)\*\*")


@dataclass
class Title:
    text: str = ""
    after: Meaning = field(default_factory=Meaning)
    before: list[str] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)
    assignee: str = ""


def read(text: str, task_id: str, names: Names, is_generated: bool) -> Title:
    """A tool's titles are full of code and asides, so less in them is taken for a mark."""
    title = Title()

    def stated(found: re.Match[str]) -> bool:
        is_firm = bool(re.search(FIRM, found[0][: found.start("names") - found.start()], re.I))
        meaning = names.read(found["names"], is_firm=is_firm)
        is_marked = is_firm and (found["marked"] or ":" in found[0])
        if is_generated and not is_marked and meaning.unknown and not meaning.names_some:
            return False
        title.after.add(meaning)
        return True

    def prose(found: re.Match[str]) -> bool:
        meaning = names.read(found["names"])
        is_marked = found.string[found.start() - 1 : found.start()] in ("(", "[")
        is_marked |= found[0].casefold().startswith("dependencies:")
        are_known = all(x in names.places and x != task_id for x in meaning.tasks)
        if not meaning.tasks or meaning.unknown or not (are_known or is_marked):
            return False
        (title.before if found["blocks"] else title.after.tasks).extend(meaning.tasks)
        return meaning.is_exact

    def skills(found: re.Match[str]) -> bool:
        if is_generated and found.string[found.start() - 1] != "(":
            return False
        title.skills += re.findall(r"[^,\s]+", found[1])
        return True

    def assignee(found: re.Match[str]) -> bool:
        title.assignee = title.assignee or found[1]
        return title.assignee == found[1]

    text = _take(_SKILLS, _take(_PROSE, _take(_STATED, text, stated), prose), skills)
    title.text = _tidy(_take(_LAST_TAG if is_generated else _ASSIGNEE, text, assignee))
    return title


def bare(text: str) -> str:
    """As far as that can be told before the tasks have their ids."""
    for pattern in (_STATED, _SKILLS, _ASSIGNEE):
        text = _take(pattern, text, lambda _: True)
    return _tidy(text)


def _take(pattern: re.Pattern[str], text: str, takes: Callable[[re.Match[str]], bool]) -> str:
    in_code = {at for span in _CODE.finditer(text) for at in range(*span.span())}
    return pattern.sub(lambda x: _GONE if x.start() not in in_code and takes(x) else x[0], text)


def _tidy(text: str) -> str:
    text = _EMPHASIS.sub(lambda found: found[1] or found[2] or "", text)
    text = re.sub(rf"(?:[,;]| {DASH})? ?\0(?:[ ,;]*\0)*", _GONE, text)
    text = re.sub(r"[(\[]\0[ ,;]*[)\]]", _GONE, text)
    text = re.sub(r"(?<=[(\[])\0[ ,;]*| ?\0(?: ?\0)*(?=[.,;)\]])", "", text)
    return " ".join(text.replace(_GONE, " ").split()).strip(" ,;:-\u2013\u2014")
