"""A repository's task board, and what a person can do to it."""

import re
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from msgspec.structs import replace

from knoot.console import graph, picker, render
from knoot.console.inputs import Stream, Typed
from knoot.console.pages.browser import Signed
from knoot.console.visitors import InTeam
from knoot.core.state import State
from knoot.core.teamwork import roster, views
from knoot.core.teamwork.commands import AddTasks, Assign, Conclude, Draft
from knoot.core.teamwork.events import TeamEvent
from knoot.core.teamwork.view_text import Json, task_json
from knoot.relay.dependencies import Relay
from knoot.relay.services import Services
from knoot.relay.tables import StreamRow
from knoot.relay.teams.caller import Caller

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


async def _draw(request: Request, relay: Services, row: StreamRow) -> dict[str, str]:
    values = await relay.look(row, _overview)
    parts = ("tasks", "dependencies", "assignees")
    return {x: render.html(request, f"board/{x}", row=row, size=graph, **values) for x in parts}


@router.get("/board")
async def show(request: Request, relay: Relay, caller: InTeam, wanted: Wanted) -> Response:
    return await picker.show(
        request, relay, caller, "board", wanted, partial(_draw, request, relay)
    )


@router.get("/board/live")
async def follow(request: Request, relay: Relay, caller: InTeam, wanted: Wanted) -> Response:
    return await picker.follow(request, relay, caller, wanted, partial(_draw, request, relay))


@router.post("/repos/{repo}/tasks")
async def add(
    request: Request,
    relay: Relay,
    caller: InTeam,
    row: Stream,
    proofs: Signed,
    title: Typed = "",
    task: Short = "",
    after: Short = "",
    skills: Short = "",
    assignee: Short = "",
) -> Response:
    waits_for, needs = (re.findall(r"[^,\s]+", text)[:100] for text in (after, skills))
    draft = Draft(title, task, waits_for, needs, assignee)
    command = AddTasks(name=caller.name, tasks=[draft], proofs=proofs)
    return await _act(request, relay, caller, row, command)


@router.post("/repos/{repo}/tasks/assign")
async def assign(
    request: Request,
    relay: Relay,
    caller: InTeam,
    row: Stream,
    proofs: Signed,
    task: Short = "",
    assignee: Short = "",
) -> Response:
    command = Assign(name=caller.name, task=task, to=assignee, proofs=proofs)
    return await _act(request, relay, caller, row, command)


@router.post("/repos/{repo}/tasks/{outcome}")
async def conclude(
    request: Request,
    relay: Relay,
    caller: InTeam,
    row: Stream,
    proofs: Signed,
    outcome: Literal["cancel", "retry"],
    task: Short = "",
) -> Response:
    command = Conclude(name=caller.name, task=task, outcome=outcome, proofs=proofs)
    return await _act(request, relay, caller, row, command)


async def _act(
    request: Request,
    relay: Services,
    caller: Caller,
    row: StreamRow,
    command: AddTasks | Assign | Conclude,
) -> Response:
    (event,) = await relay.act(caller, row, command)
    assert isinstance(event, TeamEvent)
    you = replace(event.by, handle="You")
    return render.notice(request, f"{replace(event, by=you).narrate()}.")
