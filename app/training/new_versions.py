"""What retraining and validating share: a job that makes a version from a signed-off cohort."""

from dataclasses import dataclass, field
from uuid import UUID, uuid4

import msgspec
import sqlalchemy as sa

from app.accounts.records import User
from app.audit.service import audit
from app.cohorts.records import Cohort
from app.db import db, lock, transaction
from app.engine.wording import counted
from app.jobs.records import Job
from app.jobs.service import enqueue
from app.review.records import Version as SignOff
from app.training.records import ModelVersion


@dataclass(frozen=True)
class VersionRequest:
    model_key: str
    sign_off_id: UUID
    version_id: UUID = field(default_factory=uuid4, kw_only=True)  # Of the version that it makes.


def enqueue_version(
    admin: User, kind: str, cohort: Cohort, request: VersionRequest, *, title: str
) -> Job:
    with transaction():
        lock(cohort)
        audit(admin, kind, cohort.id, request.model_key)
        return enqueue(
            admin,
            kind,
            cohort.id,
            title=title,
            arguments=msgspec.to_builtins(request),
        )


def sign_off_cautions(sign_off: SignOff) -> list[str]:
    if not sign_off.open_count:
        return []
    return [f"The cohort was signed off with {counted(sign_off.open_count, 'open finding')}."]


def describe_data(cohort: Cohort, sign_off: SignOff) -> str:
    """Without the cohort's name: the cohort is private, and a card is for everybody."""
    whose = "A synthetic cohort" if cohort.synthetic else "A cohort of this clinic"
    day = sign_off.time.astimezone()
    return f"{whose}, as {sign_off.user.name} signed it off on {day.day} {day:%B %Y}."


def next_number(model_key: str) -> int:
    highest = sa.select(sa.func.max(ModelVersion.number)).filter_by(model_key=model_key)
    return (db.session.scalar(highest) or 0) + 1
