"""The device keys of this machine. A key goes only to the relay it was stored or set for."""

import fcntl
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from knoot.core.address import BadAddress, RelayAddress
from knoot.core.text import listing, quote
from knoot.core.wire import LOCAL_TEAM
from knoot.machine.home import Problem, home, write_private
from knoot.shim.service import make_home

FILE_NAME = "keys.json"


class StoredKey(msgspec.Struct, omit_defaults=True):
    relay: str
    team: str
    email: str
    token: str
    voucher: str = ""  # of the join code that it came in


class _KeyFile(msgspec.Struct):
    version: int
    keys: list[StoredKey]


@dataclass(frozen=True)
class Access:
    """How to reach a team on a relay. With no token, as a keyless local caller."""

    relay: RelayAddress
    token: str | None = field(default=None, repr=False)
    team: str = ""  # empty if only the relay knows


def tidy_token(pasted: str) -> str:
    """A key without the spaces, line breaks and quotes that come along when it is pasted."""
    token = pasted.strip().strip("\"'`<>\u2018\u2019\u201c\u201d").removeprefix("Bearer ")
    token = re.sub(r"[\u200b-\u200d\ufeff]", "", token).strip()
    if token.startswith("knt_"):
        token = "".join(token.split())
    if not token or not token.isascii() or not token.isprintable():
        raise Problem("That is not a key: one starts with knt_. Copy it again.")
    return token


def load() -> list[StoredKey]:
    path = home() / FILE_NAME
    try:
        return msgspec.json.decode(path.read_bytes(), type=_KeyFile).keys
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError) as error:
        raise Problem(
            f"{path} cannot be read: {error}. Move it away, then run `knoot join KEY` again."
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
        raise Problem(f"KNOOT_RELAY_URL cannot be used. {error}") from None


def choose(
    relay: RelayAddress, team: str, stored: Sequence[StoredKey], variables: Mapping[str, str]
) -> Access:
    """The key for a repository's relay and team. Raises Problem if nothing may be sent."""
    token = variables.get("KNOOT_TOKEN", "").strip()
    if token and relay_from(variables) == relay:
        return Access(relay, tidy_token(token), team)

    keys = [key for key in stored if key.relay == relay.ws]
    fitting = [key for key in keys if not team or key.team.casefold() == team.casefold()]
    if len(fitting) == 1:
        return Access(relay, fitting[0].token, fitting[0].team)
    teams = listing([quote(key.team) for key in keys], most=5)
    if fitting:
        raise Problem(
            f"This machine has keys for the teams {teams}, and .knoot.toml names none. "
            "Run `knoot init --team NAME`."
        )
    if token:
        raise Problem(
            f"KNOOT_TOKEN goes only to KNOOT_RELAY_URL, and that is not {relay}. Set it to that."
        )
    if relay.is_loopback and team in ("", LOCAL_TEAM):
        return Access(relay, None, LOCAL_TEAM)
    if keys:
        raise Problem(
            f"This repository belongs to the team {quote(team, 80)}, but this machine's key is "
            f"for {teams}. Get a key for that team, then run `knoot join KEY`."
        )
    raise Problem(f"This machine has not joined {relay}. Ask for a key, then run `knoot join KEY`.")
