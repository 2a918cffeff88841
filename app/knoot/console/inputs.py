"""What several pages take from a request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar, TypeVarTuple

from fastapi import Depends, Form, Request, Response
from sqlmodel import Session

from knoot.console import render
from knoot.console.visitors import Redirect, SignedIn
from knoot.core.commands import Command, Context
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.text import clip
from knoot.relay import anonymous
from knoot.relay.admission import REQUESTS_IN_A_PAGE
from knoot.relay.deciding import RELAY
from knoot.relay.dependencies import Relay
from knoot.relay.services import Services
from knoot.relay.tables import StreamRow, now
from knoot.relay.teams import repos
from knoot.relay.teams.caller import Caller

Args = TypeVarTuple("Args")
T = TypeVar("T")

Typed = Annotated[str, Form()]
MAX_NOTICE_CHARS = 600


@dataclass(frozen=True)
class TeamPage:
    """A member's request for one of their team's pages, or from a form on it."""

    request: Request
    relay: Services
    caller: Caller

    async def query(self, action: Callable[[Session, Caller, *Args], T], *args: *Args) -> T:
        return await self.relay.database.query(action, self.caller, *args)

    async def change(self, action: Callable[[Session, Caller, *Args], T], *args: *Args) -> T:
        return await self.relay.change(self.caller, action, *args)

    def notice(self, sentence: str) -> Response:
        return render.outcome(self.request, "parts/notice", sentence=sentence, is_error=False)


@dataclass(frozen=True)
class RepoPage(TeamPage):
    """For a repository that the member may use."""

    row: StreamRow

    async def act(self, command: Command | Callable[[State], Command]) -> list[Event]:
        return await self.relay.act(self.caller, self.row, command)

    def context(self) -> Context:
        """For trying a command out, so that a preview is made from the events it would log."""
        return Context(now=now(), id="", author=self.caller.email, device=RELAY)

    def report(self, events: Sequence[Event]) -> Response:
        """A notice in the words of the log."""
        return self.notice(clip(" ".join(f"{x.narrate()}." for x in events), MAX_NOTICE_CHARS))


async def _in_team(request: Request, login: SignedIn, relay: Relay) -> TeamPage:
    if login.caller is None:
        raise Redirect("/app/account")
    await anonymous.admit_known(request, relay, login.caller, REQUESTS_IN_A_PAGE)
    return TeamPage(request, relay, login.caller)


InTeam = Annotated[TeamPage, Depends(_in_team)]


async def in_repo(page: InTeam, repo: str) -> RepoPage:
    return RepoPage(page.request, page.relay, page.caller, await page.query(repos.get, repo))


InRepo = Annotated[RepoPage, Depends(in_repo)]
