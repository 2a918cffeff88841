"""A command line as its parts: each thing that it would run, read, change or enter.

The analyser's interpreter lists what is likely to happen. This lists all that may, so it follows
the parsed line by itself, down every branch.
"""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from knoot.bots import readers, wrappers
from knoot.bots.arguments import Argument, argument_of, commands_in, expanded, named_in
from knoot.bots.workspace import Sweep
from knoot.bots.wrappers import Command
from knoot.shell import careful
from knoot.shell import tree as t
from knoot.shell.options import Options

MAX_PARTS = 400
MAX_FOLDERS = 8
MAX_SHELLS = 8
_NO_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr")
# These can move the shell where we do not follow.
_MOVERS = ("cd", "chdir", "pushd", "popd", "eval")
# These may take a command line in an argument, or on their input.
_RUNS_TEXT = re.compile(r"(.*/)?((ba|z|da|k|fi|s)?sh|su|watch|trap|parallel)")
_LOST = ""  # stands for a folder that is not known

Folders = frozenset[str]


class Part(Struct, frozen=True):
    """Paths are absolute. An idle part, such as `echo`, needs no rule."""

    kind: Literal["execute", "read", "search", "edit", "enter", "idle"]
    commands: tuple[Command, ...] = ()  # as it was typed, and then without each wrapper
    paths: tuple[str, ...] = ()  # for `execute`, the folders that it may run in
    sweeps: tuple[Sweep, ...] = ()
    named: tuple[str, ...] = ()  # the files that a program seems to be handed
    is_known: bool = True


class Line(Struct, frozen=True):
    cwd: str
    texts: tuple[str, ...]  # as it was typed, and then without a `bash -c` around all of it
    parts: tuple[Part, ...]
    may_hide: bool  # whether its text may hold a command that is not among its parts


class _Shell(Struct, frozen=True):
    """What a statement starts with."""

    folders: Folders  # it is in one of them
    settings: tuple[str, ...] = ()
    has_input: bool = False
    input: tuple[str, ...] = ()  # text of the line that may reach its input


class _End(Struct, frozen=True):
    """Where the shell may be after a statement."""

    passed: Folders
    failed: Folders

    @property
    def either(self) -> Folders:
        return self.passed | self.failed


class _TooLong(Exception):
    pass


def line_of(text: str, cwd: str) -> Line:
    texts = [text]
    while len(texts) <= MAX_SHELLS and (script := _only_script(texts[-1])):
        texts.append(script)
    walk = _Walk(wrappings=len(texts) - 1)
    try:
        walk.script(text, _Shell(frozenset([cwd])))
    except (_TooLong, RecursionError):
        walk.parts.append(Part("execute", is_known=False))
    parts = walk.parts
    programs = (x for part in parts if part.kind == "execute" for x in part.commands)
    words = (word for command in programs for word in command.words)
    may_hide = not all(x.is_known for x in parts) or any(map(_RUNS_TEXT.fullmatch, words))
    if may_hide and any(part.kind == "execute" for part in parts):
        parts.append(Part("idle", named=(*named_in([text], cwd),)))
    return Line(cwd, (*texts,), (*parts,), may_hide)


def _only_script(text: str) -> str:
    """What it hands to a shell, if it does nothing else."""
    match careful.parse(text):
        case t.Block((t.Command(words, ()),)):
            arguments = [*map(argument_of, words)]
            found = wrappers.script_of([x.text for x in arguments])
            if found and all(x.is_known and not x.is_glob for x in arguments):
                return found[1].strip(" \t\n")
    return ""


