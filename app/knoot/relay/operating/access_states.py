"""What a copy of the database says of who may do what, and which copies to believe.

A restore starts a new branch of a relay's history. Each database notes the gaps in its own, so that
what it never saw is not taken for something that was removed.
"""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

from sqlalchemy import Executable, Row, func, select
from sqlalchemy.exc import SQLAlchemyError
from sqlmodel import SQLModel, col

from knoot.core.wire import LOCAL_TEAM
from knoot.relay import tables as t
from knoot.relay.database import Database
from knoot.relay.teams import passes, suspended_passwords

# "present": the replaced database, or the replica's newest state. "end": one that a restore
# replaced earlier. "moment": a backup, after which anything may have happened.
Kind = Literal["present", "end", "moment"]
Key = TypeVar("Key")
AnyRow = Row[*tuple[Any, ...]]

_EARLIEST, _NEVER = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class Rows(dict[Key, AnyRow]):
    """As many of a table's rows as could be read."""

    is_whole = False

    def lacks(self, key: Key) -> bool:
        return self.is_whole and key not in self


@dataclass(frozen=True)
class AccessState:
    name: str
    kind: Kind
    notes: Rows[str]
    teams: Rows[str]
    changes: Rows[str]  # by team, its last
    members: Rows[str]
    keys: Rows[str]
    accounts: Rows[str]
    invitations: Rows[str]
    passes: Rows[str]
    rooms: Rows[str]
    room_members: Rows[tuple[str, str]]
    repos: Rows[tuple[str, str]]
    deleted_repos: Rows[tuple[str, str]]
    entries: Rows[tuple[int, str]]

    @property
    def is_whole(self) -> bool:
        return all(rows.is_whole for rows in vars(self).values() if isinstance(rows, Rows))

    @property
    def deleted_teams(self) -> set[str]:
        return {x.id for x in self.teams.values() if x.name == x.id != LOCAL_TEAM}

    @property
    def gaps(self) -> set[str]:
        """Each is an interval: from the last that a backup held, to when it was restored."""
        return set(self._note("gaps").split())

    @property
    def suspended_links(self) -> dict[str, suspended_passwords.Link]:
        links = suspended_passwords.links_in(self._note(suspended_passwords.NOTE))
        return {
            member_id: link
            for member_id, link in links.items()
            if (member := self.members.get(member_id))
            and (member.account_id, member.linked_with) == (None, link.linked_with)
            and member.created == link.created
        }

    @property
    def latest(self) -> datetime:
        """When the newest thing in it was made."""
        made = [x.created for rows in (self.accounts, self.entries) for x in rows.values()]
        return max([self._changed(), *made, *map(issued, self.passes.values())])

    @property
    def able_to_enter(self) -> set[str]:
        """The ids of the members with a key or a password, be it suspended."""
        with_key = {x.member_id for x in self.keys.values() if not x.revoked}
        with_password = {x.id for x in self.members.values() if x.account_id}
        return with_key | with_password | self.suspended_links.keys()

    def is_of_the_same_relay(self, other: "AccessState") -> bool:
        if founded := other.teams.keys() - {LOCAL_TEAM}:
            return bool(founded & self.teams.keys() or other.keys.keys() & self.keys.keys())
        return self.teams.get(LOCAL_TEAM) == other.teams[LOCAL_TEAM]

    def is_behind(self, other: "AccessState") -> bool:
        if other.deleted_teams & (self.teams.keys() - self.deleted_teams):
            return True
        gone = self.deleted_teams | other.deleted_teams  # and their records with them
        is_dated = self.changes.is_whole and self.notes.is_whole
        return is_dated and self._changed(gone) < other._changed(gone)

    def parted_from(self, backup: "AccessState") -> datetime:
        """It knows nothing of what the backup has from after this."""
        latest = backup.latest
        ours = [x for x in map(_start, self.gaps - backup.gaps) if x < latest]
        return min([*ours, *map(_start, backup.gaps - self.gaps)], default=_NEVER)

    def descends_from(self, backup: "AccessState") -> bool:
        return self.parted_from(backup) == _NEVER

    def _changed(self, ignoring: set[str] | None = None) -> datetime:
        times = [x.created for team, x in self.changes.items() if team not in (ignoring or ())]
        beat = self._note("heartbeat")
        return max([datetime.fromisoformat(beat) if beat else _EARLIEST, *times])

    def _note(self, name: str) -> str:
        return self.notes[name].value if name in self.notes else ""


