"""Calling the daemon, and starting it if need be."""

import os
import sys
import time
from _socket import socket
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import msgspec

from knoot.agents import environment
from knoot.api.base import (
    KIND,
    OTHER_RELEASE,
    PAUSED,
    Act,
    Answer,
    Envelope,
    Origin,
    R,
    Request,
    map_text,
)
from knoot.core.text import clean
from knoot.machine.home import Problem
from knoot.shim import cold_start, pipe
from knoot.shim.service import Service

PATIENCE_SECONDS = 8.0


class Forbidden(Problem):
    """The table of operations does not allow that to this kind of caller."""


class Unavailable(Problem):
    def __init__(self, how: str) -> None:
        fix = f"Run `knoot down` and try again; its log is {Service('daemon').log_path}."
        super().__init__(f"The daemon {how}", fix)


class Interrupted(Unavailable):
    def __init__(self) -> None:
        super().__init__("stopped before it answered")


class Client:
    """By default it acts for whoever runs this process. Each call may raise Problem."""

    def __init__(self, origin: Origin | None = None, arguments: Sequence[str] = ()) -> None:
        is_in_agent = environment.lends_terminal(os.environ)
        self.origin = origin or Origin(
            tuple(environment.session_ids(os.environ)),
            has_terminal=os.isatty(0) and not is_in_agent,
            is_in_agent=is_in_agent,
        )
        self._arguments = list(arguments or sys.argv[1:])

    def call(self, request: Request[R]) -> R:
        with self.reading(request) as result:
            return result

    @contextmanager
    def reading(self, request: Request[R]) -> Iterator[R]:
        """Mail in the result counts as read only if the block ends without an error."""
        body, seconds = encode(request, self.origin), request.duration
        with closing(connect()) as connection:
            connection.settimeout(None if seconds is None else seconds + PATIENCE_SECONDS)
            try:
                answer = pipe.exchange(connection, KIND, self._arguments, body)
            except TimeoutError:
                raise Unavailable("does not answer") from None
            except ConnectionError:
                raise Interrupted from None
            yield _decode(answer, request)
            pipe.confirm(connection)

    async def call_async(self, request: Request[R]) -> R:
        """It waits until it is cancelled, and marks no mail as read."""
        return _decode(await exchange_async(KIND, encode(request, self.origin)), request)


def encode(request: Request[R], origin: Origin) -> bytes:
    if isinstance(request, Act):
        request = map_text(request, lambda _, text: clean(text))
    try:
        fields = msgspec.Raw(msgspec.json.encode(request))
        return msgspec.json.encode(Envelope(type(request).__name__, fields, origin))
    except UnicodeError:
        raise Problem("An argument is not valid UTF-8 text", "Type it again.") from None


def connect() -> socket:
    return _connect_to_running() or _start()


async def exchange_async(kind: str, body: bytes, variables: dict[str, str] | None = None) -> bytes:
    """One frame of any kind, such as a hook's."""
    import asyncio  # which would slow the start of every command
    import socket

    connection = _connect_to_running() or await asyncio.to_thread(_start)
    reader, writer = await asyncio.open_unix_connection(
        sock=socket.socket(fileno=connection.detach())
    )
    with closing(writer):
        writer.write(pipe.frame(kind, [], body, variables))
        try:
            return await reader.readexactly(int(await reader.readuntil(b"\n")))
        except (asyncio.IncompleteReadError, ConnectionError):
            raise Interrupted from None


def _decode(body: bytes, request: Request[R]) -> R:
    try:
        answer = msgspec.json.decode(body, type=Answer)
        if failure := answer.failure:
            raise (Forbidden if failure.is_forbidden else Problem)(failure.cause, failure.fix)
        return msgspec.json.decode(answer.result, type=request.result_type())
    except msgspec.DecodeError:
        raise Problem(*OTHER_RELEASE) from None


def _connect_to_running() -> socket | None:
    try:
        return pipe.connect(PATIENCE_SECONDS)
    except (FileNotFoundError, ConnectionRefusedError):
        return None
    except BlockingIOError:
        raise Unavailable("does not answer") from None


def _start() -> socket:
    if cold_start.is_paused():
        raise Problem(*PAUSED)
    try:
        return cold_start.start_daemon(time.monotonic() + PATIENCE_SECONDS)
    except (FileNotFoundError, ConnectionRefusedError, TimeoutError):
        raise Unavailable("did not start") from None
