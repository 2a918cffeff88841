"""Handing a connection's frames to its sequencer: all that have come, for one commit."""

import asyncio

import msgspec

from knoot.core import wire
from knoot.core.commands import Announce, Claim, End, HandOver, Release, Wrote
from knoot.relay.admission import Admission, wait_out
from knoot.relay.hub import Hub
from knoot.relay.sequencer import JOBS_IN_A_ROUND, Sequencer
from knoot.relay.sockets import Socket
from knoot.relay.subscriber import Subscriber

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
        self._admitted: list[wire.Request] = []
        self._paths_paid: list[int] = []  # for each of them
        self._is_underpaid = False  # an earlier one has cost more since they were booked

    async def run(self, socket: Socket, hello: wire.Hello) -> None:
        """Until either side closes. Raises BadFrame or NotNow."""
        subscriber = self._subscriber
        try:
            size = await self._sequencer.subscribe(subscriber, hello)
            self._admission.welcomed(self._team_id, size)
            self._hub.note_enrolment(subscriber)
            while await socket.has_more():
                while (message := socket.take()) is not None:
                    for frame, size in wire.unpack(decode(message), len(message)):
                        if subscriber.closed_with:
                            return
                        await self._admit(frame, size)
                await self._submit()
        finally:
            self._sequencer.unsubscribe(subscriber)

    async def _admit(self, frame: wire.Frame, size: int) -> None:
        if not self._admitted:
            self._is_underpaid = False  # this booking takes any debt into account
        paths = wire.count_paths(frame) if isinstance(frame, wire.Request) else 0
        if (wait := self._admission.book_frame(self._team_id, size, paths)) != 0:
            await self._submit()  # those before it have had their turn
            await wait_out(wait)
        if isinstance(frame, wire.Request):
            self._admitted.append(frame)
            self._paths_paid.append(paths)
            if len(self._admitted) >= JOBS_IN_A_ROUND:
                await self._submit()
                await asyncio.sleep(0)  # a round with nothing to commit lets nobody else run
        elif isinstance(frame, wire.Ping):
            await self._submit()
            await self._sequencer.answer_ping(self._subscriber, frame)
        else:
            raise BadFrame

    async def _submit(self) -> None:
        while self._admitted:
            if self._is_underpaid:
                self._is_underpaid = False
                await wait_out(self._admission.wait_after_debt(self._team_id))
            roster = await self._hub.roster(self._subscriber.row)
            decisions = await self._sequencer.submit(self._subscriber, self._admitted, roster)
            for decision, paths in zip(decisions, self._paths_paid, strict=False):
                if self._admission.committed(self._team_id, len(decision.events), paths):
                    self._is_underpaid = True
                if decision.was_done and not decision.job.is_retry:
                    self._admission.spoiled(self._team_id)
                    self._is_underpaid = True
                if isinstance(decision.command, _FROM_HOOKS):
                    self._hub.note_hook(self._subscriber)
            del self._admitted[: len(decisions)], self._paths_paid[: len(decisions)]
