"""The parts of a parsed script."""

from __future__ import annotations

from msgspec import Struct

# Parts of a word


class Text(Struct, frozen=True):
    text: str  # with its backslashes, unless it is quoted
    quoted: bool


class Variable(Struct, frozen=True):
    name: str
    quoted: bool
    index: str = ""
    operator: str = ""
    operands: tuple[Word, ...] = ()


class Output(Struct, frozen=True):
    """`$(...)`"""

    body: Statement
    quoted: bool


class Pipe(Struct, frozen=True):
    """`<(...)` or `>(...)`"""

    body: Statement


class Opaque(Struct, frozen=True):
    """A value that we do not work out, and the commands inside it."""

    nested: tuple[Statement, ...] = ()


Part = Text | Variable | Output | Pipe | Opaque
Word = tuple[Part, ...]

# Statements


class Statement(Struct, frozen=True):
    pass


class Assignment(Struct, frozen=True):
    name: str
    values: tuple[Word, ...]
    is_array: bool = False
    appends: bool = False


class Command(Statement, frozen=True):
    words: tuple[Word, ...] = ()
    assignments: tuple[Assignment, ...] = ()


class Test(Statement, frozen=True):
    words: tuple[Word, ...]  # of `[[ ... ]]` or `(( ... ))`


class Redirect(Struct, frozen=True):
    descriptor: str
    operator: str
    target: Word  # or, of a heredoc, the content


class Redirected(Statement, frozen=True):
    body: Statement
    redirects: tuple[Redirect, ...]


class Pipeline(Statement, frozen=True):
    stages: tuple[Statement, ...]


class Chain(Statement, frozen=True):
    left: Statement
    operator: str  # && or ||
    right: Statement


class Not(Statement, frozen=True):
    body: Statement


class Block(Statement, frozen=True):
    statements: tuple[Statement, ...]


class Subshell(Statement, frozen=True):
    body: Statement


class Background(Statement, frozen=True):
    body: Statement


class If(Statement, frozen=True):
    condition: Statement
    then: Statement
    otherwise: Statement


class For(Statement, frozen=True):
    name: str
    values: tuple[Word, ...]
    body: Statement


class While(Statement, frozen=True):
    condition: Statement
    body: Statement
    until: bool


class Case(Statement, frozen=True):
    subject: Word
    items: tuple[tuple[tuple[Word, ...], Statement], ...]  # patterns, and what they lead to


class Function(Statement, frozen=True):
    name: str
    body: Statement


class Unreadable(Statement, frozen=True):
    pass
