"""Which session, if any, a command acts for."""

import os
import shlex
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from knoot.bots.config import session_of
from knoot.core.commands import Announce, session_id
from knoot.core.teamwork.commands import Introduce
from knoot.daemon.messaging.turns import tag_from
from knoot.daemon.server import Request
from knoot.daemon.workspace.sessions import LocalSession, LocalSessions
from knoot.daemon.workspace.sites import Site


class Origin(msgspec.Struct):
    """What a command knows of where it was run."""

    client_sessions: list[str] = []  # from the variables that the agent CLIs set
    has_terminal: bool = False
    own_session: str = ""  # for a program that is no person, if it turns out to be in no session


class Caller(Struct, frozen=True):
    session: str = ""  # empty for the person
    agent: str = ""


async def identify(sessions: LocalSessions, site: Site, request: Request, origin: Origin) -> Caller:
    if bot := request.variables.get("KNOOT_BOT"):
        return Caller(session_of(bot))
    replica = site.replica
    by_id = {session_id(session.key): session for session in replica.own_sessions()}
    local = [sessions.loaded[key] for key in by_id if key in sessions.loaded]
    if inside := _open_tool_call(local, request.arguments, origin):
        return inside

    of_client = next((key for key in origin.client_sessions if key in by_id), "")
    named = request.variables.get("KNOOT_SESSION", "").strip()
    if named := (named or ("" if of_client else origin.own_session))[:200]:
        by_handle = {session.handle: key for key, session in by_id.items()}
        if named in by_id or named in by_handle:
            return Caller(named if named in by_id else by_handle[named])
        await replica.ask(Announce(session=named, name=request.label, place=site.place))
        if tag := tag_from(request.variables):
            await replica.tell(Introduce(session=named, tag=tag))
        return Caller(named)
    return Caller(of_client)


def _open_tool_call(
    sessions: Sequence[LocalSession], arguments: list[str], origin: Origin
) -> Caller | None:
    """The one session that is running this command just now.

    Variables alone cannot tell: an agent started by another has both ids, a subagent has its
    parent's, and the terminals of Codex share one environment.
    """
    calls = [
        (Caller(session.id, agent), _runs(line, arguments))
        for session in sessions
        for (agent, _), line in session.open_commands.items()
    ]
    named = [call for call in calls if call[0].session in origin.client_sessions]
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
