"""Adding the console to a relay."""

from fastapi import Depends, FastAPI, Request, Response
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knoot.console import forms, render, visitors
from knoot.console.live.audience import Audiences
from knoot.console.once import Once
from knoot.console.pages import (
    account,
    audit,
    board,
    browser,
    chat,
    entry,
    memory,
    needs,
    public,
    repo,
    repo_actions,
    team,
    team_views,
)
from knoot.relay.app import HANDLED_ERRORS, as_denial, as_json

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",  # links carry their secret in the path
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def install(app: FastAPI) -> None:
    guard = [Depends(visitors.refuse_forgeries), Depends(needs.count_for_badge)]
    app.include_router(public.router, include_in_schema=False)
    of_team = entry, account, team, team_views, audit, needs, browser
    for pages in (*of_team, repo, repo_actions, memory, chat, board):
        app.include_router(pages.router, prefix="/app", dependencies=guard, include_in_schema=False)
    app.state.audiences = Audiences()
    app.user_middleware.append(Middleware(Once))  # innermost, and so behind the relay's limits
    app.add_middleware(_with_headers)
    for kind in HANDLED_ERRORS:
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(visitors.Redirect, _redirect)
    app.add_exception_handler(forms.Unconfirmed, _ask)


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if scope["path"].startswith("/app/"):
                    is_done = message["status"] < 400
                    headers.setdefault(forms.ANSWER, "done" if is_done else "refused")
            await send(message)

        await app(scope, receive, send_with_headers if scope["type"] == "http" else send)

    return serve


async def _explain(request: Request, error: Exception) -> Response:
    path = request.url.path
    wants_page = not path.startswith("/api/") and "text/html" in request.headers.get("accept", "")
    if wants_page or f"{path}/".startswith("/app/"):
        return render.refusal(request, as_denial(error))
    return await as_json(request, error)


async def _redirect(request: Request, redirect: Exception) -> Response:
    assert isinstance(redirect, visitors.Redirect)
    return render.redirect(request, redirect.to, status_for_htmx=401)


async def _ask(request: Request, unconfirmed: Exception) -> Response:
    assert isinstance(unconfirmed, forms.Unconfirmed)
    return render.preview(request, unconfirmed.preview)
