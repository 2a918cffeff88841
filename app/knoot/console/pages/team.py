"""The forms on the team's own pages."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar, TypeVarTuple

from fastapi import APIRouter, Form, Response
from sqlmodel import Session

from knoot.console import forms, render
from knoot.console.inputs import InTeam, TeamPage, Typed
from knoot.relay.teams import invitations, keys, members, repos, revoking, rooms
from knoot.relay.teams.caller import Caller
from knoot.relay.teams.fields import Email, Name, Role, RoomName
from knoot.relay.teams.outcomes import Outcome

router = APIRouter()

Args = TypeVarTuple("Args")
T = TypeVar("T", bound=Outcome)

Address = Annotated[Email, Form()]
Label = Annotated[Name, Form()]
GivenRole = Annotated[Role, Form()]
RoleIfAny = Annotated[Role | None, Form()]


def _review(page: TeamPage, outcome: Outcome) -> None:
    """Runs before the commit, so what is previewed is the very change that is then made."""
    if asked := outcome.question:
        preview = forms.Preview(question=asked.text, effects=outcome.effects, verb=asked.verb)
        forms.confirm(page.request, preview)


async def _change(page: TeamPage, action: Callable[[Session, Caller, *Args], T], *args: *Args) -> T:
    return await page.relay.change(page.caller, action, *args, review=partial(_review, page))


async def _do(
    page: TeamPage, action: Callable[[Session, Caller, *Args], Outcome], *args: *Args
) -> Response:
    outcome = await _change(page, action, *args)
    if await page.relay.database.query(page.caller.has_access):
        return page.notice(outcome.text)
    notice = f"{outcome.summary} You are signed out."
    return render.redirect(page.request, "/app/signin", notice=notice)


# Keys


def _show_key(page: TeamPage, key: keys.KeyMade) -> Response:
    base_url = page.relay.base_url(page.request)
    return render.outcome(page.request, "parts/new_key", key=key, base_url=base_url)


@router.post("/keys")
async def add_key(page: InTeam, label: Label) -> Response:
    return _show_key(page, await _change(page, keys.add, label))


@router.post("/keys/revoke")
async def revoke_key(page: InTeam, key: Typed, lost: Annotated[bool, Form()] = False) -> Response:
    return await _do(page, revoking.revoke, key, lost)


# Members


@router.post("/members")
async def add_member(
    page: InTeam, email: Address, label: Label, role: RoleIfAny = None
) -> Response:
    return _show_key(page, await _change(page, members.add, email, label, role))


@router.post("/members/role")
async def set_role(page: InTeam, email: Typed, role: GivenRole) -> Response:
    return await _do(page, members.set_role, email, role)


@router.post("/members/remove")
async def remove_member(page: InTeam, email: Typed) -> Response:
    return await _do(page, members.remove, email)


@router.post("/invitations")
async def invite(page: InTeam, email: Address, role: RoleIfAny = None) -> Response:
    base_url = page.relay.base_url(page.request)
    invited = await page.relay.invite(page.caller, email, role, base_url, partial(_review, page))
    return render.outcome(page.request, "parts/invited", invited=invited)


@router.post("/invitations/withdraw")
async def withdraw(page: InTeam, invitation: Typed) -> Response:
    return await _do(page, invitations.withdraw, invitation)


# Rooms


@router.post("/rooms")
async def add_room(page: InTeam, name: Annotated[RoomName, Form()]) -> Response:
    return await _do(page, rooms.create, name)


@router.post("/rooms/remove")
async def remove_room(page: InTeam, room: Typed) -> Response:
    return await _do(page, rooms.remove, room)


@router.post("/rooms/admit")
async def admit(page: InTeam, room: Typed, email: Typed) -> Response:
    return await _do(page, rooms.admit, room, email)


@router.post("/rooms/dismiss")
async def dismiss(page: InTeam, room: Typed, email: Typed) -> Response:
    return await _do(page, rooms.dismiss, room, email)


@router.post("/rooms/move")
async def move_repo(page: InTeam, repo: Typed, room: Typed) -> Response:
    return await _do(page, repos.move, repo, room)
