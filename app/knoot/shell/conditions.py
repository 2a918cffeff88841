"""`test`, `[` and `[[`."""

import operator
import re

from knoot.shell.context import Shell, Status
from knoot.shell.disk import Kind
from knoot.shell.text import HOLE, is_known, matches
from knoot.shell.words import unescape

_KINDS = {
    "-f": {Kind.FILE},
    "-d": {Kind.FOLDER},
    "-L": {Kind.LINK},
    "-h": {Kind.LINK},
    **dict.fromkeys(("-e", "-r", "-w", "-s"), frozenset(Kind) - {Kind.MISSING}),
}
_COMPARISONS = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def evaluate(shell: Shell, words: list[str], *, has_patterns: bool = False) -> Status:
    """With `has_patterns` the words still have their escapes, as `[[` needs them."""

    def part(some: list[str]) -> Status:
        return evaluate(shell, some, has_patterns=has_patterns)

    if "(" in words or "\\(" in words:
        return Status.UNKNOWN
    for joiners, join in ((("||", "-o"), max), (("&&", "-a"), min)):
        if at := next((at for at, word in enumerate(words) if at and word in joiners), 0):
            return join(part(words[:at]), part(words[at + 1 :]))
    if len(words) > 1 and words[0] == "!":
        return part(words[1:]).negated()
    plain = [unescape(word) if has_patterns else word for word in words]
    match plain:
        case []:
            return Status.FAILED
        case [text] | ["-n", text]:
            return Status.of(None if set(text) == {HOLE} else bool(text))
        case ["-z", text]:
            return Status.of(None if set(text) == {HOLE} else not text)
        case [flag, name] if flag in _KINDS:
            return _about_file(shell, flag, name)
        case [left, "=" | "==" | "!=" as sign, right] if is_known(left, right):
            is_same = matches(left, words[2]) if has_patterns else left == right
            return Status.of(is_same == (sign != "!="))
        case [left, sign, right] if sign in _COMPARISONS and _are_numbers(left, right):
            return Status.of(_COMPARISONS[sign](int(left), int(right)))
    return Status.UNKNOWN


def _about_file(shell: Shell, flag: str, name: str) -> Status:
    kind = shell.kind(name, follow=flag not in ("-L", "-h"))
    if flag == "-s" and kind is Kind.FILE:
        return evaluate(shell, ["-n", shell.text(name)[:1]])
    return Status.of(kind and kind in _KINDS[flag])


def _are_numbers(*texts: str) -> bool:
    return all(re.fullmatch(r"-?[0-9]{1,18}", text) for text in texts)
