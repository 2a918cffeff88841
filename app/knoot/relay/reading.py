"""Handing a connection's frames to its sequencer, without waiting for each to be answered."""

import asyncio
from functools import partial

import msgspec

from knoot.core import wire
from knoot.core.commands import Announce, Claim, End, HandOver, Release, Wrote
from knoot.relay.admission import Admission, cost_of_frame
from knoot.relay.deciding import Decision
from knoot.relay.errors import Busy
from knoot.relay.hub import Hub
from knoot.relay.sequencer import Sequencer
from knoot.relay.sockets import Socket
from knoot.relay.subscriber import Subscriber

# How far a connection is read ahead of its answers, in commands as its team is charged for them.
READ_AHEAD = 128
_FROM_HOOKS = Claim, Announce, Wrote, Release, HandOver, End


class BadFrame(Exception):
    pass


def decode(message: bytes) -> wire.Frame:
    try:
        frame: wire.Frame = wire.decode_from_daemon(message)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise BadFrame from None
    return frame


class Reader:
    """Whenever it waits nothing more is read, so a flood backs up at its sender."""

    def __init__(
        self, hub: Hub, admission: Admission, sequencer: Sequencer, subscriber: Subscriber
    ) -> None:
        self._hub, self._admission = hub, admission
        self._sequencer, self._subscriber = sequencer, subscriber
        self._team_id = subscriber.row.team_id
        self._latest: asyncio.Future[Decision] | None = None
        self._unanswered = 0  # in commands, like READ_AHEAD

    async def run(self, socket: Socket, hello: wire.Hello) -> None:
        """Until either side closes. Raises BadFrame or NotNow."""
        subscriber = self._subscriber
        try:
            size = await self._sequencer.subscribe(subscriber, hello)
            self._admission.welcomed(self._team_id, size)
            self._hub.note_enrolment(subscriber)
            while (message := await socket.next_message()) is not None:
                for frame, size in wire.unpack(decode(message), len(message)):
                    if subscriber.closed_with:
                        return
                    if isinstance(frame, wire.Request):
                        await self._submit(frame, size)
                    elif isinstance(frame, wire.Ping):
                        await self._answer_ping(frame, size)
                    else:
                        raise BadFrame
        finally:
            await self._all_answered()
            self._sequencer.unsubscribe(subscriber)

    async def _submit(self, request: wire.Request, size: int) -> None:
        cost = cost_of_frame(size, paths := wire.count_paths(request))
        self._unanswered += cost
        await self._admission.frame(self._team_id, cost)
        roster = await self._hub.roster(self._subscriber.row)
        self._latest = self._sequencer.submit(self._subscriber, request, roster)
        self._latest.add_done_callback(partial(self._account_for, cost, paths))
        if self._unanswered >= READ_AHEAD:
            await self._all_answered()

    async def _answer_ping(self, ping: wire.Ping, size: int) -> None:
        await self._admission.frame(self._team_id, cost_of_frame(size, 0))
        await self._all_answered()
        await self._sequencer.answer_ping(self._subscriber, ping)

    async def _all_answered(self) -> None:
        if self._latest:
            await asyncio.shield(self._latest)

    def _account_for(self, cost: int, paths: int, answered: asyncio.Future[Decision]) -> None:
        decision = answered.result()
        self._unanswered -= cost
        if isinstance(decision.command, _FROM_HOOKS):
            self._hub.note_hook(self._subscriber)
        was_dear = self._admission.committed(self._team_id, len(decision.events), paths)
        if was_dear and self._unanswered:  # which were let in before its cost was known
            try:
                self._admission.check_debt(self._team_id)
            except Busy as refusal:
                self._subscriber.fail(refusal)
