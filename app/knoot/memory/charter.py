"""What a room's members hold and the relay does not: the keys, and whom they trust. No I/O.

Every commit carries the whole of it, encrypted to the group. Each part only grows, so any two
versions merge, and one from before a removal cannot undo it.
"""

import os
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

Key = Annotated[bytes, Meta(min_length=32, max_length=32)]
Approval = Literal["default", "on", "off"]
# The relay's own two ways in are shared by any number of machines, and cannot be revoked.
_BUILT_IN_KEYS = ("operator", "keyless", "")


class Removal(Struct, frozen=True):
    device: str
    key_id: str  # so that the same machine cannot come back under a new public key


class Charter(Struct):
    keys: dict[str, Key] = {}  # by id: all that entries have ever been sealed with
    current: str = ""  # the one that no removed machine has
    names: dict[str, str] = {}  # whose each device is
    # With neither of these, a machine is admitted if the trusted ones have vouched for it.
    needs_approval: bool = False
    is_open: bool = False
    approval_set: int = 0  # when they were last changed
    approved: set[str] = set()  # for this room
    known: set[str] = set()  # those that its founder trusted from elsewhere
    # By a random mark, which the removed machine never sees and so cannot pardon.
    removals: dict[str, Removal] = {}
    pardoned: set[str] = set()

    def copy(self) -> "Charter":
        return msgspec.json.decode(msgspec.json.encode(self), type=Charter)

    def merge(self, other: "Charter") -> None:
        """All but which key is current, which depends on who has seen it."""
        self.keys, self.names = other.keys | self.keys, other.names | self.names
        self.approved |= other.approved
        self.known |= other.known
        self.removals |= other.removals
        self.pardoned |= other.pardoned
        later = max(self, other, key=lambda x: (x.approval_set, x.needs_approval, not x.is_open))
        self.approval_set = later.approval_set
        self.needs_approval, self.is_open = later.needs_approval, later.is_open

    @property
    def approval(self) -> Approval:
        return "on" if self.needs_approval else "off" if self.is_open else "default"

    @property
    def removed(self) -> set[str]:
        return {x.device for mark, x in self.removals.items() if mark not in self.pardoned}

    @property
    def trusted(self) -> set[str]:
        return (self.approved | self.known) - self.removed

    def has_news_for(self, other: "Charter") -> bool:
        merged = other.copy()
        merged.merge(self)
        return merged != other

    def rotate(self) -> None:
        self.current = os.urandom(8).hex()
        self.keys[self.current] = os.urandom(32)

    def is_removed(self, device: str, key_id: str = "") -> bool:
        return bool(self._marks_against(device, key_id))

    def is_approved(self, device: str, key_id: str = "") -> bool:
        return (device in self.approved or self.is_open) and not self.is_removed(device, key_id)

    def is_strict_with(self, device: str, key_id: str) -> bool:
        """Whether no vouch will do for it, but only an approval for this room."""
        return self.needs_approval or self.is_removed(device, key_id)

    def remove(self, device: str, key_id: str) -> None:
        if not self.is_removed(device):
            self.removals[os.urandom(8).hex()] = Removal(device, key_id)

    def approve(self, device: str, key_id: str) -> None:
        self.approved.add(device)
        self.pardoned |= self._marks_against(device, key_id)

    def set_approval(self, approval: Approval, now_ms: int) -> None:
        self.needs_approval, self.is_open = approval == "on", approval == "off"
        self.approval_set = max(self.approval_set + 1, now_ms)

    def _marks_against(self, device: str, key_id: str) -> set[str]:
        return {
            mark
            for mark, removal in self.removals.items()
            if removal.device == device
            or (key_id == removal.key_id and key_id not in _BUILT_IN_KEYS)
        } - self.pardoned
