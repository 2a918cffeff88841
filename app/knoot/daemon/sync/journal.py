"""A mirror on disk, so that it and its outbox survive `kill -9`.

The first line is a whole mirror. Each later one is a command that was queued, or a frame that
came from the relay; loading replays them. Lines reach the kernel at once, and the disk only
when `sync` is awaited, which no hook does.
"""

import asyncio
import logging
import os
from contextlib import suppress

import msgspec

from knoot.core import wire
from knoot.core.state import STATE_VERSION
from knoot.daemon.sync.assumptions import Assumptions
from knoot.daemon.sync.mirror import Mirror, OutOfStep, Pending
from knoot.machine.disk import flush
from knoot.machine.home import home, write_private

log = logging.getLogger(__name__)

COMPACT_AFTER_BYTES = 2**20
RETRY_SECONDS = 2.0
_HEADER = b"knoot-journal/1 state/%d " % STATE_VERSION


class _OutboxOnly(msgspec.Struct):
    outbox: dict[str, Pending] = {}


class Journal:
    def __init__(self, name: str) -> None:
        self._name = f"repos/{name}.journal"
        self._file: int | None = None
        self._room = 0
        self._failure: OSError | None = None
        self._retry: asyncio.TimerHandle | None = None
        self.mirror = self._load()
        self.assumptions = Assumptions(self.mirror)
        self._synced = set(self.mirror.outbox)  # commands that may have been promised to be safe

    @property
    def is_synced(self) -> bool:
        return self._synced.issuperset(self.mirror.outbox)

    def queued(self, pending: Pending) -> None:
        self._append(b"> " + wire.encode(pending))

    def received(self, frame: bytes) -> None:
        self._append(b"< " + frame)

    async def sync(self) -> None:
        """Returns once the outbox would survive a power cut. Raises OSError."""
        self._synced = set(self.mirror.outbox)
        if self._file is None:
            self.compact()
        if self._failure:
            raise self._failure
        await asyncio.to_thread(flush, path := home() / self._name, path.parent, home())

    def compact(self) -> None:
        self.close()
        with self.assumptions.lifted():
            content = _HEADER + wire.encode(self.mirror) + b"\n"
        self._room = max(COMPACT_AFTER_BYTES, 2 * len(content))
        try:
            # A file that is not on the disk yet must not take the place of one that is.
            write_private(self._name, content, sync=not self._synced.isdisjoint(self.mirror.outbox))
            self._file = os.open(home() / self._name, os.O_WRONLY | os.O_APPEND)
            self._failure = None
        except OSError as error:  # a full disk must not stop coordination
            if not self._failure:
                log.warning("cannot write %s: %s", self._name, error)
            self._failure = error
            # There may be no further line to set it off, and the outbox is only in memory.
            self._retry = asyncio.get_running_loop().call_later(RETRY_SECONDS, self.compact)

    def close(self) -> None:
        if self._retry:
            self._retry.cancel()
            self._retry = None
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _append(self, line: bytes) -> None:
        """The mirror already holds what the line says."""
        self._room -= len(line)
        if self._file is not None and self._room > 0:
            with suppress(OSError):
                if os.write(self._file, line + b"\n") > len(line):
                    return
        self.compact()

    def _load(self) -> Mirror:
        try:
            first, *lines = (home() / self._name).read_bytes().split(b"\n")
        except OSError:
            return Mirror()
        mirror = Mirror()
        # What cannot be read is rebuilt from a snapshot. Only the outbox has no other copy.
        damage = (msgspec.DecodeError, UnicodeError, OutOfStep)
        with suppress(*damage):
            if first.startswith(_HEADER):
                mirror = msgspec.json.decode(first.removeprefix(_HEADER), type=Mirror)
            else:
                stored = first.split(b" ", 2)[-1]
                mirror.outbox = msgspec.json.decode(stored, type=_OutboxOnly).outbox
        is_whole = bool(mirror.epoch)
        for line in filter(None, lines):
            try:
                _replay(mirror, line)
            except damage:
                is_whole = False
        if not is_whole:
            mirror.epoch = ""
        return mirror


def _replay(mirror: Mirror, line: bytes) -> None:
    if line.startswith(b"> "):
        mirror.enqueue(msgspec.json.decode(line[2:], type=Pending))
        return
    frame = wire.decode_from_relay(line[2:])
    if isinstance(frame, wire.Reply):
        mirror.outbox.pop(frame.id, None)  # even if its events no longer fit
    mirror.receive(frame)
