"""A form is done once, however often it is sent.

Each has a random `once` field. That and its other fields make a key, which is claimed in the
database, so that other relays and later runs know of it. The first answer is given again to
whoever repeats the request. It may hold a key or a session, so it is kept only in memory.
"""

import asyncio
import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import parse_qsl

from fastapi import Request, Response
from sqlmodel import Session
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, cookie_parser
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knoot.console import render
from knoot.console.forms import ANSWER
from knoot.console.visitors import VISITOR_COOKIE
from knoot.core.state import put_newest
from knoot.relay import throttle
from knoot.relay.auth import SESSION_COOKIE
from knoot.relay.database import Database
from knoot.relay.errors import Denied, Unavailable

BEGUN = throttle.Limit("forms begun", 1, timedelta(days=1))
DONE = throttle.Limit("forms done", 1, timedelta(days=1))
ANSWER_SECONDS = 600
MAX_ANSWERS = 2_000
# A second try is signed afresh, and may come before or after the preview.
_NOT_IN_THE_KEY = ("proof", "agreed")

WAS_DONE = "That was done when it was first sent, and has not been done again."
MAY_BE_DONE = (
    "That was sent before, and the relay cannot tell whether it was finished. Check whether it "
    "took effect, and if it did not, send it again."
)


@dataclass(frozen=True)
class _Answer:
    messages: list[Message]
    holders: set[tuple[str, str]]  # the cookies that it was asked with, and those that it set


class Once:
    """Middleware, so that no form can be left out."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._under_way: dict[str, asyncio.Event] = {}
        self._answers: dict[str, _Answer] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not scope["path"].startswith("/app/"):
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            body = await request.body()
        except ClientDisconnect:
            return None
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        if not (key := _key(scope["path"], body)):
            return await self._app(scope, receive_again, send)
        while earlier := self._under_way.get(key):
            await earlier.wait()
        self._under_way[key] = asyncio.Event()
        try:
            return await self._serve(key, request, receive_again, send)
        finally:
            self._under_way.pop(key).set()

    async def _serve(self, key: str, request: Request, receive: Receive, send: Send) -> None:
        database: Database = request.app.state.services.database
        answer = self._answers.get(key)
        if answer and not answer.holders.isdisjoint(_own(request.cookies)):
            start, *rest = answer.messages
            await send({**start, "headers": [*start["headers"], (b"knoot-repeat", b"true")]})
            for message in rest:
                await send(message)
            return
        if other_answer := await _claim(database, key, request):
            await other_answer(request.scope, receive, send)
            return
        messages: list[Message] = []

        async def note_and_send(message: Message) -> None:
            messages.append({**message})
            if message["type"] == "http.response.body" and not message.get("more_body"):
                await self._settle(database, key, request, messages)
                for part in messages:
                    await send({**part})

        await self._app(request.scope, receive, note_and_send)

    async def _settle(
        self, database: Database, key: str, request: Request, messages: list[Message]
    ) -> None:
        """If the database is away the claim stays as it is, and a repeat is told so."""
        headers = Headers(raw=messages[0]["headers"])
        with suppress(Unavailable):
            if messages[0]["status"] >= 400 or headers.get(ANSWER) == "preview":
                await database.transact(throttle.refund, (BEGUN, key))
                return
            given = cookie_parser(";".join(headers.getlist("set-cookie")))
            answer = _Answer(messages, _own(request.cookies) | _own(given))
            put_newest(self._answers, key, answer, limit=MAX_ANSWERS)
            asyncio.get_running_loop().call_later(ANSWER_SECONDS, self._answers.pop, key, None)
            await database.transact(throttle.admit, (DONE, key))


async def _claim(database: Database, key: str, request: Request) -> Response | None:
    """None for the first to ask, and for the others what to tell them."""
    try:
        earlier = await database.transact(_begin, key)
    except Unavailable as outage:
        return render.refusal(request, outage)
    if earlier == DONE:
        return render.outcome(request, "parts/notice", sentence=WAS_DONE, is_error=False)
    if earlier == BEGUN:
        return render.refusal(request, Denied(409, MAY_BE_DONE, {ANSWER: "unknown"}))
    return None


def _begin(db: Session, key: str) -> throttle.Limit | None:
    """How far an earlier request with this key has got."""
    if not throttle.admit(db, (BEGUN, key)):
        return None
    return DONE if throttle.is_spent(db, (DONE, key)) else BEGUN


def _key(path: str, body: bytes) -> str:
    sent = parse_qsl(body.decode("latin-1"), keep_blank_values=True, encoding="latin-1")
    named = sorted(x for x in sent if x[0] not in _NOT_IN_THE_KEY)
    is_marked = any(name == "once" and value for name, value in named)
    return hashlib.sha256(repr((path, named)).encode()).hexdigest() if is_marked else ""


def _own(cookies: dict[str, str]) -> set[tuple[str, str]]:
    return {(x, cookies[x]) for x in (SESSION_COOKIE, VISITOR_COOKIE) if cookies.get(x)}
