"""A cohort's codebook. It is kept among the answers of each reading, and not as a file."""

import shutil
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO
from uuid import UUID

import msgspec

from app.access import ConflictError, NotFoundError, Role
from app.accounts.records import User
from app.cohorts import service
from app.cohorts.checksums import DamagedError
from app.cohorts.files import load_reading
from app.cohorts.records import Cohort
from app.db import transaction
from app.engine.tables.answers import Answers
from app.engine.tables.codebooks import read_codebook
from app.engine.tables.grid import text_array
from app.engine.tables.layout.arrangement import Field
from app.engine.tables.meaning.codebook_fields import with_codebook
from app.jobs.records import Job

NO_CODEBOOK = Answers(codebook_name="")


def receive_codebook(content: IO[bytes], file_name: str) -> Answers:
    """Answers that hold only this codebook."""
    name = service.own_name(file_name)
    with NamedTemporaryFile() as copy:
        shutil.copyfileobj(content, copy)
        copy.flush()
        return Answers(codebook=read_codebook(Path(copy.name), name), codebook_name=name)


def current_codebook(cohort: Cohort) -> Answers:
    """That of the reading. Where there is none yet, that of the attempt to make one."""
    if cohort.reading_id:
        return Answers().with_codebook_of(load_reading(cohort.id, cohort.reading_id).answers)
    job = service.current_job(cohort)
    return Answers().with_codebook_of(
        msgspec.convert((job and job.arguments.get("answers")) or {}, Answers)
    )


def continued_codebook(user: User, cohort: Cohort) -> Answers | None:
    """That of the cohort that this one continues, where the user may see it."""
    if cohort.continues_id is None:
        return None
    try:
        earlier = current_codebook(service.open_cohort(user, cohort.continues_id))
    except (NotFoundError, DamagedError):
        return None
    return earlier if earlier.codebook else None


def change_codebook(user: User, cohort_id: UUID, holder: Answers) -> Job:
    """Read the file again with the codebook of `holder`, and with every other answer as it was."""
    with transaction():
        cohort, answers = service.open_cohort(user, cohort_id, Role.STAFF), Answers()
        if cohort.reading_id:
            table = load_reading(cohort.id, cohort.reading_id)
            answers = table.answers
            names = table.typed.column_names
            fields = [Field(name=name, held=text_array([]), headers=(name,)) for name in names]
            with_codebook(fields, holder)  # Another study's is refused here, and not by the job.
        service.audit_codebook(user, cohort, holder)
        return service.start_reading(user, cohort, answers.with_codebook_of(holder))


def adopt_continued_codebook(user: User, cohort_id: UUID) -> Job:
    earlier = continued_codebook(user, service.open_cohort(user, cohort_id, Role.STAFF))
    if earlier is None:
        raise ConflictError("The cohort that this one continues has no codebook.")
    return change_codebook(user, cohort_id, earlier)
