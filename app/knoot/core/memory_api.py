"""The bodies of the memory and group routes, which both sides use. See docs/reference/protocol.md.

A device is named by its public key, in hex. Other binary fields are in base64.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from knoot.core.vouches import Key

PAGE = 2_000

Provider = Literal["plaintext", "mls"]
# `barred`: its key was revoked or its person left the room. `retired`: replaced, or long silent.
DeviceStatus = Literal["entitled", "barred", "retired"]


@dataclass
class Registration:
    device: str
    machine: str


@dataclass
class Device:
    device: str
    email: str
    key_id: str
    label: str
    standing: DeviceStatus
    package: str = ""  # an MLS key package: it asks to be admitted
    welcomed: int = 0  # the epoch at which that was granted

    @property
    def is_asking(self) -> bool:
        return self.standing == "entitled" and bool(self.package) and not self.welcomed


@dataclass
class Room:
    id: str
    name: str
    group: str  # empty until one is founded
    generation: int  # counts foundings
    epoch: int
    mark: str  # of the last commit
    key: str  # the id of the key that entries have to be sealed with
    members: list[str]
    devices: list[Device]
    has_entries: bool


@dataclass
class Repo:
    repo: str
    room: str
    log: str  # the log's epoch
    position: int  # of its newest row
    strays: int  # rows that are not sealed for its room, on a relay that seals
    erased: datetime | None  # when it was last deleted, with all that was written before


@dataclass
class Overview:
    provider: Provider
    run: str  # changes at each start, after which the relay may have lost rows to a restore
    email: str
    repos: list[Repo]
    rooms: list[Room]
    names: dict[str, str]  # whose each of the team's devices is
    keys: list[Key] = field(default_factory=list)
    vouches: str = ""  # changes when they do


@dataclass
class Commit:
    """A step of a room's group. One with no `handshake` founds a new group in place of the old."""

    mark: str  # random, so that its sender can know it again
    after_group: str
    after_epoch: int
    group: str
    generation: int
    key: str
    members: list[str]
    handshake: str = ""
    charter: str = ""  # an MLS application message of the new epoch
    welcome: str = ""
    admits: str = ""  # the device that the welcome is for
    package: str = ""  # and its key package that was used


@dataclass
class Asking:
    device: str
    package: str


@dataclass
class Header:
    id: str
    position: int
    room: str  # that it is sealed for; empty if it is in the clear
    key: str


@dataclass
class Row:
    id: str
    body: str
    room: str = ""
    key: str = ""
    session: str = ""  # of a plan, which ends with it
    is_listed: bool = True  # not so of a tombstone


@dataclass
class Upload:
    rows: list[Row] = field(default_factory=list)
    erase: list[str] = field(default_factory=list)


@dataclass
class Wanted:
    ids: list[str]
