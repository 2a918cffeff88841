"""The daemon itself: how it is doing, and pausing it."""

from typing import Literal

from msgspec import Struct

from knoot.api.base import Done, Request
from knoot.core.checkup import Fault

Health = Literal["connecting", "online", "unreachable", "key refused", "over quota"]


class RelayStatus(Struct):
    health: Health
    error: str = ""  # as the relay or the network gave it
    fault: Fault = ""
    round_trip: float | None = None  # in seconds
    team: str = ""
    email: str = ""
    queued: int = 0  # commands that wait for it


class Status(Struct):
    pid: int
    version: str
    relay: RelayStatus | None


class GetStatus(Request[Status]):
    with_relay: bool = False  # that of the repository in which it is asked
    is_work: bool = False  # so that repository comes back, if it was deleted


class Settle(Request[Done]):
    """Wait until the relays have what this machine's hooks have recorded."""


class Pause(Request[Done]):
    """Release all of this machine's leases, and hang up on its relays."""
