"""What keeps a ticket or a task with its holder: progress, and not merely being there."""

from datetime import datetime, timedelta

from knoot.core.commands import Context
from knoot.core.events import Event
from knoot.core.leases import RENEWAL_SHARE
from knoot.core.state import State
from knoot.core.teamwork import roster
from knoot.core.teamwork.commands import Progress
from knoot.core.teamwork.events import HoldsRenewed
from knoot.core.teamwork_state import Hold, Phase, Task, Ticket
from knoot.core.text import duration

# A person has no hooks to show progress by.
PERSON_SECONDS = 8 * 3600
LEFT = "it left"  # stored as the outcome of a question, so it cannot be reworded


def of(state: State, holder: str) -> list[Hold]:
    return [held.hold for held in state.teamwork.held_by(holder) if held.hold]


def why_lost(state: State, hold: Hold, now: datetime) -> str:
    """Empty while it stands. An open ask counts as progress until its own deadline."""
    # One whose turn is over has its result on the disk, for its host to go on with.
    if not hold.by.is_person and hold.by.id not in state.sessions and hold.phase != "check":
        return LEFT
    if hold.expires <= now and not state.teamwork.is_asking(hold.by.id):
        return f"it made no progress for {duration(hold.seconds)}"
    return ""


def progress(state: State, command: Progress, context: Context) -> list[Event]:
    by, busy_for = roster.acting(state, command, context), command.busy_for
    for held in state.teamwork.held_by(by.id):
        assert held.hold
        renewed = _renewed(state, held, held.hold, context.now, busy_for, command.phase)
        change = abs(renewed.expires - held.hold.expires).total_seconds()
        if change >= renewed.seconds * RENEWAL_SHARE or renewed.phase != held.hold.phase:
            return [HoldsRenewed(by=by, busy_for=busy_for, phase=command.phase)]
    return []


def renew(state: State, holder: str, now: datetime, busy_for: float = 0, phase: Phase = "") -> None:
    """This shortens a hold that was stretched for a call which has ended since."""
    for held in state.teamwork.held_by(holder):
        assert held.hold
        held.hold = _renewed(state, held, held.hold, now, busy_for, phase)


def _renewed(
    state: State, held: Ticket | Task, hold: Hold, now: datetime, busy_for: float, phase: Phase
) -> Hold:
    """Only a task has phases. A bot's host shows progress while it waits, and a session cannot."""
    phase = phase if isinstance(held, Task) else ""
    if phase == "person" and not roster.is_bot(state, hold.by.id):
        busy_for = PERSON_SECONDS
    return Hold(hold.by, hold.seconds, now + timedelta(seconds=max(hold.seconds, busy_for)), phase)
