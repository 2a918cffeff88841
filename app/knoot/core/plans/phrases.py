"""The words in which a plan says that one task waits for another."""

import re
from typing import NamedTuple

DASH = r"[-\u2013\u2014]"
FIRM = r"(?:depends?(?:\s+(?:up)?on)?|dependenc(?:y|ies)|dependent\s+on|deps?|blocked\s+by)"
# These are as often about something else, as in "needs a test" or "after saving".
WEAK = r"(?:after|requires|needs|prerequisites?|waits\s+for)"
WAITS = rf"(?:{FIRM}|{WEAK})"
ARROW = r"(?:-{1,4}>|=>|[\u2192\u21d2\u27f6])"

ORDER_HEADING = re.compile(r"\bdependenc(?:y|ies)\b|\b(?:execution|task) order\b", re.I)
ORDER = re.compile(
    r"\b(?:(?P<waits>depend(?:s|ent)? (?:only )?(?:up)?on|blocked by|after|requires?|needs?"
    r"|waits? for|builds? on|follows?)|before|(?:un)?blocks?|enables?|precedes?)\b"
    rf"|(?<!-)(?P<arrow>{ARROW})",
    re.I,
)
# Such as Kiro's `_Requirements: 1.1_`, in any language.
ASIDE = re.compile(r"[\s*+-]*+_\w[^:_]{0,30}:.*_\s*$")

_BULLET = re.compile(r"\s*+(?:(?:[-*+\u2022]|\d+[.)])\s+)?(?:\[.?\]\s+)?")
_LABEL = re.compile(
    rf"(?P<open>[^\w`\"']{{0,6}}_{{0,2}})(?:(?P<firm>{FIRM})|(?P<blocks>blocks)|{WEAK})"
    r"(?: tasks?)??[*_]{0,3}(?:(?P<colon> ?[:\uff1a])[*_]{0,3}|$| (?!tasks?[*_]*:))(?P<names>.*)",
    re.I,
)


class Label(NamedTuple):
    names: str
    is_firm: bool  # it can only be about tasks
    has_colon: bool
    is_dependence: bool
    is_reversed: bool  # the others wait for this one


def without_bullet(line: str) -> str:
    return " ".join(_BULLET.sub("", line, count=1).split())


def labelled(line: str) -> Label | None:
    """For a line such as `- **Depends on:** 1, 2`, however it is emphasised."""
    if not (found := _LABEL.match(without_bullet(line))) or "#" in found["open"]:
        return None
    names = found["names"].strip(" *_")
    if "(" in found["open"]:
        names = names.rstrip(".").removesuffix(")")
    is_firm = bool(found["firm"] and (found["colon"] or not names))
    return Label(names, is_firm, bool(found["colon"]), bool(found["firm"]), bool(found["blocks"]))
