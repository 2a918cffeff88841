"""Founding a team, and deleting one."""

import itertools

from sqlmodel import Session, col, delete, func, select

from knoot.core.text import quote
from knoot.core.wire import LOCAL_TEAM
from knoot.relay import tables as t
from knoot.relay.errors import Denied
from knoot.relay.teams import addresses, audit, keys, passes, repos, rooms, roster
from knoot.relay.teams.caller import Caller
from knoot.relay.teams.outcomes import Outcome
from knoot.relay.teams.tokens import new_id


def awaits_set_up(db: Session, mode: str) -> bool:
    """Whether the relay has yet to get the one team that it takes."""
    founded = select(t.Team).where(t.Team.id != LOCAL_TEAM)
    return mode == "first" and db.exec(founded).first() is None


def check_registrant(db: Session, mode: str, set_up_link: str, is_operator: bool) -> None:
    _check_registration(db, mode)
    if mode == "first" and not (is_operator or passes.find(db, "set-up link", set_up_link)):
        raise Denied(
            403,
            "Creating this relay's team needs the set-up link that it printed as it started, "
            "within the last day, or the operator's token. Open the link, or give either to "
            "`knoot register --token`. Restarting the relay prints a new link.",
        )


def _check_registration(db: Session, mode: str) -> None:
    if mode != "open" and not awaits_set_up(db, mode):
        raise Denied(403, "Registration is closed on this relay. Ask a team's owner to invite you.")


def found(db: Session, mode: str, name: str, email: str) -> t.Member:
    """A new team, and its owner."""
    _check_registration(db, mode)
    db.exec(delete(t.Pass).filter_by(kind="set-up link"))  # or a restore would take it for unused
    db.add(team := t.Team(id=new_id("team"), name=_unused_name(db, name)))
    db.flush()
    db.add(t.Room(id=new_id("room"), team_id=team.id, name=rooms.GENERAL))
    owner = roster.enrol(db, team.id, addresses.for_storing(db, email), "owner")
    audit.record(db, Caller.of(db, owner), "team.add", "created the team")
    return owner


def register(db: Session, mode: str, name: str, email: str) -> keys.NewKey:
    owner = found(db, mode, name, email)
    return keys.mint(db, Caller.of(db, owner), owner, "first key")


def check_removal(db: Session, caller: Caller, confirmation: str) -> None:
    caller.must_manage("delete the team", "owner")
    if caller.team_id == LOCAL_TEAM:
        raise Denied(409, "The team `local` is built in. Delete its repositories instead.")
    if confirmation.strip() != caller.team:
        raise Denied(409, f"Nothing was deleted. To confirm, give the team's name: {caller.team}")


def remove(db: Session, caller: Caller, confirmation: str) -> Outcome:
    """Everything goes but an empty row, so that a relay that took its one team stays closed."""
    check_removal(db, caller, confirmation)
    team = db.get_one(t.Team, caller.team_id)
    for row in repos.of_team(db, team.id):
        repos.erase(db, row)
    for key, _ in keys.of_team(db, team.id):
        keys.end(db, key)
    for member in roster.everyone(db, team.id):
        passes.unlink(db, member)
    people = select(t.Member.id).filter_by(team_id=team.id)
    db.exec(delete(t.RoomMember).where(col(t.RoomMember.member_id).in_(people)))
    db.exec(delete(t.DeviceKey).where(col(t.DeviceKey.member_id).in_(people)))
    in_order = t.VouchRow, t.Member, t.DeletedRepo, t.DeviceRow, t.Room, t.Invitation
    for table in (*in_order, t.AuditEntry, t.Quota, t.DailyEvents):
        db.exec(delete(table).filter_by(team_id=team.id))
    team.name = team.id
    return Outcome(summary=f"Deleted the team {quote(caller.team)}, and all that it had.")


def named(db: Session, name: str) -> t.Team | None:
    is_named = func.lower(t.Team.name) == func.lower(name.strip())
    return db.exec(select(t.Team).where(is_named)).first()


def _unused_name(db: Session, wanted: str) -> str:
    """A repository's settings pick a key by team name, so no two teams may share one."""
    names = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    return next(name for name in names if named(db, name) is None)