class _Walk:
    def __init__(self, wrappings: int) -> None:
        """`wrappings` counts the shells around the whole line, which are no part of it."""
        self.parts: list[Part] = []
        self._wrappings, self._shells = wrappings, 0

    def script(self, text: str, shell: _Shell) -> None:
        self._follow(careful.parse(text), shell)

    def _add(self, part: Part) -> None:
        if len(self.parts) >= MAX_PARTS:
            raise _TooLong
        self.parts.append(part)

    def _doubt(self, kind: Literal["execute", "edit"] = "execute") -> None:
        self._add(Part(kind, is_known=False))

    def _follow(self, statement: t.Statement, shell: _Shell) -> _End:
        stay = _End(shell.folders, shell.folders)
        match statement:
            case t.Command():
                return self._command(statement, shell)
            case t.Block((t.Command() as setting, export)) if export == _export_of(setting):
                return self._command(setting, shell)
            case t.Block(statements):
                end = stay
                for inner in statements:
                    end = self._follow(inner, _at(shell, end.either))
                return end
            case t.Redirected(body, redirects):
                for redirect in redirects:
                    shell = self._redirect(redirect, shell)
                end = self._follow(body, shell)
                return _End(end.passed, end.failed | shell.folders)
            case t.Chain(left, "&&", right):
                first = self._follow(left, shell)
                end = self._follow(right, _at(shell, first.passed or first.failed))
                return _End(end.passed, first.failed | end.failed)
            case t.Chain(left, _, right):
                first = self._follow(left, shell)
                end = self._follow(right, _at(shell, first.failed or first.passed))
                return _End(first.passed | end.passed, end.failed)
            case t.Pipeline(stages):
                return self._pipeline(stages, shell)
            case t.Not(body):
                either = self._follow(body, shell).either
                return _End(either, either)
            case t.Subshell(body):
                self._follow(body, shell)
                return stay
            case t.If(condition, then, otherwise):
                first = self._follow(condition, shell)
                either = self._follow(then, _at(shell, first.passed or first.failed)).either
                either |= self._follow(otherwise, _at(shell, first.failed or first.passed)).either
                return _End(either, either)
        self._doubt()
        either = self._follow(t.Block(_inside(statement)), shell).either | shell.folders
        return _End(either, either)

    def _pipeline(self, stages: Sequence[t.Statement], shell: _Shell) -> _End:
        for stage in stages:
            count = len(self.parts)
            end = self._follow(stage, shell)
            said = [x for part in self.parts[count:] if part.kind == "idle" for x in part.commands]
            words = (word for command in said for word in command.words[1:])
            shell = replace(shell, has_input=True, input=(*shell.input, *words))
        either = shell.folders | end.either  # zsh runs the last stage itself
        return _End(either, either)

    def _argument(self, word: t.Word, shell: _Shell) -> Argument:
        for statement in commands_in(word):
            self._follow(statement, shell)
        return argument_of(word)

    def _redirect(self, redirect: t.Redirect, shell: _Shell) -> _Shell:
        operator, target = redirect.operator, self._argument(redirect.target, shell)
        is_input = operator.startswith("<")
        # Through other descriptors, /dev/stdout can be made to mean a file that is only read.
        if redirect.descriptor not in (("", "0") if is_input else ("", "1", "2")):
            self._doubt()
        if operator in ("<<", "<<<"):
            if not target.is_known:
                self._doubt()
            return replace(shell, has_input=True, input=(target.text,))
        if operator.endswith("&") and (is_input or re.fullmatch(r"\d+-?|-|p", target.text)):
            if is_input or target.text not in ("1", "2"):
                self._doubt()
            return shell
        if not is_input:
            self._write(target, shell)
            return shell
        paths = _paths_of(target, shell)
        if paths is None:
            self._doubt()
        elif target.text != "/dev/null":
            self._add(Part("read", paths=paths))
        # ripgrep searches the folder unless its input is a file or a pipe.
        return replace(shell, has_input=bool(paths) and all(map(os.path.isfile, paths or ())))

    def _write(self, target: Argument, shell: _Shell) -> None:
        if target.is_known and target.text in _NO_FILES:
            return
        paths = _paths_of(target, shell)
        # To zsh `>!` is an operator, and a later `*` would make an option of `-name`.
        if paths is None or target.text[:1] == "!" or os.path.basename(target.text)[:1] == "-":
            self._doubt("edit")
        if paths is not None:
            self._add(Part("edit", paths=paths))

    def _command(self, command: t.Command, shell: _Shell) -> _End:
        arguments = [self._argument(word, shell) for word in command.words]
        settings = [*shell.settings]
        for assignment in command.assignments:
            values = [self._argument(value, shell) for value in assignment.values]
            settings.append(f"{assignment.name}={' '.join(x.text for x in values)}")
            if not all(x.is_known for x in values):
                self._doubt()
        typed = Command(tuple(x.text for x in arguments), (*settings,))
        commands = (*wrappers.layers(typed, arguments),)
        inner = commands[-1]
        arguments = arguments[len(arguments) - len(inner.words) :]
        if inner.words[:1] == ("cd",) and commands == (inner,) and not settings:
            return self._cd(inner, arguments[1:], shell)
        script = wrappers.script_of(inner.words)
        if script and all(x.is_known and not x.is_glob for x in arguments):
            self._nested(commands, *script, replace(shell, settings=inner.settings))
        else:
            self._program(commands, arguments, shell)
        front = [x for x in inner.words if x not in ("builtin", "command")][:1]
        folders = shell.folders | {_LOST for x in front if x in _MOVERS}
        return (
            _End(frozenset(), frozenset())
            if typed.words[:1] == ("exit",)
            else _End(folders, folders)
        )

    def _nested(self, commands: tuple[Command, ...], name: str, script: str, shell: _Shell) -> None:
        self._shells += 1
        if self._shells > MAX_SHELLS:
            raise _TooLong
        if self._shells > self._wrappings:
            self._add(Part("idle", commands))
        count = len(self.parts)
        self.script(script, shell)
        # Variables act on the shell itself too, so some part has to answer for them.
        is_unanswered = shell.settings and all(x.kind != "execute" for x in self.parts[count:])
        is_read_otherwise = name in ("sh", "dash") and re.search(r"&>|\$'", script)
        if is_unanswered or is_read_otherwise:
            self._doubt()

    def _cd(self, command: Command, arguments: list[Argument], shell: _Shell) -> _End:
        arguments = arguments[command.words[1:2] == ("--",) :]
        paths = _paths_of(arguments[0], shell) if len(arguments) == 1 else None
        if paths is None or arguments[0].text.startswith(("-", "+")):
            self._add(Part("execute", (command,), is_known=False))
            return _End(frozenset([_LOST]), shell.folders)
        is_unchanged = all(part.kind not in ("execute", "edit") for part in self.parts)
        is_sure = is_unchanged and all(os.access(f"{x}/", os.X_OK) for x in paths)
        self._add(Part("enter", (command,), paths))
        return _End(frozenset(paths), frozenset() if is_sure else shell.folders)

    def _program(
        self, commands: tuple[Command, ...], arguments: list[Argument], shell: _Shell
    ) -> None:
        words, is_plain = commands[-1].words, not commands[-1].settings
        is_light = readers.is_idle(arguments)
        if words[:1] == ("tee",) and all(x.is_known and not x.is_glob for x in arguments):
            options = Options(words[1:], in_front=True)
            if is_light := options.has_only("-a -i --append"):
                for target in arguments[len(words) - len(options.operands) :]:
                    self._write(target, shell)
        if is_light:
            self._add(Part("idle", commands))
        elif parts := _readings(commands, arguments, shell):
            is_light = True
            for part in parts:
                self._add(part)
        if is_light and is_plain:
            return
        is_known = all(x.is_known for x in arguments) and not any(x.is_glob for x in arguments[:1])
        is_known &= words[:1] != ("eval",) and _LOST not in shell.folders
        folders = sorted(shell.folders - {_LOST})
        texts = [*commands[-1].settings, *words, *shell.input]
        named = [path for folder in folders for path in named_in(texts, folder)]
        self._add(Part("execute", commands, (*folders,), named=(*named,), is_known=is_known))
        if any(x.is_glob for x in arguments):  # what it comes to may be something that is denied
            matched = filter(None, (expanded(arguments, folder) for folder in folders))
            self._add(Part("idle", tuple(Command((*x,)) for x in matched)))


