"""What the API and the console both show of a repository: a thread, its memory, its whole log."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

from fastapi import Response
from fastapi.responses import StreamingResponse

from knoot.core.teamwork import views
from knoot.core.teamwork.views import Json
from knoot.core.text import printable_json
from knoot.core.wire import decode_events
from knoot.relay.admission import EVENTS_IN_A_REQUEST
from knoot.relay.errors import Denied
from knoot.relay.memory import listing
from knoot.relay.services import Services
from knoot.relay.store import Selection
from knoot.relay.tables import StreamRow

JSON_LINES = "application/x-ndjson"


async def read_thread(
    relay: Services, stream: StreamRow, thread: str, before: int | None, limit: int
) -> Json:
    view = await relay.look(stream, lambda state: views.thread_state(state, thread))
    wanted = Selection(
        thread=thread, types=views.SHOWN_TYPES, before=before, limit=limit + 1, newest=True
    )
    events = await relay.events(stream, wanted) if thread.isalnum() else []
    if not events and not view["title"]:
        raise Denied(404, "There is no such thread. `knoot thread` lists them.")
    return view | {"messages": views.messages(events[-limit:]), "has_older": len(events) > limit}


async def list_items(relay: Services, stream: StreamRow) -> list[listing.Item]:
    live = await relay.look(stream, lambda state: set(state.sessions))
    return await relay.database.query(listing.items, stream, relay.settings.key_provider, live)


def as_json_lines(relay: Services, stream: StreamRow) -> Response:
    async def lines() -> AsyncIterator[bytes]:
        wanted = Selection(limit=1_000)
        while page := await asyncio.to_thread(relay.store.events, stream.id, wanted):
            await relay.admission.continuing(stream.team_id, len(page) / EVENTS_IN_A_REQUEST)
            yield printable_json(b"\n".join(page) + b"\n")
            wanted = replace(wanted, after=decode_events(page[-1:])[0].seq)

    headers = {"Content-Disposition": f'attachment; filename="{stream.repo}.jsonl"'}
    return StreamingResponse(lines(), media_type=JSON_LINES, headers=headers)
