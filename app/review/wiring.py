from typing import Any
from uuid import UUID

from flask import Flask, redirect, url_for

from app.cohorts.checksums import DamagedError, LostError
from app.cohorts.deletion import DeletionHook, on_delete
from app.cohorts.records import Cohort
from app.cohorts.service import CHECK
from app.engine.wording import counted
from app.jobs.running import register_handler, register_remedy
from app.jobs.service import register_pages
from app.jobs.sweeping import on_sweep
from app.review.carrying.service import CARRY, run_carrying
from app.review.checking import run_check
from app.review.decisions import count_decisions
from app.review.exports import EXPORT, KEEP, run_export, run_keeping
from app.review.missing import SURVEY, run_survey
from app.review.opening import NotCheckedError, versions_of
from app.review.pages import (  # noqa: F401 (they add the routes)
    carry_over,
    causes,
    estimates,
    findings,
    history,
    menu,
    overview,
    patient,
    queries,
    sign_off,
    sites,
)
from app.review.pages.blueprint import blueprint
from app.review.pages.damage import explain_loss, rebuild_first
from app.review.proposals import ESTIMATE, run_estimates
from app.review.queries.returns import READ, run_reading
from app.review.queries.threads import count_messages
from app.review.rebuilding import REBUILD, hash_earlier_files, rebuild, run_rebuilding


def register(app: Flask) -> None:
    app.register_blueprint(blueprint)
    app.register_error_handler(
        NotCheckedError,
        lambda error: redirect(url_for("cohorts.show_columns", cohort_id=error.cohort_id)),
    )
    app.register_error_handler(DamagedError, rebuild_first)
    app.register_error_handler(LostError, explain_loss)
    register_remedy(app, DamagedError, rebuild)
    on_sweep(app, hash_earlier_files)
    register_handler(app, REBUILD, run_rebuilding)
    register_handler(app, CHECK, run_check)
    register_handler(app, CARRY, run_carrying)
    register_handler(app, ESTIMATE, run_estimates)
    register_handler(app, SURVEY, run_survey)
    register_handler(app, EXPORT, run_export)
    register_handler(app, KEEP, run_keeping)
    register_handler(app, READ, run_reading)
    register_pages(app, CHECK, _check_pages)
    register_pages(app, CARRY, _carrying_pages)
    register_pages(app, ESTIMATE, _estimate_pages)
    register_pages(app, READ, _answers_pages)
    on_delete(app, DeletionHook(losses=_losses))


def _losses(cohort: Cohort) -> list[str]:
    counts = {"decision": count_decisions(cohort), "signed version": len(versions_of(cohort))}
    counts["query message"] = count_messages(cohort.id)
    return [counted(count, noun) for noun, count in counts.items() if count]


def _check_pages(cohort_id: UUID, _: dict[str, Any]) -> tuple[str, str]:
    result = url_for("review.show_overview", cohort_id=cohort_id)
    return result, url_for("cohorts.show_columns", cohort_id=cohort_id)


def _carrying_pages(cohort_id: UUID, _: dict[str, Any]) -> tuple[str, str]:
    account = url_for("review.show_carry_over", cohort_id=cohort_id)
    return account, account


def _estimate_pages(cohort_id: UUID, arguments: dict[str, Any]) -> tuple[str, str]:
    proposal_id = UUID(arguments["proposal"])
    preview = url_for("review.show_proposal", cohort_id=cohort_id, proposal_id=proposal_id)
    return preview, arguments["back_url"]


def _answers_pages(cohort_id: UUID, arguments: dict[str, Any]) -> tuple[str, str]:
    answers = url_for("review.show_answers", cohort_id=cohort_id, sheet_id=UUID(arguments["sheet"]))
    return answers, url_for("review.show_sheets", cohort_id=cohort_id)
