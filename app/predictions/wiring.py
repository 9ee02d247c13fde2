from typing import Any
from uuid import UUID

from flask import Flask, url_for

from app.cohorts.deletion import DeletionHook, on_delete
from app.jobs.running import register_handler
from app.jobs.service import register_pages
from app.predictions import patient_views, scoring_views, views  # noqa: F401 (they add the routes)
from app.predictions.blueprint import blueprint
from app.predictions.scoring import SCORE, losses, run_scoring


def register(app: Flask) -> None:
    app.register_blueprint(blueprint)
    app.register_blueprint(patient_views.blueprint)
    register_handler(app, SCORE, run_scoring)
    register_pages(app, SCORE, _scoring_pages)
    on_delete(app, DeletionHook(losses=losses))


def _scoring_pages(cohort_id: UUID, arguments: dict[str, Any]) -> tuple[str, str]:
    ranking = url_for(
        "predictions.show_scoring", cohort_id=cohort_id, scoring_id=arguments["scoring_id"]
    )
    return ranking, url_for("predictions.score_cohort", cohort_id=cohort_id)
