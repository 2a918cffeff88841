"""The record of who changed a team."""

from sqlmodel import Session

from knoot.relay.tables import AuditEntry
from knoot.relay.teams.caller import Caller


def record(db: Session, by: Caller, action: str, detail: str, repo: str | None = None) -> None:
    """`detail` finishes a sentence that starts with who did it."""
    db.add(AuditEntry(team_id=by.team_id, actor=by.email, action=action, detail=detail, repo=repo))
