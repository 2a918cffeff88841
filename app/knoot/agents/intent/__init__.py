"""One line from a prompt that tells teammates what a session is doing.

It is the only part of a prompt that leaves the machine, so only what is known to be harmless
goes into it. `prose` finds the line, `cues` says where to stop reading it, and `sieve` keeps
the words that are in the `vocabulary` and the paths that git tracks.
"""

import re

from knoot.agents.intent import prose, sieve
from knoot.agents.intent.sieve import IsTracked
from knoot.core.commands import MAX_INTENT_CHARS
from knoot.core.text import clip

_TITLE_REQUEST = re.compile(r"\A.{0,80}(generate a very short title|single-line task title)", re.I)
_MACHINE_MADE = re.compile(
    r"\s*(<(task-notification|system-reminder|command-\w+|local-command-\w+|bash-\w+|hook[-_]\w+"
    r"|subagent[-_]notification|teammate-message|cross-session-message|turn_aborted"
    r"|environment_context|user_shell_command)\b"
    r"|\[knoot\]|knoot: |Stop hook feedback|This session is being continued|\[Request interrupted)"
)
_FILLER = frozenset(
    """
    y ye yes yeah yep yup n no nope ok okay k kk sure fine right alright correct good great nice
    cool perfect lgtm approved approve agreed confirm confirmed done go on ahead for do it that this
    so continue proceed resume retry try again keep going carry next please pls thanks thank you thx
    ty sounds looks to me and then now hi hello hey the first second one both all option a b c let's
    lets ja oui si sí да はい 好 好的 是 继续
    """.split()  # noqa: SIM905
)


def is_machine_made(prompt: str) -> bool:
    return bool(_MACHINE_MADE.match(prompt)) or is_title_request(prompt)


def is_title_request(prompt: str) -> bool:
    """Codex runs a second session, with every hook, only to name the first."""
    return bool(_TITLE_REQUEST.match(prompt))


def intent_of(prompt: str, is_tracked: IsTracked) -> str:
    """Empty if the prompt says nothing new about the work, or nothing that may be sent."""
    if is_machine_made(prompt):
        return ""
    for line in prose.lines_of(prompt):
        words = re.findall(r"[^\W\d_][\w']*", line.lower())
        if not _FILLER.issuperset(words):
            return clip(sieve.sift(line, is_tracked), MAX_INTENT_CHARS)
    return ""
