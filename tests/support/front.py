"""An HTTP proxy on loopback, where a relay's Caddy would be. A test makes it fail or dawdle."""

import http.client
import re
import select
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl

BAD_GATEWAY = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
# A test loads pages faster than any team may.
ROOMY = {"KNOOT_TEAM_RATE": "100000"}


@dataclass
class Request:
    method: str
    path: str
    body: bytes
    raw: bytes

    @property
    def fields(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))


class Front(socketserver.ThreadingTCPServer):
    """Starts a relay with these variables. A `Tab` is opened on it as on that."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, world, **variables):
        super().__init__(("127.0.0.1", 0), _Visit)
        self.http = f"http://127.0.0.1:{self.server_address[1]}"
        self.relay = world.relay(KNOOT_PUBLIC_URL=self.http, **ROOMY, **variables)
        self.on_post = self.pass_on  # takes a request, and gives the bytes of its answer
        self.delay_of = None  # takes a script's address, and gives seconds
        self._scripts = {}
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        world.callback(self.server_close)
        world.callback(self.shutdown)

    def pass_on(self, request):
        with self.forwarding(request) as far, far.makefile("rb") as answer:
            return answer.read()

    def forwarding(self, request):
        far = socket.create_connection(("127.0.0.1", self.relay.port), timeout=60)
        far.sendall(request.raw)
        return far

    def late_script(self, request):
        """The relay is asked once, and the browser is told to ask each time."""
        if request.path not in self._scripts:
            answer = self.pass_on(request)
            self._scripts[request.path] = re.sub(rb"max-age=\d+", b"no-store", answer, count=1)
        time.sleep(self.delay_of(request.path))
        return self._scripts[request.path]

    @contextmanager
    def holding_streams(self):
        """Open pages hear nothing until the block ends."""
        self.flowing.clear()
        try:
            yield
        finally:
            self.flowing.set()


class _Visit(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            if line := self.rfile.readline():
                self._answer(self._read(line))

    def _read(self, line):
        headers = http.client.parse_headers(self.rfile)
        body = self.rfile.read(int(headers.get("Content-Length", 0)))
        del headers["Connection"]
        headers["Connection"] = "close"  # so that an answer ends with its connection
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        method, path, _ = line.decode().split()
        return Request(method, path, body, line + f"{head}\r\n".encode() + body)

    def _answer(self, request):
        front = self.server
        if request.method == "POST":
            self.wfile.write(front.on_post(request))
        elif front.delay_of and request.path.partition("?")[0].endswith(".js"):
            self.wfile.write(front.late_script(request))
        else:
            with front.forwarding(request) as far:
                self._carry(far)

    def _carry(self, far):
        """Until either end hangs up."""
        is_stream = False
        while select.select([far, self.request], [], [])[0] == [far] and (data := far.recv(2**16)):
            if is_stream:
                self.server.flowing.wait()
            is_stream |= b"text/event-stream" in data.partition(b"\r\n\r\n")[0]
            self.wfile.write(data)
