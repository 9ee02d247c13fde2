from typing import Any
from uuid import UUID

from flask import Flask, url_for

from app.cohorts import columns_views, views  # noqa: F401 (they add the routes)
from app.cohorts.blueprint import blueprint
from app.cohorts.reading import run_reading
from app.cohorts.service import READ
from app.cohorts.sweeping import sweep_folders
from app.jobs.running import register_handler
from app.jobs.service import register_pages
from app.jobs.sweeping import on_sweep


def register(app: Flask) -> None:
    app.register_blueprint(blueprint)
    register_handler(app, READ, run_reading)
    register_pages(app, READ, _reading_pages)
    on_sweep(app, sweep_folders)


def _reading_pages(cohort_id: UUID, arguments: dict[str, Any]) -> tuple[str, str]:
    columns = url_for("cohorts.show_columns", cohort_id=cohort_id, page=arguments["page"])
    return columns, columns
