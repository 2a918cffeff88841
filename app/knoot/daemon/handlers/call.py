"""One call of the API: where it comes from, and which session, if any, it acts for."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from knoot.api.base import Origin
from knoot.bots.config import session_of
from knoot.core.commands import Announce, session_id
from knoot.core.teamwork.commands import Introduce
from knoot.daemon import server
from knoot.daemon.messaging.turns import tag_from
from knoot.daemon.workspace.checkouts import Checkout
from knoot.daemon.workspace.sessions import LocalSession, LocalSessions
from knoot.daemon.workspace.sites import Site, Sites
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.daemon.bots.hosted import HostedBot

NOT_ENROLLED = (
    "knoot is not set up in this folder",
    "Run `knoot up` or `knoot init` in a repository.",
)


class Identity(Struct, frozen=True):
    session: str = ""  # empty for the person
    agent: str = ""  # a subagent of it


class Call:
    def __init__(
        self,
        frame: server.Request,
        origin: Origin,
        bot: HostedBot | None,
        sites: Sites,
        sessions: LocalSessions,
    ) -> None:
        self._arguments, self._sites, self._sessions = frame.arguments, sites, sessions
        self.cwd, self.variables, self.user = frame.cwd, frame.variables, frame.label
        self.origin = origin
        self.bot = bot  # if its agent makes the call
        self.is_work = False  # see `Sites.enter`
        # Each is told whether the client printed the result.
        self.on_receipt: list[Callable[[bool], None]] = []

    def checkout(self) -> Checkout | None:
        return self._sites.checkouts.around(os.path.realpath(self.cwd))

    async def site(self) -> Site:
        """The enrolled working tree that it is made in, once the relay has the hooks' records.

        Raises Problem.
        """
        checkout = self.checkout()
        site = checkout and await self._sites.enter(checkout, self.variables, is_work=self.is_work)
        if site:
            await site.replica.outwait_start()
            await site.replica.settle()
            return site
        raise Problem(*NOT_ENROLLED)

    async def identify(self, site: Site) -> Identity:
        """A session that it names, and that the log lacks, joins now."""
        if bot := self.variables.get("KNOOT_BOT"):
            return Identity(session_of(bot))
        replica, loaded = site.replica, self._sessions.loaded
        by_id = {session_id(session.key): session for session in replica.own_sessions()}
        local = [loaded[key] for key in by_id if key in loaded]
        if inside := _open_tool_call(local, self._arguments, self.origin):
            return inside

        of_agent = next((key for key in self.origin.agent_sessions if key in by_id), "")
        named = self.variables.get("KNOOT_SESSION", "").strip()
        if named := (named or ("" if of_agent else self.origin.own_session))[:200]:
            by_handle = {session.handle: key for key, session in by_id.items()}
            if named in by_id or named in by_handle:
                return Identity(named if named in by_id else by_handle[named])
            await replica.ask(Announce(session=named, name=self.user, place=site.place))
            if tag := tag_from(self.variables):
                await replica.tell(Introduce(session=named, tag=tag))
            return Identity(named)
        return Identity(of_agent)


def _open_tool_call(
    sessions: Sequence[LocalSession], arguments: list[str], origin: Origin
) -> Identity | None:
    """The one session that is running this command just now.

    Variables alone cannot tell: an agent started by another has both ids, a subagent has its
    parent's, and some agents' terminals share one environment.
    """
    calls = [
        (Identity(session.id, agent), _runs(line, arguments))
        for session in sessions
        for (agent, _), line in session.open_commands.items()
    ]
    named = [call for call in calls if call[0].session in origin.agent_sessions]
    for candidates in (
        [caller for caller, is_running in named if is_running],
        [caller for caller, _ in named],
        [caller for caller, is_running in calls if is_running and not origin.has_terminal],
    ):
        if len({caller.session for caller in candidates}) == 1:
            return candidates[-1]  # of several subagents, the one that started last
    return None


def _runs(command_line: str, arguments: list[str]) -> bool:
    lexer = shlex.shlex(command_line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer) if "knoot" in command_line else []
    except ValueError:
        return False
    return any(
        os.path.basename(word) == "knoot" and words[index + 1 :][: len(arguments)] == arguments
        for index, word in enumerate(words)
    )
