"""What a person can do to a task, from the Board or from what needs them."""

import re
from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Form, Response
from msgspec.structs import replace

from knoot.console import cards, forms, render, task_previews
from knoot.console.inputs import InRepo, RepoPage, Typed
from knoot.console.pages.browser import Signed
from knoot.core import rules
from knoot.core.commands import Command, Refused
from knoot.core.proofs import Proofs
from knoot.core.state import State
from knoot.core.teamwork import assignees, changes, tasks
from knoot.core.teamwork.commands import AddTasks, Assign, ClaimTask, Conclude, Draft, EditTask
from knoot.core.teamwork.events import TaskAdded, TaskEvent
from knoot.core.teamwork.planning import tidy_body
from knoot.core.teamwork.view_text import change_outcome
from knoot.core.teamwork_state import MAX_SUMMARY_CHARS, Task, Work, task_text
from knoot.core.text import clip, one_line
from knoot.relay.errors import Denied

router = APIRouter()

Short = Annotated[str, Form(max_length=256)]
MAX_WORDS = 100
MAX_QUOTED_CHARS = 120  # of a note, in a notice


@router.post("/repos/{repo}/tasks")
async def add(
    page: InRepo,
    proofs: Signed,
    title: Typed = "",
    body: Typed = "",
    task: Short = "",
    after: Typed = "",
    skills: Short = "",
    assignee: Short = "",
) -> Response:
    draft = Draft(title, task, _words(after), _words(skills), assignee, body=body)
    command = AddTasks(name=page.caller.name, tasks=[draft], proofs=proofs)
    return await _act(page, lambda _: command, assignee)


@router.get("/repos/{repo}/tasks/edit")
async def begin_editing(page: InRepo, task: str = "") -> Response:
    """The form is no part of the live page, so nothing changes under whoever is typing."""
    found = await page.relay.look(page.row, lambda state: state.teamwork.tasks.get(task))
    if found is None:
        raise Denied(404, "That task is not on the board.")
    values = {"row": page.row, "task": found, "edited": cards.version(found)}
    return render.outcome(page.request, "board/edit", 200, **values)


@router.post("/repos/{repo}/tasks/edit")
async def edit(
    page: InRepo,
    proofs: Signed,
    task: Short = "",
    edited: Short = "",
    title: Typed = "",
    body: Typed = "",
    after: Typed = "",
) -> Response:
    """A text that is left as it was keeps the signatures that it has."""

    def command(state: State) -> Command:
        found = tasks.get(state, task)
        if cards.version(found) != edited:
            raise Refused(
                f"Someone has edited {found.id} since you began, so nothing was saved. Copy what "
                "you need, press Discard, and edit it again."
            )
        is_same = task_text(one_line(title), tidy_body(body)) == found.text
        if is_same and _words(after) == found.after:
            raise Refused(f"You have not changed {found.id}, so there is nothing to save.")
        text = None if is_same else (title, body)
        return EditTask(
            name=page.caller.name, task=task, text=text, after=_words(after), proofs=proofs
        )

    return await _act(page, command)


@router.post("/repos/{repo}/tasks/assign")
async def assign(page: InRepo, proofs: Signed, task: Short = "", assignee: Short = "") -> Response:
    def command(state: State) -> Command:
        _check_is_as_signed(found := tasks.get(state, task), proofs, found.text)
        return Assign(name=page.caller.name, task=task, to=assignee, proofs=proofs)

    return await _act(page, command, assignee)


@router.post("/repos/{repo}/tasks/claim")
async def claim(page: InRepo, task: Short = "") -> Response:
    """Never the first that is ready, which is what a claim with no task means."""
    name = page.caller.name
    return await _act(page, lambda state: ClaimTask(name=name, task=tasks.get(state, task).id))


@router.post("/repos/{repo}/tasks/done")
async def finish(page: InRepo, proofs: Signed, task: Short = "", note: Typed = "") -> Response:
    """A browser has no checkout, so its work is the note alone."""
    if len(summary := tidy_body(note)) > MAX_SUMMARY_CHARS:
        raise Denied(400, f"That is over {MAX_SUMMARY_CHARS:,} characters. Shorten it.")
    done = Conclude(name=page.caller.name, task=task, outcome="done", note=summary, proofs=proofs)
    return await _act(page, lambda _: replace(done, work=Work(summary=summary)))


@router.post("/repos/{repo}/tasks/accept")
async def accept(page: InRepo, proofs: Signed, task: Short = "", work: Typed = "") -> Response:
    """Only the work that the page showed."""
    try:
        shown = msgspec.json.decode(work, type=Work) if work else None
    except ValueError:
        raise Denied(400, "The form is damaged. Reload the page.") from None

    def command(state: State) -> Command:
        found = tasks.get(state, task)
        if _identity(shown) != _identity(found.work):
            raise Refused(
                f"The work of {found.id} has changed since you saw it. Look at it, then decide "
                "again."
            )
        _check_is_as_signed(found, proofs, (found.work or Work()).text)
        name = page.caller.name
        return Conclude(name=name, task=task, outcome="accept", work=shown, proofs=proofs)

    return await _act(page, command)


@router.post("/repos/{repo}/tasks/{outcome}")
async def conclude(
    page: InRepo,
    proofs: Signed,
    outcome: Literal["cancel", "retry", "fail", "stop"],
    task: Short = "",
    note: Typed = "",
) -> Response:
    def command(state: State) -> Command:
        _check_is_as_signed(found := tasks.get(state, task), proofs, found.text)
        return Conclude(name=page.caller.name, task=task, outcome=outcome, note=note, proofs=proofs)

    return await _act(page, command)


def _check_is_as_signed(task: Task, proofs: Proofs, text: str) -> None:
    """A signature of what a stale page showed would leave the task with none that holds."""
    if proofs and not proofs[0].covers(text):
        raise Refused(f"{task.id} has changed since this page showed it. Read it, then try again.")


def _identity(work: Work | None) -> tuple[int, str] | None:
    return (work.grant, work.text) if work else None


def _words(typed: str) -> list[str]:
    if len(words := re.findall(r"[^,\s]{1,256}", typed)) > MAX_WORDS:
        raise Denied(400, f"Name at most {MAX_WORDS} tasks or skills.")
    return words


async def _act(page: RepoPage, make: Callable[[State], Command], assignee: str = "") -> Response:
    """The preview is of the events that the command gives, and the notice of those it gave."""
    roster = await page.relay.hub.roster(page.row)

    def previewed(state: State) -> Command:
        command, context = make(state), roster.added_to(page.context())
        assignees.check_is_sure(state, assignee, context)
        for event in rules.decide(state, command, context):
            if isinstance(event, TaskAdded | TaskEvent) and (
                shown := task_previews.of(state, event)
            ):
                forms.confirm(page.request, shown)
        return command

    events = await page.relay.act(page.caller, page.row, previewed)
    changed = await page.relay.look(page.row, lambda state: changes.among(state, events))
    sentences = (
        change_outcome(replace(x, by="You", note=clip(x.note, MAX_QUOTED_CHARS)), task)
        for x, task in changed
    )
    return page.notice(" ".join(sentences) or "Nothing was changed.")
