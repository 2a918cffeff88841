"""Expanding words: variables, substitutions, braces, field splitting and globs."""

import os
import re
from collections.abc import Iterable

import bracex

from knoot.shell import tree as t
from knoot.shell.context import Shell
from knoot.shell.disk import Entry, Kind
from knoot.shell.text import HOLE, is_known, matches

# A word is first spelled as a pattern: what was quoted gets a backslash, and these two are added.
_BREAK = "\ufdd1"  # ends a field
_KEEP = "\ufdd2"  # keeps a field that would be empty
_GLOB = re.compile(r"(?:\\.|[^\\*?\[])*+(?:[*?]|\[(?:.+\]|(?:\\.|[^\\*?])*+[*?]))", re.DOTALL)
# To zsh, as its options may have it: a program's path, a link to follow, or an extended pattern.
_ZSH_UNSURE = re.compile(r"^=.|\*\*\*|(?:^|/)\^|(?<!\\)[(|]|[*?\]][^/]*(?<!\\)[~^#]")
MAX_FIELDS = 2_000
MAX_PATTERN_CHARS = 500
MAX_BRACED_CHARS = 2_000


class NoMatch(Exception):
    """Zsh does not run a command that has a pattern which matches nothing."""


def fields(shell: Shell, words: Iterable[t.Word]) -> list[str]:
    """A command's arguments."""
    return [
        name
        for word in words
        for alternative in _braces(_spell(shell, word, splits=True))
        for field in filter(None, alternative.split(_BREAK))
        for name in _glob(shell, _tilde(shell, field))
    ]


def pattern(shell: Shell, word: t.Word) -> str:
    """Neither split nor globbed, and with what was quoted still escaped."""
    spelled = _tilde(shell, _spell(shell, word, splits=False))
    return spelled.replace(_KEEP, "").replace(_BREAK, " ")


def value(shell: Shell, word: t.Word) -> str:
    return unescape(pattern(shell, word))


def escape(text: str) -> str:
    return re.sub(r"[\\*?\[\]{},~]", r"\\\g<0>", text)


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


def _spell(shell: Shell, word: t.Word, *, splits: bool) -> str:
    spelled = []
    for part in word:
        match part:
            case t.Text(text, quoted=False):
                spelled.append(text.replace("\\\n", ""))
            case t.Text(text):
                spelled.append(_KEEP + escape(text))
            case t.Pipe(body):
                spelled.append(_pipe(shell, body))
            case t.Opaque(nested):
                _output(shell, t.Block(nested))
                spelled.append(HOLE)
            case t.Variable(quoted=True) | t.Output(quoted=True):
                values = _values(shell, part)
                is_joined = isinstance(part, t.Variable) and "@" not in (part.name, part.index)
                if shell.is_zsh and is_joined:
                    values = [" ".join(values)]
                spelled.append(_BREAK.join(_KEEP + escape(x) for x in values))
            case _ if shell.is_zsh:  # to which a value is no pattern, and only output is split
                text = _BREAK.join(map(escape, _values(shell, part)))
                is_split = isinstance(part, t.Output) or "shwordsplit" in shell.settings
                spelled.append(_split(shell, text) if splits and is_split else text)
            case _:
                text = re.sub(r"[\\{},~]", r"\\\g<0>", " ".join(_values(shell, part)))
                spelled.append(_split(shell, text) if splits else text)
    return "".join(spelled)


def _split(shell: Shell, text: str) -> str:
    separators = "".join(shell.variables.get("IFS", [" \t\n"]))
    return re.sub(rf"\\?[{re.escape(separators)}]", _BREAK, text) if separators else text


def _values(shell: Shell, part: t.Variable | t.Output) -> list[str]:
    if isinstance(part, t.Output):
        return [_output(shell, part.body).rstrip("\n")]
    held = _look_up(shell, part)
    if part.operator in (":-", "-", ":=", "="):
        # Agents' shells inherit about what the daemon did, so what it lacks is taken for unset.
        is_unset = held is None and part.name not in os.environ
        if is_unset or (held == [""] and ":" in part.operator):
            held = [value(shell, part.operands[0])]
            if "=" in part.operator:
                shell.variables[part.name] = held
    elif part.operator not in ("", ":?", "?") and held:
        operands = [pattern(shell, operand) for operand in part.operands]
        held = [_rewrite(text, part.operator, *operands[:2]) for text in held]
    return [HOLE] if held is None else held


def _look_up(shell: Shell, variable: t.Variable) -> list[str] | None:
    name, index = variable.name, variable.index or "0"
    is_whole = variable.index in ("", "@", "*")
    if shell.is_zsh and name in shell.arrays and name in shell.variables:
        # Zsh counts from 1, and gives them all unless one is asked for.
        array = shell.variables[name]
        return array if is_whole else _element(array, index, first=1)
    if shell.is_zsh and not is_whole:  # a part of a string
        return [HOLE]
    if name in ("@", "*"):
        name, index = "@", name
    elif name.isdecimal() and name != "0":
        name, index = "@", str(int(name[:9]) - 1)
    held = [shell.cwd] if name == "PWD" else shell.variables.get(name)
    if held is None or index in ("@", "*"):
        return [" ".join(held)] if held and index == "*" else held
    return _element(held, index)


