"""Who is waiting to hear what became of a command."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from knoot.core import wire
from knoot.core.commands import Refused
from knoot.core.events import Event, Notice
from knoot.daemon.sync.mirror import Outcome

log = logging.getLogger(__name__)

Answer = asyncio.Future[Outcome]


class Verdict(Struct):
    """The relay's own word on a command, which may come only on a later connection."""

    error: asyncio.Future[str]
    events: list[Event] = []


class Answers:
    """By the id of a command or a ping. An answer is the relay's, or else this machine's."""

    def __init__(self) -> None:
        self._answers: dict[str, Answer] = {}
        self._verdicts: dict[str, Verdict] = {}

    def is_awaited(self, command_id: str) -> bool:
        return command_id in self._answers or command_id in self._verdicts

    def expect(self, command_id: str) -> Answer:
        answer = self._answers[command_id] = asyncio.get_running_loop().create_future()
        return answer

    def give(self, command_id: str, outcome: Outcome) -> None:
        answer = self._answers.pop(command_id, None)
        if answer and not answer.done():
            answer.set_result(outcome)
        elif isinstance(outcome, Refused):
            log.info("a queued command was refused: %s", outcome)

    def give_up(self) -> None:
        for unanswered in list(self._answers):
            self.give(unanswered, [])

    @contextmanager
    def verdict(self, command_id: str) -> Iterator[Verdict]:
        self._verdicts[command_id] = Verdict(asyncio.get_running_loop().create_future())
        try:
            yield self._verdicts[command_id]
        finally:
            del self._verdicts[command_id]

    def note(self, frame: wire.Frame, events: list[Event]) -> None:
        """After a lost answer, a command's events come with the welcome and not with its reply."""
        for event in events if self._verdicts else ():
            if isinstance(event, Notice) and (own := self._verdicts.get(event.id.split(".")[0])):
                own.events.append(event)
        if isinstance(frame, wire.Reply):
            self.give(frame.id, Refused(frame.error) if frame.error else events)
            if (verdict := self._verdicts.get(frame.id)) and not verdict.error.done():
                verdict.error.set_result(frame.error)
