"""Fetching what a participant needs to know as it starts on a message or a task."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress

import msgspec

from knoot.api.chat import Background, WhiteboardLine
from knoot.core.state import Letter
from knoot.core.teamwork import threads
from knoot.daemon.sync.replica import Replica
from knoot.machine import relay_api
from knoot.machine.home import Problem

PATIENCE_SECONDS = 0.8
MAX_AT_ONCE = 3


async def fetch(
    replica: Replica, people: Sequence[str], text: str, new_thread: str, message: int = 0
) -> Background:
    """The reader is the first of `people`. Without the relay there is only the whiteboard."""
    body = {"text": text[:10_000], "message": message, "people": people, "recap": new_thread}

    def ask_relay() -> Background:
        found = relay_api.call(replica.link.access, "/api/catch-up", body, repo=replica.repo)
        return msgspec.convert(found, Background)

    found = Background()
    if replica.is_online:
        with suppress(Problem, OSError, msgspec.ValidationError):  # a timeout is an OSError
            found = await asyncio.wait_for(asyncio.to_thread(ask_relay), PATIENCE_SECONDS)
    lines = msgspec.convert(threads.whiteboard(replica.state, new_thread), list[WhiteboardLine])
    whiteboard = [line for line in lines if line.handle != people[0]]
    return Background(new_thread, found.recap, found.related, whiteboard)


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
