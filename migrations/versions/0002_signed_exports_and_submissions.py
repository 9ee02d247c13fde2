"""Signed exports, and submissions of forms"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "versions", sa.Column("cohort_name", sa.Text(), nullable=False, server_default="")
    )
    # Release 1.0.0 kept no earlier names, so the present one is the nearest that is known.
    op.execute(
        "UPDATE versions SET cohort_name ="
        " (SELECT name FROM cohorts WHERE cohorts.id = versions.cohort_id)"
    )

    op.add_column(
        "versions",
        sa.Column("first_release", sa.Boolean(), nullable=False, server_default=sa.true()),
    )

    op.create_table(
        "signed_exports",
        sa.Column("version_id", sa.Uuid(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("written_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["version_id"],
            ["versions.id"],
            name=op.f("fk_signed_exports_version_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("version_id", "name", name=op.f("pk_signed_exports")),
    )

    op.create_table(
        "submissions",
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("time", sa.DateTime(), nullable=False),
        sa.Column("location", sa.Text(), nullable=True),
        sa.Column("notice", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("token_hash", "fingerprint", name=op.f("pk_submissions")),
    )
