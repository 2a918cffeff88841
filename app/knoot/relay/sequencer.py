"""One stream's sequencer: decide, commit, and only then apply, answer and fan out.

Relays that share a database each have their own. Whichever commits a position first has it, and
the others catch up and decide again.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime, timedelta

from msgspec import Raw
from msgspec.structs import replace

from knoot.core import expiry, rules, wire
from knoot.core.commands import Command, Context, Evict, Expire, OrphanTasks, Refused
from knoot.core.durations import NEVER
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.teamwork import gateways
from knoot.core.teamwork import rules as teamwork
from knoot.core.teamwork.commands import Settle
from knoot.relay import metrics
from knoot.relay.database import Overtaken
from knoot.relay.errors import Unavailable
from knoot.relay.feed import Feed
from knoot.relay.meter import Meter
from knoot.relay.store import Store
from knoot.relay.subscriber import Subscriber
from knoot.relay.tables import StreamRow, now
from knoot.relay.teams.caller import Caller
from knoot.relay.teams.repo_rosters import Roster

# After an outage, daemons have this long to reconnect and say what progress was made meanwhile.
RESUMING = timedelta(seconds=10)
RELAY = "relay"


class Sequencer:
    """Its coroutines must not be cancelled: one cut off after a commit would never apply it."""

    def __init__(
        self,
        store: Store,
        meter: Meter,
        row: StreamRow,
        on_change: Callable[[Sequence[Event] | None], None],
    ) -> None:
        """Blocks while it loads the state."""
        self.row = row
        self._store = store
        self._meter = meter
        self._on_change = on_change
        self._lock = asyncio.Lock()
        self._expiry_due = self._settling_due = NEVER
        self._feed = Feed(store, row, self._changed)
        self._resumed = now() + RESUMING if self.has_holds else NEVER

    @property
    def state(self) -> State:
        return self._feed.state

    @property
    def epoch(self) -> str:
        return self._feed.epoch

    @property
    def has_holds(self) -> bool:
        work = self.state.teamwork
        return bool(self.state.leases or work.held_tasks or work.tickets)

    @property
    def due(self) -> datetime:
        return min(self._expiry_due, self._settling_due)

    async def subscribe(self, subscriber: Subscriber, hello: wire.Hello) -> int:
        """Returns the size of its welcome."""
        async with self._turn():
            await self._log_what_is_due()
            return await self._feed.subscribe(subscriber, hello)

    def unsubscribe(self, subscriber: Subscriber) -> None:
        self._feed.unsubscribe(subscriber)

    async def submit(
        self, sender: Subscriber, request: wire.Request, roster: Roster
    ) -> tuple[Command | None, int]:
        """Returns the command, if it was new and could be read, and how many events it added."""
        async with self._turn(sender):
            if sender.closed_with:
                return None, 0
            await self._log_what_is_due()
            who = sender.identity
            context = roster.added_to(
                Context(now=now(), id=request.id, author=who.author, device=who.device)
            )
            events: list[Raw] = []
            error, command = "", None
            try:
                if not (request.retry and await self._is_done(context)):
                    command = wire.decode_command(request.command)
                    _, events = await self._run(command, context, sender)
            except Refused as refusal:
                error = str(refusal)
            sender.push(wire.encode(wire.Reply(request.id, now(), events, error)))
            await self._log_what_is_due()
            return command, len(events)

    async def answer_ping(self, sender: Subscriber, ping: wire.Ping) -> None:
        """The answer vouches for the sender's mirror, so what other relays did goes first."""
        if self._store.is_shared:
            async with self._turn():
                pass
        sender.push(wire.encode(wire.Reply(ping.id, now())))

    async def act(
        self, command: Command | Callable[[State], Command], caller: Caller, roster: Roster
    ) -> list[Event]:
        """For a person at the console. A command can be made from the state it is decided on."""
        async with self._turn():
            await self._log_what_is_due()
            context = roster.added_to(replace(_own_context(), author=caller.email))
            events, _ = await self._run(command, context)
            await self._log_what_is_due()
            return events

    async def evict_all_but(self, key_ids: set[str], roster: Roster) -> None:
        async with self._turn():
            devices = [x.device for x in self.state.foresight.footprints.values()]
            devices += [*self.state.attention.reports, *gateways.key_ids(self.state)]
            present = {name.partition(".")[0] for name in (*self.state.sessions, *devices)}
            for key_id in sorted(present - key_ids):
                await self._run(Evict(key_id=key_id), _own_context())
            await self._run(OrphanTasks(), roster.added_to(_own_context()))

    @asynccontextmanager
    async def retiring(self) -> AsyncIterator[None]:
        async with self._lock:
            yield
            self._feed.retire()

    async def follow(self, head: int) -> None:
        """Another relay has taken the log to `head`."""
        async with self._lock:
            if self.state.seq < head:
                await self._feed.catch_up()

    async def bring_up_to_date(self) -> None:
        async with self._turn():
            await self._log_what_is_due()

    async def save_checkpoint(self) -> State:
        """Returns the state, which is the saved one until the next `await`."""
        async with self._turn():
            await self._feed.save_checkpoint()
            return self.state

    @asynccontextmanager
    async def _turn(self, sender: Subscriber | None = None) -> AsyncIterator[None]:
        async with self._lock:
            try:
                if self._store.is_shared:  # or an answer that appends nothing could be out of date
                    await self._feed.catch_up(sender)
                yield
            except Unavailable:
                self._resumed = now() + RESUMING
                raise

    async def _log_what_is_due(self) -> None:
        """Log what time has ended, and whatever follows from the events so far."""
        if now() >= self._expiry_due:
            await self._run(Expire(), _own_context())
            self._expiry_due = expiry.next_due(self.state, now())
        while now() >= self._settling_due:
            context = _own_context()
            is_resuming = context.now < self._resumed
            events, _ = await self._run(Settle(is_resuming=is_resuming), context)
            if not events:
                due = teamwork.next_due(self.state, context.now)
                self._settling_due = min(due, self._resumed) if is_resuming else due
        if self._feed.needs_checkpoint:
            await self._feed.save_checkpoint()

    async def _is_done(self, context: Context) -> bool:
        key = _command_key(context)
        is_done = await asyncio.to_thread(self._store.has_command, self.row.id, key)
        if is_done and self._store.is_shared:  # its events must not come after its reply
            await self._feed.catch_up()
        return is_done

    async def _run(
        self,
        source: Command | Callable[[State], Command],
        context: Context,
        sender: Subscriber | None = None,
    ) -> tuple[list[Event], list[Raw]]:
        while not (self._feed.is_retired or (sender and sender.closed_with)):
            command, before = source(self.state) if callable(source) else source, self.state.seq
            if not (events := rules.decide(self.state, command, context)):
                break
            self._meter.admit(self.row.team_id, command)
            try:
                bodies = await self._feed.append(_command_key(context), events, sender)
            except Overtaken:
                metrics.OVERTAKEN.inc()
                await self._feed.catch_up(sender)
                if await self._is_done(context):
                    break
                if self.state.seq == before and not self._feed.is_retired:
                    raise  # nobody did overtake us, and trying again would end the same way
                context = replace(context, now=now())
            else:
                self._meter.count(self.row.team_id, len(events))
                return events, bodies
        return [], []

    def _changed(self, events: Sequence[Event] | None) -> None:
        if events is None:
            self._expiry_due = self._settling_due = NEVER
        else:
            self._expiry_due = expiry.brought_forward(self._expiry_due, events)
            if teamwork.has_consequences(events):
                self._settling_due = NEVER
        self._on_change(events)


def _command_key(context: Context) -> str:
    return f"{context.device}/{context.id}"


def _own_context() -> Context:
    return Context(now=now(), id=secrets.token_hex(8), author=RELAY, device=RELAY)
