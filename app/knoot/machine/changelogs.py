"""Changelogs and their like: files to which every piece of work adds a line."""

import re

_CHANGELOG = r"change[-_]?log|release[-_ ]?notes"
_ORDINARY_WORDS = "changes|history|news|releases|whats[-_]?new|authors|contributors|credits|thanks"
_PROSE = r"(?i:\.(?:md|markdown|rst|txt|adoc|asciidoc|org|rdoc|textile))"
_VERSION = r"(?:[-_.][vV]?\d+(?:\.[\dx]+)*)"
_LANGUAGE = r"(?:[._][a-z]{2}(?:[-_][A-Za-z]{2,4})?)"
_NAMES = re.compile(
    "|".join(
        (
            rf"(?i:{_CHANGELOG}){_VERSION}?",
            rf"(?:{_ORDINARY_WORDS.upper()}|{_ORDINARY_WORDS.title()}){_VERSION}?",
            rf"(?i:{_CHANGELOG})(?:[-_.][\w.-]+)?{_PROSE}",
            rf"(?:{_ORDINARY_WORDS.upper()})[-_.][\w.-]+{_PROSE}",
            # Alone, `history` may be a script. With more words, it may be any page.
            rf"(?i:{_ORDINARY_WORDS}){_VERSION}?{_LANGUAGE}?{_PROSE}",
        )
    )
)


def is_changelog(path: str) -> bool:
    return bool(_NAMES.fullmatch(path.rpartition("/")[2]))
