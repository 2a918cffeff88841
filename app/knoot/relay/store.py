"""The logs and their checkpoints, in either database."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import msgspec
from sqlalchemy import ColumnElement
from sqlmodel import Session, col, or_, select, update

from knoot.core import rules, wire
from knoot.core.state import STATE_VERSION, State, fold
from knoot.relay.appending import Writer, path_key
from knoot.relay.database import Database
from knoot.relay.subscriber import Subscriber
from knoot.relay.tables import Checkpoint, EventRow, LatestConnection, StreamRow

PAGE = 2_000
# A relay that shares its database asks this before each round. So it is one statement, which sees
# one moment and takes one round trip.
_TAIL = f"""
SELECT 'epoch', 0 AS seq, epoch, '' FROM streams WHERE id = ?
UNION ALL
SELECT 'connection', 0, device || ' ' || run, connection FROM connections
WHERE stream_id = ? AND device IN ({{devices}})
UNION ALL
SELECT 'event', seq, body, '' FROM (
    SELECT seq, body FROM events WHERE stream_id = ? AND seq >= ? ORDER BY seq LIMIT {PAGE}
) AS page
ORDER BY seq
"""


@dataclass(frozen=True, kw_only=True)
class Selection:
    limit: int
    after: int = 0
    before: int | None = None
    newest: bool = False  # of more than `limit`, keep the last and not the first
    path: str = ""
    path_part: str = ""
    person: str = ""  # a handle or an address, in any case
    types: Collection[str] = ()
    thread: str | None = None  # if empty, any

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        yield col(EventRow.seq) > self.after
        if self.before is not None:
            yield col(EventRow.seq) < self.before
        if self.path:
            yield col(EventRow.path) == path_key(self.path)
        if self.path_part:
            yield col(EventRow.path).contains(fold(self.path_part), autoescape=True)
        if self.person:
            handle, address = self.person.casefold(), self.person.lower()
            yield or_(EventRow.handle == handle, EventRow.author == address)
        if self.thread is not None:
            thread = col(EventRow.thread)
            yield thread == self.thread if self.thread else thread.is_not(None)
        if self.types:
            yield col(EventRow.type).in_(self.types)


@dataclass
class Loaded:
    state: State
    epoch: str
    checkpointed: int  # the position of the last checkpoint
    last: bytes  # the event at the state's position, by which a rewritten log is noticed


@dataclass(frozen=True)
class Tail:
    """A log from some position on, the event at that position included."""

    epoch: str
    events: list[bytes]  # a page at most
    replaced: list[Subscriber]  # those who asked, and have since connected to another relay


class Store:
    """`writer.append` is awaited on the event loop. Everything else blocks."""

    def __init__(self, database: Database) -> None:
        self.is_shared = database.is_shared
        self.writer = Writer(database.appender())
        self._database = database

    def load(self, stream_id: int) -> Loaded | None:
        """None if the stream has been deleted."""
        with self._database.read() as db:
            if (row := db.get(StreamRow, stream_id)) is None:
                return None
            state = State()
            if (saved := db.get(Checkpoint, stream_id)) and saved.version == STATE_VERSION:
                state = msgspec.json.decode(saved.state, type=State)
            checkpointed = state.seq
            while page := _events(db, stream_id, Selection(after=state.seq, limit=PAGE)):
                for event in wire.decode_events(page):
                    if event.seq != state.seq + 1:
                        raise LookupError(f"the log of {row.repo} lacks event {state.seq + 1}")
                    rules.apply(state, event)
            last = _events(db, stream_id, Selection(limit=1, newest=True))
            return Loaded(state, row.epoch, checkpointed, b"".join(last))

    def tail(self, stream_id: int, seq: int, askers: Sequence[Subscriber]) -> Tail | None:
        """None if the stream has been deleted."""
        devices = [x.identity.device for x in askers] or [""]
        query = _TAIL.format(devices=", ".join("?" * len(devices)))
        rows = self._database.fetch(query, [stream_id, stream_id, *devices, stream_id, seq])
        if not (epochs := [text for kind, _, text, _ in rows if kind == "epoch"]):
            return None
        latest = {run: connection for kind, _, run, connection in rows if kind == "connection"}
        replaced = [x for x in askers if latest.get(f"{x.identity.device} {x.run}", x.id) != x.id]
        events = [body.encode() for kind, _, body, _ in rows if kind == "event"]
        return Tail(epochs[0], events, replaced)

    def events(self, stream_id: int, wanted: Selection) -> list[bytes]:
        """Oldest first."""
        with self._database.read() as db:
            return _events(db, stream_id, wanted)

    def times(self, stream_id: int, after: int) -> Sequence[float]:
        """When each event after a position happened, in seconds since 1970."""
        query = select(EventRow.at).where(EventRow.stream_id == stream_id, EventRow.seq > after)
        with self._database.read() as db:
            return db.exec(query).all()

    def commands_among(self, stream_id: int, keys: Collection[str]) -> set[str]:
        """Those that the log has."""
        command = col(EventRow.command)
        query = select(command).where(EventRow.stream_id == stream_id, command.in_(keys))
        with self._database.read() as db:
            return {*filter(None, db.exec(query))}

    def save_checkpoint(self, stream_id: int, seq: int, state: bytes) -> None:
        """Never over a later one, before which the events may be gone."""
        newer = Checkpoint(stream_id=stream_id, version=STATE_VERSION, state=state, seq=seq)
        with self._database.write() as db:
            saved = db.get(Checkpoint, stream_id)
            if db.get(StreamRow, stream_id) and (saved is None or saved.seq <= seq):
                db.merge(newer)

    def note_connection(self, subscriber: Subscriber) -> None:
        stream_id, device = subscriber.row.id, subscriber.identity.device
        latest = LatestConnection(
            stream_id=stream_id, device=device, run=subscriber.run, connection=subscriber.id
        )
        with self._database.write() as db:
            if db.get(StreamRow, stream_id):
                db.merge(latest)

    def end_epoch(self, stream_id: int, epoch: str) -> None:
        """Unless another relay has ended it already."""
        unchanged = update(StreamRow).filter_by(id=stream_id, epoch=epoch)
        with self._database.write() as db:
            db.exec(unchanged.values(epoch=new_epoch()))


def new_epoch() -> str:
    return secrets.token_hex(8)


def _events(db: Session, stream_id: int, wanted: Selection) -> list[bytes]:
    seq = col(EventRow.seq)
    query = select(EventRow.body).where(EventRow.stream_id == stream_id, *wanted.conditions())
    bodies = db.exec(query.order_by(seq.desc() if wanted.newest else seq).limit(wanted.limit)).all()
    return [body.encode() for body in (reversed(bodies) if wanted.newest else bodies)]
