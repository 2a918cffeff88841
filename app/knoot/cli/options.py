"""The arguments and options that several commands share, and reading them."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from knoot.core.durations import in_seconds
from knoot.core.text import clean
from knoot.machine.home import home

if TYPE_CHECKING:
    from knoot.core.address import RelayAddress

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document instead of text.")]
RelayOption = Annotated[
    str | None,
    typer.Option(
        "--relay",
        metavar="URL",
        help="The relay's address, such as https://relay.example.com. Default: the one that this "
        "repository or this machine uses.",
    ),
]
TeamOption = Annotated[
    str,
    typer.Option(
        "--team",
        metavar="NAME",
        help="The team, if this machine has keys for several. Default: this repository's team.",
    ),
]
DatabaseOption = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="PATH|URL",
        help="The relay's database: a SQLite file, or postgresql://USER@HOST/NAME. Default: "
        "KNOOT_DB, or else relay.db in KNOOT_HOME. The relay of `knoot up` uses "
        "local-relay.db in that folder.",
    ),
]
Email = Annotated[str, typer.Argument(metavar="EMAIL", help="The person's email address.")]
BotName = Annotated[str, typer.Argument(metavar="NAME", help="The bot's name.")]
Words = Annotated[
    list[str], typer.Argument(metavar="TEXT", help="The text, or - to read it from stdin.")
]


def parse_relay(url: str | None) -> "RelayAddress | None":
    from knoot.core.address import BadAddress, RelayAddress

    try:
        return None if url is None else RelayAddress.parse(url)
    except BadAddress as error:
        raise typer.BadParameter(str(error), param_hint="--relay") from None


def seconds(text: str, *, least: float = 0, most: float = 10**7, option: str = "") -> float:
    """Of a time such as 90, 2s or 1h30m."""
    try:
        found = in_seconds(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option or None) from None
    if not least <= found <= most:
        wanted = f"Give a time from {least:g} to {most:,.0f} seconds."
        raise typer.BadParameter(f"{text!r} is out of range. {wanted}", param_hint=option or None)
    return found


def duration_option(summary: str, *, least: float = 0.1, most: float = 86_400) -> object:
    return typer.Option(
        metavar="TIME", parser=lambda text: seconds(text, least=least, most=most), help=summary
    )


def database_location(option: str | None) -> str:
    return option or os.environ.get("KNOOT_DB") or str(home() / "relay.db")


def text_of(words: list[str]) -> str:
    return clean(sys.stdin.read() if words == ["-"] else " ".join(words))


def split(values: list[str] | None) -> list[str]:
    """An option may be repeated, or hold several values between commas."""
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]
