"""`--help` in the notation of the manual. Typer's own shows Python's types, and cuts summaries."""

import inspect
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

from knoot.cli import table


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_name(x) for x in self.params if isinstance(x, TyperArgument))]

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        text, _, example = inspect.cleandoc(self.help or "").partition("\n\nExample: ")
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(text)
        formatter.write(f"\n  Example: {example}\n" if example else "")  # unbroken, to be copied

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments, options = [], []
        for param in self.get_params(ctx):
            if isinstance(param, TyperArgument):
                arguments += [(_name(param), param.help)] if param.help else []
            elif record := param.get_help_record(ctx):
                options.append(record)
        _section(formatter, "Arguments", arguments)
        _section(formatter, "Options", options)


class Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        top = {title: [x.name for x in entries] for title, entries in table.SECTIONS.items()}
        for title, names in ({"Commands": list(self.commands)} if ctx.parent else top).items():
            rows = [(x, self.commands[x].get_short_help_str(limit=200)) for x in names]
            _section(formatter, title, rows)


def _name(argument: TyperArgument) -> str:
    return argument.metavar or str(argument.name).upper()


def _section(formatter: Any, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows)
