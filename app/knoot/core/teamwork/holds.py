"""What keeps a ticket or a task with its holder: progress, and not merely being there."""

from datetime import datetime, timedelta

from knoot.core.commands import Context
from knoot.core.events import Event
from knoot.core.leases import RENEWAL_SHARE
from knoot.core.state import State
from knoot.core.teamwork import roster
from knoot.core.teamwork.commands import Progress
from knoot.core.teamwork.events import HoldsRenewed
from knoot.core.teamwork_state import Hold
from knoot.core.text import duration

# A person has no hooks to show progress by.
PERSON_SECONDS = 8 * 3600
LEFT = "it left"  # stored as the outcome of a question, so it cannot be reworded


def of(state: State, holder: str) -> list[Hold]:
    return [held.hold for held in state.teamwork.held_by(holder) if held.hold]


def why_lost(state: State, hold: Hold, now: datetime) -> str:
    """Empty while it stands. An open ask counts as progress until its own deadline."""
    if not hold.by.is_person and hold.by.id not in state.sessions:
        return LEFT
    if hold.expires <= now and not state.teamwork.is_asking(hold.by.id):
        return f"it made no progress for {duration(hold.seconds)}"
    return ""


def progress(state: State, command: Progress, context: Context) -> list[Event]:
    by = roster.acting(state, command, context)
    is_due = any(
        abs(_renewed(hold, context.now, command.busy_for) - hold.expires).total_seconds()
        >= hold.seconds * RENEWAL_SHARE
        for hold in of(state, by.id)
    )
    return [HoldsRenewed(by=by, busy_for=command.busy_for)] if is_due else []


def renew(state: State, holder: str, now: datetime, busy_for: float = 0) -> None:
    """This shortens a hold that was stretched for a call which has ended since."""
    for hold in of(state, holder):
        hold.expires = _renewed(hold, now, busy_for)


def _renewed(hold: Hold, now: datetime, busy_for: float) -> datetime:
    return now + timedelta(seconds=max(hold.seconds, busy_for))
