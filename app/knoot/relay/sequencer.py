"""One stream's sequencer: decide, commit, and only then apply, answer and fan out.

It works in rounds. A round takes the requests that are waiting, and commits them all at once.

Relays that share a database each have their own. Whichever commits a position first has it, and
the others catch up and decide again.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from itertools import chain, islice

from msgspec.structs import replace

from knoot.core import wire
from knoot.core.commands import Command, Context, Evict, OrphanTasks
from knoot.core.durations import NEVER
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.teamwork import gateways
from knoot.relay import metrics
from knoot.relay.database import Overtaken
from knoot.relay.deciding import Decider, Decision, Job, own_context
from knoot.relay.errors import Unavailable
from knoot.relay.feed import Feed
from knoot.relay.meter import Meter
from knoot.relay.store import Store
from knoot.relay.subscriber import Subscriber
from knoot.relay.tables import StreamRow, now
from knoot.relay.teams.caller import Caller
from knoot.relay.teams.repo_rosters import Roster

JOBS_IN_A_ROUND = 256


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
        self._lock = asyncio.Lock()
        self._waiting: dict[Subscriber, list[Job]] = {}  # oldest first
        self._answered: dict[Subscriber, list[Decision]] = {}
        self._decider = Decider(meter, row.team_id)
        self._feed = Feed(store, row, self._decider, on_change)
        if self.has_holds:
            self._decider.note_outage()

    @property
    def state(self) -> State:
        """All of it is durable."""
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
        return self._decider.due

    async def subscribe(self, subscriber: Subscriber, hello: wire.Hello) -> int:
        """Returns the size of its welcome."""
        async with self._lock:
            await self._run_round([])
            return await self._feed.subscribe(subscriber, hello)

    def unsubscribe(self, subscriber: Subscriber) -> None:
        self._feed.unsubscribe(subscriber)

    async def submit(
        self, sender: Subscriber, requests: Sequence[wire.Request], roster: Roster
    ) -> list[Decision]:
        """Answers as many of the first as fit in one round, and at least one, or drops the sender.

        Whoever gets the lock runs the round for all who are waiting.
        """
        self._waiting[sender] = [_job(sender, request, roster) for request in requests]
        async with self._lock:
            while sender in self._waiting:
                await self._serve()
        return self._answered.pop(sender)

    async def answer_ping(self, sender: Subscriber, ping: wire.Ping) -> None:
        """The answer vouches for the sender's mirror, so what other relays did goes first."""
        if self._store.is_shared:
            await self.bring_up_to_date()
        sender.push(wire.encode(wire.Reply(ping.id, now())))

    async def act(
        self, command: Command | Callable[[State], Command], caller: Caller, roster: Roster
    ) -> list[Event]:
        """For a person at the console. A command can be made from the state it is decided on."""
        async with self._lock:
            return await self._run(
                command, roster.added_to(replace(own_context(), author=caller.email))
            )

    async def evict_all_but(self, key_ids: set[str], roster: Roster) -> None:
        async with self._lock:
            await self._run_round([])
            devices = [x.device for x in self.state.foresight.footprints.values()]
            devices += [*self.state.attention.reports, *gateways.key_ids(self.state)]
            present = {name.partition(".")[0] for name in (*self.state.sessions, *devices)}
            for key_id in sorted(present - key_ids):
                await self._run(Evict(key_id=key_id), own_context())
            await self._run(OrphanTasks(), roster.added_to(own_context()))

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
        async with self._lock:
            await self._run_round([])

    async def save_checkpoint(self) -> State:
        """Returns the state, which is the saved one until the next `await`."""
        async with self._lock:
            await self._run_round([])
            await self._feed.save_checkpoint()
            return self.state

    async def _serve(self) -> None:
        jobs = [*islice(chain.from_iterable(self._waiting.values()), JOBS_IN_A_ROUND)]
        try:
            decisions = await self._run_round(jobs)
        except Exception as error:
            decisions = [*map(Decision, jobs)]
            for sender in _senders(jobs):
                sender.fail(error)
        for decision in decisions:
            if asker := decision.job.sender:
                self._waiting.pop(asker, None)
                self._answered.setdefault(asker, []).append(decision)

    async def _run(
        self, command: Command | Callable[[State], Command], context: Context
    ) -> list[Event]:
        job = Job(command if callable(command) else lambda _: command, context)
        [decision] = [x for x in await self._run_round([job]) if x.job is job]
        if decision.failure:
            raise decision.failure
        return [*decision.events]

    async def _run_round(self, jobs: Sequence[Job]) -> list[Decision]:
        """Carries out one job or more, if there are any, and whatever is due."""
        try:
            if self._store.is_shared:  # or an answer that appends nothing could be out of date
                await self._feed.catch_up(_senders(jobs))
            decisions = await self._commit(jobs)
            if self._feed.needs_checkpoint:
                await self._feed.save_checkpoint()
        except Unavailable:
            self._decider.note_outage()
            raise
        return decisions

    async def _commit(self, jobs: Sequence[Job]) -> list[Decision]:
        retries = [job for job in jobs if job.is_retry]
        done = await self._already_done(retries) if retries else set()
        while not self._feed.is_retired:
            before = self.state.seq, done
            try:
                await self._feed.commit(decisions := self._decider.decide(self.state, jobs, done))
                return decisions
            except Exception as error:
                self._decider.undo()
                if not isinstance(error, Overtaken):
                    raise
                metrics.OVERTAKEN.inc()
                await self._feed.catch_up(_senders(jobs))
                done = await self._already_done(jobs)
                if (self.state.seq, done) == before and not self._feed.is_retired:
                    raise  # nobody did overtake us, and trying again would end the same way
        return [*map(Decision, jobs)]

    async def _already_done(self, jobs: Sequence[Job]) -> set[str]:
        """The keys of those that the log has."""
        keys = [job.key for job in jobs]
        done = await asyncio.to_thread(self._store.commands_among, self.row.id, keys)
        if done and self._store.is_shared:  # their events must not come after their replies
            await self._feed.catch_up()
        return done


def _job(sender: Subscriber, request: wire.Request, roster: Roster) -> Job:
    who = sender.identity
    context = Context(now=NEVER, id=request.id, author=who.author, device=who.device)
    return Job(
        lambda _: wire.decode_command(request.command),
        roster.added_to(context),
        sender,
        request.retry,
    )


def _senders(jobs: Sequence[Job]) -> list[Subscriber]:
    return [*dict.fromkeys(job.sender for job in jobs if job.sender)]
