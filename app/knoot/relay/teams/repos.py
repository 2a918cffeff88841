"""A team's repositories. Finding one and checking the caller's right to it are one step."""

from collections.abc import Sequence
from datetime import datetime

from sqlmodel import Session, col, delete, select

from knoot.core.text import quote
from knoot.relay import bodies
from knoot.relay.errors import Denied
from knoot.relay.store import new_epoch
from knoot.relay.tables import Checkpoint, DeletedRepo, EntryRow, EventRow, Room, StreamRow
from knoot.relay.teams import audit, keys, quotas, rooms
from knoot.relay.teams.caller import OPERATOR, Caller, note_narrowed
from knoot.relay.teams.outcomes import TASKS_ARE_PARKED, Outcome, Question, unchanged

NOT_FOUND = (
    "Your team has no such repository in any room that you are in. "
    "One appears when an agent first runs in it; for another room's, ask an admin."
)


class StaysDeleted(Denied):
    def __init__(self) -> None:
        super().__init__(404, "The repository was deleted. `knoot up` in a clone starts a new log.")


def of_team(db: Session, team_id: str) -> Sequence[StreamRow]:
    return db.exec(select(StreamRow).filter_by(team_id=team_id).order_by(col(StreamRow.id))).all()


def visible(db: Session, caller: Caller) -> list[StreamRow]:
    open_rooms = _open_rooms(db, caller)
    return [row for row in of_team(db, caller.team_id) if row.room_id in open_rooms]


def hidden(db: Session, caller: Caller) -> set[str]:
    """The ids of those that are, or were when deleted, outside the caller's rooms."""
    deleted = db.exec(select(DeletedRepo).filter_by(team_id=caller.team_id))
    known: list[StreamRow | DeletedRepo] = [*of_team(db, caller.team_id), *deleted]
    open_rooms = _open_rooms(db, caller)
    return {x.repo for x in known if x.room_id not in open_rooms}


def find(db: Session, caller: Caller, repo: str) -> StreamRow | None:
    """None if the team has no such repository. Raises if it has or had, but not for this caller."""
    row = db.exec(select(StreamRow).filter_by(team_id=caller.team_id, repo=repo)).first()
    known = row or _deleted(db, caller, repo)
    if known and known.room_id not in _open_rooms(db, caller):
        raise Denied(404, NOT_FOUND)
    return row


def get(db: Session, caller: Caller, repo: str) -> StreamRow:
    if row := find(db, caller, repo):
        return row
    raise Denied(404, NOT_FOUND)


def check_use(db: Session, caller: Caller, repo: str) -> StreamRow | None:
    """None if it is new. Raises what a daemon of this caller would be told."""
    if (row := find(db, caller, repo)) is None:
        quotas.check(db, caller.team_id, "repos", more=1)
    return row


def ensure(
    db: Session, caller: Caller, repo: str, label: str = "", used: datetime | None = None
) -> StreamRow:
    """`used` is when someone last worked in a clone. Only work after a deletion undoes that."""
    row = find(db, caller, repo)
    if row is None:
        if former := _deleted(db, caller, repo):
            if former.erased and (used is None or used < former.erased):
                raise StaysDeleted
            db.delete(former)
        room_id = former.room_id if former else rooms.get(db, caller, rooms.GENERAL).id
        assert room_id  # `find` refuses one whose room is gone
        row = StreamRow(team_id=caller.team_id, room_id=room_id, repo=repo, epoch=new_epoch())
        row.erased = former.erased if former else None
        db.add(row)
        quotas.check(db, caller.team_id, "repos")
        audit.record(db, caller, "repo.add", f"added the repository {repo}", repo)
    row.label = row.label or label
    db.flush()
    return row


def move(db: Session, caller: Caller, repo: str, room_name: str) -> Outcome:
    """A deleted one can be moved too, which is the only way back once its room is gone."""
    former = _deleted(db, caller, repo)
    is_unclaimed = former and former.room_id is None and caller.is_admin
    row = former if is_unclaimed else find(db, caller, repo) or former
    if row is None:
        raise Denied(404, NOT_FOUND)
    caller.must_manage("move a repository")
    room = rooms.get(db, caller, room_name)
    name = rooms.repo_name(row) if row is not former else f"the deleted repository {repo}"
    if row.room_id == room.id:
        return unchanged(f"The room {quote(room.name)} held {name} already")
    effects = _effects_of_move(db, db.get(Room, row.room_id) if row.room_id else None, room)
    row.room_id = room.id
    note_narrowed(db)
    audit.record(db, caller, "repo.move", f"moved {repo} to {quote(room.name)}", repo)
    what = f"{name} to {quote(room.name)}"
    question = Question(f"Move {what}?", "Move")
    return Outcome(summary=f"Moved {what}.", effects=effects, question=question)


def _effects_of_move(db: Session, origin: Room | None, destination: Room) -> list[str]:
    before = {member.email for member in rooms.people_in(db, origin)} if origin else set()
    after = {member.email for member in rooms.people_in(db, destination)}
    effects = []
    if gaining := sorted(after - before):
        effects.append(f"Access to its log and memory opens to {', '.join(gaining)}.")
    if losing := sorted(before - after):
        effects += [f"Access and leases end for {', '.join(losing)}.", TASKS_ARE_PARKED]
    if destination.name == rooms.GENERAL:
        effects.append("It is open to the whole team, and to whoever joins later.")
    return effects or ["The same people have access as before."]


def check_removal(db: Session, caller: Caller, repo: str, confirmation: str) -> StreamRow:
    row = get(db, caller, repo)
    caller.must_manage("delete a repository")
    if confirmation.strip() not in (row.repo, row.label or row.repo):
        raise Denied(409, f"Nothing was deleted. To confirm, give the repository's id: {row.repo}")
    return row


def remove(db: Session, caller: Caller, repo: str, confirmation: str) -> Outcome:
    row = check_removal(db, caller, repo, confirmation)
    name = rooms.repo_name(row)
    db.add(DeletedRepo(team_id=row.team_id, repo=repo, room_id=row.room_id))
    erase(db, row)
    audit.record(db, caller, "repo.remove", f"deleted the repository {repo}", repo)
    effect = "A new log starts only if someone works in a clone that still uses knoot."
    return Outcome(summary=f"Deleted {name}, with its log and memory.", effects=[effect])


def erase(db: Session, row: StreamRow) -> None:
    db.refresh(row, with_for_update=True)  # which holds off other relays' appends
    bodies.erase(db, db.exec(select(EntryRow).filter_by(stream_id=row.id)).all())
    for table in (EventRow, Checkpoint):
        db.exec(delete(table).filter_by(stream_id=row.id))
    db.delete(row)
    db.flush()
    note_narrowed(db)


def keys_admitted(db: Session, team_id: str) -> tuple[set[str], list[tuple[StreamRow, set[str]]]]:
    """The ids of the team's live keys, and of those that may use each repository."""
    live = {key.id: member.id for key, member in keys.of_team(db, team_id) if not key.revoked}
    built_in = {OPERATOR}
    by_room = {}
    for room in rooms.of_team(db, team_id):
        people = {member.id for member in rooms.people_in(db, room)}
        by_room[room.id] = built_in | {key for key, holder in live.items() if holder in people}
    return built_in | set(live), [(row, by_room[row.room_id]) for row in of_team(db, team_id)]


def _deleted(db: Session, caller: Caller, repo: str) -> DeletedRepo | None:
    return db.get(DeletedRepo, (caller.team_id, repo))


def _open_rooms(db: Session, caller: Caller) -> set[str]:
    return {room.id for room in rooms.entered_by(db, caller)}
