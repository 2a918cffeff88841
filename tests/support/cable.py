"""A loopback TCP proxy that a test can cut, to take one machine off the network."""

import socket
import threading
import time
from contextlib import contextmanager, suppress


class Cable:
    def __init__(self, port, own_port=0):
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", own_port))
        self.url = f"ws://127.0.0.1:{self._listener.getsockname()[1]}/ws"
        self._open = []
        self._dead, self._sockets = set(), set()
        self.is_cut = False
        self.loses_answers = False
        self.stalls_on = None  # bytes of an answer, which with all after it is then 2 s late
        self.requests = []  # what the relay has been sent on WebSockets, as it was read
        self.is_slow = False  # each of those then takes 0.2 s
        self._passage, self._way_out = threading.Lock(), threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.is_cut = True
        for end in self._open:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def go_dead(self):
        """Open connections carry nothing more, and neither end is told. New ones work."""
        self._dead.update(self._open)

    def mend(self):
        self.is_cut = self.loses_answers = False

    @contextmanager
    def delaying_answers(self):
        """The relay hears everything, and is heard only when the block ends."""
        with self._passage:
            yield

    @contextmanager
    def holding_requests(self):
        """The relay hears nothing until the block ends."""
        with self._way_out:
            yield

    def close(self):
        self.cut()
        with suppress(OSError):  # or the thread that accepts would keep the port
            self._listener.shutdown(socket.SHUT_RDWR)
        for end in (self._listener, *self._open):
            end.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if (far := self._reach_target()) is None:
                    near.close()
                    continue
                self._open += [near, far]
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _reach_target(self):
        with suppress(OSError):
            return None if self.is_cut else socket.create_connection(self._target)

    def _note(self, source, data):
        if source in self._sockets:
            self.requests.append(data)
            time.sleep(0.2 * self.is_slow)
        elif data.startswith(b"GET /ws"):
            self._sockets.add(source)

    def _pump(self, source, sink, carries_answers):
        with suppress(OSError):
            while data := source.recv(65536):
                if carries_answers:
                    with self._passage:
                        if self.stalls_on and self.stalls_on in data:
                            self.stalls_on = None
                            time.sleep(2)
                        if self.loses_answers:
                            continue
                else:
                    with self._way_out:
                        self._note(source, data)
                if source not in self._dead:
                    sink.sendall(data)
        with suppress(OSError):
            if source not in self._dead:
                sink.shutdown(socket.SHUT_RDWR)
