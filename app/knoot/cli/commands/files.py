"""A person's own work on files: holding them while editing, and getting overwritten work back."""

from typing import Annotated

import typer

from knoot.api.client import Client
from knoot.api.rescue import Rescue
from knoot.cli.options import JsonFlag
from knoot.cli.output import show_list
from knoot.cli.views import rescue as view
from knoot.core.text import word

Doing = Annotated[
    str,
    typer.Option(
        metavar="TEXT", help="What you are doing, which agents see when they are refused a file."
    ),
]


def edit(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="The files to open.")],
    doing: Doing = "",
) -> None:
    """Open files in your editor, and keep agents out of them until it closes.

    Example: knoot edit src/auth.js

    The editor is $VISUAL or $EDITOR. One that opens a window needs its option to wait, as in
    EDITOR="code --wait".
    """
    from knoot.cli import person

    raise typer.Exit(person.edit(files, doing))


def present(doing: Doing = "") -> None:
    """Keep agents out of each file that you save here, until you press Ctrl-C.

    Example: knoot present --doing "Reworking the login form"
    """
    from knoot.cli import person

    person.stay_present(doing)


def rescue(
    path: Annotated[
        str | None,
        typer.Argument(
            metavar="[PATH]",
            help="A file, a folder, or a lost commit or branch. Default: list everything.",
        ),
    ] = None,
    restore: Annotated[
        bool,
        typer.Option(
            "--restore", help="Restore the version that was lost, or else the previous version."
        ),
    ] = False,
    copy: Annotated[
        int | None,
        typer.Option(
            metavar="NUMBER",
            min=1,
            max=2**62,
            help="With --restore, restore the copy that has this number in the list.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List overwritten files and dropped commits, or restore them.

    Example: knoot rescue src/auth.js --restore

    Without --restore it only lists them, including those that have been restored. You can undo a
    file's restore, because knoot first saves what it replaces. A commit goes on a new branch.
    """
    if restore and not path and not copy:
        raise typer.BadParameter("Name the file, or . for all of them.", param_hint="--restore")
    if copy and not restore:
        raise typer.BadParameter("Add --restore to put that copy back.", param_hint="--copy")
    found = Client().call(Rescue(path or None, restore, copy))
    if restore:
        lines, nothing = view.outcomes(found), "Nothing is missing there; nothing changed."
    else:
        lines = view.listing(found)
        nothing = f"No overwritten work is saved for {word(path) if path else 'this worktree'}."
    show_list(view.document(found), lines, as_json, nothing)
