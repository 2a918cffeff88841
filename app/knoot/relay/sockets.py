"""uvicorn's WebSocket, with a short way in and out for the frames that follow the handshake.

The handshake goes through the application like any request, and uvicorn still keeps the connection
alive and shuts it down. Through ASGI, each frame would cost a task to send it, and two system calls
to pause and resume reading.
"""

from collections import deque
from typing import Any

from starlette.requests import HTTPConnection
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.http11 import Request
from websockets.protocol import OPEN

_EXTENSION = "knoot.socket"


class Socket(WebSocketsSansIOProtocol):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.backlog_bytes = 0
        self._backlog: deque[bytes] = deque()  # what the transport has no room for yet

    @staticmethod
    def beneath(connection: HTTPConnection) -> "Socket":
        socket: Socket = connection.scope["extensions"][_EXTENSION]["socket"]
        return socket

    async def next_message(self) -> bytes | None:
        """None once it is closed."""
        message: Any = await self.receive()
        content: bytes | None = message.get("bytes")
        return content

    def push(self, frame: bytes) -> None:
        if not self.writable.is_set():
            self._backlog.append(frame)
            self.backlog_bytes += len(frame)
        elif self._is_open:
            self.conn.send_text(frame)
            self._flush()

    def hang_up(self, code: int, reason: str) -> None:
        self._backlog.clear()
        self.backlog_bytes = 0
        self.queue.put_nowait({"type": "websocket.disconnect", "code": code})
        if self._is_open:
            self.conn.send_close(code, reason)
            self._flush()
            # uvicorn closes the transport when the peer answers, or at this timer.
            self.close_sent, self.read_paused = True, False
            self.transport.resume_reading()
            self.close_timer = self.loop.call_later(self.close_timeout, self.transport.close)

    @property
    def _is_open(self) -> bool:
        return self.conn.state is OPEN and not self.transport.is_closing()

    def _flush(self) -> None:
        self.transport.write(b"".join(self.conn.data_to_send()))

    # What uvicorn and the transport call

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if not self.close_sent:
            self.scope["extensions"][_EXTENSION] = {"socket": self}

    def send_receive_event_to_app(self) -> None:
        message, self.frames = b"".join(self.frames), []
        if self.close_sent:
            return
        if not (self.queue.empty() or self.read_paused):  # so a flood backs up at its sender
            self.read_paused = True
            self.transport.pause_reading()
        self.queue.put_nowait({"type": "websocket.receive", "bytes": message})

    def resume_writing(self) -> None:
        super().resume_writing()
        while self._backlog and self.writable.is_set():
            self.backlog_bytes -= len(self._backlog[0])
            self.push(self._backlog.popleft())
