"""A cohort's folder: the upload, which never changes, and the readings of it."""

import contextlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from uuid import UUID, uuid4

from app.engine.errors import InputError
from app.engine.tables.limits import DEFAULT_LIMITS, MEGABYTE, Limits
from app.engine.tables.origins import trace_lines
from app.engine.tables.reading import retrace
from app.engine.tables.storage import load_table, save_table
from app.engine.tables.table import Table
from app.installation import current_settings, data_path, written_whole


def cohort_path(cohort_id: UUID, *parts: object) -> Path:
    """Whatever a feature keeps under this path is deleted with the cohort."""
    return data_path("cohorts", cohort_id, *parts)


def upload_path(cohort_id: UUID) -> Path:
    return cohort_path(cohort_id, "upload")


def upload_limits() -> Limits:
    return replace(DEFAULT_LIMITS, file_bytes=current_settings().max_upload_mb * MEGABYTE)


def save_reading(cohort_id: UUID, table: Table) -> UUID:
    reading_id = uuid4()
    with written_whole(cohort_path(cohort_id, "readings", reading_id)) as draft:
        save_table(table, draft)
    return reading_id


def load_reading(cohort_id: UUID, reading_id: UUID) -> Table:
    return _load_table(cohort_path(cohort_id, "readings", reading_id), upload_path(cohort_id))


@lru_cache(maxsize=16)
def _load_table(folder: Path, upload: Path) -> Table:
    table = load_table(folder)
    if table.lines is None:  # Stored by release 1.0.0. At worst, its rows go by their numbers.
        with contextlib.suppress(InputError):
            return replace(table, lines=trace_lines(*retrace(upload, table, upload_limits())))
    return table
