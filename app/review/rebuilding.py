"""Rebuilding a reading or a run that is missing or altered.

A rebuilt file takes the lost one's place only if it has the SHA-256 of its checksums. Otherwise the
review moves on to a new reading or run, and no signed version ever rests on that.
"""

import contextlib
import logging
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from uuid import UUID

import msgspec
import sqlalchemy as sa

from app.access import NotFoundError
from app.accounts.records import User
from app.audit.service import audit
from app.cohorts.checksums import DamagedError, LostError, checksums_of, forget_checksums, hashes_in
from app.cohorts.files import (
    READINGS,
    cohort_path,
    intact_upload,
    load_reading,
    record_reading,
    save_reading,
    upload_limits,
)
from app.cohorts.reading import adopt_reading, read_afresh
from app.cohorts.records import Cohort
from app.db import db, lock, now, transaction
from app.engine.errors import InputError
from app.engine.files import draft_of, erase, written_whole
from app.engine.progress import stage
from app.engine.tables.answers import Assumption
from app.engine.tables.storage import read_description, rebuild_table, save_table
from app.engine.tables.table import Table
from app.installation import remove
from app.jobs.records import Job, Status
from app.jobs.running import Task
from app.jobs.service import enqueue, latest_job
from app.review.checking import check_at
from app.review.drafting import typed_cells
from app.review.opening import versions_of
from app.review.records import Decision
from app.review.runs import RUNS, Recipe, load_run, save_run
from app.review.state import ledger_at

logger = logging.getLogger(__name__)

REBUILD = "cohort.rebuild"

_PAUSE_AFTER_FAILURE = timedelta(minutes=2)
_STEP = "Some of its stored files were missing or damaged, and are being rebuilt"
_READ_AFRESH = Assumption(
    "The stored table was lost and could not be rebuilt exactly, so the file was read afresh. "
    "Look over its columns, and check it again."
)
_VERSION_LOST = (
    "A stored file of a signed version is missing or damaged, and rebuilding does not give the "
    "very same file. Exports that were already written can still be downloaded. For the rest, "
    "ask your administrator to restore it from a backup, or sign off a new version."
)
_READS_DIFFERENTLY = (
    "The stored table is missing or damaged, and the upload no longer reads as it did when it "
    "was reviewed. Nothing was changed. Ask your administrator to restore it from a "
    "backup, or delete the cohort and upload the file again."
)


def start_rebuilding(user: User, damage: DamagedError, *, next_url: str, back_url: str) -> Job:
    """Whoever may see a cohort may have it rebuilt. Asking again gives the same job."""
    cohort, damaged_id = _cohort(damage.cohort_id), UUID(damage.folder.name)
    is_current = damaged_id in (cohort.reading_id, cohort.checked_reading_id, cohort.run_id)
    arguments = {"signed": None if is_current else str(damaged_id)}
    _require_source(damage)
    with transaction():
        lock(cohort)
        if job := latest_job(cohort.id, [REBUILD], user):
            just_failed = job.status is Status.FAILED and job.arguments == arguments
            ended = job.leased_until or job.created_at
            if job.is_unfinished or (just_failed and now() - ended < _PAUSE_AFTER_FAILURE):
                return job
        return enqueue(
            user,
            REBUILD,
            cohort.id,
            title="Rebuilding the cohort’s damaged files",
            next_url=next_url,
            back_url=back_url,
            arguments=arguments,
        )


def is_beyond_rebuilding(damage: DamagedError) -> bool:
    """Whether what it was made from is lost too, or the last try has failed."""
    try:
        _require_source(damage)
    except LostError:
        return True
    job = latest_job(damage.cohort_id, [REBUILD])
    return job is not None and job.status is Status.FAILED


def _require_source(damage: DamagedError) -> None:
    """A reading is rebuilt from the upload. A run needs only its reading."""
    if damage.folder.parent.name == READINGS:
        intact_upload(_cohort(damage.cohort_id))


def run_rebuilding(task: Task) -> None:
    """Open the review, or the files of a signed version. `rebuild` remedies what that finds."""
    cohort, signed = _cohort(task.subject_id), task.arguments["signed"]
    if signed is None:
        for reading_id in filter(None, (cohort.reading_id, cohort.checked_reading_id)):
            load_reading(cohort.id, reading_id)
        if cohort.checked_reading_id and cohort.run_id:
            load_run(cohort.id, cohort.checked_reading_id, cohort.run_id).require_whole()
    for version in versions_of(cohort):
        if signed == str(version.reading_id):
            load_reading(cohort.id, version.reading_id)
        elif signed == str(version.run_id):
            load_run(cohort.id, version.reading_id, version.run_id).require_whole()


def rebuild(task: Task, damage: DamagedError) -> None:
    """The remedy for any job that meets damage, in its own cohort or in one that it continues."""
    logger.error("%s is missing or altered", damage.folder)
    task.progress(0, _STEP)
    cohort = _cohort(damage.cohort_id)
    try:
        if damage.folder.parent.name == READINGS:
            _rebuild_reading(cohort, damage.folder)
        else:
            _rebuild_run(task, cohort, damage.folder)
    except LostError as error:
        if cohort.id == task.subject_id:
            raise
        raise InputError(f"The cohort that this one continues cannot be opened. {error}") from error


