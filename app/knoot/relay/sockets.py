"""uvicorn's WebSocket, with a short way in and out for the messages that follow the handshake.

The handshake goes through the application like any request. uvicorn still deals with fragments,
pings, malformed frames and shutting down. Through ASGI, each message would also cost a task to send
it, and two system calls to pause and resume reading.
"""

import asyncio
from collections import deque
from typing import Any

from starlette.requests import HTTPConnection
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.http11 import Request
from websockets.protocol import OPEN

from knoot.relay import framing

_EXTENSION = "knoot.socket"
MAX_INBOX_BYTES = 64 * 1024  # past this nothing is read, so that a flood backs up at its sender
_BYTES_TO_KEEP_ONE = 64  # so that empty messages count too


class Socket(WebSocketsSansIOProtocol):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.backlog_bytes = 0
        self._backlog: deque[bytes] = deque()  # what the transport has no room for yet
        self._received = bytearray()  # from the start of a frame
        self._inbox: deque[bytes] = deque()
        self._inbox_bytes = 0
        self._arrival: asyncio.Future[None] | None = None

    @staticmethod
    def beneath(connection: HTTPConnection) -> "Socket":
        socket: Socket = connection.scope["extensions"][_EXTENSION]["socket"]
        return socket

    async def has_more(self) -> bool:
        """Waits for a message to `take`. False if none will come."""
        if not (self._inbox or self.close_sent or self.disconnected):
            self._arrival = self.loop.create_future()
            await self._arrival
        return bool(self._inbox)

    def take(self) -> bytes | None:
        if not self._inbox:
            return None
        self._inbox_bytes -= len(message := self._inbox.popleft()) + _BYTES_TO_KEEP_ONE
        if self.read_paused and not self._inbox:
            self._read_on()
        return message

    def push(self, frame: bytes) -> None:
        if not self.writable.is_set():
            self._backlog.append(frame)
            self.backlog_bytes += len(frame)
        elif self._is_open():
            self.transport.write(framing.text_frame(frame))

    def hang_up(self, code: int, reason: str) -> None:
        self._backlog.clear()
        self.backlog_bytes = 0
        self._inbox.clear()
        self._wake_reader()
        if self._is_open():
            self.conn.send_close(code, reason)
            self.transport.write(b"".join(self.conn.data_to_send()))
            # uvicorn closes the transport when the peer answers, or else at this timer.
            self.close_timer = self.loop.call_later(self.close_timeout, self.transport.close)
            self._read_on()
        self.close_sent = True

    def _is_open(self) -> bool:
        return self.conn.state is OPEN and not self.transport.is_closing()

    def _read_on(self) -> None:
        if self.read_paused and not self.transport.is_closing():
            self.read_paused = False
            self.transport.resume_reading()

    def _accept(self, message: bytes) -> None:
        if self.close_sent:
            return
        self._inbox.append(message)
        self._inbox_bytes += len(message) + _BYTES_TO_KEEP_ONE
        if self._inbox_bytes > MAX_INBOX_BYTES and not self.read_paused:
            self.read_paused = True
            self.transport.pause_reading()
        self._wake_reader()

    def _wake_reader(self) -> None:
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    # What uvicorn and the transport call

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if not self.close_sent:
            self.scope["extensions"][_EXTENSION] = {"socket": self}

    def data_received(self, data: bytes) -> None:
        if not self.handshake_initiated:
            return super().data_received(data)
        received = self._received
        received += data
        while len(received) >= 2 and not self.transport.is_closing():
            header, payload = framing.measure(received)
            if payload > self.config.ws_max_size:
                return super().data_received(bytes(received))  # which refuses it, and closes
            if len(received) < header + payload:
                break
            frame = received[: header + payload]
            del received[: header + payload]
            # `frames` holds the fragments of a message that has yet to end.
            if self.frames or (message := framing.message_in(frame, header)) is None:
                super().data_received(bytes(frame))
            else:
                self._accept(message)
        return None

    def send_receive_event_to_app(self) -> None:
        fragments, self.frames = self.frames, []
        self._accept(b"".join(fragments))

    def resume_writing(self) -> None:
        super().resume_writing()
        while self._backlog and self.writable.is_set():
            self.backlog_bytes -= len(self._backlog[0])
            self.push(self._backlog.popleft())

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._wake_reader()
