"""What pages and services do with jobs: start, follow, cancel and retry them."""

from collections.abc import Callable, Collection
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from flask import Flask, current_app

from app.access import NotFoundError
from app.accounts.records import User
from app.audit.service import audit
from app.db import db, lock, transaction
from app.jobs.records import UNFINISHED, Job, Status
from app.reserve import require_room

# From a job's subject and arguments: the page of its result, and where to go if there is none.
Pages = Callable[[UUID, dict[str, Any]], tuple[str, str]]


def register_pages(app: Flask, kind: str, pages: Pages) -> None:
    app.extensions.setdefault("job_pages", {})[kind] = pages


def enqueue(
    user: User,
    kind: str,
    subject_id: UUID,
    *,
    title: str,
    next_url: str | None = None,
    back_url: str | None = None,
    arguments: dict[str, Any] | None = None,
) -> Job:
    """Queue work in the caller's transaction. The caller has checked the permission.

    The addresses come from a view, or else from what was registered for this kind of job.
    """
    require_room()
    if next_url is None:
        next_url, back_url = current_app.extensions["job_pages"][kind](subject_id, arguments or {})
    job = Job(
        kind=kind,
        title=title,
        user_id=user.id,
        subject_id=subject_id,
        arguments=arguments or {},
        next_url=next_url,
        back_url=back_url or next_url,
    )
    with transaction():
        db.session.add(job)
        db.session.flush()
    return job


def open_job(user: User, job_id: UUID) -> Job:
    job = db.session.get(Job, job_id)
    if job is None or job.user_id != user.id:
        raise NotFoundError
    return job


def latest_job(subject_id: UUID, kinds: Collection[str], user: User | None = None) -> Job | None:
    about = sa.select(Job).where(Job.subject_id == subject_id, Job.kind.in_(kinds))
    about = about.filter_by(user_id=user.id) if user else about
    return db.session.scalar(about.order_by(Job.created_at.desc()).limit(1))


def unfinished_jobs(user: User) -> list[Job]:
    own = sa.select(Job).where(Job.user_id == user.id, Job.status.in_(UNFINISHED))
    return list(db.session.scalars(own.order_by(Job.created_at)))


def cancel(user: User, job_id: UUID) -> None:
    """The worker sees at its next heartbeat that the lease is gone, and ends the process."""
    with transaction():
        job = open_job(user, job_id)
        lock(job)
        if job.is_unfinished:
            job.status, job.lease = Status.CANCELLED, None
            audit(user, "job.cancel", job.subject_id, job.kind)


def retry(user: User, job_id: UUID) -> None:
    with transaction():
        job = open_job(user, job_id)
        lock(job)
        if job.status in (Status.FAILED, Status.CANCELLED):
            require_room()
            job.status, job.attempts, job.progress, job.error = Status.WAITING, 0, 0.0, ""
            audit(user, "job.retry", job.subject_id, job.kind)


def discard_jobs(subject_id: UUID, kinds: Collection[str] | None = None) -> None:
    """Forget a subject's jobs. One that is running loses its lease, and publishes nothing."""
    about = sa.delete(Job).where(Job.subject_id == subject_id)
    db.session.execute(about if kinds is None else about.where(Job.kind.in_(kinds)))
