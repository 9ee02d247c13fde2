"""The worker: it claims jobs and runs each in a process of its own, so that one fails alone."""

import contextlib
import gc
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.process import BaseProcess
from uuid import uuid4

import psutil
import sqlalchemy as sa
from flask import Flask

from app.db import db
from app.jobs import leases, processes
from app.jobs.leases import Lease
from app.jobs.queue import open_lanes
from app.jobs.running import run_job
from app.jobs.sweeping import sweep
from app.reserve import has_room, refill_reserve
from app.settings import Settings

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_HEARTBEAT_SECONDS = 1.0
_SWEEP_SECONDS = 3600
_DATABASE_FAULTS = (sa.exc.OperationalError, sa.exc.InterfaceError)

AppFactory = Callable[..., Flask]


@dataclass
class _Running:
    lease: Lease
    process: BaseProcess
    started: float = field(default_factory=time.monotonic)
    oom_kills: int = field(default_factory=processes.count_oom_kills)
    excess: str = ""  # Why the worker ended it, kept in case the database cannot be told at once.


class Worker:
    def __init__(
        self, create_app: AppFactory, settings: Settings, warm_up: Callable[[], None]
    ) -> None:
        """`warm_up` runs once, in a process of its own, when the first job has ended."""
        self._create_app, self._settings, self._warm_up = create_app, settings, warm_up
        self._app = create_app(settings)
        self._id = uuid4()
        self._running: list[_Running] = []
        self._compiler: BaseProcess | None = None
        self._beaten = self._swept = -math.inf

    def run(self, stop: threading.Event) -> None:
        gc.freeze()  # A job's process then shares these objects, and never scans them.
        is_cut_off = False
        try:
            while not stop.wait(_HEARTBEAT_SECONDS if is_cut_off else _POLL_SECONDS):
                try:
                    with self._app.app_context():
                        refill_reserve()
                        self._look_after_jobs()
                        self._start_jobs()
                        self._do_chores()
                    is_cut_off = False
                except _DATABASE_FAULTS:
                    if not is_cut_off:
                        logger.exception("The worker cannot use the database, and will wait for it")
                    is_cut_off = True
        finally:
            self._stop()

    def _stop(self) -> None:
        for process in filter(None, [self._compiler, *(each.process for each in self._running)]):
            processes.kill(process)
        # Without the database, the leases run out by themselves.
        with contextlib.suppress(*_DATABASE_FAULTS), self._app.app_context():
            for running in self._running:
                running.lease.hand_back()
            leases.retire(self._id)

    def _start(self, work: Callable[[], None]) -> BaseProcess:
        with contextlib.suppress(*_DATABASE_FAULTS):  # A job that was claimed must still start.
            db.session.close()
        db.engine.dispose()
        return processes.start(work)

    def _start_jobs(self) -> None:
        while has_room():
            held = [running.lease.lane for running in self._running]
            if (lease := leases.claim(open_lanes(held, self._settings.job_slots))) is None:
                return
            work = partial(_run_job, self._create_app, self._settings, lease)
            self._running.append(_Running(lease, self._start(work)))

    def _look_after_jobs(self) -> None:
        for running in list(self._running):
            if not running.process.is_alive():
                # A job that ended in order has given up its lease, and this changes nothing.
                ending = processes.explain_end(running.process, running.oom_kills)
                running.lease.fail(running.excess or ending)
                self._running.remove(running)
                self._compiler = self._compiler or self._start(self._warm_up)
            elif excess := self._excess(running):
                running.excess = excess
                processes.kill(running.process)
        if time.monotonic() - self._beaten < _HEARTBEAT_SECONDS:
            return
        leases.beat(self._id)
        for running in self._running:
            if not running.lease.renew() and not running.lease.job_is_done():
                processes.kill(running.process)
        # Only now, so that after an outage the leases are renewed before anything is claimed.
        self._beaten = time.monotonic()

    def _excess(self, running: _Running) -> str:
        minutes, megabytes = self._settings.job_minutes, self._settings.job_memory_mb
        if time.monotonic() - running.started > minutes * 60:
            return f"It ran out of time: a job may take {minutes:,} minutes."
        with contextlib.suppress(psutil.Error):
            if psutil.Process(running.process.pid).memory_info().rss > megabytes * 1_000_000:
                return f"It ran out of memory: a job may use {megabytes:,} MB."
        return ""

    def _do_chores(self) -> None:
        """Only while no lease needs renewing."""
        if self._running:
            return
        if self._compiler:
            self._compiler.join(0)
        if time.monotonic() - self._swept > _SWEEP_SECONDS:
            self._swept = time.monotonic()
            sweep()


def _run_job(create_app: AppFactory, settings: Settings, lease: Lease) -> None:
    with create_app(settings, migrate=False).app_context():
        run_job(lease)
