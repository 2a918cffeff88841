"""What will clash."""

from knoot.api.conflicts import Conflict, Conflicts
from knoot.cli.views.sessions import OFFLINE
from knoot.core.grouping import grouped
from knoot.core.text import word
from knoot.wording.conflicts import advice, other_side, place


def lines(found: Conflicts, *, everywhere: bool) -> list[str]:
    shown = []
    pairs = grouped(((x.this_branch, x.tree, x.branch, x.where), x) for x in found.rows)
    for rows in pairs.values():
        first = rows[0]
        who = f"{word(first.this_session)} on " if first.this_session else ""
        opening = f"Between {who}branch {word(first.this_branch)} and" if everywhere else "With"
        elsewhere = ", on another machine" * (first.where == "another machine")
        shown += [f"{opening} {other_side(first)}{elsewhere}:", *(f"    {_row(x)}" for x in rows)]
        shown += [] if everywhere else [f"    {advice(first)}"]
    return shown


def nothing(found: Conflicts, *, everywhere: bool) -> str:
    if everywhere:
        return "No conflicts between any two branches, or with the main line."
    others = {0: "", 1: ", or with the one other branch that has changes"}
    rest = others.get(found.compared_with, f", or with {found.compared_with} other branches")
    return f"No conflicts with the main line{rest}."


def caveats(found: Conflicts) -> list[str]:
    said = {
        OFFLINE: not found.online,
        "This worktree changes too many files for all to be compared. Ignore generated ones.": (
            found.is_partial
        ),
        f"Not every pair could be compared: {found.failure}.": found.failure,
        f"Other machines do not see this worktree's changes. {found.refusal}": found.refusal,
    }
    return [text for text, is_so in said.items() if is_so]


def _row(row: Conflict) -> str:
    ours, theirs = place(row.path, row.lines), place(row.other_path, row.other_lines)
    detail = {
        "text": f"{'will' if row.certain else 'may'} conflict with their {theirs}",
        "sequence": f"has the same position in its sequence as their {theirs}",
        "definition": f"{_use(row)} ({theirs})",
    }
    return f"{row.kind:10}  {ours} {detail[row.kind]}"


def _use(row: Conflict) -> str:
    user, definer = (
        (row.this_branch, row.branch) if row.used_here else (row.branch, row.this_branch)
    )
    fate = {True: "is gone", False: "has other parameters", None: "has changed"}[row.removed]
    uses, name = "uses" if row.certain else "may use", word(row.name) if row.name else "something"
    return f"on branch {word(user)} {uses} {name}, which {fate} on branch {word(definer)}"
