"""Dropping old events. What is live is in a checkpoint first, so none of it goes with them."""

import logging
from collections.abc import Collection, Sequence
from datetime import timedelta

from sqlmodel import Session, col, delete, select

from knoot.core.state import State
from knoot.relay import metrics
from knoot.relay.database import Database
from knoot.relay.hub import Hub
from knoot.relay.tables import EventRow, StreamRow, now

log = logging.getLogger(__name__)

EVERY_SECONDS = 3_600
BATCH = 2_000  # in one transaction, while other writers wait


async def sweep(database: Database, hub: Hub, days: float) -> None:
    cutoff = (now() - timedelta(days=days)).timestamp()
    for row in await database.query(_with_events_before, cutoff):
        async with hub.use(row) as sequencer:
            state = await sequencer.save_checkpoint()
            # The last event stays, since it marks the log's position.
            head, spared = state.seq, _threads_at_work(state)
        after = dropped = 0
        while old := await database.query(_old_events, row.id, after, head, cutoff):
            expired = [seq for seq, thread in old if thread not in spared]
            await database.transact(_drop, row.id, expired)
            after, dropped = old[-1][0], dropped + len(expired)
        if dropped:
            metrics.EVENTS_DROPPED.inc(dropped)
            log.info("dropped old events", extra={"repo": row.repo, "events": dropped})


def _threads_at_work(state: State) -> set[str]:
    """Whoever takes up an open question or task is given its thread, which is read from the log."""
    work = state.teamwork
    unfinished = [task for task in work.tasks.values() if not task.is_over]
    return {
        *(ticket.thread for ticket in work.tickets.values()),
        *(ask.thread for ask in work.open_asks()),
        *(task.thread for task in unfinished),
    }


def _with_events_before(db: Session, cutoff: float) -> list[StreamRow]:
    def has_some(row: StreamRow) -> bool:
        times = select(EventRow.at).filter_by(stream_id=row.id).order_by(col(EventRow.seq))
        first = db.exec(times.limit(2)).all()
        return len(first) == 2 and first[0] < cutoff

    return [row for row in db.exec(select(StreamRow)).all() if has_some(row)]


def _old_events(
    db: Session, stream_id: int, after: int, before: int, cutoff: float
) -> Sequence[tuple[int, str | None]]:
    seq = col(EventRow.seq)
    query = select(seq, EventRow.thread, EventRow.at).where(EventRow.stream_id == stream_id)
    page = db.exec(query.where(seq > after, seq < before).order_by(seq).limit(BATCH))
    return [(number, thread) for number, thread, at in page if at < cutoff]


def _drop(db: Session, stream_id: int, expired: Collection[int]) -> None:
    db.exec(delete(EventRow).filter_by(stream_id=stream_id).where(col(EventRow.seq).in_(expired)))
