"""The key to the team `local` that whoever runs `knoot relay` gets, with no token of their own."""

import secrets
from contextlib import suppress

from knoot.core.address import RelayAddress
from knoot.core.wire import LOCAL_TEAM
from knoot.machine import keys, local_relay
from knoot.machine.home import Problem, home, write_private
from knoot.machine.relay_files import memory_folder, seed_file

TOKEN_FILE = "relay-token"


def token_for(relay: RelayAddress) -> tuple[str, str]:
    """The operator's token for a relay that is starting here, and anything to warn of."""
    own = local_relay.load()
    if own and own.address == relay:  # this machine's key for that address is to stay good
        return own.token, ""
    token = _kept_token() or f"knt_{secrets.token_hex(24)}"
    try:
        return token, _keep(relay, token)
    except (OSError, Problem) as error:
        return token, (
            f"This machine has no key for the team `local` ({error}). The link still signs in. "
            "Set KNOOT_HOME to a folder that you can write to, or set KNOOT_RELAY_TOKEN."
        )


def _kept_token() -> str:
    with suppress(OSError, ValueError):
        return (home() / TOKEN_FILE).read_text().strip()
    return ""


def _keep(relay: RelayAddress, token: str) -> str:
    if _kept_token() != token:
        write_private(TOKEN_FILE, f"{token}\n".encode(), sync=True)
    held = next((x for x in keys.load() if (x.relay, x.team) == (relay.ws, LOCAL_TEAM)), None)
    if held and held.token == token:
        return ""
    if held and not held.is_starters:
        return (
            "This machine keeps the key that it joined the team `local` with. To use the "
            f"operator's, run `knoot join - --relay {relay.http} < {home() / TOKEN_FILE}`."
        )
    _inherit_memory(relay, token)
    keys.store(keys.StoredKey(relay.ws, LOCAL_TEAM, LOCAL_TEAM, token, is_starters=True))
    return ""


def _inherit_memory(relay: RelayAddress, token: str) -> None:
    """0.1.0 kept memory for `local` under no key. Only that device can open what it sealed."""
    earlier, folder = memory_folder(relay, None), memory_folder(relay, LOCAL_TEAM)
    if earlier.is_dir() and not folder.exists():
        with suppress(FileNotFoundError):
            seed_file(earlier, "").rename(seed_file(earlier, token))
        earlier.rename(folder)
