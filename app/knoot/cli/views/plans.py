"""How a plan was read."""

import textwrap
from collections.abc import Sequence

from knoot.core.teamwork.commands import Draft
from knoot.core.text import quote, word


def lines(drafts: Sequence[Draft]) -> list[str]:
    width, shown = max(len(draft.id) for draft in drafts), []
    for draft in drafts:
        marks = {
            "after": draft.after,
            "needs": draft.skills,
            "assigned to": [draft.assignee] * bool(draft.assignee),
        }
        notes = [f"{name} {', '.join(map(word, x))}" for name, x in marks.items() if x]
        ending = f"  ({'; '.join(notes)})" * bool(notes)
        shown.append(f"{draft.id:{width}}  {draft.status:9}  {quote(draft.title)}{ending}")
        shown += textwrap.indent(draft.body, "    | ", lambda _: True).splitlines()
    return [line.rstrip() for line in shown]
