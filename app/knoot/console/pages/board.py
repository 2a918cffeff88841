"""A repository's task board, and what a person can do to it."""

import re
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response
from msgspec.structs import replace

from knoot.console import graph, picker
from knoot.console.inputs import InRepo, InTeam, RepoPage, Typed
from knoot.console.pages.browser import Signed
from knoot.core.state import State
from knoot.core.teamwork import roster, views
from knoot.core.teamwork.commands import AddTasks, Assign, Conclude, Draft
from knoot.core.teamwork.events import TeamEvent
from knoot.core.teamwork.view_text import Json, task_json

router = APIRouter()

Wanted = Annotated[picker.RepoQuery, Query()]
Short = Annotated[str, Form(max_length=256)]
COLUMNS = {
    "Needs a person": ("parked",),
    "In progress": ("held",),
    "Ready": ("ready",),
    "Waiting": ("waiting",),
    "Finished": ("done", "cancelled"),
}


def _overview(state: State) -> Json:
    tasks = list(state.teamwork.tasks.values())
    shown = {task.id: task_json(views.task(state, task)) for task in tasks}
    return {
        "groups": {
            name: [shown[x.id] for x in tasks if x.status in statuses]
            for name, statuses in COLUMNS.items()
        },
        "picture": graph.draw(list(shown.values())),
        "policy": state.teamwork.policy,
        "people": [{"handle": session.handle} for session in roster.agents(state)],
    }


async def _draw(page: RepoPage) -> dict[str, str]:
    values = await page.relay.look(page.row, _overview)
    parts = ("tasks", "dependencies", "assignees")
    return {x: page.html(f"board/{x}", size=graph, **values) for x in parts}


@router.get("/board")
async def show(page: InTeam, wanted: Wanted) -> Response:
    return await picker.show(page, "board", wanted, _draw)


@router.get("/board/live")
async def follow(page: InTeam, wanted: Wanted) -> Response:
    return await picker.follow(page, wanted, _draw)


@router.post("/repos/{repo}/tasks")
async def add(
    page: InRepo,
    proofs: Signed,
    title: Typed = "",
    task: Short = "",
    after: Short = "",
    skills: Short = "",
    assignee: Short = "",
) -> Response:
    waits_for, needs = (re.findall(r"[^,\s]+", text)[:100] for text in (after, skills))
    draft = Draft(title, task, waits_for, needs, assignee)
    return await _act(page, AddTasks(name=page.caller.name, tasks=[draft], proofs=proofs))


@router.post("/repos/{repo}/tasks/assign")
async def assign(page: InRepo, proofs: Signed, task: Short = "", assignee: Short = "") -> Response:
    return await _act(page, Assign(name=page.caller.name, task=task, to=assignee, proofs=proofs))


@router.post("/repos/{repo}/tasks/{outcome}")
async def conclude(
    page: InRepo, proofs: Signed, outcome: Literal["cancel", "retry"], task: Short = ""
) -> Response:
    command = Conclude(name=page.caller.name, task=task, outcome=outcome, proofs=proofs)
    return await _act(page, command)


async def _act(page: RepoPage, command: AddTasks | Assign | Conclude) -> Response:
    (event,) = await page.act(command)
    assert isinstance(event, TeamEvent)
    you = replace(event.by, handle="You")
    return page.notice(f"{replace(event, by=you).narrate()}.")
