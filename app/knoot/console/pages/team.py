"""The forms on the team's own pages."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from knoot.console import render
from knoot.console.inputs import InTeam, TeamPage, Typed
from knoot.core.text import quote
from knoot.relay.teams import invitations, keys, members, repos, rooms
from knoot.relay.teams.fields import Email, Name, Role, RoomName

router = APIRouter()

Address = Annotated[Email, Form()]
Label = Annotated[Name, Form()]
GivenRole = Annotated[Role, Form()]
RoleIfAny = Annotated[Role | None, Form()]


# Keys


def _show_key(page: TeamPage, key: keys.NewKey) -> Response:
    base_url = page.relay.base_url(page.request)
    return render.outcome(page.request, "parts/new_key", key=key, base_url=base_url)


@router.post("/keys")
async def add_key(page: InTeam, label: Label) -> Response:
    return _show_key(page, await page.change(keys.add, label))


@router.post("/keys/revoke")
async def revoke_key(page: InTeam, key: Typed, lost: Annotated[bool, Form()] = False) -> Response:
    ended = await page.change(keys.revoke, key, lost)
    sentence = "The key is revoked." + (ended.summary and f" So ended: {ended.summary}.")
    if ended.left_for:
        sentence += (
            f" Your role cannot end {ended.left.summary} made with it."
            f" Ask an {ended.left_for} to report it lost too."
        )
    return page.notice(sentence)


# Members


@router.post("/members")
async def add_member(
    page: InTeam, email: Address, label: Label, role: RoleIfAny = None
) -> Response:
    return _show_key(page, await page.change(members.add, email, label, role))


@router.post("/members/role")
async def set_role(page: InTeam, email: Typed, role: GivenRole) -> Response:
    await page.change(members.set_role, email, role)
    return page.notice(f"{email} is now {'a' if role == 'member' else 'an'} {role}.")


@router.post("/members/remove")
async def remove_member(page: InTeam, email: Typed) -> Response:
    await page.change(members.remove, email)
    return page.notice(f"{email} is removed, and their keys are revoked.")


@router.post("/invitations")
async def invite(page: InTeam, email: Address, role: RoleIfAny = None) -> Response:
    invited = await page.relay.invite(page.caller, email, role, page.relay.base_url(page.request))
    return render.outcome(page.request, "parts/invited", invited=invited)


@router.post("/invitations/withdraw")
async def withdraw(page: InTeam, invitation: Typed) -> Response:
    await page.change(invitations.withdraw, invitation)
    return page.notice("The invitation is withdrawn.")


# Rooms


@router.post("/rooms")
async def add_room(page: InTeam, name: Annotated[RoomName, Form()]) -> Response:
    await page.change(rooms.create, name)
    return page.notice(f"The room {quote(name)} is made, with you in it.")


@router.post("/rooms/remove")
async def remove_room(page: InTeam, room: Typed) -> Response:
    await page.change(rooms.remove, room)
    return page.notice("The room is deleted.")


@router.post("/rooms/admit")
async def admit(page: InTeam, room: Typed, email: Typed) -> Response:
    await page.change(rooms.admit, room, email)
    return page.notice(f"{email} is in {quote(room)}.")


@router.post("/rooms/dismiss")
async def dismiss(page: InTeam, room: Typed, email: Typed) -> Response:
    await page.change(rooms.dismiss, room, email)
    return page.notice(f"{email} is out of {quote(room)}.")


@router.post("/rooms/move")
async def move_repo(page: InTeam, repo: Typed, room: Typed) -> Response:
    await page.change(repos.move, repo, room)
    return page.notice(f"The repository is now in {quote(room)}.")