def _element(array: list[str], index: str, first: int = 0) -> list[str]:
    if not index.isdecimal() or not is_known(*array[: int(index[:9])]):
        return [HOLE]
    return ([""] * first + array)[int(index[:9]) :][:1] or [""]


def _rewrite(text: str, operator: str, wanted: str = "", replacement: str = "") -> str:
    if not is_known(text, wanted) or len(text) > 300:
        return HOLE
    ends = range(len(text) + 1)
    if operator in ("#", "##"):
        rests = [text[end:] for end in ends if matches(text[:end], wanted)]
    elif operator in ("%", "%%"):
        rests = [text[:end] for end in reversed(ends) if matches(text[end:], wanted)]
    elif operator in ("/", "//") and wanted and not _GLOB.match(wanted):
        return text.replace(unescape(wanted), unescape(replacement), 1 if operator == "/" else -1)
    else:
        return HOLE
    return rests[0 if len(operator) == 1 else -1] if rests else text


def _output(shell: Shell, body: t.Statement) -> str:
    match body:
        case t.Block((t.Redirected(t.Command((), ()), (t.Redirect(_, "<", source),)),)):
            return shell.read(value(shell, source)).output
    return shell.apart(lambda child: child.follow(body)).output


def _pipe(shell: Shell, body: t.Statement) -> str:
    name = f"/dev/fd/{shell.findings.steps + 100}"
    shell.disk.put(name, Entry(Kind.DEVICE, _output(shell, body)))
    return name


def _braces(spelled: str) -> list[str]:
    opening = re.search(r"(?<!\\)\{", spelled)
    if not opening or not re.search(r",|\.\.", spelled[opening.end() :]):
        return [spelled]
    if len(spelled) > MAX_BRACED_CHARS:
        return [HOLE]
    try:
        return bracex.expand(spelled, keep_escapes=True, limit=MAX_FIELDS)
    except bracex.ExpansionLimitException:
        return [HOLE]


def _tilde(shell: Shell, spelled: str) -> str:
    if not spelled.startswith("~"):
        return spelled
    user, slash, rest = spelled[1:].partition("/")
    homes = {"": shell.variables.get("HOME", [HOLE]), "+": [shell.cwd]}
    return escape("".join(homes.get(user, [HOLE]))) + slash + rest


def _glob(shell: Shell, spelled: str) -> list[str]:
    is_unquoted = _KEEP not in spelled
    is_odd = shell.is_zsh and is_unquoted and _ZSH_UNSURE.search(spelled[:MAX_PATTERN_CHARS])
    spelled = spelled.replace(_KEEP, "")
    if not is_odd and ("noglob" in shell.settings or not _GLOB.match(spelled)):
        return [unescape(spelled)]
    if is_odd or len(spelled) > MAX_PATTERN_CHARS or not shell.path(spelled):
        return [HOLE]
    *folders, last = spelled.split("/")
    found = [""]
    for part in folders:
        steps = (step for start in found for step in _step(shell, start, part, is_last=False))
        found = [step if step.endswith("/") or part == "**" else f"{step}/" for step in steps]
    names = [step for start in found for step in _step(shell, start, last, is_last=True)]
    found = sorted(x for x in names if _exists(shell, x))
    if not found and shell.disk.was_cut_short:
        return [HOLE]
    if found or "nullglob" in shell.settings:
        return found
    if shell.is_zsh and "nonomatch" not in shell.settings:
        if shell.disk.is_stale:
            return [HOLE]
        raise NoMatch
    return [unescape(spelled)]


def _step(shell: Shell, start: str, part: str, *, is_last: bool) -> list[str]:
    """What one part of a glob leads to from `start`, which is empty or ends with a slash."""
    if not _GLOB.match(part):
        return [start + unescape(part)]
    if (folder := shell.path(start or ".")) is None:
        shell.disk.was_cut_short = True
        return []
    shows_hidden = "dotglob" in shell.settings or part.startswith(".")
    names = [x for x in shell.disk.names(folder) if shows_hidden or not x.startswith(".")]
    caseless = "nocaseglob" in shell.settings
    matched = [start + name for name in names if matches(name, part, caseless=caseless)]
    if part != "**":
        return matched
    is_recursive = not is_last if shell.is_zsh else "globstar" in shell.settings
    if not is_recursive:
        return matched if is_last else [f"{path}/" for path in matched]
    below = [f"{x}/" for x in matched if shell.kind(x, follow=False) is Kind.FOLDER]
    deeper = [step for path in below for step in _step(shell, path, part, is_last=is_last)]
    return [*matched, *deeper] if is_last else [start, *deeper]


def _exists(shell: Shell, spelled: str) -> bool:
    kind = shell.kind(spelled, follow=False)
    return kind is Kind.FOLDER if spelled.endswith("/") else kind not in (None, Kind.MISSING)
