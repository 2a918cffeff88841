"""The board, and what came of a command about a task."""

from collections.abc import Sequence

from knoot.api.tasks import TaskChanged
from knoot.core.teamwork.view_text import Json, task_detail, task_json
from knoot.core.teamwork.view_types import TaskView
from knoot.core.text import clean, one_line, quote, word
from knoot.wording.teamwork import background


def lines(tasks: Sequence[TaskView]) -> list[str]:
    width, shown = max((len(task.id) for task in tasks), default=0), []
    for task in tasks:
        notes = [one_line(task_detail(task))]
        if task.skills:
            notes.append(f"needs {', '.join(map(word, task.skills))}")
        if task.assignee and task.status == "waiting":
            notes.append(f"assigned to {word(task.assignee)}")
        if task.note and not task.holder:
            notes.append(quote(task.note, 200))
        head = f"{task.id:{width}}  {task.status:9}"
        shown.append(f"{head}  {quote(task.title)}  ({'; '.join(notes)})")
    return shown


def outcome(done: TaskChanged) -> str:
    task = done.task
    if done.background is None:
        now = f" Now {task.status}: {one_line(task_detail(task))}."
        return f"{clean(_summary(done))}." + now * (task.status not in ("done", "cancelled"))
    ending = f"When you finish: knoot task done {task.id}, or knoot task fail {task.id} --note WHY."
    parts = [f"Claimed task {task.id}: {quote(task.title)}", background(done.background), ending]
    return "\n".join(filter(None, parts))


def outcome_json(done: TaskChanged) -> Json:
    document = task_json(done.task) | {"summary": _summary(done)}
    return document | ({"background": background(done.background)} if done.background else {})


def _summary(done: TaskChanged) -> str:
    change, task = done.change, f"task {done.task.id}"
    special = {
        "bid": f"bid {change.score:g} for {task}" + " (automatic)" * change.automatic,
        "assigned": f"assigned {task} to {word(change.assignee or 'nobody')}",
        "retried": f"put {task} back on the board",
    }
    text = f"{change.by} {special.get(change.action, f'{change.action} {task}')}"
    text += f": {quote(change.note)}" * bool(change.note)
    return text + "; it is parked for a person" * change.parked