def choose(backup: AccessState, found: Sequence[AccessState]) -> tuple[list[AccessState], bool]:
    """Those to go by, and whether they cover all the time since the backup. Newest first."""
    later = [x for x in found if x.is_of_the_same_relay(backup) and not x.is_behind(backup)]
    whole = [x for x in later if x.is_whole]
    successors = [x for x in whole if x.descends_from(backup)]
    successor = next((x for x in successors if not any(map(x.is_behind, successors))), None)

    def has_news(place: int, x: AccessState) -> bool:
        if x is successor or any(y.is_whole and y.gaps == x.gaps for y in later[:place]):
            return False
        # The successor has gone on from it, unless it is damaged.
        if successor and x.descends_from(backup):
            return x.kind == "present" and not (x.is_whole or x.is_behind(successor))
        return successor is None or x.kind == "present" or successor.is_behind(x)

    others = [x for place, x in enumerate(later) if has_news(place, x)]
    reaches_now = any(x.kind == "present" and not any(map(x.is_behind, whole)) for x in whole)
    is_certain = reaches_now and successor is not None and successor.kind != "moment"
    return others + ([successor] if successor else []), is_certain


def issued(row: AnyRow | t.Pass) -> datetime:
    lifetimes = {str(kind): lifetime for kind, lifetime in passes.LIFETIMES.items()}
    expires: datetime = row.expires
    return expires - lifetimes.get(row.kind, max(lifetimes.values()))


def read(database: Database, name: str, kind: Kind) -> AccessState:
    """It may be damaged, or from another release, so each table is tried by itself."""

    def rows(query: Executable, key: Callable[[AnyRow], Key]) -> Rows[Key]:
        found = Rows[Key]()
        unreadable = SQLAlchemyError, sqlite3.Error, ValueError, TypeError
        with suppress(*unreadable), database.engine.connect() as connection:
            for row in connection.execute(query):
                found[key(row)] = row
            found.is_whole = True
        return found

    def by_first(table: type[SQLModel], columns: str) -> Rows[str]:
        return rows(_select(table, columns), lambda row: row[0])

    def by_pair(table: type[SQLModel], columns: str) -> Rows[Any]:
        return rows(_select(table, columns), lambda row: (row[0], row[1]))

    team, last = col(t.AuditEntry.team_id), func.max(t.AuditEntry.created).label("created")
    return AccessState(
        name,
        kind,
        notes=by_first(t.Note, "name value"),
        teams=by_first(t.Team, "id name created"),
        changes=rows(select(team, last).group_by(team), lambda row: row[0]),
        members=by_first(t.Member, "id team_id email role account_id linked_with created removed"),
        keys=by_first(t.DeviceKey, "id member_id digest revoked"),
        accounts=by_first(t.Account, "id password_hash made_with created"),
        invitations=by_first(t.Invitation, "digest"),
        passes=by_first(t.Pass, "digest kind expires"),
        rooms=by_first(t.Room, "id team_id name"),
        room_members=by_pair(t.RoomMember, "room_id member_id"),
        repos=by_pair(t.StreamRow, "team_id repo room_id erased"),
        deleted_repos=by_pair(t.DeletedRepo, "team_id repo room_id erased"),
        entries=by_pair(t.EntryRow, "stream_id id created"),
    )


def _select(table: type[SQLModel], columns: str) -> Executable:
    return select(*(getattr(table, name) for name in columns.split()))


def _start(gap: str) -> datetime:
    return datetime.fromisoformat(gap.partition("/")[0])
