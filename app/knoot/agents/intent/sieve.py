"""Keeping only those words of a line that are known to be harmless."""

import re
import unicodedata
from collections.abc import Callable
from enum import Enum, auto
from itertools import groupby, pairwise

from msgspec import Struct

from knoot.agents.intent import cues
from knoot.agents.intent.vocabulary import UNSPACED, foreign_words, is_plain, is_tool
from knoot.core.commands import MAX_INTENT_CHARS

IsTracked = Callable[[str], bool]  # a file or a folder, as the prompt spells it

GAP = "…"
MAX_WORDS = MAX_INTENT_CHARS // 3
MAX_LOOKUPS = 6  # each may search the whole of git's index
MAX_NAME_PARTS = 4

_WORD = r"""(?x)\A
    ([(\[<"'`*@\u201c\u201e\u00ab\u00bf]{0,3})
    (.*?(?:\(\))?)
    ([)\]>"'`*\u201d\u00bb.,;:!?\u3002]{0,4})\Z
"""
_TERM = r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+(?:'t)?|\d+|[^\w\s]"
_SOURCE_FILE = (
    r"(?:(.+)/)?([\w.-]+)\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|c|cc|cpp|h|php|swift|exs?|vue"
    r"|svelte|s?css|html|sql|sh|md|rst|json|ya?ml|toml|tf|proto)"
)
_QUOTED = r"""(?<!\w)(?:"[^"]*"|'[^']*'(?!\w)|\u201c[^\u201d]*\u201d)"""


class Kind(Enum):
    PLAIN = auto()
    PATH = auto()
    UNKNOWN = auto()  # a word that is not listed
    DATA = auto()  # no word at all: a number, an address, a key


class Word(Struct):
    opening: str
    text: str
    closing: str
    kind: Kind

    @property
    def is_harmless(self) -> bool:
        return self.kind in (Kind.PLAIN, Kind.PATH)

    @property
    def is_capitalised(self) -> bool:
        is_word = self.kind is not Kind.PATH and self.text.isalpha() and len(self.text) > 1
        return is_word and self.text.istitle() and not is_tool(self.text.lower())

    @property
    def terms(self) -> list[str]:
        if self.kind is Kind.PATH:
            return [cues.PATH, *self.closing]
        if re.fullmatch(r"-[A-Za-z]", self.text):
            return [self.text.lower(), *self.closing]
        text = re.sub(r"(?i)\b(it|that|here)'s\b", r"\1 is", self.text)
        text = re.sub(r"(?<=\w)[-.](?=\w)|\(\)|^--?(?=\w)|'s\b", " ", text)
        parts = [text] if is_plain(text.lower()) else re.findall(_TERM, text)
        return [*self.opening, *map(str.lower, parts), *self.closing]


def sift(line: str, is_tracked: IsTracked) -> str:
    """The line as far as its first cue, with a gap for whatever is not known to be harmless."""
    line = unicodedata.normalize("NFKC", line).replace("\u2019", "'")
    words = _read(re.sub(f"({UNSPACED}+)", r" \1 ", line).split(), is_tracked)
    kept = _before_cue(words)[:MAX_WORDS]
    kinds = [word.kind for word in words]
    if kinds.count(Kind.UNKNOWN) >= kinds.count(Kind.PLAIN):
        shown = [piece for word in kept for piece in _in_another_language(word)]
    elif Kind.PATH in kinds or _says_something(words):
        shown = _in_english(kept)
    else:
        return ""
    shown += [GAP] * (len(kept) < len(words))
    text = " ".join(GAP if is_gap else " ".join(x) for is_gap, x in groupby(shown, GAP.__eq__))
    text = re.sub(_QUOTED, lambda quoted: GAP if GAP in quoted[0] else quoted[0], text)
    text = re.sub(rf"[,;:]? {GAP}(?: {GAP})*", f" {GAP}", text)
    return text if GAP not in text or _is_worth_sending(text) else ""


def _read(spellings: list[str], is_tracked: IsTracked) -> list[Word]:
    words, lookups = [], 0

    def look_up(path: str) -> bool:
        nonlocal lookups
        lookups += 1
        return lookups <= MAX_LOOKUPS and is_tracked(path.removeprefix("./").rstrip("/"))

    for spelling in spellings[: 2 * MAX_WORDS]:
        opening, text, closing = re.findall(_WORD, spelling)[0]
        text = re.sub(r"(\.[a-z]+)(?::|#L)\d[\d:-]*\Z", r"\1", text)  # a file's line
        words.append(Word(opening, text, closing, _kind_of(text, look_up)))
    return words


def _kind_of(text: str, is_tracked: IsTracked) -> Kind:
    if text in ("-", "\u2013", "\u2014", "&", "+") or is_plain(text.lower()):
        return Kind.PLAIN
    file = re.fullmatch(_SOURCE_FILE, text)  # it may be yet to be written
    if file and _is_name(file[2].replace(".", "_")) and (not file[1] or is_tracked(file[1])):
        return Kind.PATH
    if _is_name(text):
        return Kind.PLAIN
    if re.search(r"[/.]", text) and re.search(r"[^\W\d]", text) and is_tracked(text):
        return Kind.PATH
    return Kind.UNKNOWN if re.fullmatch(r"[^\d_/.@:=]*[^\W\d_][^\d_/.@:=]*", text) else Kind.DATA


def _is_name(text: str) -> bool:
    """An identifier, a flag or a route that is made of a few plain words."""
    if re.fullmatch(r"(?:/[:{]?[\w-]+}?){1,4}/?", text):
        is_folder = re.match(r"/(?:home|Users|root|etc|var|tmp|opt|mnt|srv|usr)/", text)
        return not is_folder and all(map(_is_name, re.findall(r"[\w-]+", text)))
    if re.fullmatch(r"(?=.*[A-Z_(])\w+(?:\.\w+){1,2}(?:\(\))?", text):  # else it may be a host
        text = text.replace(".", "_")
    if not re.fullmatch(r"-{0,2}\w+(?:-\w+)*(?:\(\)|'s)?", text, re.ASCII):
        return False
    parts = [
        part.lower()
        for piece in re.findall(r"[^\W_]+", text.removesuffix("'s"))
        for part in ([piece] if is_plain(piece.lower()) else re.findall(_TERM, piece))
    ]
    return 0 < len(parts) <= MAX_NAME_PARTS and all(map(is_plain, parts))


def _before_cue(words: list[Word]) -> list[Word]:
    terms = [word.terms for word in words]
    room = cues.safe_length([term for some in terms for term in some])
    for at, word in enumerate(words):
        if room < len(terms[at]) - len(word.closing):
            return words[:at]
        room -= len(terms[at])
    return words


def _says_something(words: list[Word]) -> bool:
    terms = [term for word in words for term in word.terms]
    return any(map(cues.is_about_work, terms)) or any(is_tool(word.text.lower()) for word in words)


def _in_english(words: list[Word]) -> list[str]:
    shown = [x.opening + x.text + x.closing if x.is_harmless else _gap(x) for x in words]
    is_heading = sum(word.is_capitalised for word in words) > max(3, len(words) * 2 / 3)
    for at, (first, second) in enumerate(pairwise(words)):
        if is_heading and first.is_harmless and second.is_harmless:
            continue
        opens_sentence = at == 0 or words[at - 1].closing in (".", ":", "?", "!")
        if _is_proper_name(first, second, opens_sentence):
            shown[at : at + 2] = _gap(first), _gap(second)
    return shown


def _is_proper_name(first: Word, second: Word, opens_sentence: bool) -> bool:
    """Plain words with capitals can be one: Mark Price, Mark Okafor, 12 Market, Unit 7."""
    if first.closing.strip(",") or (second.is_harmless and not second.is_capitalised):
        return False
    if opens_sentence and first.is_harmless:
        return first.text in ("Mark", "Bill", "Grant", "Max")
    return first.is_capitalised or (second.is_capitalised and not first.is_harmless)


def _gap(word: Word) -> str:
    """Quotes stay, so that all that is between them can go."""
    opening, closing = (re.sub(r"[^\"'\u201c\u201d]", "", x) for x in (word.opening, word.closing))
    return opening + GAP + closing


def _in_another_language(word: Word) -> list[str]:
    """We cannot follow its cues, and an English word in it may be the password."""
    if word.kind is Kind.PATH:
        return [word.text]
    runs = groupby(foreign_words(word.text), bool)
    return ["".join(run) or GAP for _, run in runs]


def _is_worth_sending(text: str) -> bool:
    words = re.findall(r"[\w./]+", text)
    return len(words) > 1 or any(not x.isascii() or re.search(r"[/.]\w", x) for x in words)
