"""The host's requests to the daemon, without blocking. The framing is in `knoot.shim.pipe`."""

import asyncio
import socket
import time
from typing import Any

import msgspec

from knoot.machine.home import Problem
from knoot.shim import cold_start, pipe

START_SECONDS = 10


async def ask(kind: str, body: object) -> Any:
    """Raises Problem if it is refused, and OSError if the daemon is gone."""
    answer = msgspec.json.decode(await exchange(kind, msgspec.json.encode(body)))
    if "error" in answer:
        raise Problem(answer["error"])
    return answer["ok"]


async def exchange(kind: str, body: bytes, variables: dict[str, str] | None = None) -> bytes:
    try:
        connection = pipe.connect(START_SECONDS)
    except (FileNotFoundError, ConnectionRefusedError):
        if cold_start.is_paused():
            raise Problem("knoot is paused on this machine. Run `knoot on`.") from None
        connection = await asyncio.to_thread(
            cold_start.start_daemon, time.monotonic() + START_SECONDS
        )
    reader, writer = await asyncio.open_unix_connection(
        sock=socket.socket(fileno=connection.detach())
    )
    try:
        writer.write(pipe.frame(kind, [], body, variables))
        return await reader.readexactly(int(await reader.readuntil(b"\n")))
    except asyncio.IncompleteReadError:
        raise ConnectionResetError("the daemon hung up") from None
    finally:
        writer.close()
