"""What one key says of another. The relay stores these, and only machines check them."""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal

import msgspec

# A teammate's machine; another machine of the signer's own person; or that person's browser.
Kind = Literal["member", "own", "browser"]
# What a new machine says in return, of the one that printed its code. It admits nobody to memory.
Return = Literal["maker", "own maker"]


@dataclass(frozen=True)
class Roll:
    """What a join code's maker knew of a room's group, for the new machine to check it by."""

    room: str
    generation: int
    trusted: tuple[str, ...]  # the vouches lead from these to the rest
    is_open: bool = False


@dataclass(frozen=True)
class Vouch:
    """Keys and the signature are in hex.

    One with a `key_id` is a code's: `key` is then a one-time key, and the vouch passes to the first
    key that it signs for, if that happens while the device key `key_id` still works.
    """

    by: str
    key: str
    kind: Kind | Return
    key_id: str = ""
    rolls: tuple[Roll, ...] = ()
    signature: str = ""

    @property
    def statement(self) -> bytes:
        """What is signed. The console's script builds the same."""
        rolls = [[x.room, x.generation, x.trusted, x.is_open] for x in self.rolls]
        return msgspec.json.encode(
            ["knoot vouch 1", self.by, self.key, self.kind, self.key_id, rolls]
        )


@dataclass(frozen=True)
class Key:
    """A device key, and the machines that have used it, by the relay's word."""

    id: str
    email: str
    label: str
    is_live: bool
    devices: tuple[str, ...]


@dataclass
class Listing:
    vouches: list[Vouch]  # oldest first
    browsers: dict[str, str]  # that ask to be approved: by key, whose each is


def fingerprint(key: str) -> str:
    """What people compare: 128 bits of a hash of the public key."""
    return "-".join(re.findall("....", hashlib.sha256(key.encode()).hexdigest()[:32]))
