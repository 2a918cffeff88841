"""A person's own work on files: holding them while editing, and getting overwritten work back."""

from typing import Annotated

import typer

from knoot.api.client import Client
from knoot.api.rescue import Rescue
from knoot.cli.options import JsonFlag
from knoot.cli.output import show_list
from knoot.cli.views import rescue as view
from knoot.core.text import word

Doing = Annotated[str, typer.Option(metavar="TEXT", help="What agents are told you are doing.")]


def edit(files: Annotated[list[str], typer.Argument(metavar="FILE...")], doing: Doing = "") -> None:
    """Open files in $VISUAL or $EDITOR, and hold them until it closes.

    An editor that opens a window has to wait, as in EDITOR="code --wait".

    Example: knoot edit src/auth.js
    """
    from knoot.cli import person

    raise typer.Exit(person.edit(files, doing))


def present(doing: Doing = "") -> None:
    """Hold whatever you save in this working tree, until you press Ctrl-C.

    Example: knoot present --doing "Reworking the login form"
    """
    from knoot.cli import person

    person.stay_present(doing)


def rescue(
    path: Annotated[
        str | None,
        typer.Argument(metavar="[PATH]", help="A file or folder, or a lost commit or branch."),
    ] = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Put the newest back, and save what it replaces.")
    ] = False,
    copy: Annotated[
        int | None, typer.Option(metavar="NUMBER", min=1, max=2**62, help="Restore this copy.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List lost work and lost commits, or put them back.

    Example: knoot rescue src/auth.js --restore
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
        nothing = f"No overwritten work is saved for {word(path) if path else 'this working tree'}."
    show_list(view.document(found), lines, as_json, nothing)
