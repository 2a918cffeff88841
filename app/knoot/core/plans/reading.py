"""From a file's text to drafts of tasks, whichever tool wrote it."""

from knoot.core.commands import Refused
from knoot.core.plans import markdown, task_master
from knoot.core.plans.plan import Plan
from knoot.core.plans.references import shape
from knoot.core.state import nfc
from knoot.core.teamwork.commands import Draft
from knoot.core.teamwork.planning import MAX_TITLE_CHARS
from knoot.core.text import clean, listing


def read(text: str, *, tag: str = "", is_from_kiro: bool = False) -> Plan:
    """Raises Refused if it cannot be read. `faults` says whether the board would take it."""
    # Composed, or an accent would split the word that an id is made of.
    text = nfc(clean(text.replace("\r\n", "\n").replace("\r", "\n")))
    if task_master.is_json(text):
        plan = task_master.read_json(text, tag)
    elif tag:
        raise Refused("Only Task Master's tasks.json has tags. Leave out --tag.")
    elif task_master.is_task_file(text):
        plan = task_master.read_task_file(text)
    else:
        plan = markdown.read(text, is_from_kiro)
    long = [draft for draft in plan.drafts if len(draft.title) > MAX_TITLE_CHARS]
    for draft in long:
        draft.body = f"{draft.title}\n\n{draft.body}".rstrip()
        start = draft.title[: MAX_TITLE_CHARS - 1]
        draft.title = (start.rpartition(" ")[0] or start) + "…"
    if long:
        plan.notes.append(
            f"A title over {MAX_TITLE_CHARS} characters is shortened, and the whole of it starts "
            f"the body: {listing([draft.id for draft in long], 10)}."
        )
    return plan


def add_prefix(drafts: list[Draft], prefix: str) -> None:
    """A dependency outside the plan gets it too, if it is numbered like the plan's own tasks."""
    prefix += "-" * prefix[-1:].isalnum()
    shapes = {shape(draft.id) for draft in drafts}
    for draft in drafts:
        draft.id = prefix + draft.id
        draft.after = [prefix + x if shape(x) in shapes else x for x in draft.after]
