"""What several relays have to share, quotas, and the operator's notes."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from knoot.relay.storage.columns import WHOLE, only_with

revision = "0004"
down_revision = "0003"


def _required(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *(details or [sa.String]), nullable=False, **options)


def upgrade() -> None:
    op.add_column("teams", _required("memory_version", server_default=""))
    op.add_column("checkpoints", _required("seq", WHOLE, server_default="0"))
    op.execute(
        "UPDATE events SET command = NULL WHERE EXISTS (SELECT 1 FROM events AS first "
        "WHERE first.stream_id = events.stream_id AND first.command = events.command "
        "AND first.seq < events.seq)"
    )
    op.drop_index("events_by_command")
    op.create_index(
        "events_by_command", "events", ["stream_id", "command"], unique=True, **only_with("command")
    )
    op.create_table(
        "connections",
        _required(
            "stream_id", WHOLE, sa.ForeignKey("streams.id", ondelete="CASCADE"), primary_key=True
        ),
        _required("device", primary_key=True),
        _required("run"),
        _required("connection"),
    )
    op.create_table(
        "attempts",
        _required("id", WHOLE, primary_key=True),
        _required("counter", index=True),
        _required("expires", sa.DateTime(timezone=True), index=True),
    )
    op.create_table(
        "quotas",
        _required("team_id", primary_key=True),
        _required("name", primary_key=True),
        _required("most", WHOLE),
    )
    op.create_table(
        "daily_events",
        _required("team_id", primary_key=True),
        _required("day"),
        _required("events", WHOLE),
    )
    op.create_table("notes", _required("name", primary_key=True), _required("value"))
    op.execute("INSERT INTO notes SELECT 'address', url FROM own_address")
    op.drop_table("own_address")
