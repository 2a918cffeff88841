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


class Assignment(Struct, frozen=True):
    name: str
    values: tuple[Word, ...]
    is_array: bool = False
    appends: bool = False


class Command(Struct, frozen=True):
    words: tuple[Word, ...] = ()
    assignments: tuple[Assignment, ...] = ()


class Test(Struct, frozen=True):
    """`[[ ... ]]` or `(( ... ))`"""

    words: tuple[Word, ...]


class Redirect(Struct, frozen=True):
    descriptor: str
    operator: str
    target: Word  # or, of a heredoc, the content


class Redirected(Struct, frozen=True):
    body: Statement
    redirects: tuple[Redirect, ...]


class Pipeline(Struct, frozen=True):
    stages: tuple[Statement, ...]


class Chain(Struct, frozen=True):
    left: Statement
    operator: str  # && or ||
    right: Statement


class Not(Struct, frozen=True):
    body: Statement


class Block(Struct, frozen=True):
    statements: tuple[Statement, ...]


class Subshell(Struct, frozen=True):
    body: Statement


class Background(Struct, frozen=True):
    body: Statement


class If(Struct, frozen=True):
    condition: Statement
    then: Statement
    otherwise: Statement


class For(Struct, frozen=True):
    name: str
    values: tuple[Word, ...]
    body: Statement


class While(Struct, frozen=True):
    condition: Statement
    body: Statement
    until: bool


class Case(Struct, frozen=True):
    subject: Word
    items: tuple[tuple[tuple[Word, ...], Statement], ...]  # patterns, and what they lead to


class Function(Struct, frozen=True):
    name: str
    body: Statement


class Unreadable(Struct, frozen=True):
    pass


Statement = (
    Command
    | Test
    | Redirected
    | Pipeline
    | Chain
    | Not
    | Block
    | Subshell
    | Background
    | If
    | For
    | While
    | Case
    | Function
    | Unreadable
)
