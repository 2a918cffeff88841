"""Getting in and out: signing up and in, invitations, and one-time links."""

import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, BackgroundTasks, Query, Request, Response
from pydantic import BaseModel, ValidationError

from knoot.console import render
from knoot.console.inputs import Typed
from knoot.console.visitors import Anyone, Visitor, start_session
from knoot.core.text import duration
from knoot.relay import mailer, throttle
from knoot.relay.app import what_is_wrong
from knoot.relay.auth import SESSION_COOKIE, client_of
from knoot.relay.dependencies import Relay
from knoot.relay.errors import Denied
from knoot.relay.news import News
from knoot.relay.passwords import check_strength
from knoot.relay.services import MAILS, RESETS, SIGN_UPS, Services
from knoot.relay.tables import Invitation, Team
from knoot.relay.teams import accounts, addresses, invitations, sign_ups
from knoot.relay.teams.fields import Email, Name

router = APIRouter()

WRONG = "That address and password do not match. Check both, or reset your password."
NO_MAIL = "No mail could be sent to that address. Check it, or tell the operator."


class _NewTeam(BaseModel):
    email: Email
    team: Name


async def _enter(
    request: Request,
    attempt: Callable[[], Awaitable[str | Response]],
    template: str,
    destination: str = "/app",
    **values: object,
) -> Response:
    """Start the session that `attempt` opens, or say what went wrong and keep what was typed.

    An attempt may give its own response instead.
    """
    try:
        secret = await attempt()
    except Denied as denial:
        if render.is_htmx(request):
            raise  # the script shows it, and the form stays as it is
        response = render.page(request, template, denial.status, error=str(denial), **values)
        response.headers.update(denial.headers or {})
        return response
    if isinstance(secret, Response):
        return secret
    return await _start(request, secret, render.redirect(request, destination))


async def _start(request: Request, secret: str, response: Response) -> Response:
    relay: Services = request.app.state.services
    if earlier := request.cookies.get(SESSION_COOKIE):
        await relay.database.transact(accounts.sign_out, earlier)
    await relay.hub.announce(News("sessions"))
    return start_session(request, response, secret)


@router.get("/signin")
async def sign_in_form(request: Request, to: Annotated[str, Query(alias="next")] = "") -> Response:
    return render.page(request, "auth/signin", email="", to=to)


@router.post("/signin")
async def sign_in(
    request: Request, relay: Relay, email: Typed = "", password: Typed = "", to: Typed = ""
) -> Response:
    async def attempt() -> str:
        if proof := await relay.passwords.check(email, password, client_of(request)):
            return await relay.database.transact(accounts.sign_in, proof)
        raise Denied(401, WRONG)

    to = to if re.fullmatch(r"/app(/[\w.-]+)*(\?[!-~]*)?", to, re.ASCII) else "/app"
    return await _enter(request, attempt, "auth/signin", to, to=to, email=email)


def _new_team(email: str, team: str) -> _NewTeam:
    try:
        return _NewTeam(email=email, team=team)
    except ValidationError as error:
        raise Denied(400, what_is_wrong(error.errors())) from None


async def _why_closed(request: Request, relay: Services, visitor: Visitor) -> str:
    """Empty if this visitor may create a team."""
    try:
        await relay.check_registrant(visitor.caller, request.path_params.get("link", ""))
    except Denied as denial:
        return str(denial)
    return ""


@router.get("/signup")
@router.get("/signup/{link}")  # the set-up link
async def sign_up_form(request: Request, relay: Relay, visitor: Anyone) -> Response:
    why_closed = await _why_closed(request, relay, visitor)
    return render.page(request, "auth/signup", email="", team="", why_closed=why_closed)


@router.post("/signup")
@router.post("/signup/{link}")
async def sign_up(
    request: Request,
    relay: Relay,
    visitor: Anyone,
    email: Typed = "",
    password: Typed = "",
    team: Typed = "",
) -> Response:
    async def attempt() -> str | Response:
        new, settings = _new_team(email, team), relay.settings
        address = await relay.database.query(addresses.for_storing, new.email)
        check_strength(password)
        await relay.admit_registration(request, visitor.caller, request.path_params.get("link", ""))
        proof = await relay.passwords.choose(address, password, client_of(request))
        # Only the operator gets this far on a relay that is not open.
        if proof.is_new and settings.smtp_url and settings.is_open:
            await _mail_sign_up_link(relay, new.team, proof, visitor)
            return render.page(request, "auth/mailed", email=address)
        mode = settings.registration
        return await relay.database.transact(accounts.sign_up, mode, new.team, proof)

    why_closed = await _why_closed(request, relay, visitor)
    return await _enter(
        request, attempt, "auth/signup", "/app/start", email=email, team=team, why_closed=why_closed
    )


async def _mail_sign_up_link(
    relay: Services, team: str, proof: accounts.Proof, visitor: Visitor
) -> None:
    counted = SIGN_UPS, proof.email
    if await relay.database.transact(throttle.admit, counted):
        raise Denied(429, "That address was mailed several links in the last hour. Open any one.")
    link = await relay.database.transact(sign_ups.begin, team, proof, visitor.seed)
    text = (
        f"To confirm this address and create your team on knoot, open:\n\n"
        f"{relay.settings.public_url}/app/confirm/{link}\n\n"
        "The link works once, for a day. If you did not ask for it, do nothing.\n"
    )
    if not await mailer.send(relay.settings, proof.email, "Confirm your address for knoot", text):
        await relay.database.transact(throttle.refund, counted)
        raise Denied(503, NO_MAIL)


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
    can_mail = bool(relay.settings.smtp_url)
    return render.page(request, "auth/forgot", can_mail=can_mail, is_sent=False, email="")


