from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.accounts.records import User
from app.db import Record


class CarryOver(Record):
    """The account of a cohort's latest carry-over. It goes when either cohort does."""

    __tablename__ = "carry_overs"

    cohort_id: Mapped[UUID] = mapped_column(
        ForeignKey("cohorts.id", ondelete="CASCADE"), primary_key=True
    )
    earlier_id: Mapped[UUID] = mapped_column(
        ForeignKey("cohorts.id", ondelete="CASCADE"), index=True
    )
    earlier_reading_id: Mapped[UUID]
    earlier_revision: Mapped[int]
    user_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    time: Mapped[datetime]
    withdrawn: Mapped[int]  # Decisions carried before that this run took back or replaced.
    counts: Mapped[dict[str, Any]]  # Of lines, by the number of their `Reason`.
    # An Arrow stream of numbers alone. Patients and values are looked up in the earlier cohort.
    lines: Mapped[bytes] = mapped_column(deferred=True)

    user: Mapped[User] = relationship()


class Withdrawal(Record):
    """A carried decision that a carry-over undid. Unlike one that a person undid, it may return."""

    __tablename__ = "withdrawals"

    cohort_id: Mapped[UUID] = mapped_column(
        ForeignKey("cohorts.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
