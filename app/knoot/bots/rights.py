"""What a bot's agent may do with a tool. The hook and the ACP host both ask here.

A rule is a kind of tool, such as `edit`, or a kind and a pattern, such as `execute:make test*`.
"""

import os
import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from knoot.bots.config import Bot

Verdict = Literal["deny", "ask", "allow"]

KINDS = ("read", "search", "think", "edit", "delete", "move", "execute", "fetch", "other")
OWN = "knoot"  # the kind of our MCP tools, which a bot's `tools` govern
READ_ONLY = ("read", "search", "think")
_OF_FILES = ("read", "search", "edit", "delete", "move")
# Whoever can write these can turn the hook off, run code later, or rewrite what bots are told.
_GUARDED = re.compile(r"(^|/)(\.git|\.claude|\.codex|\.gemini|\.mcp\.json|\.knoot[^/]*)(/|$)", re.I)
_SHELL_SYNTAX = re.compile(r"[;&|<>`$(){}\\\n]")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_EXPANDS = re.compile(r"[*?\[~]")
_WRAPPED = re.compile(r"(?:(?:/usr)?/bin/)?(?:ba|z|da)?sh +-l?c +")
_READERS = re.compile(
    r"(?:cat|ls|head|tail|wc|grep|pwd|rg(?!.*--(?:pre|hostname)))(?: .*)?"
    r"|sed -n \d+(?:,\d+)?p(?: [^-\s]\S*)+"
)


class Use(Struct, frozen=True):
    """One call of a tool. Its subjects are paths, or else one command or name."""

    kind: str
    subjects: tuple[str, ...] = ()
    command: str = ""  # of a read that is done by one

    @classmethod
    def of_files(cls, kind: str, paths: Sequence[str], cwd: str, workspace: str) -> "Use":
        """Paths are relative to the workspace if they are in it, and else absolute."""
        root = os.path.realpath(workspace)
        real = (os.path.realpath(os.path.join(cwd, path.replace("\0", ""))) for path in paths)
        return cls(kind, tuple(path.removeprefix(f"{root}/") for path in real))

    @classmethod
    def of_command(cls, command: str, cwd: str, workspace: str) -> "Use":
        """Codex has no tool for reading, so the plainest commands that only read count as that."""
        command = command.strip()
        words = _words(command)
        if _WRAPPED.match(command) and len(words) == 3:
            return cls.of_command(words[2], cwd, workspace)
        is_plain = not (_SHELL_SYNTAX.search(command) or _EXPANDS.search(_QUOTED.sub("", command)))
        if is_plain and _READERS.fullmatch(" ".join(words)):
            paths = [word for word in words[1:] if word[:1] != "-"]
            return replace(cls.of_files("read", paths, cwd, workspace), command=command)
        return cls("execute", (command,))


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return []


def is_rule(text: str) -> bool:
    return text.partition(":")[0] in (*KINDS, "*")


def judge(bot: Bot, guests: Sequence[str], use: Use) -> Verdict:
    """Deny, then ask, then allow. `guests` are those in the chain besides its owner."""
    if use.kind == OWN:
        return "allow" if set(use.subjects) <= set(bot.tools) else "deny"
    granted = all(_permits(bot.guests.get(guest, ()), use) for guest in guests)
    if _touches(bot.deny, use) or (guests and use.kind not in READ_ONLY and not granted):
        return "deny"
    if _touches(bot.ask, use):
        return "ask"
    return "allow" if _permits(bot.allow, use) or (guests and granted) else "ask"


def _patterns(rules: Sequence[str], kind: str) -> list[str]:
    """An empty one stands for a rule that names only the kind."""
    parts = (rule.partition(":") for rule in rules)
    return [pattern.strip() for named, _, pattern in parts if named in (kind, "*")]


def _touches(rules: Sequence[str], use: Use) -> bool:
    """A rule that restricts needs to match only a part."""
    parts = [part.strip() for x in use.subjects for part in (x, *_SHELL_SYNTAX.split(x))]
    if use.kind == "execute":  # however it is spaced or quoted
        parts += [_WRAPPED.sub("", " ".join(_words(part))) for part in parts]
    elif use.command and _touches(rules, Use("execute", (use.command,))):
        return True
    parts += [os.path.basename(path) for path in use.subjects if use.kind in _OF_FILES]
    patterns = _patterns(rules, use.kind)
    return "" in patterns or any(fnmatchcase(part, x) for x in patterns for part in parts)


def _permits(rules: Sequence[str], use: Use) -> bool:
    """A rule that permits has to match the whole, and nothing may ride along with it."""
    patterns = _patterns(rules, use.kind)
    is_change = use.kind in _OF_FILES and use.kind not in READ_ONLY

    def fits(subject: str, pattern: str) -> bool:
        if is_change and (
            _GUARDED.search(subject) or subject.startswith("/") != pattern.startswith("/")
        ):
            return subject == pattern
        if use.kind == "execute" and pattern and _SHELL_SYNTAX.search(subject):
            return subject == pattern
        return not pattern or fnmatchcase(subject, pattern)

    if not use.subjects:
        return "" in patterns and not is_change
    return all(any(fits(subject, pattern) for pattern in patterns) for subject in use.subjects)
