"""Adding, opening and renaming cohorts, and starting the work on them."""

import hashlib
import io
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import IO
from uuid import UUID, uuid4

import msgspec
import sqlalchemy as sa
from flask import Flask, current_app

from app.access import ConflictError, Role, require
from app.accounts.records import User
from app.accounts.sharing import open_shared, visible_to
from app.audit.service import audit, audit_view
from app.cohorts.files import cohort_path, load_reading, upload_path
from app.cohorts.records import Cohort
from app.db import db, lock, transaction
from app.engine.codebook.rule import Rule
from app.engine.detect.options import CheckOptions
from app.engine.errors import InputError
from app.engine.files import written_whole
from app.engine.tables.answers import Answers
from app.engine.tables.example import example_csv
from app.engine.tables.example_trial import trial_zip
from app.engine.tables.table import Table
from app.engine.wording import counted
from app.installation import remove
from app.jobs.records import Job
from app.jobs.service import discard_jobs, enqueue, latest_job
from app.reserve import require_room

READ, CHECK = "cohort.read", "cohort.check"
MAX_NAME_LENGTH = 120


def list_cohorts(user: User) -> list[Cohort]:
    visible = sa.select(Cohort).where(visible_to(user, Cohort))
    return list(db.session.scalars(visible.order_by(Cohort.created_at.desc())))


def open_cohort(user: User, cohort_id: UUID, role: Role = Role.VIEWER) -> Cohort:
    return open_shared(user, Cohort, cohort_id, role)


def view_reading(user: User, cohort: Cohort) -> Table | None:
    if cohort.reading_id is None:
        return None
    audit_view(user, "cohort.view", cohort.id)
    return load_reading(cohort.id, cohort.reading_id)


def current_job(cohort: Cohort) -> Job | None:
    """The latest reading or check, whatever became of it."""
    return latest_job(cohort.id, (READ, CHECK))


def upload(
    user: User,
    content: IO[bytes],
    file_name: str,
    *,
    name: str = "",
    synthetic: bool = False,
    continues_id: UUID | None = None,
    codebook: Answers | None = None,
    check_with: Answers | None = None,
) -> Job:
    """Keep a file byte for byte as a new cohort, and read it; given `check_with`, check it too.

    `codebook` is what `receive_codebook` gave.
    """
    require(user, Role.STAFF)
    require_room()
    file_name = own_name(file_name)
    cohort_id = uuid4()
    try:
        with written_whole(upload_path(cohort_id)) as draft, draft.open("w+b") as kept:
            shutil.copyfileobj(content, kept)
            size = kept.tell()
            kept.seek(0)
            sha256 = hashlib.file_digest(kept, "sha256").hexdigest()
        with transaction():
            cohort = Cohort(
                id=cohort_id,
                owner_id=user.id,
                name=_printable(name) or PureWindowsPath(file_name).stem,
                synthetic=synthetic,
                file_name=file_name,
                sha256=sha256,
                size=size,
                continues_id=continues_id and open_cohort(user, continues_id).id,
            )
            db.session.add(cohort)
            audit(user, "cohort.upload", cohort_id, f"{size:,} bytes, SHA-256 {sha256}")
            if codebook:
                audit_codebook(user, cohort, codebook)
            if check_with is not None:
                answers = check_with.with_codebook_of(codebook or check_with)
                return _start(user, cohort, CHECK, answers, CheckOptions())
            return start_reading(user, cohort, codebook)
    except Exception:
        remove(cohort_path(cohort_id))
        raise


def add_example(user: User) -> Job:
    content = io.BytesIO(example_csv())
    return upload(user, content, "example.csv", name="Example clinic", synthetic=True)


def add_example_trial(user: User) -> Job:
    content = io.BytesIO(trial_zip())
    return upload(user, content, "trial.zip", name="Example trial", synthetic=True)


def rename(user: User, cohort_id: UUID, name: str) -> None:
    if not _printable(name):
        raise InputError("Enter a name.")
    with transaction():
        cohort = open_cohort(user, cohort_id, Role.STAFF)
        cohort.name = _printable(name)
        audit(user, "cohort.rename", cohort.id)


def read_again(user: User, cohort_id: UUID, answers: Answers, page: int | None = None) -> Job:
    with transaction():
        cohort = open_cohort(user, cohort_id, Role.STAFF)
        audit(user, "cohort.answer", cohort.id)
        return start_reading(user, cohort, answers, page)


def start_reading(
    user: User, cohort: Cohort, answers: Answers | None, page: int | None = None
) -> Job:
    """In the transaction of a caller who has checked the permission and written the audit row."""
    return _start(user, cohort, READ, answers, page=page)


def audit_codebook(user: User, cohort: Cohort, holder: Answers) -> None:
    if not holder.codebook:
        audit(user, "cohort.remove_codebook", cohort.id)
        return
    sha256 = hashlib.sha256(msgspec.json.encode(holder.codebook)).hexdigest()
    detail = f"{counted(len(holder.codebook), 'column')}, SHA-256 of the declarations {sha256}"
    audit(user, "cohort.set_codebook", cohort.id, detail)


def start_check(
    user: User, cohort_id: UUID, answers: Answers | None = None, options: CheckOptions | None = None
) -> Job:
    """Check the cohort, first reading it again if its reading has other answers or is old."""
    with transaction():
        cohort = open_cohort(user, cohort_id, Role.STAFF)
        if cohort.reading_id is None:
            raise ConflictError("The file has not been read yet.")
        options = options or cohort.options
        audit(user, "cohort.check", cohort.id, f"method {options.method}")
        return _start(user, cohort, CHECK, answers, options)


def supply_rules(app: Flask, source: Callable[[User, Cohort], tuple[Rule, ...]]) -> None:
    """Every check that starts takes its rules from `source`, which runs under the cohort's lock."""
    app.extensions["cohort_rules"] = source


def _start(
    user: User,
    cohort: Cohort,
    kind: str,
    answers: Answers | None,
    options: CheckOptions | None = None,
    page: int | None = None,
) -> Job:
    lock(cohort)
    discard_jobs(cohort.id, (READ, CHECK))  # The latest request is the one that is meant.
    if options:
        options = replace(options, rules=current_app.extensions["cohort_rules"](user, cohort))
    return enqueue(
        user,
        kind,
        cohort.id,
        title="Reading the file" if kind == READ else "Checking the cohort",
        arguments=msgspec.to_builtins({"answers": answers, "options": options, "page": page}),
    )


def own_name(file_name: str) -> str:
    """A browser may send the whole path."""
    return _printable(PureWindowsPath(file_name).name) or "upload"


def _printable(name: str) -> str:
    return "".join(filter(str.isprintable, name)).strip()[:MAX_NAME_LENGTH]
