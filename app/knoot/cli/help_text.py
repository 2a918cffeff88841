"""`--help` in the notation of the manual. Typer's own shows Python's types, and cuts summaries.

A command's docstring is a summary, a line that starts with `Example: `, and then any detail.
`make_docs.py` builds the command reference from the same parts.
"""

import inspect
from typing import Any, NamedTuple

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from knoot.cli import table

Row = tuple[str, str]


class Description(NamedTuple):
    summary: str
    example: str
    details: list[str]  # paragraphs


def describe(command: Any) -> Description:
    paragraphs = inspect.cleandoc(command.help).split("\n\n")
    summary, example, *details = (x.replace("\n", " ") for x in paragraphs)
    return Description(summary, example.removeprefix("Example: "), details)


def arguments(command: Any) -> list[Row]:
    return [(_name(x), x.help or "") for x in command.params if isinstance(x, TyperArgument)]


def options(command: Any) -> list[Row]:
    return [(_spelling(x), _meaning(x)) for x in command.params if isinstance(x, TyperOption)]


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(name for name, _ in arguments(self))]

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, describe(self))

    def format_options(self, ctx: Any, formatter: Any) -> None:
        asking = ", ".join(sorted(ctx.help_option_names, key=len))
        _section(formatter, "Arguments", arguments(self))
        _section(formatter, "Options", [*options(self), (asking, "Show this message and exit.")])


class Group(TyperGroup):
    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, describe(self))

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        top = {title: [x.name for x in entries] for title, entries in table.SECTIONS.items()}
        for title, names in ({"Commands": list(self.commands)} if ctx.parent else top).items():
            _section(formatter, title, [(x, describe(self.commands[x]).summary) for x in names])


def _name(argument: TyperArgument) -> str:
    return argument.metavar or str(argument.name).upper()


def _spelling(option: TyperOption) -> str:
    names = " / ".join(filter(None, map(", ".join, (option.opts, option.secondary_opts))))
    value = option.metavar or "|".join(getattr(option.type, "choices", ()))
    return f"{names} {value}".rstrip()


def _meaning(option: TyperOption) -> str:
    notes = [option.help or ""]
    notes += [f"Default: {option.default}."] * bool(option.default)
    notes += ["Required."] * option.required + ["Can be repeated."] * option.multiple
    return " ".join(notes)


def _write(formatter: Any, description: Description) -> None:
    with formatter.indentation():
        formatter.write_paragraph()
        formatter.write_text(description.summary)
        formatter.write(f"\n  Example: {description.example}\n")  # unbroken, to be copied
        for paragraph in description.details:
            formatter.write_paragraph()
            formatter.write_text(paragraph)


def _section(formatter: Any, title: str, rows: list[Row]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows)
