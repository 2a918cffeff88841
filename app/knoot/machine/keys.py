"""The device keys of this machine. A key goes only to the relay it was stored or set for."""

import fcntl
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache

import msgspec

from knoot.core.address import BadAddress, RelayAddress
from knoot.core.text import listing, quote
from knoot.machine.home import Problem, home, write_private
from knoot.machine.project import Project
from knoot.shim.service import make_home

FILE_NAME = "keys.json"
_parse_address = cache(RelayAddress.parse)


class StoredKey(msgspec.Struct, omit_defaults=True):
    relay: str
    team: str
    email: str
    token: str
    is_starters: bool = False  # `knoot relay` stored it, and nobody joined with it
    voucher: str = ""  # of the join code that it came in

    @property
    def address(self) -> RelayAddress:
        return _parse_address(self.relay)


class _KeyFile(msgspec.Struct):
    version: int
    keys: list[StoredKey]


@dataclass(frozen=True)
class Access:
    """How to reach a team on a relay. Only registering does without a token."""

    relay: RelayAddress
    token: str | None = field(default=None, repr=False)
    team: str = ""  # empty if only the relay knows
    voucher: str = field(default="", repr=False)  # if KNOOT_TOKEN is a join code


def tidy_token(pasted: str) -> str:
    """A key without the spaces, line breaks and quotes that come along when it is pasted."""
    token = pasted.strip().strip("\"'`<>\u2018\u2019\u201c\u201d").removeprefix("Bearer ")
    token = re.sub(r"[\u200b-\u200d\ufeff]", "", token).strip()
    if token.startswith("knt_"):
        token = "".join(token.split())
    if not token or not token.isascii() or not token.isprintable():
        raise Problem("That is not a key: a key starts with knt_", "Copy it again.")
    return token


def _from_variable(relay: RelayAddress, value: str, team: str) -> Access:
    """Of a join code, only the key may reach the relay."""
    token = value.partition(".")[0] if value.startswith("knt_") else value
    voucher = re.search(r"\.([\w-]{87})\Z", value.removeprefix(token))
    return Access(relay, token, team, voucher[1] if voucher else "")


def load() -> list[StoredKey]:
    path = home() / FILE_NAME
    try:
        return msgspec.json.decode(path.read_bytes(), type=_KeyFile).keys
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError) as error:
        raise Problem(
            f"{path} cannot be read: {error}", "Move it away, then run `knoot join KEY` again."
        ) from None


def store(key: StoredKey) -> None:
    """Replaces an earlier key for the same team."""
    folder = os.open(make_home(), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        others = [x for x in load() if (x.relay, x.team) != (key.relay, key.team)]
        content = msgspec.json.format(msgspec.json.encode(_KeyFile(1, [*others, key])))
        write_private(FILE_NAME, content, sync=True)
    finally:
        os.close(folder)


def relay_from(variables: Mapping[str, str]) -> RelayAddress | None:
    if not (url := variables.get("KNOOT_RELAY_URL", "").strip()):
        return None
    try:
        return RelayAddress.parse(url)
    except BadAddress as error:
        raise Problem("KNOOT_RELAY_URL cannot be used", str(error)) from None


def for_relay(relay: RelayAddress, stored: Sequence[StoredKey]) -> list[StoredKey]:
    return [key for key in stored if key.relay == relay.ws]


def for_project(
    project: Project, stored: Sequence[StoredKey], variables: Mapping[str, str]
) -> Access:
    """The key for a repository's relay and team. Raises Problem if nothing may be sent.

    Having one key for the relay does not show that the repository is that team's. So where no team
    is named, only one that this machine has used for it will do, or that of its own relay.
    """
    relay = project.relay
    if project.team or _token_from(variables, relay):
        return choose(relay, project.team, stored, variables)
    keys = for_relay(relay, stored)
    used = [key for key in keys if _has_log(relay.ws, project.repo, key.team)]
    if used or all(key.is_starters for key in keys):
        return choose(relay, "", used or keys, variables)
    raise _which_team(keys)


def choose(
    relay: RelayAddress, team: str, stored: Sequence[StoredKey], variables: Mapping[str, str]
) -> Access:
    """The key for that team or, with none, the only one for the relay. Raises Problem."""
    if token := _token_from(variables, relay):
        return _from_variable(relay, tidy_token(token), team)

    keys = for_relay(relay, stored)
    fitting = [key for key in keys if not team or key.team.casefold() == team.casefold()]
    fitting = [key for key in fitting if not key.is_starters] or fitting
    if len(fitting) == 1:
        return Access(relay, fitting[0].token, fitting[0].team)
    if fitting:
        raise _which_team(keys)
    if variables.get("KNOOT_TOKEN", "").strip():
        raise Problem(
            f"KNOOT_TOKEN goes only to KNOOT_RELAY_URL, and that is not {relay}",
            "Set KNOOT_RELAY_URL to that address, or unset KNOOT_TOKEN.",
        )
    if keys:
        raise Problem(
            f"This repository belongs to the team {quote(team, 80)}, but this machine's key is "
            f"for {_teams(keys)}",
            "Get a key for that team, then run `knoot join KEY`.",
        )
    fix = "Ask for a key, then run `knoot join KEY`."
    if relay.is_loopback:
        fix = "Start it with `knoot up` or `knoot relay`, or run `knoot join KEY`."
    raise Problem(f"This machine has not joined {relay}", fix)


@lru_cache(maxsize=256)
def replica_key(relay: str, repo: str, team_or_token: str | None) -> str:
    """Of this machine's copy of a log. By team if that is known, so that a new key inherits it."""
    return hashlib.sha256(f"{relay} {repo} {team_or_token}".encode()).hexdigest()[:24]


def _has_log(relay: str, repo: str, team: str) -> bool:
    return (home() / f"repos/{replica_key(relay, repo, team)}.journal").exists()


def _token_from(variables: Mapping[str, str], relay: RelayAddress) -> str:
    token = variables.get("KNOOT_TOKEN", "").strip()
    return token if token and relay_from(variables) == relay else ""


def _which_team(keys: Sequence[StoredKey]) -> Problem:
    return Problem(
        f".knoot.toml names no team, and this machine has joined {_teams(keys)}",
        "Run `knoot init --team NAME` with the team that this repository belongs to.",
    )


def _teams(keys: Sequence[StoredKey]) -> str:
    return listing([quote(key.team) for key in keys], most=5)
