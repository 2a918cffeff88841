"""Running a command of the table, and how errors reach the person."""

import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from knoot import __version__
from knoot.cli import table
from knoot.cli.help_text import Command, Group
from knoot.cli.output import say, warn
from knoot.machine.home import Problem, home

SUMMARY = (
    "Lets several coding agents share a repository without overwriting each other.\n\nExample: "
    "knoot up\n\nRun that in your repository to set knoot up, or try `knoot demo` first. Each "
    "agent session then takes a lease (a short lock) on every file that it edits. `knoot help "
    "COMMAND` explains a command."
)
SANDBOX = (
    "The agent's sandbox blocked this command from reaching knoot's socket and files. Run it as a "
    "plain `knoot ...`, with no pipe, redirect, variable or `cd`. In that form `knoot init` lets "
    "the commands for agents out of the sandbox, and knoot's MCP tools work there too. For other "
    "commands, ask your user to run them in a terminal."
)
_HELP = ["--help", "-h"]
_TAKING_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


def build(arguments: Sequence[str] = ()) -> typer.Typer:
    """The command that `arguments` name, or all of them, which costs more than Typer does."""
    app = _group(SUMMARY)
    app.callback()(_options)
    if "--version" not in arguments[:1]:
        _add(app, [entry for section in table.SECTIONS.values() for entry in section], arguments)
    return app


def _add(
    parent: typer.Typer, entries: Sequence[table.Command | table.Group], arguments: Sequence[str]
) -> None:
    is_listing = any(flag in arguments[:1] for flag in _HELP)
    for entry in [x for x in entries if x.name in arguments[:1]] or entries:
        if isinstance(entry, table.Group):
            parent.add_typer(group := _group(entry.help), name=entry.name)
            _add(group, entry.commands, arguments if is_listing else arguments[1:])
            continue
        module = import_module(f"knoot.cli.commands.{entry.module}")
        function = getattr(module, entry.function or entry.name)
        if is_listing:  # only its summary is shown, and Typer is slow to read parameters
            parent.command(entry.name, help=function.__doc__)(lambda: None)
        else:
            settings = _TAKING_TEXT if entry.takes_text else None
            parent.command(entry.name, cls=Command, context_settings=settings)(function)


def _group(summary: str) -> typer.Typer:
    return typer.Typer(
        cls=Group,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": _HELP, "max_content_width": 100},
    )


def _show_version(is_asked: bool) -> None:
    if is_asked:
        say(f"knoot {__version__}")
        raise typer.Exit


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
        build(arguments or ["--help"])(arguments, prog_name="knoot")
    except Problem as problem:
        warn(str(problem))
        sys.exit(1)
    except OSError as error:
        warn(SANDBOX if _is_sandbox(error) else _explain(error))
        sys.exit(1)


def _is_sandbox(error: OSError) -> bool:
    from knoot.agents import environment

    if error.errno == errno.EPERM and error.filename is None:  # about a socket, not a file
        return True
    is_denied = error.errno in (errno.EPERM, errno.EACCES, errno.EROFS)
    return is_denied and environment.is_sandboxed(os.environ)


def _explain(error: OSError) -> str:
    subject = error.filename or home()
    return f"Cannot use {subject}: {error.strerror or error}. Check it, then try again."
