"""Fetching what a participant needs to know as it starts on a message or a task."""

import asyncio
from collections.abc import Awaitable, Sequence

from msgspec import Struct

from knoot.core.state import Letter
from knoot.core.teamwork import threads
from knoot.core.teamwork.views import Json
from knoot.daemon.messaging import wording
from knoot.daemon.sync.replica import Replica
from knoot.machine import relay_api
from knoot.machine.home import Problem

PATIENCE_SECONDS = 0.8
MAX_AT_ONCE = 3


class Background(Struct, frozen=True):
    thread: str  # empty unless it is new to the reader
    found: Json
    board: list[Json]

    def text(self, room: int) -> str:
        return wording.catching_up(self.found, self.board, self.thread, room)


async def fetch(
    replica: Replica, people: Sequence[str], text: str, new_thread: str, message: int = 0
) -> Background:
    """The reader is the first of `people`. Without the relay there is only the whiteboard."""
    body = {"text": text[:10_000], "message": message, "people": people, "recap": new_thread}
    found: Json = {"recap": [], "related": []}
    if replica.is_online:
        try:
            asking = asyncio.to_thread(
                lambda: relay_api.call(
                    replica.link.access, "/api/catch-up", body, repo=replica.repo
                )
            )
            found = await asyncio.wait_for(asking, PATIENCE_SECONDS)
        except (Problem, OSError):  # which a timeout is too
            pass
    board = [x for x in threads.whiteboard(replica.state, new_thread) if x["handle"] != people[0]]
    return Background(new_thread, found, board)


async def for_letters(letters: Sequence[tuple[Replica, str, Letter]]) -> dict[str, Background]:
    """By the letter's id. With each comes its mailbox."""
    fetching: dict[str, Awaitable[Background]] = {}
    recapped = set()
    for replica, mailbox, letter in letters:
        if letter.message and len(fetching) < MAX_AT_ONCE:
            session = replica.state.sessions.get(mailbox)
            people = [session.handle if session else "", letter.other.handle]
            thread = letter.thread if letter.is_new_thread and letter.thread not in recapped else ""
            recapped.add(thread)
            fetching[letter.id] = fetch(replica, people, letter.text, thread, letter.message)
    return (
        dict(zip(fetching, await asyncio.gather(*fetching.values()), strict=True))
        if fetching
        else {}
    )
