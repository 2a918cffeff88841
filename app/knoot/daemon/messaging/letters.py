"""The kinds of letter, and what a reader needs to know with each."""

from datetime import datetime

from knoot.api.mail import Mail
from knoot.core import conflicts
from knoot.core.state import Letter, Stake, State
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
KINDS = (*URGENT, "overlap", "answer", "cancelled", "task_news", "task_ready")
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


def is_told(letter: Letter) -> bool:
    """The rest come from other releases: a newer kind, or a stored overlap between branches."""
    return letter.kind in KINDS and (letter.kind, letter.text) != ("overlap", "branch")


def as_mail(letter: Letter, state: State, reader: Stake, now: datetime) -> Mail:
    """`reader` says who reads it, and from where."""
    mail, work = Mail(letter, now, reader.place), state.teamwork
    if letter.kind == "freed" and (leases := conflicts.blockers(state, reader)):
        mail.holder = state.party(leases[0])
    if letter.kind in ("question", "answers", "cancelled"):
        ask = work.asks.get(letter.about.partition(".")[0])
        mail.ask = views.ask(state, ask) if ask else None
    if letter.kind.startswith("task_") and (task := work.tasks.get(letter.about)):
        mail.task = views.task(state, task)
    return mail
