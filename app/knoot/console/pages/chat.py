"""A repository's chat: its threads, and posting and answering as a person."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from knoot.console import picker, render
from knoot.console.inputs import Stream, Typed
from knoot.console.pages.browser import Signed
from knoot.console.visitors import InTeam
from knoot.core.state import State
from knoot.core.teamwork import roster, view_text, views
from knoot.core.teamwork.commands import CancelAsk, Reply, Say, StopTurn
from knoot.core.teamwork.events import Posted
from knoot.core.teamwork.views import Json
from knoot.relay.dependencies import Relay
from knoot.relay.repo_views import read_thread
from knoot.relay.services import Services
from knoot.relay.tables import StreamRow
from knoot.relay.teams.caller import Caller

router = APIRouter()

THREADS = 40
MESSAGES = 100


class ChatQuery(picker.RepoQuery):
    thread: Annotated[str, Field(max_length=64)] = ""
    before: Annotated[int, Field(ge=0, lt=2**62)] = 0


Wanted = Annotated[ChatQuery, Query()]


def _overview(state: State, caller: Caller) -> Json:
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
        if not x.outcome and x.to.is_person and x.to.author == caller.email
    ]
    agents = [{"handle": x.handle} | views.participant(state, x) for x in roster.agents(state)]
    threads = [views.thread(thread) for thread in list(work.threads.values())[: -THREADS - 1 : -1]]
    return {"threads": threads, "questions": questions, "agents": agents[:50]}


async def _draw(
    request: Request, relay: Services, caller: Caller, wanted: ChatQuery, row: StreamRow
) -> dict[str, str]:
    values = await relay.look(row, partial(_overview, caller=caller))
    parts = ["threads", "questions", "teammates"]
    if wanted.thread:
        values["view"] = await read_thread(
            relay, row, wanted.thread, wanted.before or None, MESSAGES
        )
        parts += ["messages", "whiteboard"]
    return {x: render.html(request, f"chat/{x}", row=row, wanted=wanted, **values) for x in parts}


@router.get("/chat")
async def show(request: Request, relay: Relay, caller: InTeam, wanted: Wanted) -> Response:
    draw = partial(_draw, request, relay, caller, wanted)
    return await picker.show(request, relay, caller, "chat", wanted, draw)


@router.get("/chat/live")
async def follow(request: Request, relay: Relay, caller: InTeam, wanted: Wanted) -> Response:
    draw = partial(_draw, request, relay, caller, wanted)
    return await picker.follow(request, relay, caller, wanted, draw)


@router.post("/repos/{repo}/say")
async def say(
    request: Request,
    relay: Relay,
    caller: InTeam,
    row: Stream,
    proofs: Signed,
    text: Typed = "",
    thread: Typed = "",
    subthread: Typed = "",
) -> Response:
    command = Say(name=caller.name, text=text, thread=thread, proofs=proofs)
    command.where = "subthread" if subthread else "thread"
    post = (await relay.act(caller, row, command))[0]
    assert isinstance(post, Posted)
    if post.thread != thread:
        return render.redirect(request, f"/app/chat?repo={row.repo}&thread={post.thread}")
    caveats = await relay.look(row, lambda state: [*views.caveats(state, [post], post.cause)])
    return render.notice(request, " ".join(["Posted.", *map(view_text.caveat, caveats)]))


@router.post("/repos/{repo}/reply")
async def reply(
    request: Request,
    relay: Relay,
    caller: InTeam,
    row: Stream,
    proofs: Signed,
    question: Typed = "",
    text: Typed = "",
) -> Response:
    await relay.act(caller, row, Reply(name=caller.name, to=question, text=text, proofs=proofs))
    return render.notice(request, "Answered.")


@router.post("/repos/{repo}/cancel-ask")
async def cancel_ask(
    request: Request, relay: Relay, caller: InTeam, row: Stream, ask: Typed = ""
) -> Response:
    await relay.act(caller, row, CancelAsk(name=caller.name, ask=ask))
    return render.notice(request, "Cancelled, with the asks nested in it.")


@router.post("/repos/{repo}/stop")
async def stop(
    request: Request, relay: Relay, caller: InTeam, row: Stream, bot: Typed = ""
) -> Response:
    await relay.act(caller, row, StopTurn(name=caller.name, bot=bot))
    return render.notice(request, "Stopped.")
