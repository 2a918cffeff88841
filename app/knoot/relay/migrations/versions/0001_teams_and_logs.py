"""Teams and their people, and their repositories' logs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from knoot.relay.storage.columns import WHOLE, only_with

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)


def _required(name: str, kind: Any = sa.String, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _optional(name: str, kind: Any = sa.String) -> sa.Column[Any]:
    return sa.Column(name, kind)


def _id(kind: Any = sa.String) -> sa.Column[Any]:
    return _required("id", kind, primary_key=True)


def _refers(name: str, table: str, *, nullable: bool = False, **options: Any) -> sa.Column[Any]:
    kind = WHOLE if table == "streams" else sa.String
    return sa.Column(name, kind, sa.ForeignKey(f"{table}.id"), nullable=nullable, **options)


def upgrade() -> None:
    _people()
    _access()
    _repositories()
    op.create_table("own_address", _required("url", primary_key=True))
    op.execute("INSERT INTO teams VALUES ('local', 'local', CURRENT_TIMESTAMP)")
    op.execute("INSERT INTO rooms VALUES ('room_local', 'local', 'general')")


def _people() -> None:
    op.create_table("teams", _id(), _required("name", unique=True), _required("created", TIME))
    op.create_table(
        "accounts",
        _id(),
        _required("email", unique=True),
        _optional("password_hash"),
        _optional("made_with"),
        _required("created", TIME),
    )
    op.create_table(
        "members",
        _id(),
        _refers("team_id", "teams"),
        _required("email"),
        _required("role"),
        _refers("account_id", "accounts", nullable=True, index=True),
        _optional("linked_with"),
        _required("created", TIME),
        _optional("removed", TIME),
        sa.UniqueConstraint("team_id", "email"),
    )
    op.create_table(
        "audit",
        _id(WHOLE),
        _refers("team_id", "teams", index=True),
        *map(_required, ("actor", "action", "detail")),
        _optional("repo"),
        _required("created", TIME),
    )


def _access() -> None:
    op.create_table(
        "device_keys",
        _id(),
        _refers("member_id", "members", index=True),
        _required("label"),
        _required("digest", unique=True),
        _optional("made_with"),
        _required("created", TIME),
        *(_optional(name, TIME) for name in ("last_used", "last_hook", "enrolled", "revoked")),
    )
    op.create_table(
        "invitations",
        _id(),
        _refers("team_id", "teams", index=True),
        *map(_required, ("email", "role", "invited_by")),
        _required("digest", unique=True),
        _optional("made_with"),
        _required("expires", TIME),
    )
    op.create_table(
        "passes",
        _required("digest", primary_key=True),
        _required("kind"),
        _refers("account_id", "accounts", nullable=True, index=True),
        *map(_optional, ("key_id", "team_id", "seal")),
        _required("expires", TIME, index=True),
    )
    op.create_table(
        "rooms",
        _id(),
        _refers("team_id", "teams"),
        _required("name"),
        sa.UniqueConstraint("team_id", "name"),
    )
    op.create_table(
        "seats",
        _refers("room_id", "rooms", primary_key=True),
        _refers("member_id", "members", primary_key=True),
    )


def _repositories() -> None:
    op.create_table(
        "streams",
        _id(WHOLE),
        _refers("team_id", "teams"),
        _refers("room_id", "rooms"),
        *map(_required, ("repo", "label", "epoch")),
        _required("created", TIME),
        sa.UniqueConstraint("team_id", "repo"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "deleted_repos",
        _refers("team_id", "teams", primary_key=True),
        _required("repo", primary_key=True),
        _refers("room_id", "rooms", nullable=True),
    )
    op.create_table(
        "events",
        _refers("stream_id", "streams", primary_key=True),
        _required("seq", WHOLE, primary_key=True),
        _optional("command"),
        _required("at", sa.Float),
        *map(_required, ("type", "author", "handle")),
        _optional("path"),
        _required("body"),
        sqlite_with_rowid=False,
    )
    for column, rest in (("path", ["seq"]), ("command", [])):
        op.create_index(
            f"events_by_{column}",
            "events",
            ["stream_id", column, *rest],
            **only_with(column),
        )
    op.create_table(
        "checkpoints",
        _refers("stream_id", "streams", primary_key=True),
        _required("version", WHOLE),
        _required("state", sa.LargeBinary),
    )
