"""Connections as TCP gives them: each is in order, but can be slow, or lose all from some point."""

from collections import deque


class Route:
    """Between one machine and the relays."""

    def __init__(self):
        self.down_until = 0.0  # what is sent meanwhile arrives afterwards
        self.sockets = []  # both ends of its newest connection


class Socket:
    """One end of a connection, with the parts of a `websockets` client that the link uses."""

    def __init__(self, process, route):
        self.process, self.route = process, route
        self.transport = self.protocol = self
        self.peer = None
        self.held_until = 0.0  # nothing from here arrives earlier
        self.is_losing = False
        self.repeats = 0
        self._is_closed = False
        self._inbox = deque()
        self._reader = None
        process.sockets.append(self)

    def send_text(self, frame):
        if not self._is_closed:
            self._transmit(frame)
            # A request comes twice only as a retry: a first attempt does not ask to be recognised.
            is_first_attempt = b'"request"' in frame[:20] and b'"retry":true' not in frame
            # A batch never does. Its first request would follow its last, which TCP rules out.
            if self.repeats and not (is_first_attempt or b'"batch"' in frame[:20]):
                self.repeats -= 1
                self._transmit(frame)

    def send_data(self):
        pass

    def is_closing(self):
        return self._is_closed

    def abort(self):
        """What was sent before is still on its way."""
        if not self._is_closed:
            self._transmit(None)
            self.vanish()

    def vanish(self):
        self._inbox.clear()
        self._arrive(None)

    def has_arrivals(self):
        return bool(self._inbox)

    async def recv(self, decode=False):
        while not self._inbox:
            if self._is_closed:
                raise ConnectionResetError
            self._reader = self.process.create_future()
            await self._reader
        return self._inbox.popleft()

    def _transmit(self, frame):
        if not self.is_losing:
            kernel = self.process.kernel
            leaves = max(kernel.now, self.route.down_until)
            self.held_until = max(self.held_until, leaves + kernel.delay())
            self.peer.process.call_at(self.held_until, self.peer._arrive, frame)

    def _arrive(self, frame):
        if frame is None:
            self._is_closed = True
        elif not self._is_closed:
            self._inbox.append(frame)
        if self._reader and not self._reader.done():
            self._reader.set_result(None)


def connect(client, server, route):
    near, far = route.sockets = Socket(client, route), Socket(server, route)
    near.peer, far.peer = far, near
    return near, far
