from datetime import datetime
from functools import cached_property
from pathlib import Path
from uuid import UUID

import msgspec
from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.accounts.records import User
from app.cohorts.files import cohort_path
from app.db import Record, now
from app.engine.predict.card import ModelCard
from app.engine.predict.comparison import Comparison
from app.engine.predict.keys import PUBLISHED_KEYS
from app.engine.predict.storage import Manifest
from app.engine.predict.validation_card import Gate, Validation


def version_name(number: int) -> str:
    return f"retrained-{number}"


class ModelVersion(Record):
    """A retrained model or a recalibrated score. Its card outlives its cohort, because past
    predictions name it.

    Of a recalibrated score, the card is a `Validation`, the comparison a `Gate` and the manifest
    its line.
    """

    __tablename__ = "model_versions"
    __table_args__ = (UniqueConstraint("model_key", "number"),)

    id: Mapped[UUID] = mapped_column(primary_key=True)
    model_key: Mapped[str]
    number: Mapped[int]
    cohort_id: Mapped[UUID] = mapped_column(index=True)
    user_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[datetime] = mapped_column(default=now)
    method: Mapped[str]
    treatment: Mapped[str]  # Of blanks and outliers, in words.
    card_json: Mapped[bytes]
    comparison_json: Mapped[bytes]
    manifest_json: Mapped[bytes | None]  # None once it has gone with its cohort.
    sign_off_number: Mapped[int | None]  # Release 1.0.0 did not note it.
    columns_used: Mapped[str | None]  # In words. As private as the cohort, and gone with it.
    # A deleted cohort's name, and the ids of the administrators who could open it then.
    deleted_name: Mapped[str | None]
    deleted_seen_by: Mapped[list[str] | None]

    user: Mapped[User] = relationship()

    @property
    def name(self) -> str:
        return f"recalibrated-{self.number}" if self.is_score else version_name(self.number)

    @property
    def is_score(self) -> bool:
        return self.model_key in PUBLISHED_KEYS

    @property
    def folder(self) -> Path:
        """The model and its training snapshot hold patients' rows, so they go with the cohort."""
        return cohort_path(self.cohort_id, "models", self.id)

    @property
    def is_removed(self) -> bool:
        return self.manifest_json is None

    @cached_property
    def may_run_backward(self) -> bool:
        if self.is_score or self.manifest_json is None:
            return False
        return not msgspec.json.decode(self.manifest_json, type=Manifest).recipe.monotone

    @cached_property
    def card(self) -> ModelCard:
        return msgspec.json.decode(self.card_json, type=ModelCard)

    @cached_property
    def comparison(self) -> Comparison:
        return msgspec.json.decode(self.comparison_json, type=Comparison)

    @cached_property
    def validation(self) -> Validation:
        return msgspec.json.decode(self.card_json, type=Validation)

    @cached_property
    def gate(self) -> Gate | Comparison:
        """What decides whether it may go live."""
        if self.is_score:
            return msgspec.json.decode(self.comparison_json, type=Gate)
        return self.comparison


class ClinicRegion(Record):
    """The risk region of a score that has regions."""

    __tablename__ = "clinic_regions"

    model_key: Mapped[str] = mapped_column(primary_key=True)
    region: Mapped[str]


class Promotion(Record):
    """Somebody made a version live. The latest step of each model is the one in force."""

    __tablename__ = "promotions"

    model_key: Mapped[str] = mapped_column(primary_key=True)
    step: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    # None stands for the shipped model.
    version_id: Mapped[UUID | None] = mapped_column(ForeignKey("model_versions.id"))
    user_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    time: Mapped[datetime] = mapped_column(default=now)

    version: Mapped[ModelVersion | None] = relationship()
    user: Mapped[User] = relationship()
