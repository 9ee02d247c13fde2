from flask import Flask, redirect, url_for

from app.cohorts.deletion import DeletionHook, on_delete
from app.cohorts.records import Cohort
from app.cohorts.service import CHECK
from app.engine.wording import counted
from app.jobs.running import register_handler
from app.review.carrying.service import CARRY, run_carrying
from app.review.checking import run_check
from app.review.decisions import count_decisions
from app.review.exports import EXPORT, KEEP, run_export, run_keeping
from app.review.opening import NotCheckedError, versions_of
from app.review.pages import (  # noqa: F401 (they add the routes)
    carry_over,
    causes,
    estimates,
    findings,
    history,
    overview,
    patient,
    sign_off,
)
from app.review.pages.blueprint import blueprint
from app.review.proposals import ESTIMATE, run_estimates


def register(app: Flask) -> None:
    app.register_blueprint(blueprint)
    app.register_error_handler(
        NotCheckedError,
        lambda error: redirect(url_for("cohorts.show_columns", cohort_id=error.cohort_id)),
    )
    register_handler(app, CHECK, run_check)
    register_handler(app, CARRY, run_carrying)
    register_handler(app, ESTIMATE, run_estimates)
    register_handler(app, EXPORT, run_export)
    register_handler(app, KEEP, run_keeping)
    on_delete(app, DeletionHook(losses=_losses))


def _losses(cohort: Cohort) -> list[str]:
    counts = {"decision": count_decisions(cohort), "signed version": len(versions_of(cohort))}
    return [counted(count, noun) for noun, count in counts.items() if count]
