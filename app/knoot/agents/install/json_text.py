"""Changing a JSON file's text only where its value changes, so that layout and comments stay."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|(//[^\n]*|/\*.*?\*/)', re.DOTALL)
_SPACE = re.compile(r"[ \t\n]*")
_DECODER = json.JSONDecoder()
_GONE = object()


def without_comments(text: str) -> str:
    """They become spaces, so that every position stays the same."""
    return _STRING_OR_COMMENT.sub(lambda x: re.sub(r".", " ", x[0]) if x[1] else x[0], text)


def rewrite(text: str, value: object) -> str:
    """`text`, which must be valid, changed to hold `value`."""
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    source = _Source(text, without_comments(text), indent[1] if indent else "  ")
    start = source.skip(0)
    end = _DECODER.raw_decode(source.bare, start)[1]
    return text[:start] + source.changed(start, value) + text[end:]


@dataclass(frozen=True)
class _Member:
    """Of an object or an array. The positions are in the order of the text."""

    name: str
    value: Any
    gap: int
    start: int
    value_start: int
    end: int
    comma: int  # for the last member, `end`


@dataclass(frozen=True)
class _Source:
    text: str
    bare: str
    indent: str

    def skip(self, position: int) -> int:
        found = _SPACE.match(self.bare, position)
        return found.end() if found else position

    def changed(self, start: int, new: Any) -> str:
        old, end = _DECODER.raw_decode(self.bare, start)
        if json.dumps(old) == json.dumps(new):
            return self.text[start:end]
        if type(old) is not type(new) or not isinstance(new, dict | list):
            return json.dumps(new, ensure_ascii=False)
        members, margin = list(self._members(start)), self._margin(start)
        new_line = f"\n{margin}{self.indent}"
        values, added = _pair(members, new)
        parts, orphans = [], ""
        for member, value in zip(members, values, strict=True):
            lead = _join(orphans, self.text[member.gap : member.start])
            if value is _GONE:
                inside = _STRING_OR_COMMENT.findall(self.text, member.start, member.comma)
                orphans = lead.rstrip() + "".join(new_line + x for x in inside if x)
            else:
                body = self.changed(member.value_start, value)
                name = self.text[member.start : member.value_start]
                parts.append(lead + name + body + self.text[member.end : member.comma])
                orphans = ""
        tail = _join(orphans, self.text[members[-1].end if members else start + 1 : end - 1])
        is_one_line = bool(members) and "\n" not in self.text[start:end]
        indent, line_break = (None, " ") if is_one_line else (self.indent, new_line)
        for name, value in added:
            # A comment that followed the last member stays with it.
            comments, tail = tail.rstrip(), tail[len(tail.rstrip()) :]
            entry = f"\n{name}{json.dumps(value, indent=indent, ensure_ascii=False)}"
            parts.append(comments + entry.replace("\n", line_break))
            if not members and "\n" not in tail:
                tail = f"\n{margin}"
        return self.text[start] + ",".join(parts) + tail + self.text[end - 1]

    def _members(self, opening: int) -> Iterator[_Member]:
        gap = opening + 1
        while self.bare[start := self.skip(gap)] not in "]}":
            name, value_start = "", start
            if self.bare[opening] == "{":
                name, after = _DECODER.raw_decode(self.bare, start)
                value_start = self.skip(self.skip(after) + 1)
            value, end = _DECODER.raw_decode(self.bare, value_start)
            is_last = self.bare[comma := self.skip(end)] != ","
            yield _Member(name, value, gap, start, value_start, end, end if is_last else comma)
            gap = end if is_last else comma + 1

    def _margin(self, position: int) -> str:
        line = self.text[:position].rpartition("\n")[2]
        return line[: len(line) - len(line.lstrip())]


def _pair(members: list[_Member], new: Any) -> tuple[list[Any], list[tuple[str, Any]]]:
    """What each member becomes, and what is added after them, each with the text of its name."""
    if isinstance(new, dict):
        known = {member.name for member in members}
        added = [(f"{json.dumps(name)}: ", x) for name, x in new.items() if name not in known]
        return [new.get(member.name, _GONE) for member in members], added
    values, rest = [], list(new)
    for index, member in enumerate(members):
        later = [x.value for x in members[index + 1 :]]
        is_kept = rest and (rest[0] == member.value or rest[0] not in later)
        values.append(rest.pop(0) if is_kept else _GONE)
    return values, [("", x) for x in rest]


def _join(comments: str, following: str) -> str:
    """A comment may run to the end of its line, so what follows starts another."""
    needs_break = "//" in comments and not following.lstrip(" \t").startswith("\n")
    return comments + "\n" * needs_break + following