@router.post("/forgot")
async def forgot(
    request: Request, relay: Relay, later: BackgroundTasks, email: Typed = ""
) -> Response:
    """The answer, and the time it takes, are the same whether or not the address has an account."""
    can_mail = bool(relay.settings.smtp_url)

    async def attempt() -> Response:
        if can_mail:
            await _admit_reset(relay, addresses.tidy(email), client_of(request))
            later.add_task(_mail_reset_link, relay, email)
        return render.page(request, "auth/forgot", can_mail=can_mail, is_sent=can_mail)

    return await _enter(
        request, attempt, "auth/forgot", can_mail=can_mail, is_sent=False, email=email
    )


async def _admit_reset(relay: Services, address: str, client: str) -> None:
    """Raises Denied unless a link could be mailed there. It never looks at the accounts."""
    if "@" not in address:
        raise Denied(400, "That is not an address such as ana@example.com. Check it.")
    counted = RESETS, address
    if wait := await relay.database.transact(throttle.admit, (MAILS, client), counted):
        raise Denied(
            429,
            "No link was sent: too many were asked for in the last hour. "
            f"Open the newest that you have, or try again in {duration(wait)}.",
            {"Retry-After": str(wait)},
        )
    if not await mailer.would_take(relay.settings, address):
        # The client's try still counts, or it could keep the mail server busy without limit.
        await relay.database.transact(throttle.refund, counted)
        raise Denied(503, NO_MAIL)


async def _mail_reset_link(relay: Services, email: str) -> None:
    if made := await relay.database.transact(accounts.reset_link, email):
        address, secret = made
        text = (
            f"To choose a new password for knoot, open:\n\n"
            f"{relay.settings.public_url}/app/reset/{secret}\n\n"
            "The link works once, for an hour. If you did not ask for it, do nothing.\n"
        )
        await mailer.send(relay.settings, address, "Reset your knoot password", text)


# Mailed links do nothing until a form is sent, since mail scanners open them.


@router.get("/confirm/{link}")
async def confirm_form(request: Request, relay: Relay, visitor: Anyone, link: str) -> Response:
    """The browser that signed up has sent its form already."""
    waiting = await relay.database.query(sign_ups.look_up, link)
    values = {"email": waiting.email, "team": waiting.team}

    async def attempt() -> str | Response:
        if (proof := sign_ups.proof_for(waiting, link, visitor.seed)) is None:
            return render.page(request, "auth/confirm", 200, **values)
        mode = relay.settings.registration
        return await relay.database.transact(sign_ups.finish, link, mode, waiting.team, proof)

    return await _enter(request, attempt, "auth/confirm", "/app/start", **values)


@router.post("/confirm/{link}")
async def confirm(
    request: Request, relay: Relay, link: str, password: Typed = "", team: Typed = ""
) -> Response:
    waiting = await relay.database.query(sign_ups.look_up, link)
    team = team or waiting.team

    async def attempt() -> str:
        new, mode = _new_team(waiting.email, team), relay.settings.registration
        proof = await relay.passwords.choose(waiting.email, password, client_of(request))
        return await relay.database.transact(sign_ups.finish, link, mode, new.team, proof)

    return await _enter(
        request, attempt, "auth/confirm", "/app/start", email=waiting.email, team=team
    )


@router.get("/reset/{link}")
async def reset_form(request: Request, relay: Relay, link: str) -> Response:
    account = await relay.database.query(accounts.account_to_reset, link)
    return render.page(request, "auth/reset", email=account.email)


@router.post("/reset/{link}")
async def reset(request: Request, relay: Relay, link: str, password: Typed = "") -> Response:
    account = await relay.database.query(accounts.account_to_reset, link)

    async def attempt() -> Response:
        new_hash = await relay.passwords.hash_new(password)
        done = await relay.database.transact(accounts.reset_password, link, new_hash)
        # The oldest team, where a sign-in lands, may be one that someone else made in their name.
        to = "/app/account" if done.has_merged else "/app"
        return await _start(request, done.session, render.redirect(request, to, notice=done.text))

    return await _enter(request, attempt, "auth/reset", email=account.email)


@router.get("/invite/{link}")
async def invitation_form(request: Request, relay: Relay, link: str) -> Response:
    invitation, team = await relay.database.query(invitations.look_up, link)
    return render.page(request, "auth/invite", 200, **_invited(invitation, team))


@router.post("/invite/{link}")
async def accept(
    request: Request, relay: Relay, visitor: Anyone, link: str, password: Typed = ""
) -> Response:
    invitation, team = await relay.database.query(invitations.look_up, link)

    async def attempt() -> str:
        if visitor.login and visitor.login.account_id:
            secret = await relay.database.transact(accounts.accept_signed_in, link, visitor.session)
        else:
            proof = await relay.passwords.choose(invitation.email, password, client_of(request))
            secret = await relay.database.transact(accounts.accept_invitation, link, proof)
        await relay.hub.announce(News("team", team.id))
        return secret

    return await _enter(request, attempt, "auth/invite", "/app/start", **_invited(invitation, team))


def _invited(invitation: Invitation, team: Team) -> dict[str, Any]:
    return {"invitation": invitation, "team": team.name, "tidy": addresses.tidy}
