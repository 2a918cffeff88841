"""Memory, and the groups that seal it. All but the first route and the last are for daemons."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from knoot.core import memory_api as api
from knoot.core.commands import NoteAdmission, NoteMemory
from knoot.core.vouches import Listing, Vouch, fingerprint
from knoot.relay.dependencies import Authenticated, Relay, RepoId, TeamStream
from knoot.relay.errors import Denied
from knoot.relay.memory import devices, groups, rows, vouches
from knoot.relay.repo_views import list_items
from knoot.relay.routes.teams import Done
from knoot.relay.teams import repos
from knoot.relay.teams.quotas import OverQuota

router = APIRouter(prefix="/api")

MAX_WAIT_SECONDS = 50
Position = Annotated[int, Query(ge=0, lt=2**62)]


class EntryView(BaseModel):
    """A sealed entry has only the first four."""

    id: str
    author: str
    created: datetime
    sealed: bool
    kind: str | None = None
    name: str | None = None
    text: str | None = None
    paths: list[str] | None = None


class Version(BaseModel):
    version: str


class Erased(BaseModel):
    erased: int


@router.get("/memory", response_model_exclude_none=True)
async def entries(stream: TeamStream, relay: Relay) -> list[EntryView]:
    """The current entries, newest first. The relay cannot tell which sealed ones are current."""
    views = []
    for item in await list_items(relay, stream):
        view = EntryView(id=item.id, author=item.author, created=item.created, sealed=True)
        for entry in item.versions[:1]:
            view.sealed, view.kind, view.name, view.text = False, entry.kind, entry.name, entry.text
            view.paths = [anchor.path for anchor in entry.anchors]
        views.append(view)
    return views


@router.post("/memory")
async def upload(body: api.Upload, repo: RepoId, caller: Authenticated, relay: Relay) -> Done:
    """Store signed entries, and erase others."""

    async def store(upload: api.Upload) -> None:
        stream, added, erased, position = await relay.change_memory(
            caller, rows.store, repo, upload, relay.settings.key_provider
        )
        if added or erased:
            note = NoteMemory(added=added, erased=erased, position=position)
            await relay.act(caller, stream, note)

    try:
        await store(body)
    except OverQuota:
        if body.erase:  # forgetting must not wait behind entries that do not fit
            tombstones = [row for row in body.rows if not row.is_listed]
            await store(api.Upload(rows=tombstones, erase=body.erase))
        raise
    return Done()


@router.get("/memory/changes")
async def changes(
    caller: Authenticated,
    relay: Relay,
    seen: str = "",
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS)] = 0,
) -> Version:
    """Answers when the version is no longer `seen`, or after `wait` seconds."""
    # A proxy can hide a restart, and daemons must still hear that sealing was turned on.
    prefix = f"{relay.settings.key_provider}."
    with relay.admission.connection(caller.team_id):
        version = await relay.hub.memory.next(caller.team_id, seen.removeprefix(prefix), wait)
    return Version(version=prefix + version)


@router.get("/memory/overview")
async def overview(caller: Authenticated, relay: Relay) -> api.Overview:
    provider, database = relay.settings.key_provider, relay.database
    return await database.query(lambda db: rows.overview(db, caller, provider, database.run_id(db)))


@router.get("/memory/headers")
async def headers(stream: TeamStream, relay: Relay, after: Position = 0) -> list[api.Header]:
    return await relay.database.query(rows.headers, stream, after)


@router.post("/memory/bodies")
async def fetch(body: api.Wanted, stream: TeamStream, relay: Relay) -> list[api.Row]:
    return await relay.database.query(rows.fetch, stream, body.ids)


@router.post("/devices")
async def register(body: api.Registration, caller: Authenticated, relay: Relay) -> Done:
    await relay.change_memory(caller, devices.register, body)
    return Done()


@router.get("/vouches")
async def list_vouches(caller: Authenticated, relay: Relay) -> Listing:
    return await relay.database.query(vouches.listing, caller)


@router.post("/vouches")
async def add_vouch(body: Vouch, caller: Authenticated, relay: Relay) -> Done:
    """Store what one key says of another, for the team's machines to check."""
    await relay.change_memory(caller, vouches.add, body)
    return Done()


@router.put("/groups/{room_id}/request")
async def ask(room_id: str, body: api.Asking, caller: Authenticated, relay: Relay) -> Done:
    """Ask the members of a room's group to admit a device."""
    await relay.change_memory(caller, groups.ask, room_id, body)
    return Done()


@router.get("/groups/{room_id}/commits")
async def commits(
    room_id: str, caller: Authenticated, relay: Relay, after: Position = 0
) -> list[api.Commit]:
    return await relay.database.query(groups.commits, caller, room_id, after)


@router.post("/groups/{room_id}/commits")
async def commit(room_id: str, body: api.Commit, caller: Authenticated, relay: Relay) -> Done:
    """409 unless it is the first for its epoch. Sending an accepted one again changes nothing."""
    await relay.database.query(groups.entered, caller, room_id)
    if relay.settings.key_provider != "mls":
        raise Denied(409, "This relay does not seal memory. Its operator sets KNOOT_KEY_PROVIDER.")
    if admitted := await relay.change_memory(caller, groups.commit, room_id, body):
        note = NoteAdmission(email=admitted.email, fingerprint=fingerprint(admitted.device))
        for stream in await relay.database.query(repos.of_team, caller.team_id):
            if stream.room_id == room_id:
                await relay.act(caller, stream, note)
    return Done()


@router.post("/rooms/{room}/reset")
async def reset(room: str, caller: Authenticated, relay: Relay, confirm: str = "") -> Erased:
    """Erase what is sealed for a room whose machines are all lost. `confirm` is its name again."""
    return Erased(erased=await relay.change_memory(caller, groups.reset, room, confirm))
