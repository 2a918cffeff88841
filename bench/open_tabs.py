"""Stand-ins for browser tabs. Each loads a page of the console, and reads its stream as bytes."""

import asyncio
import html
import http.client
import re
import sys
import time
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from bench.busy_team import MARK, Hold
from bench.wire_rig import Server

LOADING_AT_ONCE = 4
LOADING_SECONDS = 180
_LIVE = re.compile(r'id="live" data-source="([^"]+)" data-viewer="(\w+)"')
_MARKS = re.compile(re.escape(MARK.encode()) + rb"(\d+)\.py")
_LAST_CHUNK = b"\r\n0\r\n\r\n"
_OVERLAP_BYTES = 64  # a mark may be split between two reads


@dataclass
class Seen:
    page: str
    shown: dict[int, float] = field(default_factory=dict)  # when each mark first came
    bytes_a_second: float = 0
    has_ended: bool = False


class _Stream(asyncio.Protocol):
    def __init__(self, page: str) -> None:
        self.seen, self.bytes = Seen(page), 0
        self.status: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._tail = b""

    def data_received(self, data: bytes) -> None:
        if not self.status.done():
            self.status.set_result(int(data.split(maxsplit=2)[1]))
        self.bytes += len(data)
        now, data = time.monotonic(), self._tail + data
        self._tail = data[-_OVERLAP_BYTES:]
        self.seen.has_ended |= data.endswith(_LAST_CHUNK)
        for mark in set(_MARKS.findall(data)):
            self.seen.shown.setdefault(int(mark), now)

    def connection_lost(self, exc: Exception | None) -> None:
        self.seen.has_ended = True


def _get(relay: Server, path: str, cookie: str = "") -> tuple[http.client.HTTPResponse, str]:
    with closing(http.client.HTTPConnection("127.0.0.1", relay.port, timeout=60)) as connection:
        connection.request("GET", path, headers={"Cookie": cookie, "Accept": "text/html"})
        response = connection.getresponse()
        return response, response.read().decode()


def sign_in(relay: Server, key: str) -> str:
    """By a link, as `knoot console` does. Returns the cookie."""
    link = urlsplit(relay.call("/api/console-link", key, {})["link"])
    return _get(relay, link.path)[0].headers["Set-Cookie"].partition(";")[0]


async def _open(relay: Server, cookie: str, page: str) -> _Stream:
    """A refusal for its rate is tried again. The relay has made it wait already."""
    while (loaded := await asyncio.to_thread(_get, relay, page, cookie))[0].status == 429:
        pass
    if not (live := _LIVE.search(loaded[1])):
        sys.exit(f"{page} answered {loaded[0].status}, and names no stream")
    source = f"{html.unescape(live[1])}{'&' if '?' in live[1] else '?'}viewer={live[2]}"
    head = f"GET {source} HTTP/1.1\r\nHost: 127.0.0.1:{relay.port}\r\n"
    head += f"Accept: text/event-stream\r\nCookie: {cookie}\r\n\r\n"
    connect = asyncio.get_running_loop().create_connection
    while True:
        transport, stream = await connect(lambda: _Stream(page), "127.0.0.1", relay.port)
        transport.write(head.encode())
        if (status := await stream.status) == 200:
            return stream
        transport.close()
        if status != 429:
            sys.exit(f"the stream of {page} answered {status}")


async def follow(relay: Server, tabs: list[tuple[str, str]], hold: Hold) -> list[Seen]:
    """Each tab is a cookie and a page."""
    turns = asyncio.Semaphore(LOADING_AT_ONCE)

    async def open_in_turn(cookie: str, page: str) -> _Stream:
        async with turns:
            return await _open(relay, cookie, page)

    try:
        async with asyncio.timeout(LOADING_SECONDS):
            streams = await asyncio.gather(*(open_in_turn(*tab) for tab in tabs))
    except TimeoutError:
        sys.exit(f"the tabs had not all loaded after {LOADING_SECONDS} s")
    before, began = [x.bytes for x in streams], time.monotonic()
    await hold()
    for stream, earlier in zip(streams, before, strict=True):
        stream.seen.bytes_a_second = (stream.bytes - earlier) / (time.monotonic() - began)
    return [x.seen for x in streams]
