"""Masking of anything that looks like a credential. It errs toward masking."""

import re

MASK = "[secret]"

_SECRET_NAME = (
    r"[\w.-]{0,40}(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|[_ -]?key|auth)"
)
_VALUE = r"""(?:"[^"]*"|'[^']*'|`[^`]*`|\S+)"""

KNOWN_FORMS = re.compile(
    "|".join(
        [
            r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\s\S]*?(?:-----END [A-Z ]*-----|\Z)",
            r"\b(?:knt|gh[opsur]|github_pat|npm|hf|whsec|[sprw]k_(?:live|test))_[\w-]{8,}",
            r"\b(?:sk|glpat|xox[a-z]|xapp|pypi)-[\w-]{10,}",
            r"\b(?:AKIA|ASIA)[A-Z0-9]{12,}",
            r"\bAIza[\w-]{20,}",
            r"\beyJ[\w-]{5,}\.[\w-]{5,}(?:\.[\w-]*)?",
            r"hooks\.slack\.com/\S+",
        ]
    )
)
# In these the first group is the context, which stays.
_IN_CONTEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://)[^/\s@]+(?=@)",
        r"\b((?:bearer|basic)\s+)(?=\S*[\d=])[\w.~+/=-]{8,}",
        rf"""\b({_SECRET_NAME}(?:[_.-][\w.-]{{0,40}})?["']?\s*=\s*){_VALUE}""",
        r"((?:\s-u|--user)[\s=]*[^\s:]+:)\S+",
        r"(\b(?:mysql\w*|mariadb|sshpass|login)\b[^\n]{0,200}?\s-p\s*)\S+",
        # A word that is too long to be one is the value itself.
        rf"\b({_SECRET_NAME}(?:\s*:|\s+is)\s+)(?![^\s/]*/)\S{{14,}}",
        rf"""((?:pass(?:word|wd|phrase)|secret|api[_ -]?key)["']?\s*:\s*){_VALUE}""",
        rf"(--(?:password|token|secret|api-key)\s+){_VALUE}",
        # In prose a value is told from the next word by its digits, symbols or quotes.
        rf"""\b({_SECRET_NAME}["']?(?:\s*:|\s+(?:is|to|as))?\s+)"""
        r"""(?=["']|[^\s/]*[\d!@#$%^&*])(?![^\s/]*/)(?=\S{6})""" + _VALUE,
    )
]
LONG_RUN = re.compile(r"[A-Za-z0-9+/_=-]{20,}")


def mask_secrets(text: str) -> str:
    text = KNOWN_FORMS.sub(MASK, text)
    for pattern in _IN_CONTEXT:
        text = pattern.sub(lambda found: found[1] + MASK, text)
    return LONG_RUN.sub(lambda found: MASK if looks_random(found[0]) else found[0], text)


def looks_random(run: str) -> bool:
    """Keys change between digits and letter cases far more often than names and paths do."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", run)
    longest_word = max(map(len, re.split(r"[/_-]", run)))
    return longest_word >= 12 and any(map(str.isdigit, run)) and len(run) < 3.5 * len(pieces)
