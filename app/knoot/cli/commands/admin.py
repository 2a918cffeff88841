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


def _most(what: str) -> object:
    summary = f"The most {what}, or 0 for no limit. Default: unchanged."
    return typer.Option(min=0, max=2**53, metavar="N", help=summary)


def reset_password(email: Email, db: DatabaseOption = None) -> None:
    """Print a link with which a person sets a new password.

    Example: knoot admin reset-password ana@example.com --db /var/lib/knoot/relay.db

    The link works once, within an hour. It starts with KNOOT_PUBLIC_URL, or else with the relay's
    own address.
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
    team: Annotated[str, typer.Option("--team", metavar="NAME", help="The member's team.")],
    db: DatabaseOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a new device key for a member who can no longer sign in.

    Example: knoot admin key ana@example.com --team acme --db /var/lib/knoot/relay.db
    """
    from knoot.relay import admin

    with as_problems():
        url = admin.public_url(database_location(db))
        made = admin.recovery_key(database_location(db), email, team, "recovery")
        show_key(asdict(made), url, as_json)


def quota(
    team: Annotated[str, typer.Argument(metavar="TEAM", help="The team's name.")],
    repos: Annotated[int | None, _most("repositories")] = None,
    members: Annotated[int | None, _most("members")] = None,
    events_per_day: Annotated[int | None, _most("log events in a day")] = None,
    memory_mb: Annotated[int | None, _most("megabytes of team memory")] = None,
    reset: Annotated[
        bool,
        typer.Option("--reset", help="Remove the team's own limits, so that the relay's apply."),
    ] = False,
    db: DatabaseOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what a team uses, or set limits for that team alone.

    Example: knoot admin quota acme --repos 50

    Other teams have the limits in the relay's KNOOT_QUOTA_* variables.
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
