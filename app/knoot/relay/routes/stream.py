"""`/ws`: a daemon's connection to one repository's log."""

import asyncio
import re
from contextlib import suppress
from datetime import timedelta

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse

from knoot.core import wire
from knoot.core.text import one_line
from knoot.relay.admission import REQUESTS_IN_A_CONNECTION
from knoot.relay.dependencies import Relay, identify
from knoot.relay.errors import Denied, NotNow
from knoot.relay.reading import BadFrame, Reader, decode
from knoot.relay.services import Services
from knoot.relay.sockets import Socket
from knoot.relay.subscriber import Subscriber
from knoot.relay.tables import StreamRow, now
from knoot.relay.teams import repos
from knoot.relay.teams.caller import Caller

router = APIRouter()

HELLO_SECONDS = 10


@router.websocket("/ws")
async def stream(socket: WebSocket, relay: Relay, repo: str = "") -> None:
    try:
        caller = await identify(socket, relay, REQUESTS_IN_A_CONNECTION)
        if not re.fullmatch(wire.REPO_ID_PATTERN, repo):
            raise Denied(400, "Name the repository as /ws?repo=ID, with the id in .knoot.toml.")
        row = await relay.database.query(repos.check_use, caller, repo)
        with relay.admission.connection(caller.team_id), suppress(WebSocketDisconnect):
            await _handshake(socket, relay, caller, repo, row)
    except Denied as denial:
        refusal = JSONResponse({"error": str(denial)}, denial.status, denial.headers)
        await socket.send_denial_response(refusal)


async def _handshake(
    opening: WebSocket, relay: Services, caller: Caller, repo: str, row: StreamRow | None
) -> None:
    began = now()  # before the hello was written, so that no delay makes a use look later
    await opening.accept()
    socket = Socket.beneath(opening)
    try:
        async with asyncio.timeout(HELLO_SECONDS):
            await socket.has_more()
        hello = decode(socket.take() or b"")
    except (TimeoutError, BadFrame):
        hello = None
    if not isinstance(hello, wire.Hello):
        socket.hang_up(wire.BAD_FRAME, "The first frame must be a hello.")
    elif hello.team and hello.team.casefold() != caller.team.casefold():
        socket.hang_up(wire.WRONG_TEAM, "The key is not for the team in .knoot.toml.")
    else:
        try:
            if row is None or (hello.label and not row.label):
                used = None if hello.idle is None else began - timedelta(seconds=hello.idle)
                row = await relay.change(caller, repos.ensure, repo, one_line(hello.label), used)
            await _subscribe(socket, relay, caller, row, hello)
        except Denied as denial:
            socket.hang_up(*_closing_for(denial))


async def _subscribe(
    socket: Socket, relay: Services, caller: Caller, row: StreamRow, hello: wire.Hello
) -> None:
    identity = wire.Identity(caller.team, caller.email, f"{caller.key_id}.{hello.machine}")
    subscriber = Subscriber(row, caller.key_id, identity, hello.run, socket)
    relay.hub.connected.add(subscriber)
    try:
        # A loss of access between the first check and joining `connected` would go unnoticed.
        await relay.database.query(lambda db: repos.get(db, caller.refreshed(db), row.repo))
        async with relay.hub.use(row) as sequencer:
            reader = Reader(relay.hub, relay.admission, sequencer, subscriber)
            # In a task of its own, or each frame would be resumed through all the middleware.
            await asyncio.create_task(reader.run(socket, hello))
    except Denied as denial:
        subscriber.drop(*_closing_for(denial))
    except BadFrame:
        subscriber.drop(wire.BAD_FRAME, "Expected a request, a batch or a ping.")
    except Exception as error:
        subscriber.fail(error)
    finally:
        relay.hub.connected.discard(subscriber)


def _closing_for(denial: Denied) -> tuple[int, str]:
    if isinstance(denial, NotNow):
        return wire.TRY_LATER, str(denial)
    if isinstance(denial, repos.StaysDeleted):
        return wire.STAYS_DELETED, str(denial)
    return wire.KEY_REFUSED if denial.status == 401 else wire.NO_ACCESS, "Your access has ended."
