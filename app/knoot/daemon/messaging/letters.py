"""The kinds of letter, and what a reader needs to know with each."""

from datetime import datetime

from knoot.api.mail import Mail
from knoot.core import conflicts
from knoot.core.state import Letter, Reservation, Stake, State, fold
from knoot.core.teamwork import views

# Most urgent first. The rest are worth knowing, but not worth keeping a turn going for.
URGENT = (
    "overwritten",
    "overwrote",
    "deadlock",
    "double_claim",
    "taken",
    "freed",
    "message",
    "answers",
    "reply",
    "question",
    "ticket",
    "mention",
    "withdrawn",
    "task_lost",
    "task_offer",
)
KINDS = (*URGENT, "wanted", "overlap", "answer", "cancelled", "task_news", "task_ready")
QUOTING = (
    "answer",
    "answers",
    "reply",
    "question",
    "ticket",
    "mention",
    "task_offer",
    "task_ready",
)


def is_told(letter: Letter, state: State, mailbox: str) -> bool:
    """Not if it no longer holds, is of a newer kind, or is a stored overlap between branches."""
    if letter.kind == "wanted":
        waits = state.waits.get(fold(letter.path), ())
        theirs = (wait for wait in waits if wait.session == letter.other.session)
        return any(x.session == mailbox for wait in theirs for x in conflicts.blockers(state, wait))
    return letter.kind in KINDS and (letter.kind, letter.text) != ("overlap", "branch")


def as_mail(letter: Letter, state: State, reader: Stake, now: datetime) -> Mail:
    """`reader` says who reads it, and from where."""
    mail, work = Mail(letter, now, reader.place), state.teamwork
    if letter.kind == "freed" and (others := conflicts.obstacles(state, reader)):
        mail.holder, mail.is_reserved = state.party(others[0]), isinstance(others[0], Reservation)
    if letter.kind in ("question", "answers", "cancelled"):
        ask = work.asks.get(letter.about.partition(".")[0])
        mail.ask = views.ask(state, ask) if ask else None
    if letter.kind.startswith("task_") and (task := work.tasks.get(letter.about)):
        mail.task = views.task(state, task)
    return mail
