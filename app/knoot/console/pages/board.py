"""A repository's task board, and what a person can do to it."""

import asyncio
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Form, Query, Response
from msgspec.structs import replace

from knoot.console import cards, graph, picker, render
from knoot.console.inputs import InRepo, InTeam, RepoPage, Typed
from knoot.console.live.views import RepoCanvas, View, beyond_files, of_repo
from knoot.console.pages.browser import Signed
from knoot.core.commands import Command, Refused
from knoot.core.proofs import Proofs
from knoot.core.state import State
from knoot.core.teamwork import roster, tasks, views
from knoot.core.teamwork.commands import AddTasks, Assign, Conclude, Draft, EditTask
from knoot.core.teamwork.events import TeamEvent
from knoot.core.teamwork.planning import tidy_body
from knoot.core.teamwork.view_text import Json, task_json
from knoot.core.teamwork_state import Task, Work, task_text
from knoot.core.text import clip, one_line
from knoot.relay.errors import Denied

router = APIRouter()

Wanted = Annotated[picker.RepoQuery, Query()]
Short = Annotated[str, Form(max_length=256)]
MAX_WORDS = 100
MAX_NOTICE_CHARS = 300


def _overview(state: State) -> Json:
    shown = [(task, views.task(state, task)) for task in state.teamwork.tasks.values()]
    return {
        "groups": cards.arrange(shown),
        "picture": graph.draw([task_json(view) for _, view in shown]),
        "policy": state.teamwork.policy,
        "people": [{"handle": session.handle} for session in roster.agents(state)],
    }


async def _draw(page: RepoCanvas) -> dict[str, str]:
    values = await page.relay.look(page.row, _overview)
    parts = ("tasks", "dependencies", "assignees")
    return await asyncio.to_thread(
        lambda: {x: page.html(f"board/{x}", size=graph, **values) for x in parts}
    )


def _views(wanted: picker.RepoQuery, page: RepoPage) -> list[View]:
    return [of_repo(page.row, ("board", wanted.link()), _draw, beyond_files)]


@router.get("/board")
async def show(page: InTeam, wanted: Wanted) -> Response:
    return await picker.show(page, "board", wanted, partial(_views, wanted))


@router.get("/board/live")
async def follow(page: InTeam, wanted: Wanted) -> Response:
    return await picker.follow(page, wanted, partial(_views, wanted))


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
    return await _act(page, AddTasks(name=page.caller.name, tasks=[draft], proofs=proofs))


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
        now = tasks.get(state, task)
        if cards.version(now) != edited:
            raise Refused(
                f"Someone has edited {now.id} since you began, so nothing was saved. Copy what you "
                "need, press Discard, and edit it again."
            )
        is_same = task_text(one_line(title), tidy_body(body)) == now.text
        text = None if is_same else (title, body)
        return EditTask(
            name=page.caller.name, task=task, text=text, after=_words(after), proofs=proofs
        )

    return await _act(page, command)


@router.post("/repos/{repo}/tasks/assign")
async def assign(page: InRepo, proofs: Signed, task: Short = "", assignee: Short = "") -> Response:
    def command(state: State) -> Command:
        _check_is_as_signed(now := tasks.get(state, task), proofs, now.text)
        return Assign(name=page.caller.name, task=task, to=assignee, proofs=proofs)

    return await _act(page, command)


@router.post("/repos/{repo}/tasks/accept")
async def accept(page: InRepo, proofs: Signed, task: Short = "", work: Typed = "") -> Response:
    """Only the work that the page showed."""
    try:
        shown = msgspec.json.decode(work, type=Work) if work else None
    except ValueError:
        raise Denied(400, "The form is damaged. Reload the page.") from None

    def command(state: State) -> Command:
        now = tasks.get(state, task)
        if _identity(shown) != _identity(now.work):
            raise Refused(f"{now.id} has other work by now. Look at that, then decide again.")
        _check_is_as_signed(now, proofs, (now.work or Work()).text)
        name = page.caller.name
        return Conclude(name=name, task=task, outcome="accept", work=shown, proofs=proofs)

    return await _act(page, command)


@router.post("/repos/{repo}/tasks/{outcome}")
async def conclude(
    page: InRepo,
    proofs: Signed,
    outcome: Literal["cancel", "retry"],
    task: Short = "",
    note: Typed = "",
) -> Response:
    def command(state: State) -> Command:
        _check_is_as_signed(now := tasks.get(state, task), proofs, now.text)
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


async def _act(page: RepoPage, command: Command | Callable[[State], Command]) -> Response:
    (event,) = await page.relay.act(page.caller, page.row, command)
    assert isinstance(event, TeamEvent)
    you = replace(event.by, handle="You")
    return page.notice(f"{clip(replace(event, by=you).narrate(), MAX_NOTICE_CHARS)}.")
