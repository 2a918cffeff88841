"""All that this machine holds of one team's memory on one relay."""

import hashlib
import logging
import os
import threading
import time
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from knoot.core import memory_api as api
from knoot.core.entries import Entry
from knoot.core.vouches import Roll
from knoot.machine.home import write_atomically
from knoot.machine.relay_files import seed_file
from knoot.memory.relay_client import RelayClient
from knoot.memory.store import EntryStore
from knoot.memory.vouching import Vouching
from knoot.trust.turns import Turns

if TYPE_CHECKING:  # it brings in the MLS library, which a readable relay has no use for
    from knoot.memory.admission import AdmissionPolicy
    from knoot.memory.charter import Charter
    from knoot.memory.group import Group

log = logging.getLogger(__name__)

REGISTER_EVERY_SECONDS = 86_400


class Pins(msgspec.Struct):
    """What the relay has said once, and cannot take back."""

    version: int = 1
    is_sealed: bool = False
    has_seen_readable: bool = False
    names: dict[str, str] = {}  # whose each device is
    vouched: set[str] = set()  # devices that were approved on this very machine
    rooms: set[str] = set()
    told: float = 0  # the person has heard of admissions up to here
    told_of: set[str] = set()  # and of these devices, that they await approval


class Account:
    def __init__(
        self,
        folder: Path,
        machine: str,
        client: RelayClient,
        seal_mark: Path | None = None,
        voucher: str = "",
    ) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder, self.client, self._machine = folder, client, machine
        self.lock = threading.RLock()  # for all but reading a store and adding to it
        self.pins = _read_pins(folder / "pins.json")
        self._seal_mark = seal_mark or folder / "sealed"
        self.pins.is_sealed |= self._seal_mark.exists()
        self._inode = folder.stat().st_ino
        self._stored = {path.name for path in folder.glob("repo-*.db")}
        self.stores: dict[str, EntryStore] = {}
        self.groups: dict[str, Group] = {}
        self._opening = threading.Lock()
        self._registered = 0.0
        self._is_awaited = False  # some room's group is there to admit this machine
        self.is_signing = False  # so the relay has to list its public key
        self.vouching = Vouching(folder, lambda: self.seed, client, voucher)
        self.turns = Turns(folder / "turns")

    @property
    def is_intact(self) -> bool:
        """False once someone has deleted its folder."""
        try:
            return os.stat(self.folder).st_ino == self._inode
        except OSError:
            return False

    def has_store(self, repo: str) -> bool:
        return repo in self.stores or _store_name(repo) in self._stored

    def store(self, repo: str) -> EntryStore:
        if repo not in self.stores:
            with self._opening:
                if repo not in self.stores:
                    self.stores[repo] = EntryStore(self.folder / _store_name(repo), repo)
        return self.stores[repo]

    def group(self, room: str) -> "Group":
        from knoot.memory.group import Group

        if room not in self.groups:
            admission = partial(self._admission, room)
            self.groups[room] = Group(self.folder, room, self.seed, self.client, admission)
        return self.groups[room]

    def _admission(self, room: str) -> "AdmissionPolicy":
        from knoot.memory.admission import AdmissionPolicy

        roll = next((x for x in self.vouching.rolls if x.room == room), None)
        # Once it is in a group it goes by that, since its code's maker may never have got in.
        known = {device for charter in self._charters() for device in charter.trusted}
        known = (known or self.vouching.introduced).union(roll.trusted if roll else ())
        # Or it would have a group of its own to doubt the team's by.
        may_found = bool(known) or not self._is_awaited
        return AdmissionPolicy(self.device, self.vouching.graph, known, roll, may_found)

    def rolls(self) -> list[Roll]:
        """For a join code."""
        rolls = {roll.room: roll for roll in self.vouching.rolls}
        for group in map(self.group, sorted(self.pins.rooms)):
            if (charter := group.charter).keys:
                trusted = self.vouching.graph.roots_of(charter.trusted)
                generation = group.state.generation
                rolls[group.room] = Roll(group.room, generation, trusted, charter.is_open)
        return list(rolls.values())

    def _charters(self) -> "list[Charter]":
        """Of the rooms that it has been in, less any that admit whoever asks."""
        charters = (self.group(room).charter for room in self.pins.rooms)
        return [charter for charter in charters if charter.keys and not charter.is_open]

    @property
    def seed(self) -> bytes:
        """One for each device key, so a machine that is given a new key is a new device."""
        path = seed_file(self.folder, self.client.access.token or "")
        with self._opening:
            if not path.exists() or path.stat().st_size != 32:
                write_atomically(path, os.urandom(32), sync=True)
            return path.read_bytes()

    @property
    def device(self) -> str:
        return self.vouching.device

    @property
    def address(self) -> str:
        return self.pins.names.get(self.device, "")

    def publish(self, entry: Entry) -> None:
        """It is on this machine when this returns, and goes to the relay in a later round."""
        from knoot.memory import sealing

        self.store(entry.repo).add([(entry, sealing.sign(entry, self.seed), None)])

    def close(self) -> None:
        """For the calling thread."""
        for store in self.stores.values():
            store.close()

    def save_pins(self) -> None:
        write_atomically(self.folder / "pins.json", msgspec.json.encode(self.pins), sync=True)

    def look(self) -> api.Overview:
        """Asks the relay how things stand, and pins what it cannot take back."""
        overview = self.client.overview()
        is_due = time.time() - self._registered > REGISTER_EVERY_SECONDS
        # After a restart, what is queued may be on a store that nobody has opened yet.
        for repo in overview.repos:
            if self.has_store(repo.repo):
                self.store(repo.repo)
        has_news = any(store.count("is_ours") for store in list(self.stores.values()))
        is_wanted = overview.provider == "mls" or has_news or self.is_signing
        if (is_wanted or self.vouching.is_in_use) and (is_due or self.device not in overview.names):
            self.client.register(api.Registration(self.device, self._machine))
            self._registered, overview = time.time(), self.client.overview()
        self.vouching.sync(overview)
        self._is_awaited = any(
            x.device in room.members and x.standing == "entitled" and x.device != self.device
            for room in overview.rooms
            for x in room.devices
        )
        before = msgspec.json.encode(self.pins)
        if overview.provider == "mls" and not self._seal_mark.exists():
            self._seal_mark.parent.mkdir(mode=0o700, exist_ok=True)
            write_atomically(self._seal_mark, b"", sync=True)
        self.pins.is_sealed |= self._seal_mark.exists()
        self.pins.has_seen_readable |= not self.pins.is_sealed
        self.pins.names = overview.names | self.pins.names
        self.pins.rooms.update(room.id for room in overview.rooms)
        if msgspec.json.decode(before, type=Pins) != self.pins:
            self.save_pins()
        return overview


@lru_cache
def _store_name(repo: str) -> str:
    return f"repo-{hashlib.sha256(repo.encode()).hexdigest()[:24]}.db"


def _read_pins(path: Path) -> Pins:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Pins)
    except FileNotFoundError:
        return Pins()
    except ValueError:
        log.warning("pins.json is damaged; taking the relay for one that seals, to be safe")
        return Pins(is_sealed=True)
