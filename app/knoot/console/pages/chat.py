"""A repository's chat: its threads, and posting and answering as a person."""

import asyncio
import math
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from knoot.console import forms, picker, render
from knoot.console.inputs import InRepo, InTeam, RepoPage, Typed
from knoot.console.live.views import Regions, RepoCanvas, View, beyond_files, of_repo
from knoot.console.pages.browser import Signed
from knoot.core import rules
from knoot.core.commands import Command
from knoot.core.events import Event
from knoot.core.state import Person, State
from knoot.core.teamwork import asks, roster, view_text, views
from knoot.core.teamwork.commands import CancelAsk, Reply, Say, StopTurn
from knoot.core.teamwork.events import Posted
from knoot.core.teamwork.views import Json
from knoot.core.teamwork_state import Ask
from knoot.core.text import count, listing, word
from knoot.relay.repo_views import read_thread

router = APIRouter()

THREADS = 40
MESSAGES = 100
TEAMMATES = 50
MAX_NAMES = 16


class ChatQuery(picker.RepoQuery):
    thread: Annotated[str, Field(max_length=64)] = ""
    before: Annotated[int, Field(ge=0, lt=2**62)] = 0
    page: Annotated[int, Field(ge=1, lt=2**31)] = 1  # of the list of threads


Wanted = Annotated[ChatQuery, Query()]


def _own(state: State, email: str, thread: str) -> Json:
    work = state.teamwork
    questions = [
        {
            "id": x.id,
            "thread": ask.thread,
            "from": ask.by.handle,
            "text": x.text,
            "until": ask.deadline,
        }
        for ask in work.open_asks()
        for x in ask.questions
        if not x.outcome and x.to.is_person and x.to.author == email
    ]
    me = roster.of_person(Person(email, ""), email)
    awaited = [
        {"id": x.id, "from": ask.by.handle, "text": x.text, "is_late": bool(ask.outcome)}
        for ask, x in asks.awaiting(state, me, thread)
    ]
    return {"questions": questions, "awaited": awaited}


def _teammates(state: State) -> Json:
    shown = list(roster.agents(state))[:TEAMMATES]
    return {"agents": [{"handle": x.handle} | views.participant(state, x) for x in shown]}


def _threads(state: State, page: int) -> Json:
    newest = list(reversed(state.teamwork.threads.values()))
    pages = max(1, math.ceil(len(newest) / THREADS))
    page = min(page, pages)
    shown = newest[(page - 1) * THREADS : page * THREADS]
    return {"threads": [*map(views.thread, shown)], "page": page, "pages": pages}


async def _draw_own(email: str, thread: str, page: RepoCanvas) -> Regions:
    values = await page.relay.look(page.row, partial(_own, email=email, thread=thread))
    parts = ["questions", "awaited"] if thread else ["questions"]
    return {x: page.html(f"chat/{x}", **values) for x in parts}


async def _draw(wanted: ChatQuery, page: RepoCanvas) -> Regions:
    relay, row, before = page.relay, page.row, wanted.before or None
    values = await relay.look(row, lambda state: _teammates(state) | _threads(state, wanted.page))
    parts = ["threads", "teammates"]
    if wanted.thread:
        values["view"] = await read_thread(relay, row, wanted.thread, before, MESSAGES)
        parts += ["messages", "whiteboard"]
    # A thread of long answers takes a moment to render, for which others need not wait.
    return await asyncio.to_thread(
        lambda: {x: page.html(f"chat/{x}", wanted=wanted, **values) for x in parts}
    )


def _views(wanted: ChatQuery, page: RepoPage) -> list[View]:
    own = page.caller.email, wanted.thread
    return [
        of_repo(page.row, ("chat", wanted.link()), partial(_draw, wanted), beyond_files),
        of_repo(page.row, ("questions", own), partial(_draw_own, *own), beyond_files),
    ]


async def _outcome(page: RepoPage, events: list[Event]) -> Response:
    posts = [event for event in events if isinstance(event, Posted)]
    caveats = await page.relay.look(page.row, lambda x: [*views.caveats(x, posts, posts[0].cause)])
    return page.notice(" ".join(["Posted.", *map(view_text.caveat, caveats)]))


@router.get("/chat")
async def show(page: InTeam, wanted: Wanted) -> Response:
    return await picker.show(page, "chat", wanted, partial(_views, wanted))


@router.get("/chat/live")
async def follow(page: InTeam, wanted: Wanted) -> Response:
    return await picker.follow(page, wanted, partial(_views, wanted))


@router.post("/repos/{repo}/say")
async def say(
    page: InRepo, proofs: Signed, text: Typed = "", thread: Typed = "", subthread: Typed = ""
) -> Response:
    command = Say(name=page.caller.name, text=text, thread=thread, proofs=proofs)
    command.where = "subthread" if subthread else "thread"
    post = (await page.act(command))[0]
    assert isinstance(post, Posted)
    if post.thread != thread:
        return render.redirect(page.request, f"/app/chat?repo={page.row.repo}&thread={post.thread}")
    return await _outcome(page, [post])


@router.post("/repos/{repo}/reply")
async def reply(page: InRepo, proofs: Signed, question: Typed = "", text: Typed = "") -> Response:
    command = Reply(name=page.caller.name, to=question, text=text, proofs=proofs)
    return await _outcome(page, await page.act(command))


@router.post("/repos/{repo}/cancel-ask")
async def cancel_ask(page: InRepo, ask: Typed = "") -> Response:
    def command(state: State) -> Command:
        if (found := state.teamwork.asks.get(ask)) and not found.outcome:
            forms.confirm(page.request, _cancelling(state, found))
        return CancelAsk(name=page.caller.name, ask=ask)

    return page.report(await page.act(command))


@router.post("/repos/{repo}/stop")
async def stop(page: InRepo, bot: Typed = "", thread: Typed = "") -> Response:
    command = StopTurn(name=page.caller.name, bot=bot, thread=thread)

    def agreed(state: State) -> Command:
        _, *endings = rules.decide(state, command, page.context())
        effects = ["Its turn ends now, and no other bot takes over what it was doing."]
        effects += [f"As a result: {x.narrate()}." for x in endings]
        forms.confirm(page.request, forms.Preview(f"Stop {word(bot)}?", effects, "Stop"))
        return command

    return page.report(await page.act(agreed))


def _cancelling(state: State, ask: Ask) -> forms.Preview:
    owing = listing([x.to.handle for x in ask.questions if not x.outcome], MAX_NAMES)
    effects = [f"{ask.by.handle} stops waiting for {owing}."]
    if nested := sum(x.parent == ask.id for x in state.teamwork.open_asks()):
        effects.append(f"That also cancels {count(nested, 'ask')} that it led to.")
    return forms.Preview(f"Cancel the ask of {ask.by.handle}?", effects, "Cancel the ask")
