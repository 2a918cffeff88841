"""Reading a repository's chat and task board. Daemons write to both over the stream."""

import asyncio
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from knoot.core.teamwork import recall, views
from knoot.core.teamwork.events import Posted
from knoot.core.teamwork.view_text import task_json
from knoot.relay.dependencies import Relay, TeamStream
from knoot.relay.repo_views import read_thread
from knoot.relay.store import Selection
from knoot.relay.tables import now

router = APIRouter(prefix="/api")

MESSAGES_SEARCHED = 1_000
Position = Annotated[int, Field(ge=0, lt=2**62)]


class Starting(BaseModel):
    """A message, or the title of a task, that a participant is about to work on."""

    text: Annotated[str, Field(max_length=10_000)] = ""
    message: Position = 0
    people: Annotated[list[str], Field(max_length=20)] = []
    recap: Annotated[str, Field(max_length=64, pattern=r"^\w*$")] = ""  # a thread that is new to it


@router.get("/threads")
async def list_threads(stream: TeamStream, relay: Relay) -> list[dict[str, Any]]:
    """The most recently used first."""
    return await relay.look(
        stream, lambda state: [views.thread(x) for x in reversed(state.teamwork.threads.values())]
    )


@router.get("/threads/{thread}")
async def show_thread(
    thread: str,
    stream: TeamStream,
    relay: Relay,
    before: Annotated[int | None, Query(ge=0, lt=2**62)] = None,
    limit: Annotated[int, Query(ge=1, le=1_000)] = 200,
) -> dict[str, Any]:
    """Its latest messages, oldest first, with its whiteboard and open asks."""
    return await read_thread(relay, stream, thread, before, limit)


@router.get("/tasks")
async def list_tasks(stream: TeamStream, relay: Relay) -> list[dict[str, Any]]:
    return await relay.look(
        stream,
        lambda state: [task_json(views.task(state, x)) for x in state.teamwork.tasks.values()],
    )


@router.post("/catch-up")
async def catch_up(body: Starting, stream: TeamStream, relay: Relay) -> dict[str, Any]:
    """A thread's recap, and the related messages that are not in it. Changes nothing."""

    async def latest(thread: str, limit: int) -> list[Posted]:
        before = body.message + 1 if body.message else None
        wanted = Selection(thread=thread, types=["posted"], before=before, limit=limit, newest=True)
        return [x for x in await relay.events(stream, wanted) if isinstance(x, Posted)]

    recap = await latest(body.recap, recall.RECAP_MESSAGES + 1) if body.recap else []
    recap = [post for post in recap if post.seq != body.message][-recall.RECAP_MESSAGES :]
    posts, told = await latest("", MESSAGES_SEARCHED), {body.message, *(x.seq for x in recap)}
    reply_to = next((post.reply_to for post in posts if post.seq == body.message), 0)
    related = await asyncio.to_thread(
        recall.related, posts, told, body.text, body.people, reply_to, now()
    )
    return {"recap": [*map(_with_proofs, recap)], "related": [*map(_with_proofs, related)]}


def _with_proofs(post: Posted) -> views.Json:
    return views.message(post) | {"proofs": msgspec.to_builtins(post.cause.proofs)}
