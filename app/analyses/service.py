"""Starting an analysis of a signed version, and reading its result."""

import shutil
from dataclasses import dataclass, field
from uuid import UUID, uuid4

import msgspec
import sqlalchemy as sa

from app.access import NotFoundError, Role
from app.accounts.records import User
from app.analyses.records import AnalysisRecord
from app.audit.service import audit, audit_view
from app.cohorts.files import cohort_path
from app.cohorts.records import Cohort
from app.cohorts.results import publishing_file
from app.cohorts.service import open_cohort
from app.db import db, lock, transaction
from app.engine.analysis.files import write_analysis
from app.engine.analysis.plan import Analysis, Cleaning, Plan
from app.engine.analysis.running import Frame, run_analysis
from app.engine.caching import cached_on_argument
from app.engine.files import draft_of, erase
from app.engine.progress import stage
from app.engine.tables.table import Table
from app.engine.wording import counted
from app.jobs.records import Job
from app.jobs.running import Task
from app.jobs.service import enqueue
from app.review.opening import open_version
from app.review.state import Review

ANALYSIS = "analysis.run"
WHOLE = "analysis.zip"


@dataclass(frozen=True)
class Request:
    version_id: UUID
    plan: Plan
    analysis_id: UUID = field(default_factory=uuid4)


@cached_on_argument
def analysed_table(review: Review) -> Table:
    """A single estimate is blank here, since it would pass for a measurement."""
    return review.kept(review.corrected)


def start_analysis(user: User, request: Request, *, next_url: str, back_url: str) -> Job:
    """An unfit plan is refused here, while the form is still there to be put right."""
    cohort, version, review = open_version(user, request.version_id, Role.STAFF)
    Frame(analysed_table(review), request.plan)
    with transaction():
        lock(cohort)
        audit(user, ANALYSIS, cohort.id, f"v{version.number}")
        return enqueue(
            user,
            ANALYSIS,
            cohort.id,
            title="Running the analysis",
            next_url=next_url,
            back_url=back_url,
            arguments=msgspec.to_builtins(request),
        )


def run_analysis_job(task: Task) -> None:
    request = msgspec.convert(task.arguments, Request)
    cohort, version, review = open_version(task.user, request.version_id, Role.STAFF)
    analysis, data = run_analysis(
        analysed_table(review),
        request.plan,
        upload=review.table,
        cleaning=_cleaning(review, request.plan),
        progress=stage(task.progress, 0, 0.9),
    )
    record = AnalysisRecord(
        id=request.analysis_id,
        cohort_id=cohort.id,
        version_id=version.id,
        title=_title(analysis),
        user_id=task.user.id,
    )
    task.progress(0.9, "Writing the download")
    written = draft_of(cohort_path(cohort.id, record.path.name))  # Before any lock is held.
    try:
        write_analysis(analysis, data, written)
        with publishing_file(task, cohort, record, record.path) as draft:
            shutil.move(written, draft)
    finally:
        erase(written)


def analyses_of(cohort: Cohort) -> list[AnalysisRecord]:
    own = sa.select(AnalysisRecord).filter_by(cohort_id=cohort.id)
    return list(db.session.scalars(own.order_by(AnalysisRecord.created_at.desc())))


def earlier_plan(user: User, cohort: Cohort, analysis_id: UUID | None) -> Plan | None:
    """That of a finished analysis, or of one of this person's that failed."""
    if analysis_id is None:
        return None
    if (record := db.session.get(AnalysisRecord, analysis_id)) and record.cohort_id == cohort.id:
        return record.analysis.plan
    jobs = sa.select(Job).filter_by(subject_id=cohort.id, kind=ANALYSIS, user_id=user.id)
    requests = (msgspec.convert(job.arguments, Request) for job in db.session.scalars(jobs))
    return next((each.plan for each in requests if each.analysis_id == analysis_id), None)


def open_analysis(user: User, cohort_id: UUID, analysis_id: UUID) -> tuple[Cohort, AnalysisRecord]:
    cohort = open_cohort(user, cohort_id, Role.STAFF)
    record = db.session.get(AnalysisRecord, analysis_id)
    if record is None or record.cohort_id != cohort.id:
        raise NotFoundError
    audit_view(user, "cohort.view", cohort.id)
    return cohort, record


def export_analysis(
    user: User, cohort_id: UUID, analysis_id: UUID, name: str
) -> tuple[Cohort, AnalysisRecord]:
    cohort, record = open_analysis(user, cohort_id, analysis_id)
    if record.analysis.table_one is None and name != WHOLE:
        raise NotFoundError
    audit(user, "analysis.export", cohort.id, f"{name}, v{record.version.number}")
    return cohort, record


def losses(cohort: Cohort) -> list[str]:
    count = len(analyses_of(cohort))
    return [counted(count, "analysis", "analyses")] if count else []


def _cleaning(review: Review, plan: Plan) -> Cleaning:
    excluded = review.ledger.excluded_rows
    changes = review.ledger.corrected_changes
    values = changes.loc[~changes["row"].isin(excluded), "value"]
    return Cleaning(
        corrected=int((values != "").sum()),
        blanked=int((values == "").sum()),
        excluded=len(excluded),
        undecided=int(review.doubtful_cells["column"].isin(plan.columns).sum()),
    )


def _title(analysis: Analysis) -> str:
    model = analysis.regression
    title = f"{model.outcome}, by {model.predictors[0]}" if model else "Table 1"
    return title.replace("\0", "")
