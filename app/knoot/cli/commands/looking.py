"""Seeing who is here and what has happened."""

import os
import sys
from typing import Annotated

import typer

from knoot.api.client import Client
from knoot.api.sessions import Who
from knoot.cli.options import JsonFlag
from knoot.cli.output import show_list, warn
from knoot.cli.views import sessions
from knoot.machine.home import Problem


def who(as_json: JsonFlag = False) -> None:
    """List the sessions in this repository, and the files that they hold.

    Example: knoot who

    Each session is shown with its handle (the name to message it by), its branch, what it is
    working on, its age, its plan, and the files that it waits for.
    """
    overview = Client().call(Who())
    show_list(overview, sessions.lines(overview), as_json)


def conflicts(
    everywhere: Annotated[
        bool,
        typer.Option(
            "--all", help="Compare every pair of branches, not only this one with the others."
        ),
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if there is a conflict.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """List this worktree's conflicts with other branches, before anyone merges.

    Example: knoot conflicts --check

    The main branch is compared too, and uncommitted work counts, on every machine. The command
    changes no file, index or branch.
    """
    from knoot.api.conflicts import FindConflicts
    from knoot.cli.views import conflicts as view

    found = Client().call(FindConflicts(everywhere))
    for caveat in view.caveats(found):
        warn(caveat)
    lines = view.lines(found, everywhere=everywhere)
    show_list(found.rows, lines, as_json, view.nothing(found, everywhere=everywhere))
    if check and found.rows:
        raise typer.Exit(1)


def watch() -> None:
    """Show sessions and new events live, until you press Ctrl-C.

    Example: knoot watch

    When the output is not a terminal, it prints one line for each event.
    """
    from knoot.cli import dashboard

    if sys.stdout.isatty():
        dashboard.show()
    else:
        dashboard.stream()


def log(
    after: Annotated[
        int | None,
        typer.Option(metavar="SEQ", min=0, help="Print the events after the one with this number."),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Print at most this many events. Default: the last 200, or all of them with "
            "--after.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print this repository's events, such as claims, writes and messages.

    Example: knoot log --after 120
    """
    from knoot.cli import history
    from knoot.cli.here import Here

    here = Here.find()
    events = (
        history.newest(here, limit or 200) if after is None else history.since(here, after, limit)
    )
    show_list(events, history.lines(events), as_json, otherwise="No events yet.")


def why(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file in this repository.")],
    as_json: JsonFlag = False,
) -> None:
    """Show who claimed, wrote or was refused one file.

    Example: knoot why src/auth.js

    It prints the last 500 events about that file.
    """
    from knoot.cli import history
    from knoot.cli.here import Here
    from knoot.core.state import nfc
    from knoot.core.text import word
    from knoot.git.ignore import Ignores

    here = Here.find()
    real, root = os.path.realpath(path), f"{here.worktree.root}/"
    if os.path.isdir(real):
        raise Problem(f"{word(path)} is a folder. Name one file, or run `knoot log` for them all.")
    if not real.startswith(root):
        raise Problem(f"{word(path)} is not a file of this repository. Check the path.")
    path = nfc(real.removeprefix(root))
    events = history.newest(here, 500, path=path)
    if not Ignores(here.worktree).caseless:
        events = [event for event in events if event["path"] == path]
    nothing = f"No agent has touched {word(path)}."
    nothing += " There is no such file here." * (not os.path.lexists(real))
    show_list(events, history.lines(events), as_json, nothing)
