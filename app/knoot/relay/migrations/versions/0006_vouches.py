"""What machines and browsers say of each other's keys."""

import sqlalchemy as sa
from alembic import op

from knoot.relay.storage.columns import WHOLE

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "vouches",
        sa.Column("id", WHOLE, primary_key=True),
        sa.Column("team_id", sa.String, sa.ForeignKey("teams.id"), nullable=False, index=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("email", "signer", "subject")),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("expires", sa.DateTime(timezone=True)),
    )
