"""Clearing away what has expired, and what a crash left behind. The worker does it hourly."""

import contextlib
import logging
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa
from flask import Flask, current_app

from app.db import db, now, transaction
from app.engine.files import DRAFT_PREFIX, erase
from app.installation import SCRATCH_FOLDER, current_settings, data_path
from app.jobs.outages import roll_back
from app.jobs.records import UNFINISHED, Job
from app.reserve import reserve_path

logger = logging.getLogger(__name__)

_JOBS_KEPT = timedelta(days=30)


def on_sweep(app: Flask, sweeper: Callable[[], None]) -> None:
    app.extensions.setdefault("sweepers", []).append(sweeper)


def sweep() -> None:
    for sweeper in current_app.extensions["sweepers"]:
        try:
            sweeper()
        except Exception:  # Untidiness must not stop the worker.
            roll_back()
            logger.exception("%s failed", sweeper.__name__)


def is_abandoned(path: Path) -> bool:
    """Whether it has lain untouched for a day longer than any job may run."""
    patience = timedelta(days=1, minutes=current_settings().job_minutes)
    with contextlib.suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime > patience.total_seconds()
    return False


def sweep_drafts() -> None:
    for path in [*data_path().rglob(f"{DRAFT_PREFIX}*"), *data_path(SCRATCH_FOLDER).glob("*")]:
        if is_abandoned(path) and path != reserve_path():
            erase(path)


def sweep_jobs() -> None:
    old = Job.status.not_in(UNFINISHED) & (Job.created_at < now() - _JOBS_KEPT)
    with transaction():
        db.session.execute(sa.delete(Job).where(old))
