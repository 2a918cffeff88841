"""`/ws`: a daemon's connection to one repository's log."""

import asyncio
import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

import msgspec
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse

from knoot.core import wire
from knoot.core.commands import Announce, Claim, End, HandOver, Release, Wrote
from knoot.core.text import one_line
from knoot.relay.admission import REQUESTS_IN_A_CONNECTION, cost_of_frame
from knoot.relay.deciding import Decision
from knoot.relay.dependencies import Relay, identify
from knoot.relay.errors import Busy, Denied, NotNow
from knoot.relay.sequencer import Sequencer
from knoot.relay.services import Services
from knoot.relay.sockets import Socket
from knoot.relay.subscriber import Subscriber
from knoot.relay.tables import StreamRow, now
from knoot.relay.teams import repos
from knoot.relay.teams.caller import Caller

router = APIRouter()

HELLO_SECONDS = 10
# How far a connection is read ahead of its answers, in commands as its team is charged for them.
READ_AHEAD = 128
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
            began = now()  # before the hello was written, so that no delay makes a use look later
            await socket.accept()
            await _greet(Socket.beneath(socket), relay, caller, repo, row, began)
    except Denied as denial:
        refusal = JSONResponse({"error": str(denial)}, denial.status, denial.headers)
        await socket.send_denial_response(refusal)


async def _greet(
    socket: Socket,
    relay: Services,
    caller: Caller,
    repo: str,
    row: StreamRow | None,
    began: datetime,
) -> None:
    try:
        async with asyncio.timeout(HELLO_SECONDS):
            hello = _decode(await socket.next_message() or b"")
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
            reader = _Reader(socket, relay, sequencer, subscriber)
            # In a task of its own, or each frame would be resumed through all the middleware.
            await asyncio.create_task(reader.run(hello))
    except Denied as denial:
        subscriber.drop(*_closing_for(denial))
    except BadFrame:
        subscriber.drop(wire.BAD_FRAME, "Expected a request, a batch or a ping.")
    except Exception as error:
        subscriber.fail(error)
    finally:
        relay.hub.connected.discard(subscriber)


class _Reader:
    """Hands a connection's frames to its sequencer, without waiting for each to be answered."""

    def __init__(
        self, socket: Socket, relay: Services, sequencer: Sequencer, subscriber: Subscriber
    ) -> None:
        self._socket, self._sequencer, self._subscriber = socket, sequencer, subscriber
        self._hub, self._admission = relay.hub, relay.admission
        self._team_id = subscriber.row.team_id
        self._latest: asyncio.Future[Decision] | None = None
        self._unanswered = 0  # in commands, like READ_AHEAD

    async def run(self, hello: wire.Hello) -> None:
        subscriber = self._subscriber
        try:
            size = await self._sequencer.subscribe(subscriber, hello)
            self._admission.welcomed(self._team_id, size)
            self._hub.note_enrolment(subscriber)
            while (message := await self._socket.next_message()) is not None:
                for frame, size in wire.unpack(_decode(message), len(message)):
                    if subscriber.closed_with:
                        return
                    await self._take(frame, size)
        finally:
            await self._all_answered()
            self._sequencer.unsubscribe(subscriber)

    async def _take(self, frame: wire.Frame, size: int) -> None:
        """While this waits nothing more is read, so a flood backs up at its sender."""
        paths = wire.count_paths(frame)
        await self._admission.frame(self._team_id, cost := cost_of_frame(size, paths))
        match frame:
            case wire.Request():
                roster = await self._hub.roster(self._subscriber.row)
                self._unanswered += cost
                self._latest = self._sequencer.submit(self._subscriber, frame, roster)
                self._latest.add_done_callback(partial(self._account_for, cost, paths))
                if self._unanswered >= READ_AHEAD:
                    await self._all_answered()
            case wire.Ping():
                await self._all_answered()
                await self._sequencer.answer_ping(self._subscriber, frame)
            case _:
                raise BadFrame

    async def _all_answered(self) -> None:
        if self._latest:
            await asyncio.shield(self._latest)

    def _account_for(self, cost: int, paths: int, answered: asyncio.Future[Decision]) -> None:
        decision = answered.result()
        self._unanswered -= cost
        if isinstance(decision.command, _FROM_HOOKS):
            self._hub.note_hook(self._subscriber)
        if (
            self._admission.committed(self._team_id, len(decision.events), paths)
            and self._unanswered
        ):
            # Those behind it were let in before anyone knew how dear it would be.
            try:
                self._admission.check_debt(self._team_id)
            except Busy as refusal:
                self._subscriber.fail(refusal)


def _closing_for(denial: Denied) -> tuple[int, str]:
    if isinstance(denial, NotNow):
        return wire.TRY_LATER, str(denial)
    if isinstance(denial, repos.StaysDeleted):
        return wire.STAYS_DELETED, str(denial)
    return wire.KEY_REFUSED if denial.status == 401 else wire.NO_ACCESS, "Your access has ended."


def _decode(encoded: bytes) -> wire.Frame:
    try:
        frame: wire.Frame = wire.decode_from_daemon(encoded)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise BadFrame from None
    return frame
