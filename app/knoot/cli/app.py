"""Running a command of the table, and how errors reach the person."""

import errno
import io
import os
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer

from knoot import __version__
from knoot.cli import table
from knoot.cli.help_text import Command, Group
from knoot.cli.output import say, warn
from knoot.machine.home import Problem, home

SANDBOX = (
    "The agent's sandbox is the cause: it keeps this command from knoot's socket and files. "
    "Run it as a plain `knoot ...`, with no pipe, redirect, variable or `cd`. In that form "
    "`knoot init` lets the commands for agents out of the sandbox, and knoot's MCP tools "
    "work there too. For other commands, ask your user to run them in a terminal."
)


def _group(summary: str, kind: type[Group] = Group) -> typer.Typer:
    return typer.Typer(
        cls=kind,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    )


def _function(place: str) -> Any:
    module, _, name = place.partition(".")
    return getattr(import_module(f"knoot.cli.commands.{module}"), name)


class _Commands(Mapping[str, Any]):
    """Each is imported and built when it is asked for: all of them cost more than Typer does."""

    def __init__(self) -> None:
        self._places = table.places(" ".join(table.SECTIONS.values()))

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, name: str) -> Any:
        parent = _group("")
        if name in table.GROUPS:
            summary, entries = table.GROUPS[name]
            parent.add_typer(group := _group(summary), name=name)
            for inner, place in table.places(entries).items():
                group.command(inner, cls=Command)(_function(place))
        else:
            lenient = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
            settings = lenient if name in table.TAKE_TEXT else None
            register = parent.command(name, cls=Command, context_settings=settings)
            register(_function(self._places[name]))
        return typer.main.get_group(parent).commands[name]


class _Root(Group):
    def __init__(self, **options: Any) -> None:
        options["commands"] = _Commands()
        super().__init__(**options)


app = _group(
    "Lets several coding agents share a repository without overwriting each other.\n\n"
    "Example: knoot demo, then knoot up in your repository.",
    _Root,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        say(f"knoot {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    pass


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:]
    if arguments[:1] == ["help"]:  # as with git
        arguments = [*arguments[1:], "--help"]
    try:
        app(arguments, prog_name="knoot")
    except Problem as problem:
        warn(str(problem))
        sys.exit(1)
    except OSError as error:
        warn(SANDBOX if _is_sandbox(error) else _explain(error))
        sys.exit(1)


def _is_sandbox(error: OSError) -> bool:
    if error.errno == errno.EPERM and error.filename is None:  # about a socket, not a file
        return True
    is_under_codex = any(name.startswith("CODEX_SANDBOX") for name in os.environ)
    return is_under_codex and error.errno in (errno.EPERM, errno.EACCES, errno.EROFS)


def _explain(error: OSError) -> str:
    subject = error.filename or home()
    return f"Cannot use {subject}: {error.strerror or error}. Check it, then try again."
