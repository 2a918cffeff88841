"""What the overview pages need to know about a team's repositories."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlmodel import Session, col, select

from knoot.console import activity
from knoot.relay.services import Services
from knoot.relay.tables import EventRow, Room, StreamRow, now
from knoot.relay.teams import invitations, keys, overview, repos, roster
from knoot.relay.teams.caller import Caller

# How far back a summary looks, so that its cost does not grow with the log.
RECENT_EVENTS = 5_000


@dataclass(frozen=True)
class Progress:
    """The steps of getting started that the relay has seen happen."""

    has_key: bool
    has_joined: bool
    has_repo: bool
    has_session: bool
    has_claim: bool
    has_teammate: bool


def progress(db: Session, caller: Caller) -> Progress:
    own = [key for key, holder in keys.of_team(db, caller.team_id) if holder.id == caller.member_id]
    live = [key for key in own if not key.revoked]
    needs_no_key = caller.member_id is None
    stream_ids = [row.id for row in repos.visible(db, caller)]

    def has_caused(kind: str) -> bool:
        query = select(EventRow.seq).where(col(EventRow.stream_id).in_(stream_ids))
        return db.exec(query.filter_by(type=kind, author=caller.email).limit(1)).first() is not None

    has_hooked = needs_no_key or any(key.last_hook for key in own)  # or the search would be long
    others = [x for x in roster.everyone(db, caller.team_id) if x.id != caller.member_id]
    return Progress(
        has_key=needs_no_key or bool(live),
        has_joined=needs_no_key or any(key.last_used for key in live),
        has_repo=bool(stream_ids) and (needs_no_key or any(key.enrolled for key in own)),
        has_session=has_hooked and has_caused("session_started"),
        has_claim=has_hooked and has_caused("claim_acquired"),
        has_teammate=bool(others or invitations.pending(db, caller)),
    )


async def of_repos(
    relay: Services, streams: Collection[int]
) -> list[tuple[overview.RepoView, activity.RepoSummary]]:
    """The most recently active first."""
    found = []
    for row, room in await relay.database.query(_with_rooms, streams):
        summary, head = await relay.look(row, lambda state: (activity.summary(state), state.seq))
        times = await asyncio.to_thread(relay.store.times, row.id, head - RECENT_EVENTS)
        summary.last = datetime.fromtimestamp(max(times), UTC) if times else None
        summary.hourly = activity.hourly(times, now())
        found.append((overview.RepoView(row.repo, row.label, room, row.created), summary))
    return sorted(found, key=lambda pair: pair[1].last or pair[0].created, reverse=True)


def _with_rooms(db: Session, streams: Collection[int]) -> Sequence[tuple[StreamRow, str]]:
    query = select(StreamRow, Room.name).join(Room)
    return db.exec(query.where(col(StreamRow.id).in_(streams))).all()
