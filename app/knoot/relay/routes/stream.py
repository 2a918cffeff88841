"""`/ws`: a daemon's connection to one repository's log."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import timedelta

import msgspec
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse

from knoot.core import wire
from knoot.core.commands import Announce, Claim, End, HandOver, Release, Wrote
from knoot.core.text import one_line
from knoot.relay.admission import REQUESTS_IN_A_CONNECTION
from knoot.relay.dependencies import Relay, identify
from knoot.relay.errors import Denied, NotNow
from knoot.relay.services import Services
from knoot.relay.subscriber import Subscriber
from knoot.relay.tables import StreamRow, now
from knoot.relay.teams import repos
from knoot.relay.teams.caller import Caller

log = logging.getLogger(__name__)
router = APIRouter()

HELLO_SECONDS = 10
_FROM_HOOKS = Announce, Claim, Wrote, Release, HandOver, End


class BadFrame(Exception):
    pass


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
    socket: WebSocket, relay: Services, caller: Caller, repo: str, row: StreamRow | None
) -> None:
    began = now()  # before the hello was written, so that no delay makes a use look later
    await socket.accept()
    try:
        async with asyncio.timeout(HELLO_SECONDS):
            hello = _decode(await _receive(socket))
    except (TimeoutError, BadFrame):
        hello = None
    if not isinstance(hello, wire.Hello):
        await socket.close(wire.BAD_FRAME, "The first frame must be a hello.")
    elif hello.team and hello.team.casefold() != caller.team.casefold():
        await socket.close(wire.WRONG_TEAM, "The key is not for the team in .knoot.toml.")
    else:
        try:
            if row is None or (hello.label and not row.label):
                used = None if hello.idle is None else began - timedelta(seconds=hello.idle)
                row = await relay.change(caller, repos.ensure, repo, one_line(hello.label), used)
            await _subscribe(socket, relay, caller, row, hello)
        except Denied as denial:
            await socket.close(*_closing_for(denial))


async def _subscribe(
    socket: WebSocket, relay: Services, caller: Caller, row: StreamRow, hello: wire.Hello
) -> None:
    identity = wire.Identity(caller.team, caller.email, f"{caller.key_id}.{hello.machine}")
    subscriber = Subscriber(row, caller.key_id, identity, hello.run)
    relay.hub.connected.add(subscriber)
    sending = asyncio.create_task(_send(socket, subscriber))
    try:
        # A loss of access between the first check and joining `connected` would go unnoticed.
        await relay.database.query(lambda db: repos.get(db, caller.refreshed(db), row.repo))
        # In a task of its own, or each frame would be resumed through all the middleware.
        await asyncio.create_task(_exchange_frames(socket, relay, subscriber, hello))
    except WebSocketDisconnect:
        sending.cancel()
    except Denied as denial:
        subscriber.drop(*_closing_for(denial))
    except BadFrame:
        subscriber.drop(wire.BAD_FRAME, "Expected a request, a batch or a ping.")
    except Exception:
        # The daemon keeps what was not answered, and sends it again when it reconnects.
        log.exception("dropping a connection", extra={"repo": row.repo})
        subscriber.drop(wire.RELAY_FAILED, "The relay failed; its log says why.")
    finally:
        relay.hub.connected.discard(subscriber)
        await asyncio.wait([sending], timeout=1)
        sending.cancel()


async def _exchange_frames(
    socket: WebSocket, relay: Services, subscriber: Subscriber, hello: wire.Hello
) -> None:
    hub, admission, team_id = relay.hub, relay.admission, subscriber.row.team_id
    async with hub.use(subscriber.row) as sequencer:
        try:
            admission.welcomed(team_id, await sequencer.subscribe(subscriber, hello))
            hub.note_enrolment(subscriber)
            async for frame, size in _frames(socket, subscriber):
                paths = wire.count_paths(frame)
                # While it waits nothing more is read, so a flood backs up at its sender.
                await admission.frame(team_id, size, paths)
                match frame:
                    case wire.Request() as request:
                        roster = await hub.roster(subscriber.row)
                        command, events = await sequencer.submit(subscriber, request, roster)
                        admission.committed(team_id, events, paths)
                        if isinstance(command, _FROM_HOOKS):
                            hub.note_hook(subscriber)
                    case wire.Ping() as ping:
                        await sequencer.answer_ping(subscriber, ping)
                    case _:
                        raise BadFrame
        finally:
            sequencer.unsubscribe(subscriber)


async def _frames(
    socket: WebSocket, subscriber: Subscriber
) -> AsyncIterator[tuple[wire.Frame, int]]:
    while subscriber.closed_with is None:
        encoded = await _receive(socket)
        for number, part in enumerate(wire.unpack(_decode(encoded), len(encoded))):
            if number:
                await asyncio.sleep(0)  # a long batch must not hold up other connections
            if subscriber.closed_with is None:
                yield part


def _closing_for(denial: Denied) -> tuple[int, str]:
    if isinstance(denial, NotNow):
        return wire.TRY_LATER, str(denial)
    if isinstance(denial, repos.StaysDeleted):
        return wire.STAYS_DELETED, str(denial)
    return wire.KEY_REFUSED if denial.status == 401 else wire.NO_ACCESS, "Your access has ended."


async def _receive(socket: WebSocket) -> str | bytes:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    return message.get("text") or message.get("bytes") or b""


def _decode(encoded: str | bytes) -> wire.Frame:
    try:
        frame: wire.Frame = wire.decode_from_daemon(encoded)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise BadFrame from None
    return frame


async def _send(socket: WebSocket, subscriber: Subscriber) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):  # the peer went first
        while frame := await subscriber.next_frame():
            await socket.send_text(frame.decode())
        if subscriber.closed_with:
            await socket.close(*subscriber.closed_with)
