"""Exports of a signed version or of the review as it stands."""

import time
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from uuid import UUID, uuid4

import msgspec
from flask import url_for

from app.access import NotFoundError, Role
from app.accounts.records import User
from app.audit.service import audit
from app.cohorts.downloads import download_name
from app.cohorts.files import cohort_path, upload_limits, upload_path
from app.cohorts.records import Cohort
from app.cohorts.service import open_cohort
from app.engine.tables.exporting import Format, export_table, write_frame
from app.installation import remove, written_whole
from app.jobs.records import Job, Status
from app.jobs.running import Task
from app.jobs.service import enqueue, open_job
from app.review.log import change_log, open_queries
from app.review.opening import current_review, open_version, review_as_seen
from app.review.records import Version
from app.review.report import review_report
from app.review.state import Review

EXPORT = "review.export"
# Up to this many cells, a file is written in about a second while the person waits.
_QUICK_CELLS = {"csv": 3_000_000, "xlsx": 100_000}
_KEPT_SECONDS = 24 * 3600


class Content(StrEnum):
    CORRECTED = "corrected"
    COMPLETED = "completed"
    LOG = "log"
    QUERIES = "queries"
    REPORT = "report"


@dataclass(frozen=True)
class Export:
    content: Content
    format: Format
    version_id: UUID | None  # None for the review as it stands.


def export(user: User, cohort_id: UUID, wanted: Export) -> tuple[bytes, str] | Job:
    """A small file with its name, or the job that writes a large one."""
    cohort = open_cohort(user, cohort_id, Role.STAFF)
    review, version = _source(user, cohort, wanted)
    name = _file_name(cohort, wanted, version)
    audit(user, "cohort.export", cohort.id, f"{wanted.content}, {_label(version)}")
    if _cell_count(review, wanted.content) > _QUICK_CELLS[wanted.format]:
        return enqueue(
            user,
            EXPORT,
            cohort.id,
            title="Writing the export",
            next_url=url_for("review.show_exports", cohort_id=cohort.id, ready=1),
            back_url=url_for("review.show_exports", cohort_id=cohort.id),
            arguments=msgspec.to_builtins(
                {"export": wanted, "seen": review.seen, "name": name, "file": uuid4()}
            ),
        )
    path = cohort_path(cohort.id, "exports", uuid4())
    try:
        _write(cohort, review, version, wanted, path)
        return path.read_bytes(), name
    finally:
        remove(path)


def run_export(task: Task) -> None:
    cohort = open_cohort(task.user, task.subject_id, Role.STAFF)
    wanted = msgspec.convert(task.arguments["export"], Export)
    review, version = _source(task.user, cohort, wanted)
    review = review if version else review_as_seen(cohort, task.arguments["seen"])
    task.progress(0.2, "Writing the file")
    folder = cohort_path(cohort.id, "exports")
    for old in folder.glob("*"):
        if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
            remove(old)
    _write(cohort, review, version, wanted, folder / task.arguments["file"])


def written_file(user: User, cohort_id: UUID, job_id: UUID) -> tuple[Path, str]:
    """The file that a job wrote, and its name."""
    cohort, job = open_cohort(user, cohort_id, Role.STAFF), open_job(user, job_id)
    if (job.kind, job.subject_id, job.status) != (EXPORT, cohort.id, Status.DONE):
        raise NotFoundError
    if not (path := cohort_path(cohort.id, "exports", job.arguments["file"])).exists():
        raise NotFoundError
    return path, job.arguments["name"]


def _source(user: User, cohort: Cohort, wanted: Export) -> tuple[Review, Version | None]:
    if wanted.version_id is None:
        return current_review(cohort), None
    owner, version, review = open_version(user, wanted.version_id, Role.STAFF)
    if owner.id != cohort.id:
        raise NotFoundError
    return review, version


def _cell_count(review: Review, content: Content) -> int:
    if content in (Content.CORRECTED, Content.COMPLETED):
        return review.table.row_count * len(review.table.columns)
    ledger = review.ledger
    lines = {Content.LOG: ledger.lines, Content.QUERIES: ledger.open_queries}.get(content)
    return 0 if lines is None else lines.size


def _write(
    cohort: Cohort, review: Review, version: Version | None, wanted: Export, path: Path
) -> None:
    content, ledger = wanted.content, review.ledger
    with written_whole(path) as draft:
        if content is Content.REPORT:
            draft.write_text(review_report(cohort, review, version), encoding="utf-8")
        elif content in (Content.LOG, Content.QUERIES):
            frame = change_log(review) if content is Content.LOG else open_queries(review)
            write_frame(frame, draft, format=wanted.format)
        else:
            completed = content is Content.COMPLETED
            export_table(
                upload_path(cohort.id),
                review.table,
                ledger.completed_changes if completed else ledger.corrected_changes,
                draft,
                format=wanted.format,
                excluded_rows=ledger.excluded_rows.tolist(),
                completed=completed,
                limits=upload_limits(),
            )


def _label(version: Version | None) -> str:
    return f"v{version.number}" if version else "draft"


def _file_name(cohort: Cohort, wanted: Export, version: Version | None) -> str:
    suffix = "html" if wanted.content is Content.REPORT else wanted.format
    return download_name(cohort, f"{_label(version)}-{wanted.content}.{suffix}")
