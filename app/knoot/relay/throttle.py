"""Sliding-window limits on how often something may be tried, counted across relays."""

import math
from dataclasses import dataclass
from datetime import timedelta

from sqlmodel import Session, col, delete, select

from knoot.relay.tables import Attempt, now
from knoot.relay.teams.tokens import digest


@dataclass(frozen=True)
class Limit:
    name: str
    most: int
    window: timedelta


Counted = tuple[Limit, str]  # and whose attempts they are


def admit(db: Session, *counters: Counted) -> int:
    """Count one attempt against each and return 0, or return the seconds until all allow one."""
    moment = now()
    db.exec(delete(Attempt).where(col(Attempt.expires) <= moment))
    for limit, who in counters:
        ends = db.exec(select(Attempt.expires).filter_by(counter=_counter(limit, who))).all()
        if len(ends) >= limit.most:
            return math.ceil((min(ends, default=moment + limit.window) - moment).total_seconds())
    db.add_all(Attempt(counter=_counter(*x), expires=moment + x[0].window) for x in counters)
    return 0


def is_spent(db: Session, counted: Counted) -> bool:
    made = select(Attempt.id).filter_by(counter=_counter(*counted)).where(Attempt.expires > now())
    return len(db.exec(made).all()) >= counted[0].most


def refund(db: Session, *counters: Counted) -> None:
    """The latest attempt does not count after all."""
    for counted in counters:
        made = select(Attempt).filter_by(counter=_counter(*counted))
        if latest := db.exec(made.order_by(col(Attempt.expires).desc()).limit(1)).first():
            db.delete(latest)


def _counter(limit: Limit, who: str) -> str:
    return digest(f"{limit.name}/{who}")
