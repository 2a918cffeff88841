"""One line from a prompt that tells teammates what a session is doing.

It is the only part of a prompt that leaves the machine, so when in doubt it leaves text out.
"""

import re
from collections.abc import Iterator

from knoot.core.commands import MAX_INTENT_CHARS
from knoot.core.redact import mask_secrets
from knoot.core.text import clip, one_line

MAX_LINES = 5_000
MAX_LINE_CHARS = 1_000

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
_FENCE = re.compile(r"```|~~~")
_BLOCK_START = re.compile(r"\s*(?:<([a-z][\w-]*)[^<>]*>|-----BEGIN )")
_CODE_LINE = re.compile(
    r"""(?x)
      ^(?:\s{2,}|\t)(?![-*]\s|\d+[.)]\s)                 # indented, and no list item
    | ^\s*(?:[$>}\])]|//|/\*|\*/|\#[!a-z]|@@|---|\+|-[^\s-]|\"\"\"|'''|<.*>$|"[^"]*"\s*:)
    | ^\s*(?:(?:if|elif|else|for|while|with|try|except)\b.*:$|(?:SELECT|FROM|WHERE|JOIN)\s
          |(?:(?:public|private|protected|static|export|async)\s+)+(?:class|interface|void|\w+\s+\w+\())
    | ^\s*(?:import\s+[\w.]+(?:\s+as\s+\w+|,.*)?$|import\s.*\sfrom\s["']|from\s+[\w.]+\s+import\s
          |(?:package|return|raise)\s+\S+$|class\s+\w+\s*[(:{]|@[\w.]+(?:\(.*)?$
          |diff\s--git|Traceback\s\(|[\w.]+\(.*\)$|[a-z_.-]+:\s*\S+$)
    | (?<!\w)[;{}]$ | ^(?!(?:[^\W\d_]+[,;:]?\s){3}).*[;{]$    # a statement, not a sentence
    """
)
_CODE_START = re.compile(
    r"""(?x)
      \b(?:def|fn|func|function)\s+\w+\(
    | \b(?:const|let|var)\s+\w+\s*=
    | \b(?:if|for|while)\s*\(.*\)\s*[{:]
    | \b(?:SELECT\s.*\sFROM|INSERT\sINTO|CREATE\sTABLE|DELETE\sFROM|UPDATE\s\w+\sSET)\b
    | (?<!\S)\S+\s+(?:[-+:!=]?=|=>)\s(?!\S+(?:\s[^\W\d_]+){2,}\W?$)
    | (?<!\S)\S*\((?:["'].*|[^()]*\)\s*[;{])
    | (?<!\S)\S*\{.*[:;].*\}
    """
)


def is_machine_made(prompt: str) -> bool:
    return bool(_MACHINE_MADE.match(prompt)) or is_title_request(prompt)


def is_title_request(prompt: str) -> bool:
    """Codex runs a second session, with every hook, only to name the first."""
    return bool(_TITLE_REQUEST.match(prompt))


def intent_of(prompt: str) -> str:
    """Empty if the prompt says nothing new about the work."""
    if is_machine_made(prompt):
        return ""
    for line in _prose(prompt):
        words = re.findall(r"[^\W\d_][\w']*", line.lower())
        if not _FILLER.issuperset(words):
            return clip(line, MAX_INTENT_CHARS)
    return ""


def _prose(prompt: str) -> Iterator[str]:
    """The prompt's lines without code, pasted blocks or secrets."""
    closing = ""
    in_paste = False
    for line in prompt.strip().split("\n", MAX_LINES)[:MAX_LINES]:
        line = line[:MAX_LINE_CHARS].rstrip()
        if closing:
            closing = "" if closing in line else closing
            continue
        if fence := _FENCE.search(line):
            line, rest = line[: fence.start()], line[fence.end() :]
            closing = "" if fence[0] in rest else fence[0]
        elif block := _BLOCK_START.match(line):
            end = f"</{block[1]}>" if block[1] else "-----END "
            if end in prompt or not block[1]:  # else it is a tag that the sentence is about
                _, closed, line = line.partition(end)
                closing = "" if closed else end
                line = line.strip() if block[1] else ""
        line = re.sub(r"`([^`]*)`", _name_or_gap, mask_secrets(line))
        line = re.sub(r"\[(?:Pasted|Image)[^\]]*\]", "", line)
        if not line.strip():
            in_paste = False
            continue
        code = _CODE_START.search(line)
        lead = line[: code.start()] if code else line
        if code and len(lead.split()) > 1 and not in_paste and not _CODE_LINE.search(lead):
            yield one_line(lead).rstrip(":") + " …"
        if code or _CODE_LINE.search(line):
            in_paste = True  # until the next blank line, even what reads like prose is a comment
        elif not in_paste or re.match(r"[^\W\d_]+[,']?\w*( \S+){2}", line):
            yield re.sub(r"^[#*-]+ ", "", one_line(line)).rstrip(":")


def _name_or_gap(span: re.Match[str]) -> str:
    """Keep a name in backticks, but not a snippet."""
    return span[0] if re.fullmatch(r"[\w./:@ -]{1,60}(\(\))?", span[1]) else "…"
