"""An address may have several accounts, sign-ups wait for mail, and nobody is keyless."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

TIME = sa.DateTime(timezone=True)


def _required(name: str, kind: Any = sa.String, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        _rebuild_accounts()
    else:
        op.drop_constraint("accounts_email_key", "accounts")
    op.create_index("ix_accounts_email", "accounts", ["email"])
    op.create_table(
        "sign_ups",
        _required("digest", primary_key=True),
        *map(_required, ("email", "team", "password_hash", "seal")),
        _required("expires", TIME, index=True),
    )
    op.execute("UPDATE devices SET key_id = 'operator' WHERE key_id = 'keyless'")
    op.execute("DELETE FROM passes WHERE key_id = 'keyless'")


def _rebuild_accounts() -> None:
    """SQLite cannot drop a constraint. Rows that refer to an account wait for it to be back."""
    columns = "id, email, password_hash, made_with, created"
    op.execute("PRAGMA defer_foreign_keys = ON")
    op.execute(f"CREATE TABLE earlier_accounts AS SELECT {columns} FROM accounts")
    op.drop_table("accounts")
    op.create_table(
        "accounts",
        _required("id", primary_key=True),
        _required("email"),
        sa.Column("password_hash", sa.String),
        sa.Column("made_with", sa.String),
        _required("created", TIME),
    )
    op.execute(f"INSERT INTO accounts SELECT {columns} FROM earlier_accounts")
    op.drop_table("earlier_accounts")
