"""The limits on connections and rate, which keep one team from crowding out the others."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from knoot.relay import metrics
from knoot.relay.errors import Busy
from knoot.relay.pacing import LONGEST_WAIT_SECONDS, QuietTeams, Share, TokenBuckets
from knoot.relay.settings import Settings
from knoot.relay.teams.caller import Caller

# What counts as one more command, or as one more request, by what each costs the relay.
EVENTS_IN_A_COMMAND = 4
BYTES_IN_A_COMMAND = 2_000
COMMANDS_IN_A_SPOILED_COMMIT = 500
EVENTS_IN_A_REQUEST = 200
SNAPSHOT_BYTES_IN_A_REQUEST = 100_000
REQUESTS_IN_A_PAGE = 5
DRAWING_SECONDS_IN_A_REQUEST = 0.003
REQUESTS_IN_A_CONNECTION = 5
# A request costs about five commands. One caller can go faster, on an otherwise idle relay.
COMMANDS_IN_A_REQUEST = 5
CALLER_REQUESTS_PER_COMMAND = 0.5
# What a quiet team has saved up. Enough to claim, write and release as many files as one claim can.
COMMANDS_SAVED_SECONDS = 10
REQUESTS_SAVED_SECONDS = 5
# A client that asks again at once would otherwise keep the relay busy refusing it.
REFUSAL_SECONDS = 0.5


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._open: Counter[str] = Counter()
        self._open_in_all = 0
        # Apart, so that a team's consoles and scripts cannot hold up its own claims.
        rate, quiet_teams = settings.team_rate, QuietTeams()
        self._commands = Share(rate, COMMANDS_SAVED_SECONDS, quiet_teams)
        self._requests = Share(rate / COMMANDS_IN_A_REQUEST, REQUESTS_SAVED_SECONDS, quiet_teams)
        self._callers = TokenBuckets(rate * CALLER_REQUESTS_PER_COMMAND, REQUESTS_SAVED_SECONDS)
        self._anonymous = TokenBuckets(settings.client_rate, REQUESTS_SAVED_SECONDS)

    def check_room(self, team_id: str) -> None:
        """For one more socket, console stream or wait. Raises Busy."""
        if self._open[team_id] >= (most := self._settings.team_connections):
            raise _busy("connections", f"Your team has {most:,} connections open. Close some.")
        if self._open_in_all >= (most := self._settings.connections):
            raise _busy("connections", f"The relay has {most:,} connections open. Try again later.")

    @contextmanager
    def connection(self, team_id: str) -> Iterator[None]:
        self.check_room(team_id)
        self._open[team_id] += 1
        self._open_in_all += 1
        try:
            yield
        finally:
            self._open[team_id] -= 1
            self._open_in_all -= 1

    def book_frame(self, team_id: str, size: int, paths: int) -> float | None:
        """Returns what to `wait_out` for its turn."""
        cost = 1 + size // BYTES_IN_A_COMMAND + paths // EVENTS_IN_A_COMMAND
        return self._commands.wait_for(team_id, cost, time.monotonic())

    def wait_after_debt(self, team_id: str) -> float | None:
        """The same, for frames that were booked before the latest charge."""
        return self._commands.wait_for(team_id, 0, time.monotonic())

    def committed(self, team_id: str, events: int, paths: int) -> bool:
        """Its frame paid for one event for each path. True if it has now been charged more."""
        if (cost := (events - paths) // EVENTS_IN_A_COMMAND) > 0:
            self._commands.charge(team_id, cost, time.monotonic())
        return cost > 0

    def spoiled(self, team_id: str) -> None:
        """A request repeated an id without saying so. That fails a commit, and its draft too."""
        self._commands.charge(team_id, COMMANDS_IN_A_SPOILED_COMMIT, time.monotonic())

    async def request(self, caller: Caller, cost: int = 1) -> None:
        """Returns when it is its turn. Raises Busy."""
        name, now = f"{caller.team_id} {caller.key_id or caller.member_id}", time.monotonic()
        if self._callers.spend(name, 1, now) < 0:
            self._callers.spend(name, -1, now)
            await asyncio.sleep(REFUSAL_SECONDS)
            most = f"{self._callers.per_second:g}"
            raise _busy("rate", f"You are making over {most} requests a second. Slow down.")
        await wait_out(self._requests.wait_for(caller.team_id, cost, now))

    def charge_anonymous(self, client: str) -> bool:
        """False, and at no cost, if that client has used up what it may send without a key."""
        if self._anonymous.spend(client, 1, time.monotonic()) >= 0:
            return True
        self.refund_anonymous(client)
        return False

    def refund_anonymous(self, client: str) -> None:
        self._anonymous.spend(client, -1, time.monotonic())

    async def refuse_anonymous(self) -> NoReturn:
        await asyncio.sleep(REFUSAL_SECONDS)
        most = f"{self._anonymous.per_second:g} requests a second"
        raise _busy("rate", f"Your address is making over {most} without a valid key. Slow down.")

    async def continuing(self, team_id: str, cost: float) -> None:
        """For a response that is under way, and so waits as long as it must."""
        while True:
            if (wait := self._requests.wait_for(team_id, cost, time.monotonic())) is not None:
                return await asyncio.sleep(wait)
            await asyncio.sleep(LONGEST_WAIT_SECONDS)

    def welcomed(self, team_id: str, size: int) -> None:
        self._requests.charge(team_id, size / SNAPSHOT_BYTES_IN_A_REQUEST, time.monotonic())

    def served(self, team_id: str, events: int) -> None:
        self._requests.charge(team_id, events / EVENTS_IN_A_REQUEST, time.monotonic())


async def wait_out(wait: float | None) -> None:
    """Raises Busy for None, which is a turn that is too far off."""
    if wait is None:
        await asyncio.sleep(REFUSAL_SECONDS)
        raise _busy("rate", "Your team is sending more than its share of the relay. Slow down.")
    if wait:
        metrics.PACED_SECONDS.inc(wait)
        await asyncio.sleep(wait)


def _busy(limit: str, sentence: str) -> Busy:
    metrics.LIMITED.labels(limit).inc()
    return Busy(sentence)
