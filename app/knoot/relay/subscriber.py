"""One daemon's connection to a stream, as the sequencer sees it."""

import logging
import secrets
from typing import Protocol

from knoot.core import wire
from knoot.relay.errors import NotNow
from knoot.relay.tables import StreamRow

log = logging.getLogger(__name__)

MAX_BACKLOG_BYTES = 8 * 2**20


class Outlet(Protocol):
    """The sending half of a socket. Nothing here waits for the peer, or fails if it has gone."""

    backlog_bytes: int

    def push(self, frame: bytes) -> None: ...

    def hang_up(self, code: int, reason: str) -> None:
        """The backlog is not sent."""


class Subscriber:
    def __init__(
        self, row: StreamRow, key_id: str, identity: wire.Identity, run: str, outlet: Outlet
    ) -> None:
        self.id = secrets.token_hex(8)
        self.row = row
        self.key_id = key_id
        self.identity = identity
        self.run = run
        self.closed_with: tuple[int, str] | None = None
        self._outlet = outlet

    def push(self, frame: bytes) -> None:
        if self._outlet.backlog_bytes > MAX_BACKLOG_BYTES:
            self.drop(wire.TOO_SLOW, "too far behind; reconnect with your position")
        if self.closed_with is None:
            self._outlet.push(frame)

    def drop(self, code: int, reason: str) -> None:
        if self.closed_with is None:
            self.closed_with = code, reason
            self._outlet.hang_up(code, reason)

    def fail(self, error: Exception) -> None:
        """The daemon keeps what was not answered, and sends it again when it reconnects."""
        if isinstance(error, NotNow):
            self.drop(wire.TRY_LATER, str(error))
        else:
            log.error("dropping a connection", exc_info=error, extra={"repo": self.row.repo})
            self.drop(wire.RELAY_FAILED, "The relay failed; its log says why.")
