"""One's own password and teams, and the end of a team."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from knoot.console import render
from knoot.console.inputs import InTeam, Typed
from knoot.console.visitors import Anyone, SignedIn, start_session
from knoot.relay.auth import client_of
from knoot.relay.dependencies import Relay
from knoot.relay.errors import Denied
from knoot.relay.news import News
from knoot.relay.teams import accounts, roster, suspended_passwords
from knoot.relay.teams.fields import Name

router = APIRouter()


@router.get("/account")
async def account(request: Request, relay: Relay, login: SignedIn) -> Response:
    caller, query = login.caller, relay.database.query
    member = await query(roster.find, caller.team_id, caller.email) if caller else None
    is_suspended = await query(suspended_passwords.has_any, login.account_id or "")
    return render.page(request, "account", member=member, is_suspended=is_suspended)


@router.post("/account/password")
async def change_password(
    request: Request,
    relay: Relay,
    visitor: Anyone,
    login: SignedIn,
    current: Typed = "",
    password: Typed = "",
) -> Response:
    if login.account_id is None:
        raise Denied(
            403,
            "You signed in with a device key, which cannot change a password. Sign in with the "
            "password first.",
        )
    client = client_of(request)
    if (proof := await relay.passwords.check(login.email, current, client)) is None:
        raise Denied(403, accounts.NOT_CURRENT)
    new = await relay.passwords.choose(login.email, password, client)
    done = await relay.database.transact(accounts.change_password, visitor.session, proof, new)
    await relay.hub.announce(News("sessions"))
    response = render.redirect(request, "/app/account", notice=done.text)
    return start_session(request, response, done.session)


@router.post("/account/first-password")
async def add_password(page: InTeam, password: Typed = "") -> Response:
    proof = await page.relay.passwords.choose(page.caller.email, password, client_of(page.request))
    done = await page.change(accounts.add_password, proof)
    return render.redirect(page.request, "/app/account", notice=done.text)


@router.post("/account/switch")
async def switch_team(
    request: Request, relay: Relay, visitor: Anyone, _: SignedIn, team: Typed = ""
) -> Response:
    await relay.database.transact(accounts.switch_team, visitor.session, team)
    await relay.hub.announce(News("sessions"))
    return render.redirect(request, "/app")


@router.post("/account/teams")
async def add_team(
    request: Request, relay: Relay, visitor: Anyone, _: SignedIn, team: Annotated[Name, Form()]
) -> Response:
    await relay.admit_registration(request)
    mode = relay.settings.registration
    done = await relay.database.transact(accounts.add_team, visitor.session, mode, team)
    await relay.hub.announce(News("sessions"))
    return render.redirect(request, "/app/start", notice=done.text)


@router.post("/account/delete-team")
async def delete_team(page: InTeam, confirm: Typed = "") -> Response:
    done = await page.relay.delete_team(page.caller, confirm)
    return render.redirect(page.request, "/app/signin", notice=done.text)
