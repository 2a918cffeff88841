"""The streams that are in use, and the daemons connected to them."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from sqlmodel import Session

from knoot.core import wire
from knoot.core.state import put_newest
from knoot.relay.background import logging_failure
from knoot.relay.database import Database
from knoot.relay.errors import Unavailable
from knoot.relay.memory.changes import MemoryChanges
from knoot.relay.meter import Meter
from knoot.relay.news import News
from knoot.relay.page_news import PageNews
from knoot.relay.sequencer import Sequencer
from knoot.relay.store import Store
from knoot.relay.subscriber import Subscriber
from knoot.relay.tables import StreamRow, now
from knoot.relay.teams import keys, repo_rosters, repos
from knoot.relay.teams.repo_rosters import Roster

TICK_SECONDS = 0.25
MAX_KEYS_TRACKED = 100_000


class Hub:
    def __init__(self, database: Database, store: Store) -> None:
        self.connected: set[Subscriber] = set()
        self.pages = PageNews()
        self.memory = MemoryChanges(database)
        self.meter = Meter(database)
        self._database = database
        self._store = store
        self._sequencers: dict[int, Sequencer] = {}
        self._users: Counter[int] = Counter()
        self._loading = asyncio.Lock()
        self._rosters: dict[str, dict[int, asyncio.Task[Roster]]] = {}  # by team, then stream
        self._hook_noted: dict[str, float] = {}
        self._hooks_to_note: dict[str, str] = {}  # teams by key
        self._enrolments_to_note: dict[str, str] = {}
        self._jobs: set[asyncio.Task[None]] = set()

    @property
    def streams_loaded(self) -> int:
        return len(self._sequencers)

    @asynccontextmanager
    async def use(self, row: StreamRow) -> AsyncIterator[Sequencer]:
        """The one sequencer of a stream, kept in memory for as long as it is in use."""
        self._users[row.id] += 1
        try:
            if row.id not in self._sequencers:
                async with self._loading:
                    if row.id not in self._sequencers:
                        await self.meter.watch(row.team_id)
                        on_change = partial(self.pages.logged, row.team_id, row.id)
                        self._sequencers[row.id] = await asyncio.to_thread(
                            Sequencer, self._store, self.meter, row, on_change
                        )
            yield self._sequencers[row.id]
        finally:
            self._users[row.id] -= 1

    @asynccontextmanager
    async def deleting(self, rows: Sequence[StreamRow]) -> AsyncIterator[None]:
        """Nothing is appended to these streams during the block, or ever again if it succeeds."""
        async with AsyncExitStack() as stack:
            for row in rows:
                sequencer = await stack.enter_async_context(self.use(row))
                await stack.enter_async_context(sequencer.retiring())
            yield

    async def roster(self, row: StreamRow) -> Roster:
        """Who may use the repository, which every command needs, without a query for each."""
        rosters, stream_id = self._rosters.setdefault(row.team_id, {}), row.id
        if (known := rosters.get(stream_id)) is None:
            query = self._database.query(repo_rosters.of_repo, stream_id)
            known = rosters[stream_id] = asyncio.create_task(query)
        try:
            return known.result() if known.done() else await asyncio.shield(known)
        except Exception:
            rosters.pop(stream_id, None)
            raise

    async def announce(self, news: News) -> None:
        """To this relay and the others, after a commit that did not tell them."""
        if self._database.is_shared:
            await self._database.query(_tell_peers, self._database, news)
        await self.handle(news)

    async def handle(self, news: News) -> None:
        """When this returns, the connections to this relay have felt it."""
        if news.kind in ("team", "narrowed"):
            self._rosters.pop(news.team, None)
        if news.kind in ("memory", "team", "narrowed"):
            self.memory.notify(news.team)
        if news.kind != "log":
            self.pages.tell(news.kind, news.team)
        elif sequencer := self._sequencers.get(news.stream):
            await sequencer.follow(news.head)
        else:
            self.pages.logged(news.team, news.stream, None)
        if news.kind == "narrowed":
            await self._enforce(news.team)

    async def follow_peers(self) -> None:
        await self._database.listen(lambda news: self._start(self.handle(news)), self._resync)

    def close(self) -> None:
        """End the responses that would never end by themselves."""
        self.pages.close()
        self.memory.close()

    def _resync(self) -> None:
        """Any news may have been missed."""
        self._rosters.clear()
        self.memory.notify_all()
        self.pages.tell("team")
        for team_id in {subscriber.row.team_id for subscriber in self.connected}:
            self._start(self._enforce(team_id))  # which catches its streams up too

    def _start(self, job: Coroutine[None, None, None]) -> None:
        self._jobs.add(task := asyncio.create_task(logging_failure(job)))
        task.add_done_callback(self._jobs.discard)

    async def _enforce(self, team_id: str) -> None:
        """For whoever has lost access: end their connections and sessions, and park their tasks."""
        # One that connects after this looks checks its own access afterwards.
        subscribers = [x for x in self.connected if x.row.team_id == team_id]
        try:
            live, streams = await self._database.query(repos.keys_admitted, team_id)
        except Unavailable as outage:
            for subscriber in subscribers:  # each is checked when it comes back
                subscriber.drop(wire.TRY_LATER, str(outage))
            raise
        admitted = {row.id: key_ids for row, key_ids in streams}
        for subscriber in subscribers:
            if subscriber.key_id not in live:
                subscriber.drop(wire.KEY_REFUSED, "This key was revoked.")
            elif subscriber.key_id not in admitted.get(subscriber.row.id, live):
                subscriber.drop(wire.NO_ACCESS, "This repository is in a room that you are not in.")
        for stream_id in {x.row.id for x in subscribers} - admitted.keys():
            if sequencer := self._sequencers.get(stream_id):
                self._start(sequencer.bring_up_to_date())  # it may not know that it was deleted
        for row, key_ids in streams:
            async with self.use(row) as sequencer:
                await sequencer.evict_all_but(key_ids, await self.roster(row))

    def note_enrolment(self, subscriber: Subscriber) -> None:
        self._enrolments_to_note[subscriber.key_id] = subscriber.row.team_id

    def note_hook(self, subscriber: Subscriber) -> None:
        """A machine's last hook is stored to the minute, and off the path of its claims."""
        key_id, moment = subscriber.key_id, time.monotonic()
        noted = self._hook_noted.get(key_id)
        if noted is None or moment - noted > keys.USE_PRECISION.total_seconds():
            put_newest(self._hook_noted, key_id, moment, limit=MAX_KEYS_TRACKED)
            self._hooks_to_note[key_id] = subscriber.row.team_id

    async def run_timers(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            moment = now()
            for sequencer in [x for x in self._sequencers.values() if x.due <= moment]:
                await logging_failure(self._expire(sequencer))
            await logging_failure(self._store_notes())
            await logging_failure(self.meter.settle())

    async def _expire(self, sequencer: Sequencer) -> None:
        """Log what has expired, and unload the stream if nobody needs it."""
        await sequencer.bring_up_to_date()
        if not self._users[sequencer.row.id] and not sequencer.has_holds:
            del self._sequencers[sequencer.row.id], self._users[sequencer.row.id]

    async def _store_notes(self) -> None:
        """Together, since appends wait while another transaction writes."""
        enrolled, self._enrolments_to_note = self._enrolments_to_note, {}
        hooked, self._hooks_to_note = self._hooks_to_note, {}
        news = [News("glance", team_id) for team_id in {*enrolled.values(), *hooked.values()}]

        def store(db: Session) -> None:
            keys.note_activity(db, [*enrolled], [*hooked])
            for item in news:
                self._database.tell_peers(db, item)

        if news:
            await self._database.transact(store)
        for item in news:
            await self.handle(item)


def _tell_peers(db: Session, database: Database, news: News) -> None:
    database.tell_peers(db, news)
    db.commit()
