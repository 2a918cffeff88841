"""One daemon's connection to a stream, as the sequencer sees it."""

import asyncio
import secrets
from collections import deque

from knoot.core import wire
from knoot.relay.tables import StreamRow

MAX_BACKLOG_BYTES = 8 * 2**20


class Subscriber:
    """Holds the frames that have yet to be sent. The sequencer never waits for a socket."""

    def __init__(self, row: StreamRow, key_id: str, identity: wire.Identity, run: str) -> None:
        self.id = secrets.token_hex(8)
        self.row = row
        self.key_id = key_id
        self.identity = identity
        self.run = run
        self.closed_with: tuple[int, str] | None = None
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self._news = asyncio.Event()

    def push(self, frame: bytes) -> None:
        if self._backlog_bytes > MAX_BACKLOG_BYTES:
            self.drop(wire.TOO_SLOW, "too far behind; reconnect with your position")
        if self.closed_with is None:
            self._backlog.append(frame)
            self._backlog_bytes += len(frame)
            self._news.set()

    def drop(self, code: int, reason: str) -> None:
        self.closed_with = self.closed_with or (code, reason)
        self._backlog.clear()
        self._backlog_bytes = 0
        self._news.set()

    async def next_frame(self) -> bytes | None:
        """None once the subscriber has been dropped."""
        while not self._backlog:
            if self.closed_with:
                return None
            self._news.clear()
            await self._news.wait()
        self._backlog_bytes -= len(self._backlog[0])
        return self._backlog.popleft()
