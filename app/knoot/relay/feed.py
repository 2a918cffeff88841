"""One stream's state and its subscribers, kept in step with the stored log."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec import Raw

from knoot.core import rules, wire
from knoot.core.commands import Refused
from knoot.core.events import Event
from knoot.core.state import State
from knoot.relay.appending import Append
from knoot.relay.deciding import Decider, Decision
from knoot.relay.store import PAGE, Loaded, Selection, Store
from knoot.relay.subscriber import Subscriber
from knoot.relay.tables import StreamRow, now

CHECKPOINT_EVERY = 2_000
# A client that is further behind than this gets a snapshot, which is smaller by then.
MAX_CATCH_UP = 1_000
_DELETED = wire.DELETED, "The repository was deleted."
_REPLACED = wire.REPLACED, "replaced by a newer connection"
_RELOADED = wire.RECONNECT, "The log has changed. Reconnect with your position."


class Feed:
    """Its sequencer calls it one step at a time."""

    def __init__(
        self,
        store: Store,
        row: StreamRow,
        decider: Decider,
        on_change: Callable[[Sequence[Event] | None], None],
    ) -> None:
        """Blocks while it loads. `on_change` gets new events, or None for a whole new state."""
        self.row = row
        self._ids = row.team_id, row.id  # which are slow to read from a row
        self._store = store
        self._decider = decider
        self._on_change = on_change
        self._subscribers: list[Subscriber] = []
        loaded = store.load(row.id)
        self.is_retired = loaded is None
        self._log = loaded or Loaded(State(), row.epoch, 0, b"")

    @property
    def state(self) -> State:
        return self._log.state

    @property
    def epoch(self) -> str:
        return self._log.epoch

    @property
    def needs_checkpoint(self) -> bool:
        return self.state.seq - self._log.checkpointed >= CHECKPOINT_EVERY

    async def subscribe(self, subscriber: Subscriber, hello: wire.Hello) -> int:
        """Returns the size of its welcome."""
        if self.is_retired:
            subscriber.drop(*_DELETED)
        for old in self._subscribers:
            # What the old connection still has in flight must not overtake the retries.
            if (old.identity, old.run) == (subscriber.identity, subscriber.run):
                old.drop(*_REPLACED)
        if self._store.is_shared:
            await asyncio.to_thread(self._store.note_connection, subscriber)
        welcome = wire.Welcome(wire.PROTOCOL_VERSION, subscriber.identity, self._log.epoch, now())
        if (missed := await self._missed_by(hello)) is None:
            welcome.snapshot = self.state
        else:
            welcome.events = [*map(Raw, missed)]
        subscriber.push(frame := wire.encode(welcome))
        self._subscribers.append(subscriber)
        return len(frame)

    def unsubscribe(self, subscriber: Subscriber) -> None:
        if subscriber in self._subscribers:
            self._subscribers.remove(subscriber)

    async def commit(self, decisions: Sequence[Decision]) -> None:
        """Then applies, fans out and answers each in turn. May raise Overtaken."""
        appends = [
            Append(
                *self._ids, x.events[0].seq - 1, x.job.key, [*zip(x.events, x.bodies, strict=True)]
            )
            for x in decisions
            if x.events
        ]
        if appends:
            await self._store.writer.append(appends)
        for decision in decisions:
            sender, failure = decision.job.sender, decision.failure
            if decision.events:
                self._publish(decision.events, decision.bodies, sender)
            if sender and failure and not isinstance(failure, Refused):
                sender.fail(failure)
            elif sender:
                events, error = [*map(Raw, decision.bodies)], str(failure or "")
                sender.push(wire.encode(wire.Reply(decision.job.context.id, now(), events, error)))

    async def catch_up(self, askers: Sequence[Subscriber] = ()) -> None:
        """With what other relays have done to the log, and to the connections of `askers`."""
        while not self.is_retired:
            head, last = self.state.seq, self._log.last
            tail = await asyncio.to_thread(self._store.tail, self.row.id, head, askers)
            if tail is None:
                return self.retire()
            for asker in tail.replaced:
                asker.drop(*_REPLACED)
            bodies = tail.events[1:] if head else tail.events
            events = wire.decode_events(bodies)
            if head and tail.events[:1] != [last]:
                # The database has lost what it had committed, as after a failover. Our daemons
                # know events that are gone, and a new epoch is how they are told.
                await asyncio.to_thread(self._store.end_epoch, self.row.id, self._log.epoch)
                return await self._reload()
            if tail.epoch != self._log.epoch or (events and events[-1].seq != head + len(events)):
                return await self._reload()
            if events:
                self._decider.follow(events, bodies)
                self._publish(events, bodies, None)
            if len(tail.events) < PAGE:
                break
        return None

    async def save_checkpoint(self) -> None:
        head, state = self.state.seq, wire.encode(self.state)
        await asyncio.to_thread(self._store.save_checkpoint, self.row.id, head, state)
        self._log.checkpointed = head

    def retire(self) -> None:
        self.is_retired, self._log = True, Loaded(State(), self._log.epoch, 0, b"")
        self._decider.start_again()
        for subscriber in self._subscribers:
            subscriber.drop(*_DELETED)

    async def _missed_by(self, hello: wire.Hello) -> list[bytes] | None:
        """None if it needs a snapshot."""
        behind = self.state.seq - hello.after
        if hello.epoch != self._log.epoch or not 0 <= behind <= MAX_CATCH_UP:
            return None
        wanted = Selection(after=hello.after, before=self.state.seq + 1, limit=behind)
        missed = await asyncio.to_thread(self._store.events, self.row.id, wanted) if behind else []
        return missed if len(missed) == behind else None  # retention may have dropped some

    async def _reload(self) -> None:
        if (loaded := await asyncio.to_thread(self._store.load, self.row.id)) is None:
            return self.retire()
        self._log = loaded
        self._decider.start_again()
        for subscriber in self._subscribers:
            subscriber.drop(*_RELOADED)
        return self._on_change(None)

    def _publish(
        self, events: Sequence[Event], bodies: Sequence[bytes], sender: Subscriber | None
    ) -> None:
        """The sender is left out: it gets them in its reply."""
        for event in events:
            rules.apply(self.state, event)
        self._log.last = bodies[-1]
        if others := [x for x in self._subscribers if x is not sender]:
            frame = wire.encode(wire.Events([*map(Raw, bodies)]))
            for subscriber in others:
                subscriber.push(frame)
        self._on_change(events)
