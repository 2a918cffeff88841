"""The daemon's Unix socket. The framing is described in `knoot.shim.pipe`."""

import asyncio
import logging
import os
import re
import socket
import struct
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import lru_cache
from typing import cast

from msgspec import Struct

from knoot.core.handles import tidy_name
from knoot.shim.pipe import MAX_PAYLOAD_BYTES

log = logging.getLogger(__name__)

_HEADER = re.compile(rb"knoot/1 (\w{1,20}) (\d{1,7}) (\d{1,9})\n")
MAX_HEADER_BYTES = 64
# To send a request, and again to take its answer. Till then a client holds a descriptor, and mail.
CLIENT_SECONDS = 10
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # on macOS


class Request(Struct, frozen=True):
    kind: str
    body: bytes
    connection: "Connection"
    cwd: str
    arguments: list[str]
    variables: Mapping[str, str]
    label: str


@lru_cache(maxsize=32)  # a session's hooks all send the same
def _process(meta: bytes) -> tuple[str, list[str], Mapping[str, str], str]:
    """The client's folder, arguments and variables, and the name of its user."""
    cwd, arguments, variables = "/", [], {}
    for field in os.fsdecode(meta).split("\0"):
        if field.startswith("E"):
            name, _, value = field[1:].partition("=")
            variables[name] = value
        elif field.startswith("A"):
            arguments.append(field[1:])
        elif field.startswith("D/"):
            cwd = field[1:]
    names = (variables.get(name, "").strip() for name in ("KNOOT_USER", "USER", "LOGNAME"))
    return cwd, arguments, variables, tidy_name(next(filter(None, names), ""))


class Response(Struct, frozen=True):
    body: bytes
    # Each is called once, with whether the client confirmed that it printed the answer.
    on_receipt: Sequence[Callable[[bool], None]] = ()


Handler = Callable[[Request], Awaitable[Response]]


class Connection(asyncio.Protocol):
    """One request, one answer, and perhaps a receipt."""

    def __init__(self, handle: Handler, in_progress: set[asyncio.Task[None]]) -> None:
        self._handle = handle
        self._in_progress = in_progress
        self._received = bytearray()
        self._request: Request | None = None
        self._has_answered = self._ends_with_client = False
        self._on_receipt: Sequence[Callable[[bool], None]] = ()

    def peer_pid(self) -> int:
        """0 if the client has gone, or is in a namespace that we cannot see into."""
        if self._transport.is_closing():
            return 0
        is_linux = sys.platform == "linux"
        option = (
            (socket.SOL_SOCKET, socket.SO_PEERCRED) if is_linux else (_SOL_LOCAL, _LOCAL_PEERPID)
        )
        try:
            credentials = self._transport.get_extra_info("socket").getsockopt(*option, 12)
        except OSError:
            return 0
        return int(struct.unpack_from("i", credentials)[0])

    def answer_within(self, seconds: float, stopgap: Callable[[], Response]) -> None:
        """By then, send this instead. The handler still finishes, and its answer goes unprinted."""
        loop = asyncio.get_running_loop()
        due = loop.time() + seconds

        def set_timer() -> None:
            if not self._has_answered:
                self._deadline = loop.call_at(due, lambda: self._send(stopgap()))

        loop.call_soon(set_timer)  # most are answered by then, and a timer is dear

    def cancel_on_hang_up(self) -> None:
        """For a handler that only waits. Others finish what they began."""
        if self._transport.is_closing():
            self._task.cancel()
        else:
            self._ends_with_client = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._wait_for_client()

    def data_received(self, data: bytes) -> None:
        if self._request is not None:
            self._settle(was_printed=True)
            return
        self._received += data
        header = _HEADER.match(bytes(self._received[:MAX_HEADER_BYTES]))
        if header is None or int(header[3]) > MAX_PAYLOAD_BYTES:
            if header or len(self._received) >= MAX_HEADER_BYTES:
                self._transport.close()
            return
        body_start = header.end() + int(header[2])
        if len(self._received) >= body_start + int(header[3]):
            self._deadline.cancel()
            whole, self._received = bytes(self._received), bytearray()
            meta, body = whole[header.end() : body_start], whole[body_start:]
            self._request = Request(header[1].decode(), body, self, *_process(meta))
            self._task = asyncio.create_task(self._answer(self._request))
            self._in_progress.add(self._task)
            self._task.add_done_callback(self._in_progress.discard)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        self._settle(was_printed=False)
        if self._ends_with_client:
            self._task.cancel()

    async def _answer(self, request: Request) -> None:
        try:
            response = await self._handle(request)
        except Exception:
            log.exception("a %s request failed", request.kind)
            self._transport.close()
            return
        self._send(response)

    def _send(self, response: Response) -> None:
        if self._has_answered or self._transport.is_closing():
            for callback in response.on_receipt:
                callback(False)
            return
        self._has_answered, self._on_receipt = True, response.on_receipt
        self._transport.write(b"%d\n%b" % (len(response.body), response.body))
        self._deadline.cancel()
        self._wait_for_client()

    def _wait_for_client(self) -> None:
        # `close` would first wait for it to read all that was written.
        loop = asyncio.get_running_loop()
        self._deadline = loop.call_later(CLIENT_SECONDS, self._transport.abort)

    def _settle(self, *, was_printed: bool) -> None:
        callbacks, self._on_receipt = self._on_receipt, ()
        for callback in callbacks:
            callback(was_printed)
