"""Registration, members, keys, invitations, rooms and the audit list."""

import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from sqlmodel import Session

from knoot.core import recognition
from knoot.core.address import RelayAddress
from knoot.relay import auth
from knoot.relay.dependencies import Authenticated, Relay
from knoot.relay.teams import (
    invitations,
    keys,
    lifecycle,
    members,
    overview,
    repos,
    revoking,
    rooms,
)
from knoot.relay.teams.accounts import sign_in_link
from knoot.relay.teams.addresses import for_storing
from knoot.relay.teams.fields import Email, Name, Role, RoomName
from knoot.relay.teams.outcomes import Outcome
from knoot.relay.teams.tokens import digest

router = APIRouter(prefix="/api")


class Registration(BaseModel):
    team: Name
    email: Email


class Challenge(BaseModel):
    prefix: Annotated[str, Field(pattern=f"^[0-9a-f]{{{recognition.PREFIX_DIGITS}}}$")]
    nonce: Annotated[str, Field(pattern="^[0-9a-f]{1,64}$")]


class KeyRequest(BaseModel):
    label: Name = "device"


class InvitationRequest(BaseModel):
    email: Email
    role: Role | None = None  # the one they have or are invited to, or else member


class MemberRequest(InvitationRequest, KeyRequest):
    pass


class RoleRequest(BaseModel):
    role: Role


class RevocationRequest(BaseModel):
    lost: bool = False


class RoomRequest(BaseModel):
    name: RoomName


@dataclass(frozen=True)
class WhoAmI:
    team: str
    email: str
    role: str
    token_id: str
    provider: str  # of memory's keys


@dataclass(frozen=True)
class Done:
    ok: bool = True


@router.post("/register")
async def register(body: Registration, request: Request, relay: Relay) -> keys.NewKey:
    """Create a team, and return its owner's key. A name that is taken gets a number.

    A relay that takes one team needs the operator's token, or the set-up link's, as the bearer.
    """
    email = await relay.database.query(for_storing, body.email)
    await relay.admit_registration(request, secret=auth.bearer_of(request))
    mode = relay.settings.registration
    return await relay.database.transact(lifecycle.register, mode, body.team, email)


@router.post("/recognition")
async def recognise(body: Challenge, request: Request, relay: Relay) -> dict[str, str]:
    """Show that a key is this relay's, without being sent it. The proof is empty if it is not."""
    known = digest(relay.settings.operator_token)
    if not hmac.compare_digest(known[: recognition.PREFIX_DIGITS], body.prefix):
        known = await relay.database.query(keys.digest_starting, body.prefix)
    # Never the `Host` header, which is the caller's to choose.
    own = relay.settings.public_url or RelayAddress(False, *request.scope["server"]).http
    return {"proof": known and recognition.proof(known, body.nonce, RelayAddress.parse(own).ws)}


@router.get("/whoami")
async def whoami(caller: Authenticated, relay: Relay, repo: str = "") -> WhoAmI:
    """With `repo`, an error if a daemon with this key would be kept out of that repository."""
    if repo:
        await relay.database.query(repos.check_use, caller, repo)
    provider = relay.settings.key_provider
    return WhoAmI(caller.team, caller.email, caller.role, caller.key_id, provider)


@router.post("/console-link")
async def console_link(caller: Authenticated, request: Request, relay: Relay) -> dict[str, str]:
    """A link that signs in to the console once, within ten minutes, as this key."""

    def issue(db: Session) -> str:
        return sign_in_link(db, caller.refreshed(db), relay.settings.operator_token)

    return {"link": f"{relay.base_url(request)}/app/enter/{await relay.database.transact(issue)}"}


@router.get("/team")
async def team(caller: Authenticated, relay: Relay) -> overview.TeamView:
    return await relay.database.query(overview.team, caller)


@router.delete("/team")
async def delete_team(caller: Authenticated, relay: Relay, confirm: str = "") -> Outcome:
    """Erase the team and all that it has. `confirm` is its name."""
    return await relay.delete_team(caller, confirm)


@router.get("/audit")
async def audit(
    caller: Authenticated, relay: Relay, before: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> list[overview.AuditView]:
    """A hundred entries, newest first. `before` is the id of the last one you have."""
    return await relay.database.query(overview.audit_page, caller, before)


@router.post("/members")
async def add_member(body: MemberRequest, caller: Authenticated, relay: Relay) -> keys.KeyMade:
    """Add a person to the caller's team, and return a key for one of their machines."""
    return await relay.change(caller, members.add, body.email, body.label, body.role)


@router.put("/members/{email}/role")
async def set_role(email: str, body: RoleRequest, caller: Authenticated, relay: Relay) -> Outcome:
    return await relay.change(caller, members.set_role, email, body.role)


@router.delete("/members/{email}")
async def remove_member(email: str, caller: Authenticated, relay: Relay) -> Outcome:
    """End their keys and console sessions, and free their leases."""
    return await relay.change(caller, members.remove, email)


@router.post("/invitations")
async def invite(
    body: InvitationRequest, caller: Authenticated, request: Request, relay: Relay
) -> invitations.Invited:
    """The link is mailed if it can be, and otherwise returned."""
    return await relay.invite(caller, body.email, body.role, relay.base_url(request))


@router.delete("/invitations/{invitation_id}")
async def withdraw_invitation(invitation_id: str, caller: Authenticated, relay: Relay) -> Outcome:
    return await relay.change(caller, invitations.withdraw, invitation_id)


@router.post("/tokens")
async def add_key(body: KeyRequest, caller: Authenticated, relay: Relay) -> keys.KeyMade:
    """Mint a key for another of the caller's machines."""
    return await relay.change(caller, keys.add, body.label)


@router.post("/tokens/{token_id}/revoke")
async def revoke_key(
    token_id: str, caller: Authenticated, relay: Relay, body: RevocationRequest | None = None
) -> revoking.Revocation:
    """End a key and free its leases. With `lost`, also end all that was made with it."""
    return await relay.change(caller, revoking.revoke, token_id, bool(body and body.lost))


@router.post("/rooms")
async def add_room(body: RoomRequest, caller: Authenticated, relay: Relay) -> Outcome:
    """Make a room, with the caller in it."""
    return await relay.change(caller, rooms.create, body.name)


@router.delete("/rooms/{room}")
async def remove_room(room: str, caller: Authenticated, relay: Relay) -> Outcome:
    return await relay.change(caller, rooms.remove, room)


@router.put("/rooms/{room}/members/{email}")
async def admit(room: str, email: str, caller: Authenticated, relay: Relay) -> Outcome:
    return await relay.change(caller, rooms.admit, room, email)


@router.delete("/rooms/{room}/members/{email}")
async def dismiss(room: str, email: str, caller: Authenticated, relay: Relay) -> Outcome:
    return await relay.change(caller, rooms.dismiss, room, email)