def _readings(
    commands: tuple[Command, ...], arguments: list[Argument], shell: _Shell
) -> list[Part]:
    """One for each folder that it may be in. Empty unless all that it does is read."""
    if not arguments or arguments[0].is_glob or not readers.may_read(arguments[0].text):
        return []
    parts = []
    for folder in sorted(shell.folders):
        words = expanded(arguments, folder) if folder else None
        if not words or not (found := readers.reading_of(words, folder, shell.has_input)):
            return []
        paths = tuple(os.path.join(folder, path) for path in found.paths)
        kind: Literal["search", "read"] = "search" if found.is_search and paths else "read"
        parts.append(Part(kind, commands, paths, (*found.sweeps,)))
    return parts


def _export_of(setting: t.Command) -> t.Command | None:
    """`export A=1` is parsed as `A=1`, and then `export A`."""
    names = ["export", *(x.name for x in setting.assignments)]
    is_setting = setting.assignments and not setting.words
    return t.Command(tuple((t.Text(x, quoted=False),) for x in names)) if is_setting else None


def _at(shell: _Shell, folders: Folders) -> _Shell:
    """What cannot be reached, as after `exit`, is judged all the same."""
    folders = folders or shell.folders
    return replace(shell, folders=folders if len(folders) <= MAX_FOLDERS else frozenset([_LOST]))


def _paths_of(argument: Argument, shell: _Shell) -> tuple[str, ...] | None:
    """`cd` takes out `..` before it follows a link, and the kernel after, so both count."""
    is_relative = not os.path.isabs(argument.path)
    if not argument.is_known or argument.is_glob or (is_relative and _LOST in shell.folders):
        return None
    joined = [os.path.join(folder, argument.path) for folder in sorted(shell.folders)]
    paths = [*map(os.path.normpath, joined)]
    paths += [x for x in joined if os.path.realpath(x) != os.path.realpath(os.path.normpath(x))]
    return (*dict.fromkeys(paths),)


def _inside(statement: t.Statement) -> tuple[t.Statement, ...]:
    """What may run in a loop, a function or the like, which are not worked out."""
    words: Iterable[t.Word] = ()
    bodies: Iterable[t.Statement] = ()
    match statement:
        case t.Background(body) | t.Function(_, body):
            bodies = [body]
        case t.For(_, words, body):
            bodies = [body]
        case t.While(condition, body):
            bodies = [condition, body]
        case t.Case(subject, items):
            words, bodies = [subject], [body for _, body in items]
        case t.Test(operands):
            words = operands
    return (*(t.Subshell(x) for word in words for x in commands_in(word)), *bodies)
