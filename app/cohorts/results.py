"""What a job makes of a cohort: a row, and a file in the cohort's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from app.cohorts.checksums import UNREADABLE, LostError, is_broken, record_checksums
from app.cohorts.records import Cohort
from app.db import Record, db, lock
from app.engine.files import written_whole
from app.jobs.running import Task


@contextmanager
def publishing_file(task: Task, cohort: Cohort, record: Record, path: Path) -> Iterator[Path]:
    """A draft of `path`, which is stored with its record as the job ends."""
    with task.publishing():
        lock(cohort)  # Before writing, or a cohort that was just deleted would get a folder.
        db.session.add(record)
        db.session.flush()  # A job's second run stops here, and leaves the first one's file alone.
        with written_whole(path) as draft:
            yield draft
        record_checksums(cohort.id, path)


@contextmanager
def opening_file(cohort_id: UUID, path: Path, noun: str, remedy: str) -> Iterator[Path]:
    """Such a file is not rebuilt, since the same work need not give the same result twice."""
    lost = LostError(cohort_id, f"This {noun}’s file is missing or damaged. {remedy}")
    if is_broken(cohort_id, path):
        raise lost
    try:
        yield path
    except UNREADABLE as error:
        raise lost from error
