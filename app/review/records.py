from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.accounts.records import User
from app.db import Record, now
from app.engine.detect.sites.signals import Aspect


class Decision(Record):
    """One act of a reviewer, on one cell or a million. It is never changed, only undone."""

    __tablename__ = "decisions"
    __table_args__ = (Index(None, "cohort_id", "undone"),)

    cohort_id: Mapped[UUID] = mapped_column(
        ForeignKey("cohorts.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)  # The cohort's revision that it made.
    user_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    time: Mapped[datetime] = mapped_column(default=now)
    summary: Mapped[str]
    note: Mapped[str]
    inherited: Mapped[bool] = mapped_column(default=False)
    cell_count: Mapped[int]
    undone: Mapped[int | None]  # The revision that undid it.
    undone_by_id: Mapped[UUID | None] = mapped_column(ForeignKey("users.id"))
    undone_at: Mapped[datetime | None]
    # Last, so that SQLite reads the other columns without passing through it.
    cells: Mapped[bytes] = mapped_column(deferred=True)

    user: Mapped[User] = relationship(foreign_keys=user_id)
    undone_by: Mapped[User | None] = relationship(foreign_keys=undone_by_id)


class Proposal(Record):
    """A bulk decision that is shown before it is made. A person has one at a time in a cohort."""

    __tablename__ = "proposals"

    id: Mapped[UUID] = mapped_column(primary_key=True, default=uuid4)
    cohort_id: Mapped[UUID] = mapped_column(
        ForeignKey("cohorts.id", ondelete="CASCADE"), index=True
    )
    user_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    seen: Mapped[str]
    details: Mapped[dict[str, Any]]
    cells: Mapped[bytes] = mapped_column(deferred=True)


class Version(Record):
    """A sign-off. Its reading, run and revision never change."""

    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("cohort_id", "number"),)

    id: Mapped[UUID] = mapped_column(primary_key=True, default=uuid4)
    cohort_id: Mapped[UUID] = mapped_column(ForeignKey("cohorts.id", ondelete="CASCADE"))
    number: Mapped[int]
    cohort_name: Mapped[str]  # As it was when signed.
    first_release: Mapped[bool] = mapped_column(default=False)  # Release 1.0.0 signed it.
    reading_id: Mapped[UUID]
    run_id: Mapped[UUID]
    revision: Mapped[int]
    user_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    time: Mapped[datetime] = mapped_column(default=now)
    note: Mapped[str]
    open_count: Mapped[int]  # Queued findings that were not decided.

    user: Mapped[User] = relationship()


class SignedExport(Record):
    """A file of a signed version. Once this row exists, no other bytes go by its name."""

    __tablename__ = "signed_exports"

    version_id: Mapped[UUID] = mapped_column(
        ForeignKey("versions.id", ondelete="CASCADE"), primary_key=True
    )
    name: Mapped[str] = mapped_column(primary_key=True)  # Such as "corrected.xlsx".
    sha256: Mapped[str]
    written_at: Mapped[datetime] = mapped_column(default=now)


class SignalNote(Record):
    """About one site's signals of one aspect. It is never changed, so a signed report stands."""

    __tablename__ = "signal_notes"

    id: Mapped[UUID] = mapped_column(primary_key=True, default=uuid4)
    cohort_id: Mapped[UUID] = mapped_column(
        ForeignKey("cohorts.id", ondelete="CASCADE"), index=True
    )
    site: Mapped[str]
    aspect: Mapped[Aspect]
    columns: Mapped[list[str]] = mapped_column(JSON)
    acknowledges: Mapped[bool]  # Or else it reopens them.
    text: Mapped[str]
    user_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    time: Mapped[datetime] = mapped_column(default=now)

    user: Mapped[User] = relationship()


class StoredSurvey(Record):
    """The missing values of a cohort that is too large to survey while a page waits."""

    __tablename__ = "surveys"

    cohort_id: Mapped[UUID] = mapped_column(
        ForeignKey("cohorts.id", ondelete="CASCADE"), primary_key=True
    )
    seen: Mapped[str]  # The state of the review that was surveyed.
    packed: Mapped[bytes] = mapped_column(deferred=True)
