"""Telling a prompt's sentences from the code and logs that were pasted into it."""

import re
from collections.abc import Iterator

from knoot.core.text import one_line

MAX_LINES = 5_000
MAX_LINE_CHARS = 1_000

_VALUE_BELOW = r"(?i)(?:pass|pw|secret|token|key|pin|cred)\w*\W{0,2}\s*(?:[:=]|\bis)\W*$"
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


def lines_of(prompt: str) -> Iterator[str]:
    """The prompt's lines without code or pasted blocks, as far as one that asks for a value."""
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
        line = re.sub(r"`([^`]*)`", _name_or_gap, line)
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
        if re.search(_VALUE_BELOW, line):
            return


def _name_or_gap(span: re.Match[str]) -> str:
    """Keep a name in backticks, but not a snippet."""
    return span[0] if re.fullmatch(r"[\w./:@ -]{1,60}(\(\))?", span[1]) else "…"
