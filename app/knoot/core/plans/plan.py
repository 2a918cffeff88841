"""What a file comes to, and the limits that hold while it is read."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from knoot.core.commands import Refused
from knoot.core.teamwork.commands import Draft
from knoot.core.teamwork.planning import MAX_OPEN_TASKS
from knoot.core.text import word

MAX_DEPENDENCIES = 100  # as many as `Draft.after` may hold


@dataclass
class Plan:
    kind: str
    drafts: list[Draft]
    notes: list[str] = field(default_factory=list)  # what was left out, or changed on the way


def check_count(tasks: int) -> None:
    if tasks > MAX_OPEN_TASKS:
        raise Refused(
            f"The plan has too many tasks: the board holds at most {MAX_OPEN_TASKS:,} open tasks. "
            "Import it in parts."
        )


def wait(draft: Draft, ids: Iterable[str]) -> None:
    draft.after = list(dict.fromkeys([*draft.after, *ids]))
    if len(draft.after) > MAX_DEPENDENCIES:
        raise Refused(
            f"Task {word(draft.id)} waits for more than {MAX_DEPENDENCIES} others, which is the "
            "limit. Put a task between them that waits for some."
        )
