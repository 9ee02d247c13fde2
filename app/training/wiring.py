from typing import Any
from uuid import UUID

from flask import Flask, url_for

from app.cohorts.deletion import on_delete
from app.jobs.running import register_handler
from app.jobs.service import register_pages
from app.training import deletion, versions, views
from app.training.retraining import RETRAIN, run_retraining
from app.training.validating import VALIDATE, run_validation


def register(app: Flask) -> None:
    app.register_blueprint(views.blueprint)
    register_handler(app, RETRAIN, run_retraining, long=True)
    register_handler(app, VALIDATE, run_validation, long=True)
    register_pages(app, RETRAIN, _version_pages)
    register_pages(app, VALIDATE, _version_pages)
    app.add_template_global(versions.withdrawal_notice)
    on_delete(app, deletion.HOOK)


def _version_pages(_: UUID, arguments: dict[str, Any]) -> tuple[str, str]:
    version = url_for("training.find_version", version_id=arguments["version_id"])
    return version, url_for("training.list_models")
