"""All that this machine holds of one team's memory on one relay."""

import hashlib
import logging
import os
import threading
import time
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from knoot.core import memory_api as api
from knoot.core.entries import Entry
from knoot.machine.home import write_atomically
from knoot.memory.courier import Courier
from knoot.memory.shelf import Shelf

if TYPE_CHECKING:  # it brings in the MLS library, which a readable relay has no use for
    from knoot.memory.seat import Seat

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


class Account:
    def __init__(
        self, folder: Path, machine: str, courier: Courier, seal_mark: Path | None = None
    ) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder, self.courier, self._machine = folder, courier, machine
        self.turn = threading.RLock()  # for all but reading a shelf and adding to it
        self.pins = Pins()
        with suppress(FileNotFoundError):
            self.pins = _read_pins((folder / "pins.json").read_bytes())
        self._seal_mark = seal_mark or folder / "sealed"
        self.pins.is_sealed |= self._seal_mark.exists()
        self._inode = folder.stat().st_ino
        self._stored = {path.name for path in folder.glob("repo-*.db")}
        self.shelves: dict[str, Shelf] = {}
        self.seats: dict[str, Seat] = {}
        self._opening = threading.Lock()
        self._registered = 0.0

    @property
    def is_intact(self) -> bool:
        """False once someone has deleted its folder."""
        try:
            return os.stat(self.folder).st_ino == self._inode
        except OSError:
            return False

    def has_shelf(self, repo: str) -> bool:
        return repo in self.shelves or _shelf_name(repo) in self._stored

    def shelf(self, repo: str) -> Shelf:
        if repo not in self.shelves:
            with self._opening:
                if repo not in self.shelves:
                    self.shelves[repo] = Shelf(self.folder / _shelf_name(repo), repo)
        return self.shelves[repo]

    def seat(self, room: str) -> "Seat":
        from knoot.memory.seat import Seat

        if room not in self.seats:
            self.seats[room] = Seat(self.folder, room, self.seed, self.device, self.courier)
        return self.seats[room]

    @property
    def seed(self) -> bytes:
        """One for each device key, so a machine that is given a new key is a new device."""
        token = self.courier.access.token or ""
        path = self.folder / f"device-{hashlib.sha256(token.encode()).hexdigest()[:16]}"
        with self._opening:
            if not path.exists() or path.stat().st_size != 32:
                write_atomically(path, os.urandom(32), sync=True)
            return path.read_bytes()

    @cached_property
    def device(self) -> str:
        from knoot.memory import sealing

        return sealing.public_key(self.seed)

    def publish(self, entry: Entry) -> None:
        """It is on this machine when this returns, and goes to the relay in a later round."""
        from knoot.memory import sealing

        self.shelf(entry.repo).add([(entry, sealing.sign(entry, self.seed), None)])

    def close(self) -> None:
        """For the calling thread."""
        for shelf in self.shelves.values():
            shelf.close()

    def save_pins(self) -> None:
        write_atomically(self.folder / "pins.json", msgspec.json.encode(self.pins), sync=True)

    def look(self) -> api.Overview:
        """Asks the relay how things stand, and pins what it cannot take back."""
        overview = self.courier.overview()
        is_due = time.time() - self._registered > REGISTER_EVERY_SECONDS
        # After a restart, what is queued may be on a shelf that nobody has opened yet.
        for repo in overview.repos:
            if self.has_shelf(repo.repo):
                self.shelf(repo.repo)
        has_news = any(shelf.count("is_ours") for shelf in list(self.shelves.values()))
        if (overview.provider == "mls" or has_news) and (
            is_due or self.device not in overview.names
        ):
            self.courier.register(api.Registration(self.device, self._machine))
            self._registered, overview = time.time(), self.courier.overview()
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
def _shelf_name(repo: str) -> str:
    return f"repo-{hashlib.sha256(repo.encode()).hexdigest()[:24]}.db"


def _read_pins(content: bytes) -> Pins:
    try:
        return msgspec.json.decode(content, type=Pins)
    except ValueError:
        log.warning("pins.json is damaged; taking the relay for one that seals, to be safe")
        return Pins(is_sealed=True)
