"""Cutting text into search terms, in any script."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: written without spaces, or with endings glued on.
_UNSPACED = re.compile(
    r"([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    r"\U00020000-\U0002ffff]+)"
)
# Python's \w leaves out the marks that Indic and other scripts are written with.
_WORD = re.compile(
    r"(?:[^\W_]|[\u0300-\u036f\u0483-\u0489\u0591-\u05c7\u064b-\u065f\u0900-\u0dff])+"
)
_OPTIONAL_MARKS = re.compile(r"[\u0300-\u0305\u0307-\u036f\u0591-\u05c7\u064b-\u065f]")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_COMMON = frozenset(
    """
    a about add after all also an and any are as at be been before but by can change code could did
    do does file files fix for from get go had has have help here how i if in into is it its just
    let like look make may me more must my need needs new no not now of on one only or our out
    please run see should so some src than that the their them then there these they this to up
    update us use used using want was we were what when where which who why will with work would you
    your aber auch das dem den der die ein eine für ist mit nicht und von avec dans des est les pas
    pour que qui sur une como con del las los para por una как для что это
    """.split()  # noqa: SIM905
)


def indexed(text: str) -> str:
    return " ".join(_terms(text, for_index=True))


def asked(text: str) -> list[str]:
    """Without the words that say nothing, unless there are no others."""
    terms = list(dict.fromkeys(_terms(text, for_index=False)))
    return [term for term in terms if term not in _COMMON] or terms


def telling(text: str) -> list[str]:
    """Those terms of a prompt that say what it is about."""
    terms = dict.fromkeys(_terms(text, for_index=False))
    shortest = {True: 3, False: 2}
    return [x for x in terms if x not in _COMMON and len(x) >= shortest[x.isascii()]]


def stem(term: str) -> str:
    """Enough to let `test`, `tests` and `testing` meet."""
    return re.sub(r"(?<=\w{3})(?:ing|ions?|ed|es|e|s)\Z", "", term)


def stems(*texts: str) -> set[str]:
    return set(map(stem, telling(" ".join(texts))))


def _unmarked(word: str) -> str:
    """Without the accents and vowel points that people leave out, in scripts that have them."""
    return unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word)))


def _terms(text: str, *, for_index: bool) -> Iterator[str]:
    for at, piece in enumerate(_UNSPACED.split(unicodedata.normalize("NFKC", text))):
        if at % 2:  # each pair of characters stands in for a word
            yield from map("".join, pairwise(piece))
            yield from piece if for_index or len(piece) == 1 else ()
            continue
        for word in _WORD.findall(piece):
            yield word.casefold() if word.isascii() else _unmarked(word.casefold())
            if len(humps := _HUMP.split(word)) > 1:
                yield from (hump.casefold() for hump in humps)
