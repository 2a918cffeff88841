"""The part of PowerShell whose meaning is sure, as the tree of the same script in Bash.

That is git, redirects, and the cmdlets for files with literal paths. Reading stops at the first
block, subexpression or escape, and the whole is unreadable in any case.
"""

import re
from collections import deque
from collections.abc import Iterator

from msgspec import Struct

from knoot.shell import tree as t

_TOKEN = re.compile(
    r"""(?:[ \t]|`\r?\n|\#[^\r\n]*)*(?:
        (?P<operator>&&|\|\||[|;,\r\n]|[1-6*]?>&[12]|[1-6*]?>>?)
      | (?: '(?P<single>(?:[^'\u2018-\u201b]|'')*)'
          | "(?P<double>(?:[^"`$\u201c-\u201e]|`.|\$(?!\())*)"
          | (?P<bare>[^\s'"`;,|&<>(){}@\u2013-\u201e][^\s'"`;,|&<>(){}\u2013-\u201e]*)
        )(?=[\s;,|&]|\Z)
      | (?P<end>\Z))""",
    re.VERBOSE | re.DOTALL,
)
_ENDINGS = ("", ";", "\n", "\r")
_JUMPS = ("exit", "return", "throw", "break", "continue")
# Away from Windows these are no aliases, but the programs themselves.
_PROGRAMS = ("git", "rm", "cp", "mv", "tee", "sed")
_SWITCHES = ("append", "force", "nonewline", "passthru", "recurse", "verbose")
_VALUED = (
    *("destination", "filepath", "literalpath", "newname", "path"),
    *("encoding", "erroraction", "inputobject", "value"),
)
_CMDLETS = {
    name: cmdlet
    for cmdlet, aliases in {
        "set-content": "sc",
        "add-content": "ac",
        "clear-content": "clc",
        "out-file": "",
        "tee-object": "",
        "remove-item": "ri del erase rd",
        "move-item": "mi move",
        "copy-item": "cpi copy",
        "rename-item": "rni ren",
        "set-location": "sl cd chdir push-location pushd",
        "pop-location": "popd",
    }.items()
    for name in (cmdlet, *aliases.split())
}


class _Token(Struct, frozen=True):
    text: str
    kind: str

    def word(self, *, has_patterns: bool, is_path: bool = True) -> t.Word:
        """A cmdlet takes either slash, and expands a pattern even if it is quoted."""
        if self.kind != "single" and re.search(r"[$`]", self.text):
            return (t.Opaque(),)
        text = self.text.replace("''", "'") if self.kind == "single" else self.text
        text = text.replace("\\", "/") if is_path else text
        if (is_path and ":" in text) or text.startswith("~"):  # a drive, such as `Env:`
            return (t.Opaque(),)
        return (t.Text(text, quoted=not has_patterns or bool(set("{\\") & set(text))),)


_CONTINUATIONS = [_Token(text, "operator") for text in ("&&", "||", "|", ",")]


class _Arguments(Struct):
    named: dict[str, list[_Token]] = {}
    positional: list[list[_Token]] = []

    def take(self, *names: str) -> list[_Token]:
        given = next((self.named[name] for name in names if name in self.named), None)
        return given or (self.positional.pop(0) if self.positional else [])


def parse(script: str) -> t.Block:
    statements: list[t.Statement] = []
    for tokens in _statements(script):
        if tokens[0].text.lower() in _JUMPS:
            break
        statements.append(_chain(tokens))
    return t.Block((*statements, t.Unreadable()))


def _statements(script: str) -> Iterator[list[_Token]]:
    position, tokens = 0, list[_Token]()
    while found := _TOKEN.match(script, position):
        kind, position = found.lastgroup or "end", found.end()
        token = _Token(found[kind], kind)
        if kind not in ("operator", "end") or token.text not in _ENDINGS:
            tokens.append(token)
        elif tokens and tokens[-1] not in _CONTINUATIONS:
            yield tokens
            tokens = []
        if kind == "end":
            return


