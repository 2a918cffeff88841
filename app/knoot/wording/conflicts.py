"""Clashes between branches, as a hook and `knoot conflicts` put them."""

from collections.abc import Sequence

from knoot.api.conflicts import Conflict, Lines
from knoot.core.grouping import grouped
from knoot.core.text import listing, word

MAX_NOTICE_CHARS = 399
OPENING = "knoot: Conflict ahead. "


def notice(rows: Sequence[Conflict]) -> str:
    """As many as fit, with what to do about the first. The rest are counted."""
    groups = [*grouped(((x.tree, x.branch, x.kind, x.name, x.certain), x) for x in rows).values()]
    text = ""
    for shown, most in [(3, 80), (2, 80), (1, 80), (1, 40), (1, 16)]:
        said = [what(group, most) for group in groups[:shown]]
        rest = sum(map(len, groups[shown:]))
        more = f"`knoot conflicts` lists {rest} more." if rest else "See `knoot conflicts`."
        text = OPENING + " ".join([*said, advice(rows[0], most), more])
        if len(text) <= MAX_NOTICE_CHARS:
            break
    return text[:MAX_NOTICE_CHARS]


def what(alike: Sequence[Conflict], most: int = 300) -> str:
    row = alike[0]
    them, will = other_side(row, most), "will" if row.certain else "may"
    places = listing([place(x.path, x.lines, most) for x in alike], 2)
    if row.kind == "text":
        return f"Your change to {places} {will} conflict with {them}."
    if row.kind == "sequence":
        theirs = word(row.other_path.rpartition("/")[2], most)
        return f"Your {places} has the same position in its sequence as {theirs} from {them}."
    name, home = word(row.name or "a definition", most), word(row.other_path, most)
    if row.used_here:
        deed = "removed or renamed it" if row.removed else "changed its parameters"
        return f"Your use of {name} in {places} {will} break: {them} {deed} in {home}."
    deed = "removed or renamed" if row.removed else "changed the parameters of"
    return f"You {deed} {name} in {home}, which {will} break a new use in {places} by {them}."


def advice(row: Conflict, most: int = 300) -> str:
    if row.ref:
        verb = "Fetch and merge" if row.where == "unfetched main line" else "Merge"
        task = {"text": "resolve it", "definition": "update the use", "sequence": "renumber yours"}
        return f"{verb} {word(row.ref, most)} when you can, and {task[row.kind]}."
    task = {
        "text": "Agree on who changes those lines",
        "definition": "Ask them what to call instead"
        if row.used_here
        else "Keep the old definition working, or tell them",
        "sequence": "Agree on which file goes first",
    }
    if row.session:
        return f'{task[row.kind]}: knoot msg {word(row.session, most)} "...".'
    return "No agent is working on that branch, so tell your user."


def other_side(row: Conflict, most: int = 300) -> str:
    if row.ref:
        return word(row.ref, most) + " (not fetched here yet)" * (row.where != "main line")
    branch = f"branch {word(row.branch, most)}"
    who = row.session or (row.author if row.where == "another machine" else None)
    return f"{word(who, most)} on {branch}" if who else branch


def place(path: str, lines: Lines, most: int = 300) -> str:
    runs = [str(first) if first == last else f"{first}-{last}" for first, last in lines]
    shown = ",".join(runs[:3]) + ",…" * (len(runs) > 3)
    return f"{word(path, most)}:{shown}" if runs else word(path, most)
