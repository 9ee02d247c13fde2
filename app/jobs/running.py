"""Running one job's handler."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

import sqlalchemy as sa
from flask import Flask, current_app

from app.access import ForbiddenError, NotFoundError
from app.db import db, is_disk_full, transaction
from app.engine.distributed.mapper import open_mapper
from app.engine.errors import InputError
from app.engine.mapping import Mapper
from app.installation import current_settings
from app.jobs.leases import Lease
from app.jobs.outages import is_outage, patiently, roll_back
from app.jobs.queue import Lane, assign_lane
from app.jobs.records import Job
from app.reserve import DISK_FULL

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_REPORTS = 0.3
_MOST_STARTS = 8  # Of one handler in one process, after outages and remedies.


class LeaseLostError(Exception):
    """The job was cancelled, discarded, or handed to another worker."""


class Task:
    """A job as its handler sees it. A handler may be run again after a crash or an outage."""

    def __init__(self, job: Job, lease: Lease, closing: ExitStack) -> None:
        self.id, self.user = job.id, job.user
        self.subject_id, self.arguments = job.subject_id, job.arguments
        self.back_url = job.back_url
        self._lease, self._closing = lease, closing
        self._reported_at = 0.0

    @cached_property
    def mapper(self) -> Mapper:
        """The cluster's, where the installation has one. Only a job that asks connects to it."""
        return self._closing.enter_context(open_mapper(current_settings().cluster))

    def progress(self, share: float, step: str) -> None:
        """Waits out an outage of the database, so it may not be called inside a transaction."""
        if time.monotonic() - self._reported_at < _SECONDS_BETWEEN_REPORTS:
            return
        self._reported_at = time.monotonic()
        if not patiently(partial(self._lease.update, progress=float(share), step=step)):
            raise LeaseLostError

    @contextmanager
    def publishing(self, next_url: str | None = None) -> Iterator[None]:
        """The transaction that stores the result and ends the job, so it happens exactly once."""
        # The connection may have died during the work, which must not be lost with it.
        patiently(lambda: db.session.execute(sa.select(1)))
        with transaction():
            yield
            # Last, because deleting a subject also locks the subject first and its jobs second.
            if not self._lease.finish(next_url):
                raise LeaseLostError


Handler = Callable[[Task], None]


def register_handler(app: Flask, kind: str, handler: Handler, *, long: bool = False) -> None:
    """`long` is for work of many minutes, which gives way to the rest."""
    app.extensions.setdefault("job_handlers", {})[kind] = handler
    assign_lane(app, kind, Lane.LONG if long else Lane.SHORT)


def register_remedy(
    app: Flask, error_type: type[Exception], remedy: Callable[[Task, Any], None]
) -> None:
    """A job that meets this error runs the remedy, and then starts again."""
    app.extensions.setdefault("job_remedies", {})[error_type] = remedy


def run_job(lease: Lease) -> None:
    try:
        _run_with_remedies(lease)
        patiently(lease.finish)
    except LeaseLostError:
        pass
    except Exception as error:
        roll_back()
        if not isinstance(error, InputError):
            logger.exception("The job %s failed", lease.job_id)
        patiently(partial(lease.fail, _reason(error)))


def _run_with_remedies(lease: Lease) -> None:
    remedies = current_app.extensions["job_remedies"]
    met: Exception | None = None
    for starts_left in reversed(range(_MOST_STARTS)):
        try:
            if (job := patiently(partial(db.session.get, Job, lease.job_id))) is None:
                raise LeaseLostError
            with ExitStack() as closing:
                task = Task(job, lease, closing)
                if met is not None:
                    remedies[type(met)](task, met)
                    met = None
                current_app.extensions["job_handlers"][job.kind](task)
            return
        except Exception as error:
            if not starts_left or not (type(error) in remedies or is_outage(error)):
                raise
            met = error if type(error) in remedies else None
        roll_back()
        # A commit whose answer was lost may have published the result, and ended the lease.
        if not patiently(lease.renew):
            raise LeaseLostError


def _reason(error: Exception) -> str:
    if is_disk_full(error):
        return DISK_FULL
    if is_outage(error):
        return "The database kept going away. Tell your administrator if it happens again."
    match error:
        case InputError():
            return str(error)
        case NotFoundError() | ForbiddenError():
            return "What it worked on was deleted, or is no longer open to you."
        case MemoryError():
            return "It ran out of memory."
    return "Something went wrong on our side. The server's log has the details."
