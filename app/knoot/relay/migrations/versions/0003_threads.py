"""Finding a thread's events, and the latest messages of all threads."""

import sqlalchemy as sa
from alembic import op

from knoot.relay.storage.columns import only_with

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("events", sa.Column("thread", sa.String))
    for name, column in (("events_by_thread", "thread"), ("events_in_threads", "type")):
        op.create_index(name, "events", ["stream_id", column, "seq"], **only_with("thread"))
