"""What agents and people do together: mail, waiting and letting go."""

import os
import sys
from typing import Annotated

import typer

from knoot.agents import environment
from knoot.api.client import Client
from knoot.api.mail import Inbox, Mail, ReadInbox, SendMail, WaitForMail
from knoot.api.sessions import Release
from knoot.cli.options import JsonFlag, Words, seconds, text_of
from knoot.cli.output import show_list, warn
from knoot.core import receipts
from knoot.machine.home import Problem

_WRITTEN = ("message", "mention", "question", "ticket", "reply", "answer")


def msg(
    to: Annotated[
        str,
        typer.Argument(
            metavar="HANDLE|NAME|all",
            help="A session's handle from `knoot who`, a name, or all for every session.",
        ),
    ],
    text: Words,
    as_json: JsonFlag = False,
) -> None:
    """Send a message to one session, or to several.

    Example: knoot msg ash-2 "I am renaming login(); leave src/auth.js to me"

    If the sessions are ash and ash-2, then `ash` reaches both, and `ash-1` reaches only the first.
    A message for someone who is away waits for their next session.
    """
    sent = Client().call(SendMail(to, text_of(text)))
    show_list(sent, receipts.sent(to, sent.delivery), as_json)
    if sent.queued:
        warn("The relay is unreachable: other machines get the message when it is back.")


def inbox(as_json: JsonFlag = False) -> None:
    """Print your unread messages and notices, and mark them as read.

    Example: knoot inbox
    """
    with Client().reading(ReadInbox()) as unread:
        _print_mail(unread, as_json, otherwise="No unread mail.")


def wait(
    timeout: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Give up after this long, such as 90s or 5m, and exit with 1. Default: no limit.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Wait until you get a message, or a file that you were refused is free.

    Example: knoot wait --timeout 90
    """
    limit = None if timeout is None else seconds(timeout, option="--timeout")
    with Client().reading(WaitForMail(limit)) as unread:
        _print_mail(unread, as_json)
    if not unread.mail:
        raise Problem(
            f"Timed out: nothing came in {limit:g} s. Run `knoot wait` again to keep waiting."
        )


def release(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...", help="The files to release. Default: all that you hold."
        ),
    ] = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Free a file that is held by or reserved for another session. That session gets "
            "a message.",
        ),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Release files that you hold, so that others can edit them.

    Example: knoot release src/auth.js

    If it is your turn in the queue for a file, this gives up your turn.
    """
    if force and not paths:
        raise typer.BadParameter("Name the files to take.", param_hint="--force")
    # Some agents' rules see only how a command starts, so anywhere else the flag would go unasked.
    if force and (agent := environment.granting_by_prefix(os.environ)) and sys.argv[2] != "--force":
        raise Problem(f"Nothing was taken. Run `knoot release --force PATH`, so that {agent} asks.")
    released = Client().call(Release(paths or [], force)).files
    lines = [receipts.released(x.path, x.holder) for x in released]
    nothing = "You hold nothing. To free a file that a session holds: knoot release PATH --force"
    show_list(released, lines, as_json, nothing)


def _print_mail(unread: Inbox, as_json: bool, otherwise: str = "") -> None:
    from knoot.wording.mail import text

    lines = [*map(text, unread.mail)]
    show_list([*map(_mail_json, unread.mail, lines)], lines, as_json, otherwise)


def _mail_json(mail: Mail, summary: str) -> dict[str, object]:
    letter = mail.letter
    return {
        "kind": letter.kind,
        "ts": letter.at,
        "from": letter.other.handle,
        "path": letter.path or None,
        "text": letter.text if letter.kind in _WRITTEN else None,
        "id": letter.about or None,
        "thread": letter.thread or None,
        "summary": summary.rstrip(),
    }
