"""Who made each device key. For those that exist, the audit list knows."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

# The label is skipped whole, since it may spell out another key's id.
_MADE = re.compile(r'made the key "(?:[^"\\]|\\.)*" \((\w+)\) for ')


def upgrade() -> None:
    op.add_column("device_keys", sa.Column("made_by", sa.String))
    db = op.get_bind()
    entries = db.execute(sa.text("SELECT actor, detail FROM audit WHERE action = 'key.add'"))
    makers = [{"who": who, "id": made[1]} for who, text in entries if (made := _MADE.match(text))]
    if makers:
        db.execute(sa.text("UPDATE device_keys SET made_by = :who WHERE id = :id"), makers)
