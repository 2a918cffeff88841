"""Who may use one repository, which its rules need in order to tell whom a name means."""

from msgspec import Struct
from msgspec.structs import replace
from sqlmodel import Session, select

from knoot.core.commands import Context
from knoot.core.names import LOCAL_MEMBER
from knoot.core.wire import LOCAL_TEAM
from knoot.relay.tables import Member, Room, StreamRow
from knoot.relay.teams import rooms


class Roster(Struct, frozen=True):
    """`Context` says what each is."""

    members: frozenset[str] = frozenset()
    outsiders: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()

    def added_to(self, context: Context) -> Context:
        return replace(
            context, members=self.members, outsiders=self.outsiders, removed=self.removed
        )


def of_repo(db: Session, stream_id: int) -> Roster:
    """By its id, since a connection's row may be from before a move."""
    if (row := db.get(StreamRow, stream_id)) is None:
        return Roster()
    # The built-in team's owner has no row, and is in every room.
    members = {LOCAL_MEMBER} if row.team_id == LOCAL_TEAM else set()
    members |= {member.email for member in rooms.people_in(db, db.get_one(Room, row.room_id))}
    ever = db.exec(select(Member).filter_by(team_id=row.team_id)).all()
    team = frozenset(member.email for member in ever if not member.removed)
    removed = frozenset(member.email for member in ever) - team - members
    return Roster(frozenset(members), team - members, removed)
