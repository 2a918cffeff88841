"""Where KNOOT_HOME keeps what belongs to one relay or one key."""

import hashlib
from pathlib import Path

from knoot.core.address import RelayAddress
from knoot.machine.home import home


def file_name(relay: RelayAddress) -> str:
    return hashlib.sha256(relay.ws.encode()).hexdigest()[:24]


def memory_folder(relay: RelayAddress, holder: str | None) -> Path:
    """`holder` is a stored key's team, or else the token."""
    return home() / "memory" / hashlib.sha256(f"{relay.ws} {holder}".encode()).hexdigest()[:24]


def seed_file(folder: Path, token: str) -> Path:
    """In a memory folder: the signing key that goes with that device key."""
    return folder / f"device-{hashlib.sha256(token.encode()).hexdigest()[:16]}"


def seal_mark(relay: RelayAddress) -> Path:
    """A file that exists once this machine, with any key, has seen that relay seal memory."""
    return home() / "sealed" / file_name(relay)
