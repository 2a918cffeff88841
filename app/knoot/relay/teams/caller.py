"""Who is acting, in which team, and what their role allows."""

from dataclasses import dataclass

from sqlmodel import Session

from knoot.core.names import LOCAL_MEMBER
from knoot.core.wire import LOCAL_TEAM
from knoot.relay.errors import Denied
from knoot.relay.tables import DeviceKey, Member, Team

RANKS = {"member": 0, "admin": 1, "owner": 2}
OPERATOR = "operator"  # the id of the operator's token, which has no row in `device_keys`


@dataclass(frozen=True)
class Caller:
    team_id: str
    team: str
    email: str
    role: str
    key_id: str  # empty for someone who signed in with a password
    member_id: str | None = None  # None for the built-in team's owner
    origin: str | None = None  # the device key that their access descends from

    @classmethod
    def operator(cls) -> "Caller":
        return cls(LOCAL_TEAM, LOCAL_TEAM, LOCAL_MEMBER, "owner", OPERATOR)

    @classmethod
    def operator_of(cls, team: Team) -> "Caller":
        return cls(team.id, team.name, "the relay's operator", "owner", OPERATOR)

    @classmethod
    def of(cls, db: Session, member: Member, key_id: str = "") -> "Caller":
        team = db.get_one(Team, member.team_id)
        origin = key_id or member.linked_with
        return cls(team.id, team.name, member.email, member.role, key_id, member.id, origin)

    @property
    def name(self) -> str:
        """What they are called in a repository, when they act from the console."""
        return self.email.partition("@")[0]

    @property
    def is_admin(self) -> bool:
        return RANKS[self.role] >= RANKS["admin"]

    def manages(self, role: str) -> bool:
        """Admins manage everyone but owners."""
        return self.is_admin and RANKS[self.role] >= RANKS[role]

    def must_manage(self, what: str, role: str = "member") -> None:
        if not self.manages(role):
            who = "an owner" if role == "owner" else "an owner or admin"
            raise Denied(403, f"Only {who} can {what}. Ask one of them.")

    def has_access(self, db: Session) -> bool:
        if self.member_id is None:
            return True
        member = db.get(Member, self.member_id)
        key = db.get(DeviceKey, self.key_id) if self.key_id else None
        is_barred = key.revoked if key else member and member.account_id is None
        return not (member is None or member.removed or is_barred)

    def refreshed(self, db: Session) -> "Caller":
        """As things stand in this transaction: a revocation may have come since the request did."""
        if self.member_id is None:
            return self
        member = db.get(Member, self.member_id)
        if member is None or not self.has_access(db):
            raise Denied(401, "Your access to this team has ended. Ask its owner.")
        return Caller.of(db, member, self.key_id)


def note_narrowed(db: Session) -> None:
    """Someone lost access in this transaction, so open connections must be checked after it."""
    db.info["narrowed"] = True


def was_narrowed(db: Session) -> bool:
    return bool(db.info.get("narrowed"))
