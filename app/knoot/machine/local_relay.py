"""The relay that `knoot up` runs for this machine alone."""

import secrets
import socket
import subprocess
from contextlib import suppress

import msgspec

from knoot.core.address import DEFAULT_RELAY, RelayAddress
from knoot.core.wire import LOCAL_TEAM
from knoot.machine import keys
from knoot.machine.home import home, write_private
from knoot.shim.service import Service

FILE_NAME = "local-relay.json"


class LocalRelay(msgspec.Struct):
    version: int
    port: int
    token: str
    seals: bool = False  # kept, because a hook may start it without the variable

    @property
    def address(self) -> RelayAddress:
        return RelayAddress(secure=False, host=DEFAULT_RELAY.host, port=self.port)

    def start(self) -> subprocess.Popen[bytes] | None:
        """None if it is running or starting already."""
        database = str(home() / "local-relay.db")
        arguments = ["relay", "--listen", f"{self.address.host}:{self.port}", "--db", database]
        variables = {"KNOOT_RELAY_TOKEN": self.token, "KNOOT_REGISTRATION": "closed"}
        variables["KNOOT_KEY_PROVIDER"] = "mls" if self.seals else "plaintext"
        return Service("relay").start(arguments, variables)

    def save(self) -> None:
        write_private(FILE_NAME, msgspec.json.encode(self), sync=True)


def load() -> LocalRelay | None:
    try:
        return msgspec.json.decode((home() / FILE_NAME).read_bytes(), type=LocalRelay)
    except (OSError, ValueError):
        return None


def create(port: int) -> LocalRelay:
    relay = LocalRelay(1, port, f"knt_{secrets.token_hex(24)}")
    for key in keys.load():  # with another, this machine would be new to what `knoot relay` sealed
        if key.is_starters and key.relay == relay.address.ws:
            relay.token = key.token
    keys.store(keys.StoredKey(relay.address.ws, LOCAL_TEAM, LOCAL_TEAM, relay.token))
    relay.save()
    return relay


def restart() -> None:
    """If it is running, so that it runs the code that is installed now."""
    with suppress(OSError):
        if (relay := load()) and Service("relay").stop():
            relay.start()


def free_port(wanted: int) -> int | None:
    """`wanted` if nothing listens on it; for 0, any free port."""
    try:
        with socket.create_server((DEFAULT_RELAY.host, wanted)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        return None
