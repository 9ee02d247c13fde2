"""Indexes that count and order a long history of predictions without reading it"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for columns in (
        ["patient_id", "created_at", "id"],
        ["user_id", "model_key", "source", "created_at"],
    ):
        op.create_index(op.f(f"ix_predictions_{'_'.join(columns)}"), "predictions", columns)
    unfiled = sa.text("patient_id IS NULL")
    op.create_index(
        "ix_predictions_unfiled",
        "predictions",
        ["user_id", "created_at", "id", "patient_id"],
        sqlite_where=unfiled,
        postgresql_where=unfiled,
    )
    for name in ("ix_predictions_patient_id_created_at", "ix_predictions_user_id_created_at"):
        op.drop_index(op.f(name), "predictions")