def _chain(tokens: list[_Token]) -> t.Statement:
    for operators in (("&&", "||"), ("|",)):
        for at in reversed(range(len(tokens))):
            if tokens[at].kind == "operator" and (operator := tokens[at].text) in operators:
                left, right = _chain(tokens[:at]), _chain(tokens[at + 1 :])
                is_pipe = operator == "|"
                return t.Pipeline((left, right)) if is_pipe else t.Chain(left, operator, right)
    return _redirected(tokens)


def _redirected(tokens: list[_Token]) -> t.Statement:
    ahead, words, redirects = deque(tokens), [], []
    while ahead:
        token = ahead.popleft()
        if token.kind != "operator" or token.text == ",":
            words.append(token)
        elif "&" not in token.text and ahead and (target := ahead.popleft()).text != "$null":
            operator = token.text.lstrip("123456*")
            redirects.append(t.Redirect("", operator, target.word(has_patterns=False)))
    return t.Redirected(_command(words), tuple(redirects))


def _command(tokens: list[_Token]) -> t.Statement:
    name = tokens[0].text.lower() if tokens and tokens[0].kind == "bare" else ""
    if name in _PROGRAMS and all(token.kind != "operator" for token in tokens):
        words = (x.word(has_patterns=x.kind == "bare", is_path=False) for x in tokens[1:])
        return _run(name, *words)
    if name not in _CMDLETS:
        return t.Unreadable()
    if (given := _bind(tokens[1:])) is None:
        return _run("cd", (t.Opaque(),)) if "location" in _CMDLETS[name] else t.Unreadable()
    return _cmdlet(_CMDLETS[name], given)


def _bind(tokens: list[_Token]) -> _Arguments | None:
    """None for a parameter that we do not know, such as `-WhatIf` or `-Exclude`."""
    given, ahead = _Arguments(), deque(tokens)

    def values() -> list[_Token]:
        found = [ahead.popleft()] if ahead else []
        while len(ahead) > 1 and ahead[0].kind == "operator":
            ahead.popleft()
            found.append(ahead.popleft())
        return found

    while ahead:
        if ahead[0].kind != "bare" or not ahead[0].text.startswith("-"):
            given.positional.append(values())
        elif (start := ahead.popleft().text[1:].lower()) != "confirm:$false":
            start = {"ea": "erroraction", "r": "recurse"}.get(start, start)
            names = [name for name in (*_SWITCHES, *_VALUED) if name.startswith(start)]
            if len(names) != 1 or len(start) < 2:
                return None
            given.named[names[0]] = values() if names[0] in _VALUED else []
    return given


def _cmdlet(name: str, given: _Arguments) -> t.Statement:
    has_patterns = "literalpath" not in given.named
    spelled = given.take("path", "literalpath", "filepath")
    paths = [token.word(has_patterns=has_patterns) for token in spelled]
    recursive = " -r" * ("recurse" in given.named)
    if "location" in name:
        return _run("cd", *(paths[:1] if paths and name == "set-location" else [(t.Opaque(),)]))
    if name == "remove-item":
        return _run(f"rm{recursive} --", *paths)
    if name not in ("move-item", "copy-item", "rename-item"):
        appends = name == "add-content" or "append" in given.named
        return t.Pipeline((t.Unreadable(), _run(f"tee{' -a' * appends} --", *paths)))
    targets = given.take("destination", "newname") or [_Token(".", "bare")]
    target = targets[0].word(has_patterns=False)
    if name == "copy-item":
        return _run(f"cp{recursive} --", *paths, target)
    if name == "move-item":
        return _run("mv --" if "force" in given.named else "mv -n --", *paths, target)
    folder = t.Output(_run("dirname --", *paths[:1]), quoted=True)
    return _run("mv -n --", *paths[:1], (folder, t.Text("/", quoted=True), *target))


def _run(program: str, *words: t.Word) -> t.Command:
    return t.Command((*((t.Text(x, quoted=True),) for x in program.split()), *words))