def hash_earlier_files() -> None:
    """Release 1.0.0 hashed nothing, so its readings and runs are hashed as they are found."""
    for cohort in db.session.scalars(sa.select(Cohort)).all():
        pairs = {(each.reading_id, each.run_id) for each in versions_of(cohort)}
        current = [(cohort.reading_id, None), (cohort.checked_reading_id, cohort.run_id)]
        for reading_id, run_id in [*current, *pairs]:
            with contextlib.suppress(DamagedError, NotFoundError):
                if reading_id and _lacks_checksums(cohort, READINGS, reading_id):
                    load_reading(cohort.id, reading_id)
                    record_reading(cohort.id, reading_id)
                if reading_id and run_id and _lacks_checksums(cohort, RUNS, run_id):
                    load_run(cohort.id, reading_id, run_id).hash_as_found()


def _lacks_checksums(cohort: Cohort, kind: str, id_: UUID) -> bool:
    return checksums_of(cohort.id, cohort_path(cohort.id, kind, id_)) is None


def _rebuild_reading(cohort: Cohort, folder: Path) -> None:
    upload, kept = intact_upload(cohort), checksums_of(cohort.id, folder)
    table = None
    # The description may be lost too, and a later reader may refuse what an earlier one took.
    with contextlib.suppress(FileNotFoundError, InputError, msgspec.DecodeError, UnicodeError):
        description = kept.recipe if kept else read_description(folder)
        table = rebuild_table(upload, description, upload_limits())
    if kept and table:
        draft = draft_of(cohort_path(cohort.id, READINGS))
        try:
            save_table(table, draft, kept.recipe)
            if _restore(cohort, folder, draft):
                return
        finally:
            erase(draft)
    if UUID(folder.name) not in (cohort.reading_id, cohort.checked_reading_id):
        raise LostError(cohort.id, _VERSION_LOST)
    try:
        table = table or read_afresh(cohort, None)
    except InputError as error:
        raise LostError(cohort.id, _READS_DIFFERENTLY) from error
    _replace_reading(cohort, UUID(folder.name), table)


def _replace_reading(cohort: Cohort, lost_id: UUID, table: Table) -> None:
    """The check is withdrawn, so that a person looks over the columns before the next one."""
    if lost_id == cohort.checked_reading_id and not _decisions_fit(cohort, table):
        raise LostError(cohort.id, _READS_DIFFERENTLY)
    table = replace(table, assumptions=(_READ_AFRESH, *table.assumptions))
    reading_id = save_reading(cohort.id, table)
    with transaction():
        lock(cohort)
        if cohort.reading_id == lost_id:
            adopt_reading(cohort, reading_id, table)
        if cohort.checked_reading_id == lost_id:
            cohort.checked_reading_id = cohort.run_id = None
        audit(None, "cohort.mend", cohort.id, "the file was read afresh")


def _decisions_fit(cohort: Cohort, table: Table) -> bool:
    """Whether the rows are as many, and each decided cell holds the text that was decided on."""
    standing = sa.select(Decision.number).filter_by(cohort_id=cohort.id, undone=None)
    if not (numbers := db.session.scalars(standing).all()):
        return True
    lines = ledger_at(cohort.id, table, cohort.revision).lines
    lines = lines[lines["number"].isin(numbers)]
    if table.row_count != cohort.row_count or (lines["row"] > table.row_count).any():
        return False
    return typed_cells(table, lines).tolist() == lines["typed"].tolist()


def _rebuild_run(task: Task, cohort: Cohort, folder: Path) -> None:
    lost_id, kept = UUID(folder.name), checksums_of(cohort.id, folder)
    if kept and kept.recipe:
        recipe = msgspec.json.decode(kept.recipe, type=Recipe)
    elif lost_id == cohort.run_id and cohort.checked_reading_id:
        recipe = Recipe(cohort.checked_reading_id, cohort.revision, cohort.options)
    else:
        raise LostError(cohort.id, _VERSION_LOST)
    progress = stage(lambda share, _step: task.progress(share, _STEP), 0.1, 0.9)
    run_id = save_run(cohort.id, recipe, check_at(cohort.id, recipe, progress, task.mapper))
    rebuilt = cohort_path(cohort.id, RUNS, run_id)
    was_current, is_restored = lost_id == cohort.run_id, _restore(cohort, folder, rebuilt)
    with transaction():
        lock(cohort)
        if not is_restored and cohort.run_id == lost_id:
            cohort.run_id = run_id
            audit(None, "cohort.mend", cohort.id, "it was checked afresh")
            return
        forget_checksums(cohort.id, rebuilt)
    remove(rebuilt)
    if not is_restored and not was_current:  # Otherwise another job has just replaced it.
        raise LostError(cohort.id, _VERSION_LOST)


def _restore(cohort: Cohort, folder: Path, rebuilt: Path) -> bool:
    """Put rebuilt files in place of the damaged ones, if each matches the checksums."""
    if (kept := checksums_of(cohort.id, folder)) is None:
        return False
    damaged = kept.hashes.items() - hashes_in(folder).items()
    if not damaged <= hashes_in(rebuilt).items():
        return False
    for name, _ in damaged:
        with written_whole(folder / name) as draft:
            shutil.copyfile(rebuilt / name, draft)
    detail = f"{folder.parent.name}/{folder.name}, to the same SHA-256"
    audit(None, "cohort.mend", cohort.id, detail)
    return True


def _cohort(cohort_id: UUID) -> Cohort:
    if (cohort := db.session.get(Cohort, cohort_id, populate_existing=True)) is None:
        raise NotFoundError
    return cohort
