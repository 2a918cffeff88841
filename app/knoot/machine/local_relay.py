"""The relay that `knoot up` runs for this machine alone."""

import secrets
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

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


@contextmanager
def reserved_port(wanted: int) -> Iterator[int | None]:
    """`wanted` or else any free port, which no other `knoot up` takes before a relay has it.

    The UDP port of that number is the lock: it is the same for every user and every KNOOT_HOME.
    """
    for choice in (wanted, *(free_port(0) for _ in range(3))):
        with socket.socket(type=socket.SOCK_DGRAM) as lock:
            try:
                lock.bind((DEFAULT_RELAY.host, choice or 0))
            except OSError:
                continue
            if choice and free_port(choice):
                yield choice
                return
    yield None


def free_port(wanted: int) -> int | None:
    """`wanted` if nothing listens on it; for 0, any free port."""
    try:
        with socket.create_server((DEFAULT_RELAY.host, wanted)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        return None
