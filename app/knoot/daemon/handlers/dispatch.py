"""From a frame on the socket to its handler, for a caller who is allowed to ask."""

import sqlite3
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from knoot.api.base import (
    KIND,
    OTHER_RELEASE,
    PAUSED,
    Act,
    Answer,
    Envelope,
    Failure,
    Origin,
    Request,
    map_text,
)
from knoot.api.bots import Job
from knoot.api.chat import Ask, Introduce, Say
from knoot.api.gateways import JoinChannel
from knoot.api.mail import SendMail
from knoot.api.memory import Publish
from knoot.api.operations import NOT_FOR_GUESTS, OPERATIONS, Caller
from knoot.api.people import Edit
from knoot.api.tasks import AddTasks, Conclude, SetPolicy
from knoot.core.commands import Refused
from knoot.core.redact import mask_secrets
from knoot.daemon import server
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.handlers.call import Call
from knoot.daemon.handlers.hooks import HookRequests, unanswered
from knoot.daemon.server import Response
from knoot.daemon.workspace.checkouts import as_text
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Sites
from knoot.machine.home import Problem
from knoot.shim.cold_start import paused_until
from knoot.shim.pipe import home_folder

Q = TypeVar("Q", bound=Request[Any])

_BOTS = Caller.BOT | Caller.GUEST | Caller.IDLE_BOT
_POSTED_FIELDS = ("text", "title", "body", "note", "description")
# In the form that the commands of every release print.
_UNKNOWN_KIND = Response(msgspec.json.encode({"error": str(Problem(*OTHER_RELEASE))}))


class Route(Struct, Generic[Q], frozen=True):
    request: type[Q]
    handler: Callable[[Q, Call], Awaitable[Struct]]


class Dispatcher:
    def __init__(
        self,
        routes: Iterable[Route[Any]],
        hooks: HookRequests,
        sites: Sites,
        sessions: LocalSessions,
        hosts: Hosts,
    ) -> None:
        self._handlers = {route.request: route.handler for route in routes}
        self._hooks = {"hook": hooks.answer_hook, "wake": hooks.answer_waker}
        self._sites, self._sessions, self._hosts = sites, sessions, hosts
        self._home = home_folder()

    async def answer(self, frame: server.Request) -> Response:
        if handler := self._hooks.get(frame.kind):
            if not paused_until(self._home):
                return await handler(frame)
            is_bots = frame.kind == "hook" and "KNOOT_BOT" in frame.variables
            return unanswered(frame, str(Problem(*PAUSED))) if is_bots else Response(b"")
        if frame.kind != KIND:
            return Response(b"") if frame.kind == "ping" else _UNKNOWN_KIND
        try:
            return await self._call(frame)
        except Problem as problem:
            return _failed(problem.cause, problem.fix)
        except Refused as refusal:
            return _failed(str(refusal))
        except (OSError, sqlite3.OperationalError) as error:
            return _failed(
                f"The daemon cannot use a file: {error}", "Check the disk, then try again."
            )

    async def _call(self, frame: server.Request) -> Response:
        try:
            envelope = msgspec.json.decode(frame.body, type=Envelope)
            operation = OPERATIONS[envelope.operation]
            request = msgspec.json.decode(envelope.request, type=operation.request)
        except (KeyError, msgspec.DecodeError, UnicodeError):
            raise Problem(*OTHER_RELEASE) from None
        if paused_until(self._home) and not operation.while_paused:
            raise Problem(*PAUSED)

        bot = await self._hosts.expected(frame.variables.get("KNOOT_BOT", ""))
        job = bot.job if bot else None
        caller = _caller(frame.variables, envelope.origin, job)
        refusal = operation.refusal(caller)
        if job and job.guests and isinstance(request, Conclude) and request.task != job.about:
            refusal = NOT_FOR_GUESTS
        if refusal:
            return _failed(refusal, is_forbidden=True)
        if caller in _BOTS and isinstance(request, Act | SendMail):  # which teammates read
            request = map_text(request, _masked)
        if operation.waits:
            frame.connection.cancel_on_hang_up()

        call = Call(frame, envelope.origin, bot, self._sites, self._sessions)
        call.is_work = _starts_a_log(request, caller)
        try:
            result = msgspec.json.encode(await self._handlers[operation.request](request, call))
        except BaseException:
            for settle in call.on_receipt:  # or the mail that it took would stay hidden
                settle(False)
            raise
        return Response(msgspec.json.encode(Answer(msgspec.Raw(result))), call.on_receipt)


def _caller(variables: Mapping[str, str], origin: Origin, job: Job | None) -> Caller:
    """`job` is that of the bot which the variables name."""
    if "KNOOT_BOT" in variables:
        return Caller.IDLE_BOT if job is None else Caller.GUEST if job.guests else Caller.BOT
    if origin.is_bot_host:
        return Caller.HOST
    is_named = origin.agent_sessions or origin.own_session or "KNOOT_SESSION" in variables
    return Caller.SESSION if is_named or origin.is_in_agent else Caller.PERSON


def _starts_a_log(request: Request[Any], caller: Caller) -> bool:
    """Whether it can put something in an empty log, and so brings a deleted repository back."""
    has_session = caller is not Caller.PERSON
    match request:
        case Introduce(listens=True) | Publish(kind="plan"):
            return has_session
        case Introduce():
            return bool(request.description or request.skills)
    return isinstance(
        request, Say | Ask | SendMail | AddTasks | SetPolicy | Publish | Edit | JoinChannel
    )


def _masked(field: str, text: str) -> str:
    return mask_secrets(text) if field in _POSTED_FIELDS else text


def _failed(cause: str, fix: str = "", *, is_forbidden: bool = False) -> Response:
    failure = Failure(as_text(cause), as_text(fix), is_forbidden)
    return Response(msgspec.json.encode(Answer(failure=failure)))
