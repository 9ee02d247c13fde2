from datetime import datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import UUID

import msgspec
from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.accounts.records import Owned, User
from app.cohorts.files import cohort_path
from app.db import Record, now
from app.engine.predict.entries import Entry, aged_entries, entered_age
from app.engine.predict.guards import ASSESS_URGENTLY
from app.engine.predict.prediction import Prediction
from app.engine.predict.specification import AGE, SEXES, Field, Specification, load_specification
from app.engine.wording import counted

_SEX = Field(key="sex", label="Sex", section="", choices=SEXES)
_UNFILED = text("patient_id IS NULL")


class Patient(Owned):
    """Somebody whom predictions and devices are about. Rows of a cohort are no such records."""

    __tablename__ = "patients"

    # None for a record made at the command line, which the administrators keep between them.
    owner_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"), index=True, nullable=True)
    label: Mapped[str]  # A name or a number.
    synthetic: Mapped[bool] = mapped_column(default=False)
    details: Mapped[dict[str, Any]] = mapped_column(default=dict)  # `entries`, as JSON.
    updated_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def keeper(self) -> str:
        return self.owner.name if self.owner else "the administrators"

    @property
    def code(self) -> str:
        """As the audit table shows the record."""
        return self.id.hex[:8]

    @property
    def particulars(self) -> str:
        """What tells namesakes apart: `58 years, female, record 3fa85f64`."""
        entries, parts = self.entries, []
        if AGE in entries:
            years = int(entered_age(entries))
            parts.append(counted(years, "year") if years else "under 1 year")
        if "sex" in entries:
            parts.append(_SEX.choose(str(entries["sex"].value)).key)
        return ", ".join([*parts, f"record {self.code}"])

    @property
    def full_label(self) -> str:
        return f"{self.label} ({self.particulars})"

    @property
    def entries(self) -> dict[str, Entry]:
        """What was entered about them, by the name of a model's input, with today's age."""
        return aged_entries(
            msgspec.convert(self.details, dict[str, Entry]), now() - self.updated_at
        )


class Source(StrEnum):
    FORM = "form"
    API = "api"
    DEVICE = "device"


class PredictionRecord(Record):
    """It belongs to its patient; with none, to whoever asked for it."""

    __tablename__ = "predictions"
    __table_args__ = (
        # With the id, so that a page of history is chosen from the indexes alone.
        Index(None, "patient_id", "created_at", "id"),
        Index(
            "ix_predictions_unfiled",
            *("user_id", "created_at", "id", "patient_id"),
            sqlite_where=_UNFILED,
            postgresql_where=_UNFILED,
        ),
        Index(None, "user_id", "model_key", "source", "created_at"),
    )

    id: Mapped[UUID] = mapped_column(primary_key=True)
    created_at: Mapped[datetime]
    user_id: Mapped[UUID | None] = mapped_column(ForeignKey("users.id"))  # None for a device.
    patient_id: Mapped[UUID | None] = mapped_column(ForeignKey("patients.id", ondelete="CASCADE"))
    source: Mapped[Source]
    model_key: Mapped[str]
    version: Mapped[str]
    entries_json: Mapped[bytes]  # As they were given, each with its unit.
    result_json: Mapped[bytes]  # As it was shown, whatever becomes of the model.

    user: Mapped[User | None] = relationship()
    patient: Mapped[Patient | None] = relationship()

    @property
    def specification(self) -> Specification:
        return load_specification(self.model_key)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return msgspec.json.decode(self.entries_json, type=dict[str, Entry])

    @cached_property
    def result(self) -> Prediction:
        return msgspec.json.decode(self.result_json, type=Prediction)


class Scoring(Record):
    """A whole cohort scored by one version of a model. Its lines are kept in a file."""

    __tablename__ = "scorings"

    id: Mapped[UUID] = mapped_column(primary_key=True)
    cohort_id: Mapped[UUID] = mapped_column(
        ForeignKey("cohorts.id", ondelete="CASCADE"), index=True
    )
    user_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[datetime] = mapped_column(default=now)
    model_key: Mapped[str]
    version: Mapped[str]
    seen: Mapped[str]  # The state of the review that was scored.
    matches: Mapped[list[str]]  # Which column was taken for each input.
    warnings: Mapped[list[str]]
    threshold: Mapped[float]  # 0 for a published score, which has bands instead.
    row_count: Mapped[int]
    scored_count: Mapped[int]
    above_count: Mapped[int]
    unsure_count: Mapped[int]

    user: Mapped[User] = relationship()

    @property
    def specification(self) -> Specification:
        return load_specification(self.model_key)

    @property
    def path(self) -> Path:
        return cohort_path(self.cohort_id, "scorings", f"{self.id}.arrow")

    def is_urgent(self, alerts: str) -> bool:
        """Whether one of a line's alerts cannot wait. The file keeps only their sentences."""
        urgent = [rule.text for rule in self.specification.alerts if rule.urgent]
        return any(sentence in alerts for sentence in (ASSESS_URGENTLY, *urgent))
