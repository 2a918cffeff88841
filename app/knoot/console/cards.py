"""One task, ready for drawing, with what a person can do to it. No I/O."""

import hashlib
import json
from dataclasses import dataclass

from knoot.core.teamwork.view_text import task_detail
from knoot.core.teamwork.view_types import TaskView
from knoot.core.teamwork_state import Chapter, Task, Work
from knoot.core.text import SHORT_ID, clip, one_line

MAX_NOTE_CHARS = 500
_TONES = {"held": "good", "landed": "good", "parked": "bad"}
_TONES |= dict.fromkeys(("review", "blocked", "failed"), "warn")


@dataclass(frozen=True)
class Card:
    task: TaskView
    state: str
    tone: str
    note: str
    work: Work
    is_earlier: bool  # its work is that of an attempt that does not count
    summary: str  # of its work
    feedback: str
    story: list[Chapter]
    assignee: str
    person: str  # the address of the one who holds it, or for whom it is reserved
    may_claim: bool
    may_send_back: bool
    may_edit: bool

    @property
    def accepted(self) -> str:
        """What an accept is of, as JSON, which keeps every character through a page and a form."""
        names = ("grant", "branch", "commit", "summary")
        work = self.task.progress.work
        return json.dumps({name: getattr(work, name) for name in names}) if work else ""


def version(task: Task) -> str:
    """Of all that an edit can change."""
    return hashlib.sha256(json.dumps([task.text, task.after]).encode()).hexdigest()[:16]


def of_task(task: Task, view: TaskView) -> Card:
    work, note = task.work or Work(), "" if task.hold else view.note or ""
    is_in_review = task.status == "review"
    if is_in_review and work.summary:  # which is shown in full, just below
        note = note.partition(" It said: ")[0] * (note != one_line(work.summary))
    feedback, call = task.feedback.text if task.feedback else "", task.call
    owner = task.hold.by if task.hold else call.to if call else None
    person = owner.author if owner and owner.is_person else ""
    return Card(
        task=view,
        state=_state(view),
        tone=_TONES.get(view.status, ""),
        note=clip(note, MAX_NOTE_CHARS),
        work=work,
        is_earlier=not (task.is_done or is_in_review),
        summary=work.summary if is_in_review or work.summary != note else "",
        feedback="" if feedback == clip(note, MAX_NOTE_CHARS) else feedback,
        story=list(task.story),
        assignee=task.assignee,
        person=person,
        may_claim=bool(call and (person or call.mode == "open") and not view.progress.uncommitted),
        may_send_back=task.awaits_landing or task.status in ("review", "parked", "cancelled"),
        may_edit=bool(person or not task.hold) and (task.awaits_landing or not task.is_done),
    )


def _state(view: TaskView) -> str:
    detail = task_detail(view)
    match view.status:
        case "review":
            return f"In review, from {view.progress.worker}"
        case "landed":
            at = f" at {view.landed[:SHORT_ID]}" if view.landed else ""
            return f"Landed{at}, done {detail}"
        case "failed":
            return f"Failed, and {'ready' if view.ready else 'waiting'} {detail}"
    return f"{view.status.capitalize()} {detail}"
