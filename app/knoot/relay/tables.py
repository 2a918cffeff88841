"""The relay's tables. A change here needs a migration.

Secrets are stored as digests. `made_with` and `linked_with` hold the id of the device key that
something descends from, so that it can be ended if that key is lost.
"""

from datetime import UTC, datetime

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import Field, SQLModel

from knoot.relay.storage.columns import WHOLE, only_with


def now() -> datetime:
    return datetime.now(UTC)


class Note(SQLModel, table=True):
    """What `knoot admin` needs to know of a relay, such as its address and its last backup."""

    __tablename__ = "notes"

    name: str = Field(primary_key=True)
    value: str


class Attempt(SQLModel, table=True):
    """One try at something that is throttled."""

    __tablename__ = "attempts"

    id: int = Field(default=None, primary_key=True, sa_type=WHOLE)
    counter: str = Field(index=True)  # a digest, since it is made from addresses
    expires: datetime = Field(index=True)


# People and teams


class Team(SQLModel, table=True):
    __tablename__ = "teams"

    id: str = Field(primary_key=True)
    name: str = Field(unique=True)  # a deleted team keeps its row, named by its id
    created: datetime = Field(default_factory=now)
    memory_version: str = ""  # see `memory.changes`


class Quota(SQLModel, table=True):
    __tablename__ = "quotas"

    team_id: str = Field(primary_key=True)  # empty for every team that has none of its own
    name: str = Field(primary_key=True)
    most: int = Field(sa_type=WHOLE)


class DailyEvents(SQLModel, table=True):
    """Counted only for a team that has a quota on them."""

    __tablename__ = "daily_events"

    team_id: str = Field(primary_key=True)
    day: str
    events: int = Field(sa_type=WHOLE)


class Account(SQLModel, table=True):
    """A password for the console. An address may have several, since anyone can type it."""

    __tablename__ = "accounts"

    id: str = Field(primary_key=True)
    email: str = Field(index=True)
    password_hash: str | None
    made_with: str | None = None
    created: datetime = Field(default_factory=now)


class SignUp(SQLModel, table=True):
    """One that waits for its address to be verified."""

    __tablename__ = "sign_ups"

    digest: str = Field(primary_key=True)
    email: str
    team: str
    password_hash: str
    seal: str  # ties the password to the browser that it was typed in
    expires: datetime = Field(index=True)


class Member(SQLModel, table=True):
    __tablename__ = "members"
    __table_args__ = (UniqueConstraint("team_id", "email"),)

    id: str = Field(primary_key=True)
    team_id: str = Field(foreign_key="teams.id")
    email: str
    role: str
    account_id: str | None = Field(default=None, foreign_key="accounts.id", index=True)
    linked_with: str | None = None
    created: datetime = Field(default_factory=now)
    removed: datetime | None = None


class DeviceKey(SQLModel, table=True):
    __tablename__ = "device_keys"

    id: str = Field(primary_key=True)
    member_id: str = Field(foreign_key="members.id", index=True)
    label: str
    digest: str = Field(unique=True)
    made_with: str | None = None
    created: datetime = Field(default_factory=now)
    last_used: datetime | None = None
    last_hook: datetime | None = None
    enrolled: datetime | None = None  # when a daemon first connected to a repository with it
    revoked: datetime | None = None
    made_by: str | None = None  # as the audit list names them


class Invitation(SQLModel, table=True):
    __tablename__ = "invitations"

    id: str = Field(primary_key=True)
    team_id: str = Field(foreign_key="teams.id", index=True)
    email: str
    role: str
    digest: str = Field(unique=True)
    invited_by: str
    made_with: str | None
    expires: datetime


class Pass(SQLModel, table=True):
    """A secret that stands for an account or a key: a console session, or a one-time link."""

    __tablename__ = "passes"

    digest: str = Field(primary_key=True)
    kind: str
    account_id: str | None = Field(default=None, foreign_key="accounts.id", index=True)
    key_id: str | None = None
    team_id: str | None = None  # the one that a session is looking at
    seal: str | None = None  # ties it to the operator's token of the time
    expires: datetime = Field(index=True)


class Room(SQLModel, table=True):
    __tablename__ = "rooms"
    __table_args__ = (UniqueConstraint("team_id", "name"),)

    id: str = Field(primary_key=True)
    team_id: str = Field(foreign_key="teams.id")
    name: str


class RoomMember(SQLModel, table=True):
    """A member's place in a room. `general` holds everyone without one."""

    __tablename__ = "seats"

    room_id: str = Field(foreign_key="rooms.id", primary_key=True)
    member_id: str = Field(foreign_key="members.id", primary_key=True)


class AuditEntry(SQLModel, table=True):
    __tablename__ = "audit"

    id: int = Field(default=None, primary_key=True, sa_type=WHOLE)
    team_id: str = Field(foreign_key="teams.id", index=True)
    actor: str
    action: str
    detail: str
    repo: str | None = None
    created: datetime = Field(default_factory=now)


# Repositories


