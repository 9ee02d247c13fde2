"""The account of a carry-over"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "carry_overs",
        sa.Column("cohort_id", sa.Uuid(), nullable=False),
        sa.Column("earlier_id", sa.Uuid(), nullable=False),
        sa.Column("earlier_reading_id", sa.Uuid(), nullable=False),
        sa.Column("earlier_revision", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Uuid(), nullable=False),
        sa.Column("time", sa.DateTime(), nullable=False),
        sa.Column("withdrawn", sa.Integer(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("lines", sa.LargeBinary(), nullable=False),
        _to_cohort("carry_overs", "cohort_id"),
        _to_cohort("carry_overs", "earlier_id"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_carry_overs_user_id")),
        sa.PrimaryKeyConstraint("cohort_id", name=op.f("pk_carry_overs")),
    )
    op.create_index(op.f("ix_carry_overs_earlier_id"), "carry_overs", ["earlier_id"])
    op.create_table(
        "withdrawals",
        sa.Column("cohort_id", sa.Uuid(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        _to_cohort("withdrawals", "cohort_id"),
        sa.PrimaryKeyConstraint("cohort_id", "number", name=op.f("pk_withdrawals")),
    )


def _to_cohort(table: str, column: str) -> sa.ForeignKeyConstraint:
    name = op.f(f"fk_{table}_{column}")
    return sa.ForeignKeyConstraint([column], ["cohorts.id"], name=name, ondelete="CASCADE")
