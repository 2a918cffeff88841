"""What whoever has the relay's database can do for a team."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from knoot.cli.options import DatabaseOption, Email, JsonFlag, database_location
from knoot.cli.output import say, show_list, warn
from knoot.cli.team_access import show_key
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.relay.teams.quotas import Name

Most = Annotated[int | None, typer.Option(min=0, max=2**53, metavar="N", help="0 for no limit.")]


def reset_password(email: Email, db: DatabaseOption = None) -> None:
    """Print a link that sets a new password.

    It works once, within an hour. Its address is KNOOT_PUBLIC_URL, or else the relay's own.

    Example: knoot admin reset-password ana@example.com --db /var/lib/knoot/relay.db
    """
    from knoot.core.address import RelayAddress
    from knoot.relay import admin

    with as_problems():
        url = admin.public_url(database_location(db))
        say(admin.reset_link(database_location(db), email, url))
    if RelayAddress.parse(url).is_loopback:
        warn("That link works on this machine only. For others, set KNOOT_PUBLIC_URL.")


def key(
    email: Email,
    team: Annotated[str, typer.Option("--team", metavar="NAME")],
    db: DatabaseOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a new key for a member who has lost every way in.

    Example: knoot admin key ana@example.com --team acme --db /var/lib/knoot/relay.db
    """
    from knoot.relay import admin

    with as_problems():
        url = admin.public_url(database_location(db))
        made = admin.recovery_key(database_location(db), email, team, "recovery")
        show_key(asdict(made), url, as_json)


def quota(
    team: Annotated[str, typer.Argument(metavar="TEAM")],
    repos: Most = None,
    members: Most = None,
    events_per_day: Most = None,
    memory_mb: Most = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the relay's limits.")] = False,
    db: DatabaseOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what a team uses, or give it limits of its own.

    The limits for all other teams are the relay's KNOOT_QUOTA_* settings.

    Example: knoot admin quota acme --repos 50
    """
    from knoot.relay import admin

    given: dict[Name, int | None] = {
        "repos": repos,
        "members": members,
        "events_per_day": events_per_day,
        "memory_mb": memory_mb,
    }
    limits = {name: most for name, most in given.items() if reset or most is not None}
    with as_problems():
        quotas = admin.set_quotas(database_location(db), team, limits)
    lines = []
    for name, x in quotas.items():
        allowed = f" of {x['limit']:,}" if x["limit"] else ", no limit"
        lines.append(f"{name.replace('_', '-'):<16}{x['used']:,}{allowed}")
    show_list(quotas, lines, as_json)


@contextmanager
def as_problems() -> Iterator[None]:
    from knoot.relay.errors import Denied, Trouble

    try:
        yield
    except (Trouble, Denied) as error:
        raise Problem(str(error)) from None
