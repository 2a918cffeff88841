"""The relay's `Store`, in memory. What it has committed survives every crash."""

import asyncio

import msgspec

from knoot.core import rules, wire
from knoot.core.state import State
from knoot.relay.database import Overtaken
from knoot.relay.errors import Unavailable
from knoot.relay.store import Loaded, Tail
from tests.simulation.kernel import Process

EPOCH = "first"


class Database:
    def __init__(self, kernel, *, is_shared):
        self.is_shared = is_shared
        self.writer = self
        self.bodies = []
        self.relays = []
        self.mishap = None  # what befalls the next commit
        self._kernel = kernel
        self._process = Process(kernel, "database")
        self._commands = set()
        self._checkpoint = 0, wire.encode(State())
        self._connections = {}

    def append(self, appends):
        relay = asyncio.get_running_loop()
        done = relay.create_future()
        self._process.call_later(self._kernel.delay(), self._commit, appends, relay, done)
        return done

    def _commit(self, appends, relay, done):
        if not (relay.is_alive or self.is_shared):
            return  # only a database server outlives the relay
        mishap, self.mishap, outcome = self.mishap, None, None
        if mishap in ("fails", "relay dies before"):
            outcome = Unavailable(mishap)
        elif appends[0].after != len(self.bodies) or self._commands & {x.command for x in appends}:
            outcome = Overtaken()
        else:
            self._commands.update(x.command for x in appends)
            for body in (body for x in appends for _, body in x.events):
                self.bodies.append(body)
                self._kernel.note("log", body)
            for other in self.relays:
                if other is not relay.host and self._kernel.chance.random() < 0.8:
                    other.hear_of(len(self.bodies))
            if mishap == "seems to fail" and self.is_shared:
                outcome = Unavailable(mishap)
        if mishap in ("relay dies before", "relay dies after") and relay.is_alive:
            relay.host.crash()
        relay.resolve_later(done, outcome)

    def load(self, stream_id):
        seq, saved = self._checkpoint
        state = msgspec.json.decode(saved, type=State)
        for event in wire.decode_events(self.bodies[seq:]):
            rules.apply(state, event)
        return Loaded(state, EPOCH, seq, b"".join(self.bodies[-1:]))

    def tail(self, stream_id, seq, askers):
        latest = {x: self._connections.get(x.identity.device, x) for x in askers}
        replaced = [x for x in askers if latest[x].run == x.run and latest[x] is not x]
        return Tail(EPOCH, self.bodies[max(seq - 1, 0) :], replaced)

    def events(self, stream_id, wanted):
        return self.bodies[wanted.after : wanted.before - 1][: wanted.limit]

    def commands_among(self, stream_id, keys):
        return self._commands & {*keys}

    def save_checkpoint(self, stream_id, seq, state):
        self._checkpoint = max(self._checkpoint, (seq, state), key=lambda saved: saved[0])

    def note_connection(self, subscriber):
        self._connections[subscriber.identity.device] = subscriber
