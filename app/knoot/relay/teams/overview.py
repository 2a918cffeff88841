"""A team as one caller may see it. The API returns these, and the console draws them."""

from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, or_, select

from knoot.relay.tables import AuditEntry
from knoot.relay.teams import invitations, keys, repos, rooms, roster
from knoot.relay.teams.caller import Caller

AUDIT_PAGE = 100
_UNNAMED = "deleted a repository in a room that you are not in"


@dataclass(frozen=True)
class Machine:
    label: str
    last_hook: datetime | None


@dataclass(frozen=True)
class MemberView:
    email: str
    role: str
    has_password: bool
    has_connected: bool
    machines: list[Machine]


@dataclass(frozen=True)
class KeyView:
    id: str
    email: str
    label: str
    created: datetime
    last_used: datetime | None
    last_hook: datetime | None
    revoked: datetime | None
    made_by: str | None


@dataclass(frozen=True)
class InvitationView:
    id: str
    email: str
    role: str
    expires: datetime


@dataclass(frozen=True)
class RepoView:
    repo: str
    label: str
    room: str
    created: datetime


@dataclass(frozen=True)
class RoomView:
    name: str
    members: list[str]
    repos: list[str]  # empty for a room that the caller is not in


@dataclass(frozen=True)
class TeamView:
    team: str
    members: list[MemberView]
    keys: list[KeyView]
    invitations: list[InvitationView]
    rooms: list[RoomView]


@dataclass(frozen=True)
class AuditView:
    id: int
    ts: datetime
    actor: str
    action: str
    detail: str


def team(db: Session, caller: Caller) -> TeamView:
    key_views = [
        KeyView(x.id, who.email, x.label, x.created, x.last_used, x.last_hook, x.revoked, x.made_by)
        for x, who in keys.visible(db, caller)
    ]
    pending = invitations.pending(db, caller)
    invited = [InvitationView(x.id, x.email, x.role, x.expires) for x in pending]
    return TeamView(caller.team, _members(db, caller), key_views, invited, _rooms(db, caller))


def repositories(db: Session, caller: Caller) -> list[RepoView]:
    names = {room.id: room.name for room in rooms.of_team(db, caller.team_id)}
    rows = repos.visible(db, caller)
    return [RepoView(row.repo, row.label, names[row.room_id], row.created) for row in rows]


def audit_page(db: Session, caller: Caller, before: int | None = None) -> list[AuditView]:
    """Newest first. Of a repository that the caller cannot see, only that one was deleted."""
    caller.must_manage("read the audit list")
    hidden, about = repos.hidden(db, caller), col(AuditEntry.repo)
    is_deletion = col(AuditEntry.action) == "repo.remove"
    query = select(AuditEntry).filter_by(team_id=caller.team_id)
    query = query.where(or_(about.is_(None), about.not_in(hidden), is_deletion))
    if before is not None:
        query = query.where(AuditEntry.id < before)
    entries = db.exec(query.order_by(col(AuditEntry.id).desc()).limit(AUDIT_PAGE))
    return [
        AuditView(x.id, x.created, x.actor, x.action, _UNNAMED if x.repo in hidden else x.detail)
        for x in entries
    ]


def _members(db: Session, caller: Caller) -> list[MemberView]:
    all_keys = keys.of_team(db, caller.team_id)
    views = []
    for member in roster.everyone(db, caller.team_id):
        own = [key for key, holder in all_keys if holder.id == member.id]
        machines = [Machine(key.label, key.last_hook) for key in own if not key.revoked]
        has_connected = any(key.last_used for key in own)
        has_password = member.account_id is not None
        views.append(MemberView(member.email, member.role, has_password, has_connected, machines))
    return views


def _rooms(db: Session, caller: Caller) -> list[RoomView]:
    rows = repos.visible(db, caller)
    return [
        RoomView(
            room.name,
            [member.email for member in rooms.people_in(db, room)],
            [row.repo for row in rows if row.room_id == room.id],
        )
        for room in rooms.known_to(db, caller)
    ]
