"""Starting a study of a cohort as it was uploaded, and reading its result."""

from dataclasses import dataclass, field
from time import monotonic
from uuid import UUID, uuid4

import msgspec
import sqlalchemy as sa

from app.access import NotFoundError, Role
from app.accounts.records import User
from app.audit.service import audit, audit_view
from app.cohorts.records import Cohort
from app.cohorts.results import publishing_file
from app.cohorts.service import open_cohort
from app.db import db, lock, transaction
from app.engine.study.choices import StudyOptions
from app.engine.wording import counted
from app.jobs.records import UNFINISHED, Job
from app.jobs.running import Task
from app.jobs.service import enqueue
from app.review.opening import current_review
from app.studies.records import StudyRecord

STUDY = "study.run"


@dataclass(frozen=True)
class Request:
    options: StudyOptions
    study_id: UUID = field(default_factory=uuid4)


def start_study(user: User, cohort_id: UUID, options: StudyOptions) -> Job:
    """An unfit target is refused here, while the form is still there to be put right."""
    from app.engine.study.problem import pose_problem

    cohort = open_cohort(user, cohort_id, Role.STAFF)
    options.require_extras()
    pose_problem(current_review(cohort).table, options)
    request = Request(options)
    with transaction():
        lock(cohort)
        audit(user, STUDY, cohort.id)
        return enqueue(
            user,
            STUDY,
            cohort.id,
            title="Testing whether cleaning helps",
            arguments=msgspec.to_builtins(request),
        )


def run_study_job(task: Task) -> None:
    started = monotonic()

    from app.engine.study.running import run_study

    request = msgspec.convert(task.arguments, Request)
    cohort = open_cohort(task.user, task.subject_id, Role.STAFF)
    table = current_review(cohort).table
    study = run_study(
        table, request.options, progress=task.progress, started=started, mapper=task.mapper
    )
    record = StudyRecord(id=request.study_id, cohort_id=cohort.id, user_id=task.user.id)
    with publishing_file(task, cohort, record, record.path) as draft:
        draft.write_bytes(msgspec.json.encode(study))


def studies_of(cohort: Cohort) -> list[StudyRecord]:
    own = sa.select(StudyRecord).filter_by(cohort_id=cohort.id)
    return list(db.session.scalars(own.order_by(StudyRecord.created_at.desc())))


def running_studies(cohort: Cohort) -> list[Job]:
    own = sa.select(Job).filter_by(subject_id=cohort.id, kind=STUDY)
    return list(db.session.scalars(own.where(Job.status.in_(UNFINISHED)).order_by(Job.created_at)))


def open_study(user: User, cohort_id: UUID, study_id: UUID) -> tuple[Cohort, StudyRecord]:
    cohort = open_cohort(user, cohort_id, Role.STAFF)
    record = db.session.get(StudyRecord, study_id)
    if record is None or record.cohort_id != cohort.id:
        raise NotFoundError
    audit_view(user, "cohort.view", cohort.id)
    return cohort, record


def export_study(user: User, cohort_id: UUID, study_id: UUID) -> tuple[Cohort, StudyRecord]:
    cohort, record = open_study(user, cohort_id, study_id)
    audit(user, "study.export", cohort.id)
    return cohort, record


def losses(cohort: Cohort) -> list[str]:
    count = len(studies_of(cohort))
    return [f"{counted(count, 'study', 'studies')} of its cleaning"] if count else []
