from typing import Any
from uuid import UUID

from flask import Flask, url_for

from app.cohorts.deletion import DeletionHook, on_delete
from app.cohorts.records import Cohort
from app.cohorts.service import supply_rules
from app.engine.wording import counted
from app.jobs.running import register_handler
from app.jobs.service import register_pages
from app.rules.book import entries_of
from app.rules.carrying import rules_for_check
from app.rules.proposing import SEARCH, run_search
from app.rules.records import State
from app.rules.views import blueprint


def register(app: Flask) -> None:
    app.register_blueprint(blueprint)
    register_handler(app, SEARCH, run_search)
    register_pages(app, SEARCH, _search_pages)
    supply_rules(app, rules_for_check)
    on_delete(app, DeletionHook(losses=_losses))


def _losses(cohort: Cohort) -> list[str]:
    count = len(entries_of(cohort, State.ACTIVE))
    return [counted(count, "rule")] if count else []


def _search_pages(cohort_id: UUID, _: dict[str, Any]) -> tuple[str, str]:
    rules = url_for("rules.list_rules", cohort_id=cohort_id)
    return rules, rules
