"""Memory entries, and the devices and groups that seal them."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from knoot.relay.storage.columns import WHOLE

revision = "0002"
down_revision = "0001"

TIME = sa.DateTime(timezone=True)


def _columns(kind: Any, *names: str, **options: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, **options) for name in names]


def _refers(name: str, kind: Any, table: str, **options: Any) -> sa.Column[Any]:
    parent = sa.ForeignKey(f"{table}.id", ondelete="CASCADE" if table == "rooms" else None)
    return sa.Column(name, kind, parent, nullable=False, **options)


def upgrade() -> None:
    for table in ("streams", "deleted_repos"):
        op.add_column(table, sa.Column("erased", TIME))
    _entries()
    _groups()


def _entries() -> None:
    op.create_table(
        "entry_bodies",
        *_columns(WHOLE, "id", primary_key=True),
        *_columns(sa.LargeBinary, "content"),
    )
    op.create_table(
        "entries",
        *_columns(WHOLE, "position", primary_key=True),
        _refers("stream_id", WHOLE, "streams"),
        *_columns(sa.String, "id", "author", "room", "key", "session"),
        *_columns(TIME, "created"),
        *_columns(sa.Boolean, "is_listed"),
        _refers("body_id", WHOLE, "entry_bodies", index=True),
        sa.UniqueConstraint("stream_id", "id"),
        sqlite_autoincrement=True,
    )
    op.create_index("entries_in_order", "entries", ["stream_id", "position"])
    op.create_index("entries_by_room", "entries", ["room", "stream_id"])


def _groups() -> None:
    op.create_table(
        "devices",
        _refers("team_id", sa.String, "teams", primary_key=True),
        *_columns(sa.String, "device", primary_key=True),
        *_columns(sa.String, "key_id", "email", "machine"),
        sa.Column("seen", TIME),
    )
    op.create_table(
        "room_groups",
        _refers("room_id", sa.String, "rooms", primary_key=True),
        *_columns(sa.String, "name", "mark", "key", "members"),
        *_columns(WHOLE, "generation", "epoch"),
    )
    op.create_table(
        "group_commits",
        _refers("room_id", sa.String, "rooms", primary_key=True),
        *_columns(WHOLE, "epoch", primary_key=True),
        *_columns(sa.String, "mark", index=True),
        *_columns(sa.LargeBinary, "body"),
    )
    op.create_table(
        "group_requests",
        _refers("room_id", sa.String, "rooms", primary_key=True),
        *_columns(sa.String, "device", primary_key=True),
        *_columns(sa.String, "package"),
        *_columns(WHOLE, "welcomed"),
    )
