"""The kinds of teamwork's letters, and the reminder to answer them."""

from collections.abc import Sequence

from knoot.core.text import count, listing

URGENT = (
    "answers",
    "reply",
    "question",
    "ticket",
    "mention",
    "withdrawn",
    "task_lost",
    "task_offer",
)
OTHER = ("answer", "cancelled", "task_news", "task_ready")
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


def reminder(owed: Sequence[tuple[str, str]]) -> str:
    """Each is an id, and who is waiting."""
    items = [f'knoot reply --ask {about} "..." for {handle}' for about, handle in owed]
    return (
        f"knoot: you have not answered {count(len(owed), 'message')}, and teammates cannot see "
        f"what you say here. Before you finish, run {listing(items, 8)} (or use the reply tool)."
    )
