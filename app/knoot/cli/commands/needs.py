"""What waits for a person, and where they are told of it."""

import itertools
import re
import time
from typing import TYPE_CHECKING, Annotated

import typer

from knoot.api import needs as api
from knoot.api.client import Client, connect
from knoot.cli.options import JsonFlag, split, text_of
from knoot.cli.output import say, show_list, warn
from knoot.cli.views import needs as view
from knoot.core.text import duration, word
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.notify.addresses import Address

NO_ADDRESSES = "No address is set. Add one with `knoot notify add URL`."


def needs(
    dismiss: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID",
            help="Take an item off the list without acting on it. This works for a machine that "
            "awaits approval, overwritten work or a conflict.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List what is waiting for you, in all your repositories.

    Example: knoot needs

    Each item, such as a question, a review or overwritten work, comes with the command that deals
    with it.
    """
    client = Client()
    if ids := [x.lower() for x in split(dismiss)]:
        client.call(api.Dismiss(ids))
    found = client.call(api.ListNeeds())
    for gap in found.gaps:
        warn(gap)
    nothing = "Nothing is known to need you." if found.gaps else view.NOTHING
    show_list(found.items, view.lines(found.items), as_json, nothing)


def add(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="An Apprise URL, or - to read it from stdin.")
    ],
    name: Annotated[
        str,
        typer.Option(
            "--name", metavar="NAME", help="A name for the address. Default: the service's name."
        ),
    ] = "",
) -> None:
    """Add an address that is notified when something is waiting for you.

    Example: knoot notify add ntfy://my-secret-topic

    It can be ntfy, email, Telegram, desktop://, a webhook, or another service that the Apprise
    library knows. This machine sends the notifications, and does not share the URL.
    """
    from knoot.notify import addresses, services

    known, name = addresses.load(), name.strip().lower()
    url, service = services.read(text_of([url]))
    if same := next((x for x in known.values() if x.url == url), None):
        return say(f"That is {same.name} already; nothing changed.")
    if name in known or not re.fullmatch(r"([a-z0-9][\w-]{0,31})?", name):
        raise Problem(
            f"{word(name)} cannot be the address's name",
            "Use a name that is not taken, made of letters and digits.",
        )
    stem = re.sub(r"\W", "", service.lower().partition(" ")[0]) or "address"
    numbered = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    name = name or next(x for x in numbered if x not in known)
    addresses.save(known | {name: addresses.Address(name, url, service)})
    say(f"Added {name} ({service}). Try it with `knoot notify test`.")
    try:
        connect().close()
    except Problem as problem:
        warn(f"Nothing is sent until the daemon runs. {problem}")
    return None


def list_addresses(as_json: JsonFlag = False) -> None:
    """List where notifications go, without showing the secret URLs.

    Example: knoot notify ls
    """
    from knoot.notify import addresses, ledger

    troubles, rows, lines = ledger.load().troubles, [], []
    for name, address in addresses.load().items():
        trouble = troubles.get(name)
        rows.append({"name": name, "service": address.service, "error": trouble and trouble.error})
        lines.append(f"{name}  {address.service}")
        if trouble:
            lines.append(
                f"    failing for {duration(time.time() - trouble.since)}: {trouble.error}"
            )
    show_list(rows, lines, as_json, NO_ADDRESSES)


def remove(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME|URL", help="The address's name from `knoot notify ls`, or its URL."
        ),
    ],
) -> None:
    """Stop sending notifications to an address.

    Example: knoot notify rm ntfy
    """
    from knoot.notify import addresses
    from knoot.notify.sender import keeping_ledger

    known = addresses.load()
    address = known.pop(_find(known, name).name)
    addresses.save(known)
    with keeping_ledger() as book:
        book.forget(address.name)
        book.save()
    say(f"Removed {address.name}.")


def try_out(
    name: Annotated[
        str, typer.Argument(metavar="[NAME]", help="The address's name. Default: every address.")
    ] = "",
) -> None:
    """Send a test notification.

    Example: knoot notify test
    """
    from knoot.notify import addresses, services
    from knoot.notify.message import Message
    from knoot.notify.sender import keeping_ledger

    if not (known := addresses.load()):
        raise Problem(NO_ADDRESSES)
    trial, has_failed = Message("A test from knoot", "Notifications will arrive here."), False
    for address in [_find(known, name)] if name else known.values():
        error = services.send(address.url, trial)
        with keeping_ledger() as book:
            book.note(address.name, error, [], known, time.time())
            book.save()
        say(f"{address.name}: {f'failed: {error}.' if error else 'sent.'}")
        has_failed |= bool(error)
    if has_failed:
        raise Problem(
            "Not all were sent", "Check the URL and the network, or `knoot notify rm` it."
        )


def _find(known: dict[str, "Address"], typed: str) -> "Address":
    from knoot.notify import services

    url = services.read(typed)[0] if "://" in typed else ""
    for address in known.values():
        if typed.strip().lower() == address.name or url == address.url:
            return address
    raise Problem("There is no such address", "`knoot notify ls` has their names.")
