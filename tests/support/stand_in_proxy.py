"""A SOCKS5 and HTTP proxy on loopback. Whatever name it is asked for, it leads to one port."""

import base64
import re
import select
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class StandInProxy(socketserver.ThreadingTCPServer):
    """With `tls`, a server's context, it also stands in for the relay's TLS front."""

    daemon_threads = True

    def __init__(self, port, login="", tls=None):
        super().__init__(("127.0.0.1", 0), _Visit)
        self.port, self.login, self.tls = port, login, tls
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.asked_for = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Visit(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        with suppress(OSError):
            is_socks = self.request.recv(1, socket.MSG_PEEK) == b"\x05"
            if (opening := self._socks() if is_socks else self._http()) is not None:
                self._carry(opening)

    def _field(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def _socks(self):
        self.rfile.read(1), self._field()
        self.wfile.write(b"\x05\x02" if self.server.login else b"\x05\x00")
        if self.server.login:
            self.rfile.read(1)
            is_right = b":".join([self._field(), self._field()]).decode() == self.server.login
            self.wfile.write(b"\x01\x00" if is_right else b"\x01\x01")
            if not is_right:
                return None
        assert self.rfile.read(4) == b"\x05\x01\x00\x03"  # connect, by name
        self.server.asked_for.add(f"{self._field().decode()}:{int.from_bytes(self.rfile.read(2))}")
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        return b""

    def _http(self):
        method, target, version = self.rfile.readline().decode().split()
        headers = b"".join(iter(self.rfile.readline, b"\r\n"))
        given = re.search(rb"(?i)proxy-authorization: basic (\S+)", headers)
        if (base64.b64decode(given[1]).decode() if given else "") != self.server.login:
            self.wfile.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
            return None
        if method == "CONNECT":
            self.server.asked_for.add(target)
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return b""
        url = urlsplit(target)
        self.server.asked_for.add(f"{url.hostname}:{url.port or 80}")
        return f"{method} {url.path}?{url.query} {version}\r\n".encode() + headers + b"\r\n"

    def _carry(self, opening):
        near = self.request
        if self.server.tls:
            near = self.server.tls.wrap_socket(near, server_side=True)
        with near, socket.create_connection(("127.0.0.1", self.server.port)) as far:
            far.sendall(opening)
            while True:
                for end in select.select([near, far], [], [])[0]:
                    if not (data := end.recv(2**16)):
                        return
                    (far if end is near else near).sendall(data)
