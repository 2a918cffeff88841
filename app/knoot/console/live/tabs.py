"""One open page: what it has been sent, and whether its viewer may still see it."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass, field

from fastapi.sse import format_sse_event
from sqlmodel import Session, col, select

from knoot.console.live.views import View, ids
from knoot.relay.tables import Pass
from knoot.relay.teams import accounts, repos
from knoot.relay.teams.caller import Caller
from knoot.relay.teams.tokens import digest

# The page says that it is not live when it has heard nothing for ten seconds.
BEAT_SECONDS = 2
# Sessions expire, and the operator's commands end access, without any news of it.
CHECK_SECONDS = 10
RELOAD = format_sse_event(event="reload", data_str="")


@dataclass(frozen=True)
class Rights:
    caller: Caller
    streams: frozenset[int]


@dataclass(eq=False)
class Tab:
    session: str
    rights: Rights
    stream: int | None  # the repository that the page is about
    views: list[View]
    joined: float = field(default_factory=time.monotonic)
    check_due: float = 0  # 0 until its rights have been checked, and nothing is sent till then
    shown: dict[str, bytes] = field(default_factory=dict)
    _unsent: bytes = b""
    _sent_at: float = float("-inf")
    _has_ended: bool = False
    _woken: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def is_ready(self) -> bool:
        """A slow reader is passed over, and later gets only what is newest."""
        return not (self._unsent or self._has_ended)

    def send(self, data: Sequence[bytes], position: int | None) -> None:
        """With no data, only if it is time to show that the stream is alive."""
        if data or time.monotonic() - self._sent_at >= BEAT_SECONDS:
            ending = format_sse_event(data_str="", id=None if position is None else str(position))
            self._unsent, self._sent_at = b"".join([*data, ending]), time.monotonic()
            self._woken.set()

    def end(self, last: bytes = b"") -> None:
        """The page connects again, unless it is told to reload."""
        if not self._has_ended:
            self._unsent, self._has_ended = last, True
            self._woken.set()

    def hold_to(self, rights: Rights | None) -> None:
        self.check_due = time.monotonic() + CHECK_SECONDS * random.uniform(0.5, 1)
        if rights == self.rights:
            return
        is_same_page = rights and rights.caller == self.rights.caller
        if rights and is_same_page and self.stream in (None, *rights.streams):
            self.end()  # its views were made for other repositories
        else:
            self.end(RELOAD)

    async def messages(self) -> AsyncIterator[bytes]:
        while self._unsent or not self._has_ended:
            await self._woken.wait()
            self._woken.clear()
            message, self._unsent = self._unsent, b""
            if message:
                yield message


def rights_of(db: Session, sessions: Collection[str], operator_token: str) -> dict[str, Rights]:
    """A session that opens no team is left out."""
    found = {}
    for session in sessions:
        if (login := accounts.resolve(db, session, operator_token)) and login.caller:
            found[session] = Rights(login.caller, ids(repos.visible(db, login.caller)))
    return found


def gone_from(db: Session, team_id: str, sessions: Collection[str]) -> set[str]:
    """Those that have ended or turned to another team. Any team's sign-in asks, so it is cheap."""
    by_digest = {digest(session): session for session in sessions}
    query = select(Pass.digest, Pass.team_id).where(col(Pass.digest).in_(by_digest))
    return {*sessions} - {by_digest[x] for x, team in db.exec(query) if team in (None, team_id)}
