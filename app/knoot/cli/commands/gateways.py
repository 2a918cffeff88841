"""Joining a repository's chat to Slack or Discord."""

import os
import re
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from knoot.api import gateways as api
from knoot.api.client import Client
from knoot.cli.options import Email, JsonFlag
from knoot.cli.output import say, show, show_list, warn
from knoot.core.text import clean, word
from knoot.gateway import platforms, settings
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.gateway.platforms.base import Channel, Platform, Token

    PlatformName = str
else:
    PlatformName = Literal[*platforms.NAMES]

CHECK_SECONDS = 60


def add(
    platform: Annotated[
        PlatformName,
        typer.Argument(metavar="slack|discord", case_sensitive=False, help="The chat service."),
    ],
    channel: Annotated[
        str,
        typer.Option(
            "--channel",
            metavar="CHANNEL",
            help="The channel's name, id or link. Default: unchanged, or you are asked.",
        ),
    ] = "",
    approvals: Annotated[
        bool | None,
        typer.Option(
            "--approvals/--no-approvals",
            help="Whether to send you your bots' requests for approval there, with their full "
            "commands. Default: unchanged, and off at first.",
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--api-url",
            metavar="URL",
            help="The address of the service's API. Default: unchanged, and the usual one at "
            "first.",
        ),
    ] = None,
) -> None:
    """Connect this repository's chat to a Slack or Discord channel.

    Example: knoot gateway add slack --channel dev-agents

    Run it again to change the gateway. It asks for the tokens, unless they are in SLACK_BOT_TOKEN
    and SLACK_APP_TOKEN, or in DISCORD_BOT_TOKEN. The gateway works while `knoot bot run` is
    running.
    """
    from knoot.cli.here import Here
    from knoot.gateway import book

    folder, known, kind = Here.find().worktree.main_root, settings.load(), platforms.load(platform)
    before = _find_own(known, platform, folder)
    url = _checked_url((before.url if before else "") if url is None else url)
    kept = before.tokens if before and before.url == url else {}  # they go to no other address
    tokens = {x.variable: _token(x, kept.get(x.variable, "")) for x in kind.TOKENS}
    wanted = channel.strip() or (
        before.site.channel if before else _ask("The channel", "--channel")
    )
    found = _find_channel(kind(tokens, url), clean(wanted))
    site, others = api.Site(folder, platform, found.id), [x for x in known.gateways if x != before]
    if twin := next((x for x in others if x.site.channel == found.id), None):
        raise Problem(
            f"{word(found.name)} is the chat of {word(twin.site.folder)} already",
            f"Use another channel, or run `knoot gateway rm {twin.name}`.",
        )
    gateway = settings.Gateway(
        name=before.name if before else _new_name(platform, folder, others),
        site=site,
        label=f"#{found.name}",
        tokens=tokens,
        url=url,
        takes_approvals=bool(before and before.takes_approvals) if approvals is None else approvals,
    )
    known.save()  # so that one who may not change them is refused before the log has it
    served = [
        (x.platform, x.channel) for x in Client().call(api.ListChannels()).channels if x.is_here
    ]
    position = Client().call(api.JoinChannel(site, gateway.label))
    if before is None or before.site != site or (platform, found.id) not in served:
        book.save(site, book.Book(position, began=time.time()))
    known.gateways = [*others, gateway]
    known.save()
    if before and before.site != site:
        book.forget(before.site)
        Client().call(api.LeaveChannel(before.site))
    say(
        f"{'Changed' if before else 'Added'} {gateway.name}. While `knoot bot run` runs here, all "
        f"of this repository's chat goes to {word(gateway.label)}, where everyone can read it."
    )
    say("Each member links their account with `knoot gateway link`.")
    if gateway.takes_approvals:
        warn(
            f"What your bots here ask to do, with each command and edit in full, now goes to "
            f"{platform.title()}. Whoever can use your account there can allow it."
        )


def list_gateways(as_json: JsonFlag = False) -> None:
    """List this machine's and this repository's gateways, and the linked accounts.

    Example: knoot gateway ls
    """
    from knoot.cli.views import gateways as view

    known, joined = settings.load(), []
    with suppress(Problem):  # outside a repository, it lists this machine's
        joined = Client().call(api.ListChannels()).channels
    rows = view.rows(known.gateways, joined)
    lines = view.lines(rows, known.trusted)
    show_list(rows, lines, as_json, "No gateways. Add one with `knoot gateway add`.")


def remove(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="The gateway's name, as `knoot gateway ls` shows it."),
    ],
) -> None:
    """Remove a gateway, with its tokens and its linked accounts.

    Example: knoot gateway rm slack
    """
    from knoot.gateway import book

    known = settings.load()
    if (
        gateway := next((x for x in known.gateways if x.name == name.strip().lower()), None)
    ) is None:
        raise Problem(f"There is no gateway {word(name)} here", "`knoot gateway ls` lists them.")
    known.gateways.remove(gateway)
    known.save()
    book.forget(gateway.site)
    say(f"Removed {gateway.name}.")
    try:
        Client().call(api.LeaveChannel(gateway.site))
    except Problem as problem:
        warn(f"The relay still lists it, so no other member can take its channel. {problem}")


