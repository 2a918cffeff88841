"""Strings with parts that we cannot know, and the patterns and escapes of the shell's tools."""

import re
from collections.abc import Iterable

from wcmatch import fnmatch

# Stands for any text. It is a Unicode noncharacter, so nothing that is meant as text has one.
HOLE = "\ufdd0"
# These start the stand-ins for a diff and an archive that the command itself makes.
OF_THIS_TREE = f"{HOLE}diff\n"
ARCHIVE_OF = f"{HOLE}archive\n"

_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{1,2})|0?([0-7]{1,3})|(.))", re.DOTALL)
_NAMED = {"n": "\n", "t": "\t", "r": "\r", "e": "\x1b", "\\": "\\", "'": "'", '"': '"'}
_CLASSES = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "space": r"\s"}


def is_known(*texts: str) -> bool:
    return all(HOLE not in text for text in texts)


def lines(text: str, separator: str = "\n") -> list[str]:
    return text.removesuffix(separator).split(separator) if text else []


def unlines(items: Iterable[str], separator: str = "\n") -> str:
    return "".join(item + separator for item in items)


def decode_escapes(text: str) -> str:
    def decode(found: re.Match[str]) -> str:
        if found[3]:
            return _NAMED.get(found[3], found[0])
        code = int(found[1], 16) if found[1] else int(found[2], 8)
        return chr(code) if code < 128 else HOLE

    return _ESCAPE.sub(decode, text)


def matches(text: str, pattern: str, *, caseless: bool = False) -> bool:
    """As `case` and `find -path` match: a star takes slashes and leading dots too."""
    case = fnmatch.IGNORECASE if caseless else fnmatch.CASE
    if not text:
        return not pattern.strip("*")
    return fnmatch.fnmatch(text, pattern, flags=case | fnmatch.DOTMATCH | fnmatch.FORCEUNIX)


def regex(pattern: str, *, extended: bool, caseless: bool = False) -> re.Pattern[str] | None:
    """A POSIX regular expression. None for one that Python would read differently."""
    if not extended:  # in the basic kind, these are special only after a backslash
        pattern = re.sub(r"\\.|[+?(){}|]", lambda found: _flip_escape(found[0]), pattern)
    pattern = re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], HOLE), pattern)
    if not is_known(pattern) or re.search(r"\[\[|&&|--|\|\||~~", pattern):
        return None
    try:
        flags = re.MULTILINE | (re.IGNORECASE if caseless else 0)
        return re.compile(re.sub(r"\\[<>]", r"\\b", pattern), flags)
    except (re.error, OverflowError):
        return None


def _flip_escape(token: str) -> str:
    if len(token) == 1:
        return f"\\{token}"
    return token[1] if token[1] in "+?(){}|" else token
