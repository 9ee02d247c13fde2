"""A cohort's folder: the upload, which never changes, and the readings of it."""

import contextlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from uuid import UUID, uuid4

from app.cohorts.checksums import (
    UNREADABLE,
    DamagedError,
    Stamp,
    UploadLostError,
    checksums_of,
    hashes_in,
    is_broken,
    record_checksums,
    stamp_of,
)
from app.cohorts.records import Cohort
from app.engine.errors import InputError
from app.engine.files import written_whole
from app.engine.tables.limits import DEFAULT_LIMITS, MEGABYTE, Limits
from app.engine.tables.origins import trace_lines
from app.engine.tables.reading import retrace
from app.engine.tables.storage import load_table, read_description, save_table
from app.engine.tables.table import Table
from app.installation import current_settings, data_path
from app.jobs.outages import patiently

READINGS = "readings"
OPEN_COHORTS = 4  # How many readings, runs and reviews a process keeps, which bounds its memory.

_UPLOAD_LOST = (
    "The file that was uploaded is missing or damaged on the server, and cannot be rebuilt. Ask "
    "your administrator to restore it from a backup, or delete the cohort and upload it again."
)


def cohort_path(cohort_id: UUID, *parts: object) -> Path:
    """Whatever a feature keeps under this path is deleted with the cohort."""
    return data_path("cohorts", cohort_id, *parts)


def upload_path(cohort_id: UUID) -> Path:
    return cohort_path(cohort_id, "upload")


def intact_upload(cohort: Cohort) -> Path:
    """A file that was cut short would still read, as a smaller cohort."""
    path = upload_path(cohort.id)
    if hashes_in(path).get(path.name) != cohort.sha256:
        raise UploadLostError(cohort.id, _UPLOAD_LOST)
    return path


def upload_limits() -> Limits:
    return replace(DEFAULT_LIMITS, file_bytes=current_settings().max_upload_mb * MEGABYTE)


def save_reading(cohort_id: UUID, table: Table) -> UUID:
    reading_id = uuid4()
    with written_whole(cohort_path(cohort_id, READINGS, reading_id)) as draft:
        save_table(table, draft)
    patiently(lambda: record_reading(cohort_id, reading_id))
    return reading_id


def record_reading(cohort_id: UUID, reading_id: UUID) -> None:
    folder = cohort_path(cohort_id, READINGS, reading_id)
    record_checksums(cohort_id, folder, read_description(folder))


def load_reading(cohort_id: UUID, reading_id: UUID) -> Table:
    folder = cohort_path(cohort_id, READINGS, reading_id)
    return _load_table(cohort_id, folder, stamp_of(folder))


@lru_cache(maxsize=OPEN_COHORTS)
def _load_table(cohort_id: UUID, folder: Path, _stamp: Stamp) -> Table:
    if is_broken(cohort_id, folder):
        raise DamagedError(cohort_id, folder)
    try:
        table = load_table(folder)
        if checksums_of(cohort_id, folder) is None:
            for part in (table.typed, table.values, table.marks):
                part.pack()[0].validate(full=True)
    except UNREADABLE as error:
        raise DamagedError(cohort_id, folder) from error
    if table.lines is None:  # Stored by release 1.0.0. At worst, its rows go by their numbers.
        with contextlib.suppress(InputError, OSError):
            traced = retrace(upload_path(cohort_id), table, upload_limits())
            return replace(table, lines=trace_lines(*traced))
    return table
