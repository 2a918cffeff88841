"""A team's repositories and their logs."""

import asyncio
import re
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from knoot.core.text import printable_json
from knoot.relay.dependencies import Authenticated, Relay, TeamStream
from knoot.relay.repo_views import JSON_LINES, as_json_lines
from knoot.relay.store import Selection
from knoot.relay.teams import overview, repos
from knoot.relay.teams.fields import RoomName
from knoot.relay.teams.outcomes import Outcome

router = APIRouter(prefix="/api")

MAX_PAGE = 10_000


class Move(BaseModel):
    room: RoomName


@router.get("/repos")
async def list_repos(caller: Authenticated, relay: Relay) -> list[overview.RepoView]:
    return await relay.database.query(overview.repositories, caller)


@router.put("/repos/{repo}/room")
async def move_repo(repo: str, body: Move, caller: Authenticated, relay: Relay) -> Outcome:
    return await relay.change(caller, repos.move, repo, body.room)


@router.delete("/repos/{repo}")
async def delete_repo(repo: str, caller: Authenticated, relay: Relay, confirm: str = "") -> Outcome:
    """Erase its log and memory. `confirm` is its id again."""
    return await relay.delete_repo(caller, repo, confirm)


@router.get("/events", response_model=list[dict[str, Any]])
async def events(
    stream: TeamStream,
    relay: Relay,
    after: Annotated[int, Query(ge=0, lt=2**63)] = 0,
    limit: Annotated[int, Query(ge=1, description=f"At most {MAX_PAGE} are sent")] = 1_000,
    path: Annotated[str, Query(max_length=4096, description="Ignores case")] = "",
    types: Annotated[str, Query(max_length=1000, description="Between commas")] = "",
    last: Annotated[bool, Query(description="The newest events, not the oldest")] = False,
) -> Response:
    """A page of the log, oldest first."""
    await relay.look(stream, lambda _: None)  # so the log is true even if no daemon is connected
    kinds = re.findall(r"\w+", types)
    wanted = Selection(after=after, limit=min(limit, MAX_PAGE), path=path, types=kinds, newest=last)
    bodies = await asyncio.to_thread(relay.store.events, stream.id, wanted)
    relay.admission.served(stream.team_id, len(bodies))
    return Response(printable_json(b"[%b]" % b",".join(bodies)), media_type="application/json")


@router.get("/export", response_class=Response, responses={200: {"content": {JSON_LINES: {}}}})
async def export(stream: TeamStream, relay: Relay) -> Response:
    """The whole log, as JSON Lines."""
    return as_json_lines(relay, stream)
