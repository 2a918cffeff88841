"""A relay: the real readers, sequencer and feed, in place of the web server and the hub."""

from contextlib import suppress

from knoot.core import wire
from knoot.relay.errors import Unavailable
from knoot.relay.reading import Reader
from knoot.relay.sequencer import Sequencer
from knoot.relay.subscriber import Subscriber
from knoot.relay.tables import StreamRow
from knoot.relay.teams.repo_rosters import Roster
from tests.simulation.database import EPOCH
from tests.simulation.kernel import Process

ROW = StreamRow(id=1, team_id="team", room_id="room", repo="repo", epoch=EPOCH)
TICK_SECONDS = 0.5


def _nothing(*arguments):
    return 0


class Unmetered:
    def admit(self, team_id, command):
        pass

    def count(self, team_id, events):
        pass


class Relay:
    def __init__(self, kernel, name, database, members):
        self.kernel, self.name = kernel, name
        self.clock_error = 0.0
        self.process = self.sequencer = None
        self._database, self._roster = database, Roster(members)
        self._chores = None
        database.relays.append(self)

    def start(self):
        if self.process is None or not self.process.is_alive:
            self.kernel.note(self.name, "starts")
            self.process, self.sequencer = Process(self.kernel, self.name, self), None
            self.process.call_soon(self._load, self.process)

    def crash(self):
        self.kernel.note(self.name, "crashes")
        self.process.kill()
        self.sequencer = None

    def now(self):
        return self.kernel.wall_clock(self.clock_error)

    def accept(self, socket, author):
        self.process.spawn(self._attend, self.sequencer, socket, author)

    def hear_of(self, head):
        if self.sequencer:
            delay = self.kernel.delay()
            self.process.call_later(delay, self.process.spawn, self.sequencer.follow, head)

    def _load(self, process):
        if process.is_alive:
            self.sequencer = Sequencer(self._database, Unmetered(), ROW, lambda _: None)
            self._chores = None
            process.call_later(TICK_SECONDS, self._tick)

    def _tick(self):
        if self.sequencer.due <= self.now() and (self._chores is None or self._chores.done()):
            self._chores = self.process.spawn(self._keep_time, self.sequencer)
        self.process.call_later(TICK_SECONDS, self._tick)

    async def _keep_time(self, sequencer):
        with suppress(Unavailable):
            await sequencer.bring_up_to_date()

    async def _attend(self, sequencer, socket, author):
        try:
            hello = wire.decode_from_daemon(await socket.recv())
        except ConnectionError:
            return
        identity = wire.Identity("team", author, f"key.{hello.machine}")
        line = _Line(socket)
        subscriber = Subscriber(ROW, "key", identity, hello.run, line)
        try:
            await self.reader(sequencer, subscriber).run(line, hello)
        except Unavailable:
            pass
        finally:
            subscriber.drop(wire.TRY_LATER, "")

    def reader(self, sequencer, subscriber):
        return Reader(_Hub(self._roster), _Unlimited(), sequencer, subscriber)


class _Hub:
    note_enrolment = note_hook = staticmethod(_nothing)

    def __init__(self, roster):
        self._roster = roster

    async def roster(self, row):
        return self._roster


class _Unlimited:
    welcomed = book_frame = wait_after_debt = committed = spoiled = staticmethod(_nothing)


class _Line:
    """A simulated socket, as the relay's own."""

    backlog_bytes = 0

    def __init__(self, socket):
        self._socket, self._messages = socket, []
        self.push = socket.send_text

    async def has_more(self):
        with suppress(ConnectionError):
            self._messages.append(await self._socket.recv())
            while self._socket.has_arrivals():
                self._messages.append(await self._socket.recv())
        return bool(self._messages)

    def take(self):
        return self._messages.pop(0) if self._messages else None

    def hang_up(self, code, reason):
        self._socket.abort()
