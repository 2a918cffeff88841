"""Getting in and out: signing up and in, invitations, and one-time links."""

import re
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query, Request, Response
from pydantic import BaseModel, ValidationError

from knoot.console import render
from knoot.console.inputs import Typed, prove
from knoot.console.visitors import SESSION_COOKIE, Anyone, start_session
from knoot.relay import mailer, throttle
from knoot.relay.app import what_is_wrong
from knoot.relay.dependencies import Relay
from knoot.relay.errors import Denied
from knoot.relay.news import News
from knoot.relay.passwords import check_strength
from knoot.relay.services import MAILS, RESETS, Services, client_of
from knoot.relay.teams import accounts, invitations, lifecycle
from knoot.relay.teams.fields import Email, Name, tidy_email

router = APIRouter()

WRONG = "That address and password do not match. Check both, or reset your password."


class _NewTeam(BaseModel):
    email: Email
    team: Name


async def _enter(
    request: Request,
    attempt: Callable[[], Awaitable[str]],
    template: str,
    destination: str = "/app",
    **values: object,
) -> Response:
    """Start the session that `attempt` opens, or show the form again with what went wrong."""
    try:
        secret = await attempt()
    except Denied as denial:
        response = render.page(request, template, denial.status, error=str(denial), **values)
        response.headers.update(denial.headers or {})
        return response
    relay: Services = request.app.state.services
    if earlier := request.cookies.get(SESSION_COOKIE):
        await relay.database.transact(accounts.sign_out, earlier)
    await relay.hub.announce(News("sessions"))
    return start_session(request, render.redirect(request, destination), secret)


async def _is_open(relay: Services) -> bool:
    return await relay.database.query(lifecycle.registration_is_open, relay.settings.registration)


@router.get("/signin")
async def sign_in_form(
    request: Request, relay: Relay, to: Annotated[str, Query(alias="next")] = ""
) -> Response:
    return render.page(request, "auth/signin", email="", to=to, is_open=await _is_open(relay))


@router.post("/signin")
async def sign_in(
    request: Request, relay: Relay, email: Typed = "", password: Typed = "", to: Typed = ""
) -> Response:
    async def attempt() -> str:
        address = tidy_email(email)[:254]
        _, stored = await relay.database.query(accounts.password_hash_of, address)
        if proof := await relay.passwords.check(address, password, stored, client_of(request)):
            return await relay.database.transact(accounts.sign_in, proof)
        raise Denied(401, WRONG)

    to = to if re.fullmatch(r"/app(/[\w.-]+)*(\?[!-~]*)?", to, re.ASCII) else "/app"
    is_open = await _is_open(relay)
    return await _enter(request, attempt, "auth/signin", to, to=to, email=email, is_open=is_open)


@router.get("/signup")
async def sign_up_form(request: Request, relay: Relay) -> Response:
    return render.page(request, "auth/signup", email="", team="", is_open=await _is_open(relay))


@router.post("/signup")
async def sign_up(
    request: Request, relay: Relay, email: Typed = "", password: Typed = "", team: Typed = ""
) -> Response:
    async def attempt() -> str:
        try:
            new = _NewTeam(email=email, team=team)
        except ValidationError as error:
            raise Denied(400, what_is_wrong(error.errors())) from None
        check_strength(password)
        await relay.admit_registration(request)
        if (proof := await prove(request, relay, new.email, password)) is None:
            raise Denied(409, "That address has an account. Sign in, or reset its password.")
        mode = relay.settings.registration
        return await relay.database.transact(accounts.sign_up, mode, new.team, proof)

    values = {"email": email, "team": team, "is_open": await _is_open(relay)}
    return await _enter(request, attempt, "auth/signup", "/app/start", **values)


@router.post("/signout")
async def sign_out(request: Request, relay: Relay, visitor: Anyone) -> Response:
    await relay.database.transact(accounts.sign_out, visitor.session)
    await relay.hub.announce(News("sessions"))
    return render.redirect(request, "/app/signin")


@router.get("/enter/{link}")
async def enter_by_key(request: Request, relay: Relay, link: str) -> Response:
    async def attempt() -> str:
        return await relay.database.transact(accounts.redeem, link, relay.settings.operator_token)

    return await _enter(request, attempt, "auth/dead_link")


@router.get("/forgot")
async def forgot_form(request: Request, relay: Relay) -> Response:
    return render.page(
        request, "auth/forgot", can_mail=bool(relay.settings.smtp_url), is_sent=False
    )


@router.post("/forgot")
async def forgot(
    request: Request, relay: Relay, later: BackgroundTasks, email: Typed = ""
) -> Response:
    """The answer, and the time it takes, are the same whether or not the address has an account."""
    can_mail = bool(relay.settings.smtp_url)
    if can_mail:
        later.add_task(_mail_reset_link, relay, tidy_email(email)[:254], client_of(request))
    return render.page(request, "auth/forgot", can_mail=can_mail, is_sent=can_mail)


async def _mail_reset_link(relay: Services, email: str, client: str) -> None:
    if await relay.database.transact(throttle.admit, (MAILS, client), (RESETS, email)):
        return
    if secret := await relay.database.transact(accounts.reset_link, email):
        text = (
            f"To choose a new password for knoot, open:\n\n"
            f"{relay.settings.public_url}/app/reset/{secret}\n\n"
            "The link works once, for an hour. If you did not ask for it, do nothing.\n"
        )
        await mailer.send(relay.settings, email, "Reset your knoot password", text)


# Mailed links do nothing until a form is sent, since mail scanners open them.


@router.get("/reset/{link}")
async def reset_form(request: Request, relay: Relay, link: str) -> Response:
    account = await relay.database.query(accounts.account_to_reset, link)
    return render.page(request, "auth/reset", email=account.email)


@router.post("/reset/{link}")
async def reset(request: Request, relay: Relay, link: str, password: Typed = "") -> Response:
    account = await relay.database.query(accounts.account_to_reset, link)

    async def attempt() -> str:
        new_hash = await relay.passwords.hash_new(password)
        return await relay.database.transact(accounts.reset_password, link, new_hash)

    return await _enter(request, attempt, "auth/reset", email=account.email)


@router.get("/invite/{link}")
async def invitation_form(request: Request, relay: Relay, link: str) -> Response:
    invitation, team = await relay.database.query(invitations.look_up, link)
    return render.page(request, "auth/invite", invitation=invitation, team=team.name)


@router.post("/invite/{link}")
async def accept(
    request: Request, relay: Relay, visitor: Anyone, link: str, password: Typed = ""
) -> Response:
    invitation, team = await relay.database.query(invitations.look_up, link)

    async def attempt() -> str:
        if visitor.login and visitor.login.account_id:
            secret = await relay.database.transact(accounts.accept_signed_in, link, visitor.session)
        elif proof := await prove(request, relay, invitation.email, password):
            secret = await relay.database.transact(accounts.accept_invitation, link, proof)
        else:
            raise Denied(
                401, "This address has an account with another password. Use or reset that."
            )
        await relay.hub.announce(News("team", team.id))
        return secret

    values = {"invitation": invitation, "team": team.name}
    return await _enter(request, attempt, "auth/invite", "/app/start", **values)
