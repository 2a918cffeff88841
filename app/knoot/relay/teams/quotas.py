"""How much each team may have. The operator sets it for all teams, and for any one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from sqlmodel import Session, col, delete, func, select

from knoot.core.wire import OVER_QUOTA
from knoot.relay.errors import NotNow
from knoot.relay.tables import Body, DailyEvents, EntryRow, Member, Quota, StreamRow, now

Name = Literal["repos", "members", "events_per_day", "memory_mb"]
EVERY_TEAM = ""
UNLIMITED = 0
MEGABYTE = 2**20

_PAST = {
    "repos": ("repositories ({})", "Delete one"),
    "members": ("members ({})", "Remove one"),
    "events_per_day": ("events for a day ({})", "Wait for midnight UTC"),
    "memory_mb": ("memory ({} MB)", "Forget some entries"),
}


class OverQuota(NotNow):
    def __init__(self, name: Name, most: int) -> None:
        what, remedy = _PAST[name]
        cause = f"Your team is at its quota of {what.format(most)}"
        fix = f"{remedy}, or ask the relay's operator."
        super().__init__(OVER_QUOTA, f"{cause}. {fix}")
        self.body |= {"cause": cause, "fix": fix}  # `knoot status` shows them apart


def limit(db: Session, team_id: str, name: Name) -> int:
    quota = db.get(Quota, (team_id, name)) or db.get(Quota, (EVERY_TEAM, name))
    return quota.most if quota else UNLIMITED


def set_limits(db: Session, team_id: str, limits: Mapping[Name, int | None]) -> None:
    """None takes a team's own limit away, so that the one for every team applies."""
    for name, most in limits.items():
        if most is None:
            db.exec(delete(Quota).filter_by(team_id=team_id, name=name))
        else:
            db.merge(Quota(team_id=team_id, name=name, most=most))


def check(db: Session, team_id: str, name: Name, more: int = 0) -> None:
    """Counts what the transaction has added, which raising takes back."""
    if (most := limit(db, team_id, name)) and USED[name](db, team_id) + more > most:
        raise OverQuota(name, most)


def add_events(db: Session, counts: Mapping[str, int]) -> None:
    for team_id, events in counts.items():
        total = _events_today(db, team_id) + events
        db.merge(DailyEvents(team_id=team_id, day=_today(), events=total))


def events_usage(db: Session, team_ids: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Each team's limit and, if it has one, what it has used. One query while none has."""
    given = dict(db.exec(select(Quota.team_id, Quota.most).filter_by(name="events_per_day")).all())
    limits = {x: given.get(x, given.get(EVERY_TEAM, UNLIMITED)) for x in team_ids}
    return {x: (most, _events_today(db, x) if most else 0) for x, most in limits.items()}


def _repos(db: Session, team_id: str) -> int:
    return db.exec(select(func.count()).where(StreamRow.team_id == team_id)).one()


def _members(db: Session, team_id: str) -> int:
    present = col(Member.removed).is_(None)
    return db.exec(select(func.count()).where(Member.team_id == team_id, present)).one()


def _events_today(db: Session, team_id: str) -> int:
    counted = db.get(DailyEvents, team_id)
    return counted.events if counted and counted.day == _today() else 0


def _memory_mb(db: Session, team_id: str) -> float:
    size = select(func.sum(func.length(Body.content))).join(EntryRow).join(StreamRow)
    return int(db.exec(size.where(StreamRow.team_id == team_id)).one() or 0) / MEGABYTE


def _today() -> str:
    return now().date().isoformat()


USED: dict[Name, Callable[[Session, str], float]] = {
    "repos": _repos,
    "members": _members,
    "events_per_day": _events_today,
    "memory_mb": _memory_mb,
}
