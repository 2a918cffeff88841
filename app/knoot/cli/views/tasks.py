"""The board, and what came of a command about a task."""

import textwrap
from collections.abc import Sequence

from knoot.api.tasks import Added, Story, TaskChanged
from knoot.cli.output import local_time
from knoot.core.teamwork.view_text import (
    Json,
    caveat,
    change_outcome,
    change_summary,
    task_detail,
    task_json,
)
from knoot.core.teamwork.view_types import TaskView
from knoot.core.text import SHORT_ID, clean, listing, one_line, quote, word
from knoot.wording.teamwork import background

OUTPUT_LINES = 20
_NEXT_STEPS = {
    "review": "To decide: `knoot task accept {id}`, `retry {id} --note TEXT`, or `cancel {id}`.",
    "parked": "To try again: `knoot task retry {id}`.",
}


def lines(tasks: Sequence[TaskView]) -> list[str]:
    width, shown = max((len(task.id) for task in tasks), default=0), []
    for task in tasks:
        notes = [one_line(task_detail(task))]
        if task.skills:
            notes.append(f"needs {', '.join(map(word, task.skills))}")
        if task.assignee and task.status == "waiting":
            notes.append(f"assigned to {word(task.assignee)}")
        if task.branch and not task.landed:
            notes.append(f"branch {word(task.branch)}")
        if task.note and not task.holder:
            notes.append(quote(task.note, 300))
        head = f"{task.id:{width}}  {task.status:9}"
        shown.append(f"{head}  {quote(task.title)}  ({'; '.join(notes)})")
    return shown


def added(result: Added) -> list[str]:
    return [*lines(result.tasks), *map(caveat, result.caveats)]


def story(told: Story, output: str) -> str:
    task, work = told.task, told.task.progress.work
    facts = {
        "after": listing([*map(word, task.after)], 100),
        "branch": task.branch and word(task.branch),
        "commit": task.commit and task.commit[:SHORT_ID],
        "check": task.check,
        "landed": task.landed and task.landed[:SHORT_ID],
        "not committed": work and listing([*map(word, work.uncommitted)], 20),
        "other attempts": listing([*map(word, task.kept)], 20),
        "tree": told.tree,
        "thread": task.thread,
        "note": task.note and not task.holder and quote(task.note),
    }
    head = [f"{task.id}  {quote(task.title)}", f"{task.status} {one_line(task_detail(task))}"]
    parts = [
        "\n".join([*head, *(f"{name}: {value}" for name, value in facts.items() if value)]),
        _set_off(task.body),
        "\n".join(f"{local_time(x.at)}  {one_line(x.text)}" for x in told.chapters),
        output and f"A command failed for it on this machine. The end of {told.output}:",
        _set_off("\n".join(output.splitlines()[-OUTPUT_LINES:])),
        _NEXT_STEPS.get(task.status, "").format(id=task.id),
    ]
    return "\n\n".join(filter(None, parts))


def story_json(told: Story) -> Json:
    local = {"tree": told.tree or None, "output": told.output or None}
    return task_json(told.task) | local | {"story": told.chapters}


def outcome(done: TaskChanged) -> str:
    task = done.task
    if done.is_noted:
        return (
            f"Noted. The result of task {task.id} is recorded when your turn ends, so end it now."
        )
    if done.background is None:
        said = change_outcome(done.change, task) + _of_work(task)
        return "\n".join([said, *map(caveat, done.caveats)])
    parts = [f"Claimed task {task.id}: {quote(task.title)}", task.body and quote(task.body)]
    parts += [done.feedback and f"A person sent it back: {quote(done.feedback)}"]
    if task.progress.work and task.progress.work.rejection and task.note:
        parts.append(f"An earlier attempt did not land: {quote(task.note)}")
    for earlier, branch in done.absent.items():
        where = f"the branch {word(branch)}" if branch else "the main line"
        parts.append(f"This checkout lacks the work of {word(earlier)}. Merge {where} first.")
    ending = f"When you finish: knoot task done {task.id}, or knoot task fail {task.id} --note WHY."
    return "\n".join(filter(None, [*parts, background(done.background), ending]))


def _of_work(task: TaskView) -> str:
    work = task.progress.work
    if task.status != "done" or not (work and work.is_unlanded):
        return ""
    if work.uncommitted:
        return (
            f" Its work is uncommitted: {listing([*map(word, work.uncommitted)], 5)}. Until you "
            "commit that, the tasks after it can be done only in this checkout. If those files "
            f"are not part of the task, a person can run `knoot task accept {task.id}`."
        )
    return (
        f" `knoot land` merges its work: {word(work.branch or 'HEAD')} at {work.commit[:SHORT_ID]}."
    )


def _set_off(text: str) -> str:
    """So that none of its lines can pass for one of ours."""
    return textwrap.indent(clean(text), "  | ", lambda _: True)


def outcome_json(done: TaskChanged) -> Json:
    document = task_json(done.task) | {"summary": change_summary(done.change)}
    return document | ({"background": background(done.background)} if done.background else {})
