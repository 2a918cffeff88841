"""A repository's entries as rows, in the clear or sealed."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
from sqlmodel import Session, col, func, select

from knoot.core import memory_api as api
from knoot.core.entries import MAX_TEXT_BYTES, Entry, Signed
from knoot.relay import bodies
from knoot.relay.errors import Denied
from knoot.relay.memory import devices, groups, vouches
from knoot.relay.memory.fields import decoded, encoded, must_be_ids
from knoot.relay.tables import Body, EntryRow, Room, StreamRow
from knoot.relay.teams import quotas, repos, rooms
from knoot.relay.teams.caller import Caller

# An entry's text can double when it is written as JSON, and its paths come on top.
MAX_BODY_BYTES = 4 * MAX_TEXT_BYTES


def overview(db: Session, caller: Caller, provider: api.Provider, run: str) -> api.Overview:
    is_sealing = provider == "mls"
    listed = []
    for stream in repos.visible(db, caller):
        is_stray = col(EntryRow.stream_id) == stream.id, col(EntryRow.room) != stream.room_id
        strays = db.exec(select(func.count()).where(*is_stray)).one() if is_sealing else 0
        last = position(db, stream)
        repo = api.Repo(stream.repo, stream.room_id, stream.epoch, last, strays, stream.erased)
        listed.append(repo)
    views = [groups.view(db, room) for room in rooms.entered_by(db, caller) if is_sealing]
    names, keys = devices.names(db, caller.team_id), vouches.keys(db, caller.team_id)
    version = vouches.version(db, caller.team_id)
    return api.Overview(provider, run, caller.email, listed, views, names, keys, version)


def position(db: Session, stream: StreamRow) -> int:
    return db.exec(select(func.max(EntryRow.position)).filter_by(stream_id=stream.id)).one() or 0


def headers(db: Session, stream: StreamRow, after: int) -> list[api.Header]:
    order = col(EntryRow.position)
    query = select(EntryRow).filter_by(stream_id=stream.id).where(order > after).order_by(order)
    return [api.Header(x.id, x.position, x.room, x.key) for x in db.exec(query.limit(api.PAGE))]


def fetch(db: Session, stream: StreamRow, ids: list[str]) -> list[api.Row]:
    must_be_ids(*ids)
    query = select(EntryRow, Body).join(Body).where(EntryRow.stream_id == stream.id)
    return [
        api.Row(row.id, encoded(body.content), row.room, row.key, row.session, row.is_listed)
        for row, body in db.exec(query.where(col(EntryRow.id).in_(ids[: api.PAGE])))
    ]


def store(
    db: Session, caller: Caller, repo: str, upload: api.Upload, provider: api.Provider
) -> tuple[StreamRow, list[str], list[str], int]:
    """Returns the stream, the ids that are new, those erased, and the position afterwards.

    A row that is there is replaced only to seal it for its room, and keeps its author and time.
    """
    stream = repos.ensure(db, caller, repo)
    must_be_ids(*upload.erase, *(x for row in upload.rows for x in (row.id, row.room, row.key)))
    wanted = "", ""
    if provider == "mls" and upload.rows:
        wanted = stream.room_id, groups.key_for_writing(db, db.get_one(Room, stream.room_id))
    added, new_rows = [], 0
    for given in upload.rows:
        content = _checked(given, wanted, caller, repo)
        row = EntryRow(
            stream_id=stream.id,
            id=given.id,
            author=caller.email,
            room=given.room,
            key=given.key,
            session=given.session,
            is_listed=given.is_listed,
        )
        if earlier := _find(db, stream, [given.id]):
            if earlier[0].room == given.room or not given.room:
                continue
            row.author, row.created = earlier[0].author, earlier[0].created
            bodies.erase(db, earlier)
        else:
            new_rows += 1
            added += [given.id] if given.is_listed else []
        row.body_id = bodies.add(db, content)
        db.add(row)
    gone = _find(db, stream, upload.erase[: api.PAGE])
    erased = [row.id for row in gone]
    bodies.erase(db, gone)
    # Sealing an entry, and the tombstones that go with an erasure, have to fit in a full memory.
    if added or new_rows > len(upload.erase):
        quotas.check(db, caller.team_id, "memory_mb")
    return stream, added, erased, position(db, stream)


def readable(db: Session, stream: StreamRow) -> list[Entry]:
    query = select(Body.content).join(EntryRow).filter_by(stream_id=stream.id, room="")
    return [entry for content in db.exec(query) if (entry := _read(content))]


def listed(db: Session, stream: StreamRow) -> Sequence[EntryRow]:
    """Newest first."""
    query = select(EntryRow).filter_by(stream_id=stream.id, is_listed=True)
    return db.exec(query.order_by(col(EntryRow.created).desc())).all()


def any_in_the_clear(db: Session) -> bool:
    return db.exec(select(EntryRow.id).filter_by(room="").limit(1)).first() is not None


def _checked(given: api.Row, wanted: tuple[str, str], caller: Caller, repo: str) -> bytes:
    content = decoded(given.body)
    if len(content) > MAX_BODY_BYTES or len(given.session) > 512 or not given.session.isprintable():
        raise Denied(
            413,
            "An entry is at most 16 KB. Shorten it, or put the text in a file and name that with "
            "--path.",
        )
    if (given.room, given.key) != wanted or (given.room and not given.key):
        raise Denied(409, "That entry is not sealed as this relay needs. Catch up, and try again.")
    if not given.room:
        entry = _read(content)
        if entry is None or (entry.id, entry.repo, entry.author) != (given.id, repo, caller.email):
            raise Denied(400, "That is not an entry of yours for this repository. Use the CLI.")
    return content


def _find(db: Session, stream: StreamRow, ids: list[str]) -> Sequence[EntryRow]:
    query = select(EntryRow).filter_by(stream_id=stream.id).where(col(EntryRow.id).in_(ids))
    return db.exec(query).all()


def _read(content: bytes) -> Entry | None:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(content, type=Signed).open()
    return None
