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
    to: Annotated[str, typer.Argument(metavar="HANDLE|NAME|all")],
    text: Words,
    as_json: JsonFlag = False,
) -> None:
    """Send mail to one session, to every session of a name, or to all.

    `ash` is every session of that name, and `ash-1` the first of them alone. Mail for someone who
    is away waits for their next session.

    Example: knoot msg ash-2 "I am renaming login(); leave src/auth.js to me"
    """
    sent = Client().call(SendMail(to, text_of(text)))
    show_list(sent, receipts.sent(to, sent.delivery), as_json)
    if sent.queued:
        warn("The relay is unreachable: other machines get the message when it is back.")


def inbox(as_json: JsonFlag = False) -> None:
    """Print unread mail and release notices, and mark them read.

    Example: knoot inbox
    """
    with Client().reading(ReadInbox()) as unread:
        _print_mail(unread, as_json, otherwise="No unread mail.")


def wait(
    timeout: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 90 or 5m. Then exit 1.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Block until there is mail, or a file you wait for is free.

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
    paths: Annotated[list[str] | None, typer.Argument(metavar="[PATH]...")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Take it from another holder, who is told.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Let go of files; with no path, of all that you hold.

    Example: knoot release src/auth.js --force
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
