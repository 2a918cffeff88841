"""A person's own work on files: holding them while editing, and getting overwritten work back."""

from datetime import datetime
from typing import Annotated, Any

import typer

from knoot.cli import daemon_client, lost_commits
from knoot.cli.options import JsonFlag
from knoot.cli.output import local_time, print_json, say
from knoot.core.text import word

Doing = Annotated[str, typer.Option(metavar="TEXT", help="What agents are told you are doing.")]

RESCUE_SECONDS = 300

_HINTS = {
    "file": "To put a file back: knoot rescue PATH --restore. For another version, add --copy N.",
    "commit": "To put a commit on a branch: knoot rescue ID --restore.",
}
_ORIGINS = {
    "work": "the work of {}",
    "intruder": "left by an earlier overwrite",
    "replaced": "replaced in a rescue by {}",
}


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
    copies = daemon_client.ask(
        "rescue", paths=[path] if path else [], restore=restore, copy=copy, timeout=RESCUE_SECONDS
    )
    if as_json:
        print_json(copies)
    elif restore:
        say("\n".join(map(_outcome, copies)) or "Nothing is missing there; nothing changed.")
    elif copies:
        say("\n".join(map(_line, copies)))
        kinds = {row["kind"] for row in copies}
        say("\n" + "\n".join(hint for kind, hint in _HINTS.items() if kind in kinds))
    else:
        say(f"No overwritten work is saved for {word(path) if path else 'this working tree'}.")


def _line(copy: dict[str, Any]) -> str:
    if copy["kind"] == "commit":
        return lost_commits.line(copy)
    when = local_time(datetime.fromisoformat(copy["ts"]))
    return f"{copy['id']:>5}  {when}  {_name(copy)}  {copy['size']:,} bytes, {_origin(copy)}"


def _outcome(copy: dict[str, Any]) -> str:
    if copy["kind"] == "commit":
        return lost_commits.outcome(copy)
    path = _name(copy)
    if not copy["restored"]:
        return f"{path} is as in copy {copy['id']} already; nothing changed."
    text = f"Restored {path} from copy {copy['id']}, {_origin(copy)}."
    if replaced := copy["replaced"]:
        text += f" To undo that: knoot rescue --restore --copy {replaced}"
    return text


def _name(copy: dict[str, Any]) -> str:
    tree = copy["removed_tree"]
    return word(copy["path"]) + (f" in the removed worktree {word(tree)}" if tree else "")


def _origin(copy: dict[str, Any]) -> str:
    text = _ORIGINS[copy["origin"]].format(copy["owner"]) if copy["owner"] else "left by a program"
    is_earlier = copy["fate"] not in ("lost", "discarded") and copy["origin"] == "work"
    return text + ", as it was staged" * bool(copy["staged"]) + ", an earlier version" * is_earlier
