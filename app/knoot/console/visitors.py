"""Who is at the browser, and whether a request really came from one of our pages."""

import hmac
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Depends, Request, Response

from knoot.relay.auth import SESSION_COOKIE
from knoot.relay.dependencies import Relay
from knoot.relay.errors import Denied
from knoot.relay.services import Services
from knoot.relay.teams import accounts, passes
from knoot.relay.teams.caller import Caller
from knoot.relay.teams.tokens import digest, new_secret

# Gives the forms of someone who is not signed in something to tie their token to.
VISITOR_COOKIE = "knoot_visitor"
OUT_OF_DATE = "This page is out of date, so nothing was changed. Copy what you typed, and reload."


class Redirect(Exception):
    """The visitor has to go somewhere else first."""

    def __init__(self, to: str) -> None:
        self.to = to


@dataclass(frozen=True)
class Visitor:
    login: accounts.Login | None
    session: str  # the session cookie, if it is valid
    seed: str  # the cookie that form tokens are made from

    @property
    def caller(self) -> Caller | None:
        return self.login.caller if self.login else None

    @property
    def form_token(self) -> str:
        """It names the team, so that a tab left open cannot act on one that was switched to."""
        team_id = self.caller.team_id if self.caller else ""
        return hmac.new(self.seed.encode(), f"form {team_id}".encode(), "sha256").hexdigest()

    @property
    def viewer(self) -> str:
        """Whom a page was drawn for. If its stream is opened as another, it is loaded again."""
        return digest(f"{self.form_token} {self.caller and self.caller.role}")[:16]


async def recognise(request: Request, relay: Relay) -> Visitor:
    secret, login = request.cookies.get(SESSION_COOKIE, ""), None
    if secret:
        login = await relay.database.query(accounts.resolve, secret, relay.settings.operator_token)
    if login:
        visitor = Visitor(login, secret, secret)
    else:
        visitor = Visitor(None, "", request.cookies.get(VISITOR_COOKIE) or new_secret())
    request.state.visitor = visitor
    return visitor


Anyone = Annotated[Visitor, Depends(recognise)]


async def _signed_in(request: Request, visitor: Anyone) -> accounts.Login:
    if visitor.login:
        return visitor.login
    is_page = request.method == "GET" and "hx-request" not in request.headers
    wanted = request.url.path + (request.url.query and f"?{request.url.query}")
    raise Redirect("/app/signin" + f"?{urlencode({'next': wanted})}" * is_page)


SignedIn = Annotated[accounts.Login, Depends(_signed_in)]


async def refuse_forgeries(request: Request, visitor: Anyone) -> None:
    if request.method in ("GET", "HEAD"):
        return
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise Denied(403, OUT_OF_DATE)
    request.state.form = await request.form()
    token = str(request.state.form.get("csrf", ""))
    if not hmac.compare_digest(token.encode(), visitor.form_token.encode()):
        raise Denied(403, OUT_OF_DATE)


def start_session(request: Request, response: Response, secret: str) -> Response:
    set_cookie(request, response, SESSION_COOKIE, secret)
    return response


def settle_cookies(request: Request, response: Response, visitor: Visitor) -> None:
    """For a page with forms: drop a session that has ended, and seed the form token."""
    if visitor.session:
        return
    if SESSION_COOKIE in request.cookies:
        response.delete_cookie(SESSION_COOKIE, path="/app")
    if request.cookies.get(VISITOR_COOKIE) != visitor.seed:
        set_cookie(request, response, VISITOR_COOKIE, visitor.seed)


def set_cookie(
    request: Request,
    response: Response,
    name: str,
    value: str,
    lifetime: timedelta = passes.LIFETIMES["session"],
) -> None:
    relay: Services = request.app.state.services
    response.set_cookie(
        name,
        value,
        max_age=int(lifetime.total_seconds()),
        path="/app",
        secure=request.url.scheme == "https" or relay.settings.public_url.startswith("https:"),
        httponly=True,
        samesite="lax",
    )
