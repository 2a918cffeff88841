"""What the merge queue says of each task or branch."""

import textwrap
from typing import TYPE_CHECKING

from knoot.core.text import SHORT_ID, quote, word

if TYPE_CHECKING:
    from knoot.work.merging import Options, Verdict
    from knoot.work.selection import Item

OUTPUT_LINES = 20


def watching(options: "Options") -> str:
    checked = f"It runs {quote(options.check)} on code that agents wrote." * bool(options.check)
    return (
        "Landing each task as it is done. "
        f"{checked or 'No check is run; to run one, add --check CMD.'}"
    )


def line(item: "Item", verdict: "Verdict") -> str:
    name, why = item.name[0].upper() + item.name[1:], verdict.note.removesuffix(".")
    if verdict.outcome == "landed":
        at = f"{word(verdict.main)} at {verdict.commit[:SHORT_ID]}"
        return f"Landed {item.name} on {at}." if item.entry or item.is_named else f"Pushed {at}."
    text = f"{name} did not land: {why}."
    if verdict.outcome == "delayed":
        text = f"{name} waits: {why}."
    elif verdict.outcome == "review" and item.entry:
        text += f" It is in review: see `knoot task show {item.task}`."
    elif verdict.outcome == "review":
        text += " Once you have reviewed it, run this again with --accept."
    elif item.entry:
        text += " It goes back to the board."
    output = "\n".join(verdict.output.splitlines()[-OUTPUT_LINES:])
    return "\n".join(filter(None, [text, textwrap.indent(output, "    | ", lambda _: True)]))


def document(item: "Item", verdict: "Verdict") -> dict[str, str | None]:
    return {
        "task": item.task or None,
        "branch": item.branch,
        "commit": item.commit,
        "outcome": verdict.outcome,
        "landed": verdict.commit or None,
        "reason": verdict.note or None,
    }
