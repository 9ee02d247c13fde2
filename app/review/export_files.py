"""What can be exported from a review, and writing it."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from uuid import UUID

from app.cohorts.files import intact_upload, upload_limits
from app.cohorts.records import Cohort
from app.engine.files import written_whole
from app.engine.tables.exporting import LABELLED, Format, export_table, write_frame
from app.review.corrections import list_corrections, write_redcap_import
from app.review.log import change_log, open_queries
from app.review.queries.sheets import write_sheets
from app.review.records import Version
from app.review.report import review_report
from app.review.state import Review


class Content(StrEnum):
    CORRECTED = "corrected"
    COMPLETED = "completed"
    LOG = "log"
    QUERIES = "queries"
    CHANGES = "changes"
    REDCAP = "redcap"
    REPORT = "report"
    SHEETS = "sheets"  # They follow the threads, which no version freezes.


OF_A_VERSION = [content for content in Content if content is not Content.SHEETS]
_PATIENTS = (Content.CORRECTED, Content.COMPLETED)
_ONE_FORMAT = {Content.REPORT: "html", Content.REDCAP: "zip", Content.SHEETS: "zip"}


@dataclass(frozen=True)
class Export:
    content: Content
    format: Format
    version_id: UUID | None  # None for the review as it stands.
    site: str | None = None  # For one site's sheet.
    site_label: str = ""

    def __post_init__(self) -> None:
        has_no_labels = self.format in LABELLED and self.content not in _PATIENTS
        if has_no_labels or self.content is Content.REDCAP:
            object.__setattr__(self, "format", "csv")

    @property
    def name(self) -> str:
        """Such as `log.csv`. It goes into the audit trail, so it names no site."""
        if self.site is not None:
            return "sheet.xlsx"
        return f"{self.content}.{_ONE_FORMAT.get(self.content, self.format)}"


def exports_of(version: Version, *, is_redcap: bool) -> list[Export]:
    tables = [content for content in Content if content not in _ONE_FORMAT]
    return [
        *(Export(content, kind, version.id) for content in tables for kind in ("csv", "xlsx")),
        *(Export(content, kind, version.id) for content in _PATIENTS for kind in LABELLED),
        *([Export(Content.REDCAP, "csv", version.id)] if is_redcap else []),
        Export(Content.REPORT, "csv", version.id),
    ]


def usual_format(cohort: Cohort) -> Format:
    """A workbook goes back as one. Its name tells, since the reading may be lost."""
    is_workbook = cohort.file_name.lower().endswith((".xlsx", ".xlsm", ".xls", ".ods"))
    return "xlsx" if is_workbook else "csv"


def cell_count(review: Review, content: Content) -> int:
    if content in _PATIENTS:
        return review.table.row_count * len(review.table.columns)
    ledger = review.ledger
    if content in (Content.QUERIES, Content.SHEETS):
        return int(ledger.open_queries.size)
    return 0 if content is Content.REPORT else int(ledger.lines.size)


def write_export(
    cohort: Cohort, review: Review, version: Version | None, wanted: Export, path: Path
) -> None:
    content, ledger = wanted.content, review.ledger
    first_release = bool(version and version.first_release)
    with written_whole(path) as draft:
        if content is Content.REPORT:
            draft.write_bytes(review_report(cohort, review, version).encode())
        elif content is Content.SHEETS:
            write_sheets(cohort, review, wanted.site, draft)
        elif content is Content.REDCAP:
            write_redcap_import(review, draft)
        elif content is Content.CHANGES:
            write_frame(list_corrections(review), draft, format=wanted.format)
        elif content in (Content.LOG, Content.QUERIES):
            tabulate = change_log if content is Content.LOG else open_queries
            frame = tabulate(review, first_release=first_release)
            write_frame(frame, draft, format=wanted.format, first_release=first_release)
        else:
            completed = content is Content.COMPLETED
            export_table(
                intact_upload(cohort),
                review.table,
                ledger.completed_changes if completed else ledger.corrected_changes,
                draft,
                format=wanted.format,
                excluded_rows=ledger.excluded_rows.tolist(),
                completed=completed,
                limits=upload_limits(),
                first_release=first_release,
            )