class StreamRow(SQLModel, table=True):
    __tablename__ = "streams"
    # An id is never used again, or a reader of a deleted log could be handed another team's.
    __table_args__ = (UniqueConstraint("team_id", "repo"), {"sqlite_autoincrement": True})

    id: int = Field(default=None, primary_key=True, sa_type=WHOLE)
    team_id: str = Field(foreign_key="teams.id")
    room_id: str = Field(foreign_key="rooms.id")
    repo: str
    label: str = ""
    epoch: str
    created: datetime = Field(default_factory=now)
    erased: datetime | None = None  # when it was last deleted; machines drop what is older


class DeletedRepo(SQLModel, table=True):
    """Where a repository was. A later use of a clone brings it back, and only there."""

    __tablename__ = "deleted_repos"

    team_id: str = Field(foreign_key="teams.id", primary_key=True)
    repo: str = Field(primary_key=True)
    room_id: str | None = Field(foreign_key="rooms.id")  # None once that is deleted too
    erased: datetime | None = Field(default_factory=now)


class EventRow(SQLModel, table=True):
    __tablename__ = "events"
    __table_args__ = (
        Index("events_by_path", "stream_id", "path", "seq", **only_with("path")),
        Index("events_by_command", "stream_id", "command", unique=True, **only_with("command")),
        Index("events_by_thread", "stream_id", "thread", "seq", **only_with("thread")),
        Index("events_in_threads", "stream_id", "type", "seq", **only_with("thread")),
        {"sqlite_with_rowid": False},
    )

    stream_id: int = Field(foreign_key="streams.id", primary_key=True, sa_type=WHOLE)
    seq: int = Field(primary_key=True, sa_type=WHOLE)
    command: str | None  # device and command id, on a command's first event
    # These repeat parts of the body, for queries.
    at: float
    type: str
    author: str
    handle: str  # folded
    path: str | None  # folded
    thread: str | None = None
    body: str


class Checkpoint(SQLModel, table=True):
    __tablename__ = "checkpoints"

    stream_id: int = Field(foreign_key="streams.id", primary_key=True, sa_type=WHOLE)
    version: int = Field(sa_type=WHOLE)
    state: bytes
    seq: int = Field(sa_type=WHOLE)


class LatestConnection(SQLModel, table=True):
    """A machine's latest to a stream. Kept only where its earlier one may be to another relay."""

    __tablename__ = "connections"

    stream_id: int = Field(
        foreign_key="streams.id", primary_key=True, ondelete="CASCADE", sa_type=WHOLE
    )
    device: str = Field(primary_key=True)
    run: str
    connection: str


# Memory


class Body(SQLModel, table=True):
    """Kept out of the log, so that it can really be erased. See `bodies`."""

    __tablename__ = "entry_bodies"

    id: int = Field(default=None, primary_key=True, sa_type=WHOLE)
    content: bytes


class EntryRow(SQLModel, table=True):
    __tablename__ = "entries"
    __table_args__ = (
        UniqueConstraint("stream_id", "id"),
        Index("entries_in_order", "stream_id", "position"),
        Index("entries_by_room", "room", "stream_id"),
        {"sqlite_autoincrement": True},
    )

    position: int = Field(default=None, primary_key=True, sa_type=WHOLE)
    stream_id: int = Field(foreign_key="streams.id", sa_type=WHOLE)
    id: str
    author: str  # whose key first sent it
    created: datetime = Field(default_factory=now)
    room: str  # that it is sealed for; empty if it is in the clear
    key: str
    session: str
    is_listed: bool
    body_id: int = Field(default=None, foreign_key="entry_bodies.id", index=True, sa_type=WHOLE)


class DeviceRow(SQLModel, table=True):
    """A machine's public key, and the device key that it came with."""

    __tablename__ = "devices"

    team_id: str = Field(foreign_key="teams.id", primary_key=True)
    device: str = Field(primary_key=True)
    key_id: str
    email: str
    machine: str = ""
    seen: datetime | None = None  # None once its machine has another


class VouchRow(SQLModel, table=True):
    """What one key says of another. One that expires is about a browser."""

    __tablename__ = "vouches"

    id: int = Field(default=None, primary_key=True, sa_type=WHOLE)
    team_id: str = Field(foreign_key="teams.id", index=True)
    email: str  # of whoever sent it
    signer: str
    subject: str
    body: bytes
    expires: datetime | None = None


class Group(SQLModel, table=True):
    """A room's MLS group, as its last committer described it."""

    __tablename__ = "room_groups"

    room_id: str = Field(foreign_key="rooms.id", primary_key=True, ondelete="CASCADE")
    name: str = ""
    generation: int = Field(default=0, sa_type=WHOLE)
    epoch: int = Field(default=0, sa_type=WHOLE)
    mark: str = ""
    key: str = ""  # the id of a key, and never a key
    members: str = ""


class CommitRow(SQLModel, table=True):
    __tablename__ = "group_commits"

    room_id: str = Field(foreign_key="rooms.id", primary_key=True, ondelete="CASCADE")
    epoch: int = Field(primary_key=True, sa_type=WHOLE)  # that it leads to
    mark: str = Field(index=True)
    body: bytes


class GroupRequest(SQLModel, table=True):
    __tablename__ = "group_requests"

    room_id: str = Field(foreign_key="rooms.id", primary_key=True, ondelete="CASCADE")
    device: str = Field(primary_key=True)
    package: str
    welcomed: int = Field(default=0, sa_type=WHOLE)
