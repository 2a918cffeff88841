"""A member's machine: the real replica, link, mirror and journal, over a disk in memory."""

import asyncio

from knoot.core.address import RelayAddress
from knoot.core.state import Place
from knoot.daemon.sync.replica import Replica
from knoot.machine.keys import Access
from tests.simulation import network
from tests.simulation.kernel import Process

ACCESS = Access(RelayAddress.parse("ws://127.0.0.1:1"))  # never dialled
HANDSHAKE_SECONDS = 10


class Machine:
    def __init__(self, kernel, name, relays):
        self.kernel, self.name, self.author = kernel, name, f"{name}@example.com"
        self.clock_error = 0.0
        self.place = Place(f"tree-{name}", "main")
        self.route = network.Route()
        self.journal = None  # the file's bytes
        self.process = self.replica = None
        self._relays = relays

    @property
    def mirror(self):
        return self.replica._mirror

    def show_mirror(self, ledger):
        """As the relay has confirmed it."""
        with self.replica._assumptions.lifted():
            ledger.copy(self.name, self.mirror.state)

    def start(self):
        if self.replica is None:
            self.boot()
            self.kernel.run(0)

    def boot(self):
        """`start`, for one that is running in the kernel itself."""
        if not (self.process and self.process.is_alive):
            self.kernel.note(self.name, "starts")
            self.process = Process(self.kernel, self.name, self)
            self.process.call_soon(self._open)

    def crash(self):
        self.kernel.note(self.name, "crashes")
        self.process.kill()
        self.replica = None

    def shut_down(self):
        if self.replica:
            self.crash()

    def now(self):
        return self.kernel.wall_clock(self.clock_error)

    async def dial(self):
        """As a load balancer would, it picks any relay."""
        kernel, process = self.kernel, asyncio.get_running_loop()
        relay = kernel.chance.choice(self._relays)
        wait = max(self.route.down_until, relay.process.frozen_until) - kernel.now
        await asyncio.sleep(min(max(wait, 0) + kernel.delay(), HANDSHAKE_SECONDS))
        if wait > HANDSHAKE_SECONDS or relay.sequencer is None:
            raise OSError("no answer")
        near, far = network.connect(process, relay.process, self.route)
        relay.accept(far, self.author)
        return near

    def _open(self):
        self.replica = Replica("repo", ACCESS, "repo", self.name, "")
