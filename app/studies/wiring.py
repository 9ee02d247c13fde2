from typing import Any
from uuid import UUID

from flask import Flask, url_for

from app.cohorts.deletion import DeletionHook, on_delete
from app.jobs.running import register_handler
from app.jobs.service import register_pages
from app.studies import service, views


def register(app: Flask) -> None:
    app.register_blueprint(views.blueprint)
    register_handler(app, service.STUDY, service.run_study_job, long=True)
    register_pages(app, service.STUDY, _study_pages)
    on_delete(app, DeletionHook(losses=service.losses))


def _study_pages(cohort_id: UUID, arguments: dict[str, Any]) -> tuple[str, str]:
    study = url_for("studies.show_study", cohort_id=cohort_id, study_id=arguments["study_id"])
    return study, url_for("studies.list_studies", cohort_id=cohort_id)
