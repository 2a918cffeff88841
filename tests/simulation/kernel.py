"""Virtual time, and processes that run real asyncio code in it, in an order the seed decides."""

import asyncio
import heapq
import itertools
import random
from collections import deque
from datetime import UTC, datetime, timedelta

BEGINNING = datetime(2030, 1, 1, tzinfo=UTC)
MAX_CALLS = 200_000  # a schedule takes about a thousand, or ten with bots


class Violation(Exception):
    def __init__(self, check, detail):
        super().__init__(f"{check}: {detail}")
        self.check = check


class Call:
    __slots__ = ("arguments", "function", "is_timer", "process")

    def __init__(self, process, function, arguments):
        self.process, self.function, self.arguments = process, function, arguments
        self.is_timer = False

    def cancel(self):
        self.function = None


class Kernel:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.now = 0.0
        self.slept = 0.0  # time that clocks have counted and timers have not
        self.ready = deque()
        self.trace = []
        self.violation = None
        self.serial = itertools.count()
        self._timers = []
        self._calls_left = MAX_CALLS

    @property
    def uptime(self):
        return self.now + self.slept

    def wall_clock(self, error):
        return BEGINNING + timedelta(seconds=self.now + self.slept + error)

    def note(self, *words):
        self.trace.append((self.now, words))

    def fail(self, check, detail):
        """Raised from `run`, where no code under test can catch it."""
        self.violation = self.violation or Violation(check, detail)

    def at(self, when, call):
        call.is_timer = True
        heapq.heappush(self._timers, (when, next(self.serial), call))
        return call

    def delay(self):
        """Of a packet or a disk: a few milliseconds, and now and then more than a hook waits."""
        roll = self.chance.random()
        return roll * 0.01 if roll < 0.99 else (roll - 0.99) * 150

    def run(self, seconds):
        until, ready, timers, current = self.now + seconds, self.ready, self._timers, None
        try:
            while not self.violation:
                if ready:
                    call = ready.popleft()
                elif timers and timers[0][0] <= until:
                    when, _, call = heapq.heappop(timers)
                    self.now = max(self.now, when)
                else:
                    self.now = until
                    return
                if call.function is None or (call.is_timer and not call.process.is_alive):
                    continue
                if call.process.frozen_until:
                    call.process.backlog.append(call)
                    continue
                if call.process is not current:
                    asyncio._set_running_loop(current := call.process)
                call.function(*call.arguments)
                self._calls_left -= 1
                if not self._calls_left:
                    self.fail("no crash", f"{current.name} is spinning")
        finally:
            asyncio._set_running_loop(None)
        raise self.violation

    def unwind(self):
        """Let killed processes' tasks end now, and not whenever the collector finds them."""
        while self.ready:
            call = self.ready.popleft()
            if call.function and not call.is_timer:
                asyncio._set_running_loop(call.process)
                call.function(*call.arguments)
        asyncio._set_running_loop(None)


class Process(asyncio.AbstractEventLoop):
    """An event loop that can be frozen and killed. A dead one's tasks unwind, but reach nothing."""

    def __init__(self, kernel, name, host=None):
        self.kernel, self.name, self.host = kernel, name, host
        self.is_alive = True
        self.frozen_until = 0.0
        self.backlog = []  # what came due while it was frozen
        self.sockets = []
        self.callers = {}  # the connections to its local socket, in order
        self._tasks = []

    def spawn(self, function, *arguments):
        return self.create_task(self._guarded(function, arguments))

    def freeze(self, until):
        if self.is_alive and not self.frozen_until:
            self.frozen_until = until
            Process(self.kernel, "alarm").call_at(until, self._thaw)

    def _thaw(self):
        self.kernel.ready += self.backlog
        self.frozen_until, self.backlog = 0.0, []

    def kill(self):
        self.is_alive = False
        self._thaw()
        for socket in [*self.sockets, *self.callers]:
            socket.abort()
        for task in self._tasks:
            if task._log_traceback and not isinstance(error := task.exception(), OSError):
                self.report(error)  # nobody has awaited it
            task.cancel()
        self._tasks.clear()

    async def _guarded(self, function, arguments):
        try:
            await function(*arguments)
        except Exception as error:
            if self.is_alive:
                self.report(error)

    def report(self, error):
        if not self.kernel.violation:
            self.kernel.fail("no crash", f"{self.name} raised {error!r}")
            self.kernel.violation.__cause__ = error

    # What asyncio asks of a loop

    def time(self):
        return self.kernel.now

    def call_soon(self, callback, *args, context=None):
        self.kernel.ready.append(call := Call(self, callback, args))
        return call

    def call_at(self, when, callback, *args, context=None):
        return self.kernel.at(when, Call(self, callback, args))

    def call_later(self, delay, callback, *args, context=None):
        return self.kernel.at(self.kernel.now + delay, Call(self, callback, args))

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coro, **options):
        self._tasks.append(task := asyncio.Task(coro, loop=self))
        return task

    def run_in_executor(self, executor, func, *args):
        """What a thread has read is out of date by the time the loop hears of it."""
        return self.resolve_later(self.create_future(), func(*args))

    def resolve_later(self, future, outcome):
        self.call_later(self.kernel.delay(), _resolve, future, outcome)
        return future

    def get_debug(self):
        return False

    def call_exception_handler(self, context):
        """Only the collector calls this, at no time that a seed decides."""


def _resolve(future, outcome):
    if not future.done():
        (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)
