"""A real relay in a scratch folder, and light clients that speak its protocol."""

import asyncio
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from websockets.asyncio.client import ClientConnection, connect

from bench.rig import SCRIPTS
from knoot.machine.local_relay import free_port

PLACE = {"tree": "tree", "branch": "main"}
ANNOUNCE = {"type": "announce", "session": "s", "name": "bench", "place": PLACE}
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_numbers = itertools.count()


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def call(self, route: str, key: str = "", body: object = None) -> Any:
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        content = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{route}", content, headers)
        with _DIRECT.open(request, timeout=60) as reply:
            return json.load(reply)

    def new_team(self) -> str:
        """Returns its owner's key."""
        team = {"team": f"team{next(_numbers)}", "email": "bench@example.com"}
        return str(self.call("/api/register", body=team)["token"])

    def busy_seconds(self) -> tuple[float, float]:
        """Processor time of its event loop, and of its other threads."""
        threads = Path(f"/proc/{self.process.pid}/task").iterdir()
        busy = {x.name: int((x / "schedstat").read_text().split()[0]) / 1e9 for x in threads}
        return busy.pop(str(self.process.pid)), sum(busy.values())

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def serving(*command: str | Path) -> Iterator[Server]:
    """The command is given where to listen. Yields as soon as it answers."""
    port = free_port(0)
    with tempfile.TemporaryDirectory(prefix="knoot-bench-") as home:
        variables = {"KNOOT_HOME": home, "KNOOT_REGISTER_PER_HOUR": "1000", "PATH": os.defpath}
        with open(f"{home}/log", "wb") as log:
            arguments = [*command, "--listen", f"127.0.0.1:{port}"]
            server = Server(
                subprocess.Popen(arguments, env=variables, stdout=log, stderr=log), port
            )
        try:
            while not _answers(server):
                if server.process.poll() is not None:
                    sys.exit(Path(f"{home}/log").read_text())
                time.sleep(0.01)
            yield server
        finally:
            server.process.terminate()
            server.process.wait()


def relay(database: Path | str | None = None) -> AbstractContextManager[Server]:
    return serving(SCRIPTS / "knoot", "relay", *(["--db", database] if database else []))


def _answers(server: Server) -> bool:
    with suppress(OSError):
        return bool(server.call("/healthz"))
    return False


async def dial(server: Server, key: str = "", repo: str = "") -> ClientConnection:
    return await connect(
        f"ws://127.0.0.1:{server.port}/ws?repo={repo}",
        additional_headers={"Authorization": f"Bearer {key}"},
        proxy=None,
        compression=None,
        ping_interval=None,
        max_size=None,
        open_timeout=60,
    )


async def greet(server: Server, key: str, repo: str) -> tuple[ClientConnection, bytes]:
    """Returns the welcome too."""
    socket, name = await dial(server, key, repo), f"m{next(_numbers)}"
    await socket.send(json.dumps({"type": "hello", "version": 1, "machine": name, "run": name}))
    return socket, await socket.recv(decode=False)


async def join(server: Server, key: str, repo: str) -> ClientConnection:
    """With a session."""
    socket, _ = await greet(server, key, repo)
    await ask(socket, ANNOUNCE)
    return socket


def request(command: object) -> bytes:
    number = f"{time.time_ns():x}{next(_numbers)}"
    return msgspec.json.encode({"type": "request", "id": number, "command": command})


def claim(files: int = 1) -> dict[str, object]:
    paths = [f"src/module/file{next(_numbers)}.py" for _ in range(files)]
    return {"type": "claim", "session": "s", "place": PLACE, "paths": paths}


def release() -> dict[str, object]:
    return {"type": "release", "session": "s", "reason": "finished"}


async def ask(socket: ClientConnection, command: object) -> bytes:
    await socket.send(request(command), text=True)
    while (frame := await socket.recv(decode=False)).startswith(b'{"type":"events"'):
        pass
    return frame


async def time_claim(socket: ClientConnection, command: object = None) -> float:
    command, began = command or claim(), time.perf_counter()
    reply = await ask(socket, command)
    seconds = time.perf_counter() - began
    if b"claim_acquired" not in reply:
        sys.exit(f"a claim was not granted: {reply!r}")
    return seconds


async def time_batch(socket: ClientConnection, claims: int) -> float:
    """Until the last is answered."""
    requests = b",".join(request(claim()) for _ in range(claims))
    began = time.perf_counter()
    await socket.send(b'{"type":"batch","requests":[%b]}' % requests, text=True)
    replies = [await socket.recv(decode=False) for _ in range(claims)]
    seconds = time.perf_counter() - began
    if not all(b"claim_acquired" in reply for reply in replies):
        sys.exit(f"a claim was not granted: {replies!r}")
    return seconds


async def close(*sockets: ClientConnection) -> None:
    await asyncio.gather(*(socket.close() for socket in sockets))
