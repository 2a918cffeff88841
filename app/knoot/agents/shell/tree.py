"""The parts of a parsed script."""

from __future__ import annotations

from dataclasses import dataclass

# Parts of a word


@dataclass(frozen=True)
class Text:
    text: str  # with its backslashes, unless it is quoted
    quoted: bool


@dataclass(frozen=True)
class Variable:
    name: str
    quoted: bool
    index: str = ""
    operator: str = ""
    operands: tuple[Word, ...] = ()


@dataclass(frozen=True)
class Output:
    """`$(...)`"""

    body: Statement
    quoted: bool


@dataclass(frozen=True)
class Pipe:
    """`<(...)` or `>(...)`"""

    body: Statement


@dataclass(frozen=True)
class Opaque:
    """A value that we do not work out, and the commands inside it."""

    nested: tuple[Statement, ...] = ()


Part = Text | Variable | Output | Pipe | Opaque
Word = tuple[Part, ...]

# Statements


@dataclass(frozen=True)
class Assignment:
    name: str
    values: tuple[Word, ...]
    is_array: bool = False
    appends: bool = False


@dataclass(frozen=True)
class Command:
    words: tuple[Word, ...] = ()
    assignments: tuple[Assignment, ...] = ()


@dataclass(frozen=True)
class Test:
    """`[[ ... ]]` or `(( ... ))`"""

    words: tuple[Word, ...]


@dataclass(frozen=True)
class Redirect:
    descriptor: str
    operator: str
    target: Word  # or, of a heredoc, the content


@dataclass(frozen=True)
class Redirected:
    body: Statement
    redirects: tuple[Redirect, ...]


@dataclass(frozen=True)
class Pipeline:
    stages: tuple[Statement, ...]


@dataclass(frozen=True)
class Chain:
    left: Statement
    operator: str  # && or ||
    right: Statement


@dataclass(frozen=True)
class Not:
    body: Statement


@dataclass(frozen=True)
class Block:
    statements: tuple[Statement, ...]


@dataclass(frozen=True)
class Subshell:
    body: Statement


@dataclass(frozen=True)
class Background:
    body: Statement


@dataclass(frozen=True)
class If:
    condition: Statement
    then: Statement
    otherwise: Statement


@dataclass(frozen=True)
class For:
    name: str
    values: tuple[Word, ...]
    body: Statement


@dataclass(frozen=True)
class While:
    condition: Statement
    body: Statement
    until: bool


@dataclass(frozen=True)
class Case:
    subject: Word
    items: tuple[tuple[tuple[Word, ...], Statement], ...]  # patterns, and what they lead to


@dataclass(frozen=True)
class Function:
    name: str
    body: Statement


@dataclass(frozen=True)
class Unreadable:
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