def link(as_json: JsonFlag = False) -> None:
    """Print a code that links your Slack or Discord account to you.

    Example: knoot gateway link

    Send the code to the app in a direct message within 10 minutes. It works once, and the account
    that sends it then counts as you.
    """
    made = Client().call(api.MakeCode())
    places = (
        f"  {word(x.platform)} {word(x.label)}, on a machine of {word(x.run_by)}"
        for x in made.channels
    )
    lines = [made.code, "Send that to the app in a direct message, within 10 minutes. Gateways:"]
    lines += [*places, "Whoever sends it first can post as you there, so show it to nobody."]
    show(made, "\n".join(lines), as_json)


def unlink() -> None:
    """Unlink your Slack and Discord accounts in this repository.

    Example: knoot gateway unlink
    """
    Client().call(api.Unlink())
    say("No chat account is linked to you in this repository now.")


def trust(
    email: Email,
    remove: Annotated[
        bool, typer.Option("--remove", help="Stop trusting that member's gateways.")
    ] = False,
    key: Annotated[
        str, typer.Option(metavar="FINGERPRINT", help="Also accept this machine of theirs.")
    ] = "",
) -> None:
    """Let another member's gateway pass your messages to your bots and sessions.

    Example: knoot gateway trust bo@example.com

    Whoever controls that member's machine can then prompt this machine's bots as you.
    """
    from knoot.cli import vouching
    from knoot.cli.bots.setup import address_of

    known, address = settings.load(), address_of(email)
    if not remove:
        vouching.pin(address, key)
    known.trusted = sorted({*known.trusted} - {address} if remove else {*known.trusted, address})
    known.save()
    if remove:
        return say(f"Gateways of {address} no longer speak for anyone else here.")
    say(f"Gateways of {address} may now speak for you, and for your bots' guests.")
    return warn("Whoever controls that machine, or your chat account, can prompt your bots as you.")


def manifest() -> None:
    """Print the manifest for creating the Slack app.

    Example: knoot gateway manifest
    """
    from importlib.resources import files

    say((files(platforms) / "slack_manifest.json").read_text().rstrip())


def _find_own(known: settings.Settings, platform: str, folder: str) -> settings.Gateway | None:
    places = {(x.site.platform, x.site.folder): x for x in known.gateways}
    return places.get((platform, folder))


def _new_name(platform: str, folder: str, others: list[settings.Gateway]) -> str:
    taken, stem = (
        {x.name for x in others},
        re.sub(r"[^a-z0-9]+", "-", os.path.basename(folder).lower()),
    )
    longer = f"{platform}-{stem[:32]}".rstrip("-")
    names = [platform, longer, *(f"{longer}-{n}" for n in range(2, len(taken) + 2))]
    return next(name for name in names if name not in taken)


def _checked_url(url: str) -> str:
    from urllib.parse import urlsplit

    from knoot.core.address import is_loopback

    with suppress(ValueError):
        parts = urlsplit(url := url.strip())
        is_local = parts.scheme == "http" and is_loopback(parts.hostname or "")
        if not url or is_local or (parts.scheme == "https" and parts.hostname):
            return url
    raise Problem(
        "--api-url has to start with https://",
        "Use such an address, because the tokens are sent there.",
    )


def _token(token: "Token", kept: str) -> str:
    typed = os.environ.get(token.variable) or kept or _ask(token.what, token.variable, hides=True)
    plain = clean(typed).strip().strip("\"'").removeprefix("Bot ").removeprefix("Bearer ")
    if not re.fullmatch(r"[!-~]+", plain):
        raise Problem(f"{token.variable} is not a token", "Copy all of it again, and nothing else.")
    return plain


def _ask(what: str, instead: str, *, hides: bool = False) -> str:
    if not sys.stdin.isatty():
        raise Problem(f"{instead} is not given", "Give it, or run this in a terminal to be asked.")
    return str(typer.prompt(what, hide_input=hides))


def _find_channel(platform: "Platform", wanted: str) -> "Channel":
    import asyncio

    from knoot.gateway.platforms.base import Undeliverable, Unreachable

    async def find() -> "Channel":
        try:
            return await asyncio.wait_for(platform.find(wanted), CHECK_SECONDS)
        except (Unreachable, Undeliverable, TimeoutError) as error:
            cause = f"The channel cannot be checked: {str(error) or 'there was no answer'}"
            raise Problem(cause.removesuffix("."), "Check the network, then try again.") from None
        finally:
            await platform.close()

    return asyncio.run(find())
