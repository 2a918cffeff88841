"""The words that may leave the machine: those of software work, and the names of its tools.

The lists leave out numbers, people, places, and the pets, seasons and sweets of which passwords
are made. In `words.txt` a name has a capital letter.
"""

import re
from functools import cache, lru_cache
from pathlib import Path

UNSPACED = r"[\u3040-\u9fff\uac00-\ud7af]"  # kana, Han and Hangul

# What an ending may have taken the place of.
_ENDINGS = {
    "s": ("",),
    "'s": ("",),
    "es": ("",),
    "ies": ("y",),
    "ied": ("y",),
    "ed": ("", "e"),
    "ing": ("", "e"),
    "ly": ("",),
    "ize": ("", "e"),
    "able": ("", "e"),
}
_SHORTEST_STEM = 3
_SHORTEST_PREFIXED = 4


@lru_cache(maxsize=4_096)
def is_plain(word: str) -> bool:
    """Whether a word in lower case is a listed one, or a regular form of one."""
    bare = re.sub(r"\A(?:un|re|de|pre|sub|non|mis|auto)", "", word)
    return _is_listed(word) or (len(bare) >= _SHORTEST_PREFIXED and _is_listed(bare))


def is_tool(word: str) -> bool:
    return word in _english()[1]


def foreign_words(text: str) -> list[str]:
    """The listed words of another language that make up the text, with "" for all between.

    Only in a script that is written without spaces can there be more than one.
    """
    listed = _foreign()
    if not re.search(UNSPACED, text):
        return [text if text.lower() in listed else ""]
    found = []
    while text:
        found.append(next((text[:n] for n in range(8, 0, -1) if text[:n] in listed), ""))
        text = text[len(found[-1]) or 1 :]
    return found


def stems(word: str) -> list[str]:
    """The word, and those of which it could be a form."""
    found = [word]
    for ending, replaced in _ENDINGS.items():
        if word.endswith(ending) and len(stem := word.removesuffix(ending)) > 1:
            found += [stem + x for x in replaced]
            if ending in ("ed", "ing") and stem[-1] == stem[-2]:
                found.append(stem[:-1])
    return [x for x in found if len(x) >= _SHORTEST_STEM or word in (x, f"{x}s")]


def _is_listed(word: str) -> bool:
    words = _english()[0]
    return word in words or not words.isdisjoint(stems(word))


@cache
def _english() -> tuple[frozenset[str], frozenset[str]]:
    """All the words, and those that are names."""
    words = _read("words.txt")
    return frozenset(map(str.lower, words)), frozenset(x.lower() for x in words if x[0].isupper())


@cache
def _foreign() -> frozenset[str]:
    return frozenset(_read("other_languages.txt"))


def _read(name: str) -> list[str]:
    return Path(__file__).with_name(name).read_text(encoding="utf-8").split()
