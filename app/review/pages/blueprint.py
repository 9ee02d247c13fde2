"""The blueprint, and what its pages share."""

from uuid import UUID

from flask import Blueprint, flash, redirect, request, send_file, session, url_for
from flask.typing import ResponseReturnValue

from app.access import Role
from app.accounts.current import current_user
from app.cohorts.records import Cohort
from app.engine.errors import InputError
from app.engine.repair.choices import Imputer
from app.engine.tables.origins import RowName
from app.jobs.records import Job
from app.jobs.views import follow
from app.review import decisions, proposals
from app.review.bulk import Bulk, Plan, describe_left_out, plan_bulk
from app.review.drafting import draft_lines
from app.review.exports import Download
from app.review.forms import cause_in_words
from app.review.lines import Integers
from app.review.opening import open_review
from app.review.pages.returning import way_back
from app.review.records import Decision
from app.review.state import Review

blueprint = Blueprint("review", __name__, url_prefix="/cohorts/<uuid:cohort_id>")
blueprint.add_app_template_filter(cause_in_words)
blueprint.add_app_template_global(way_back)
blueprint.add_app_template_global(RowName)

_LAST_DECISION, _DECIDED_AT = "last_decision", "decided_at"


def opened(cohort_id: UUID, role: Role = Role.VIEWER) -> tuple[Cohort, Review]:
    return open_review(current_user(), cohort_id, role)


def announce(decision: Decision, decided_at: str = "") -> None:
    """Have the next page say what was decided, and offer an undo that returns to `decided_at`."""
    session[_DECIDED_AT] = decided_at
    session[_LAST_DECISION] = decision.cohort_id, decision.number


@blueprint.app_template_global()
def announced_decision(cohort: Cohort) -> tuple[Decision | None, str]:
    cohort_id, number = session.pop(_LAST_DECISION, (None, 0))
    decision = decisions.open_decision(cohort, number) if cohort_id == cohort.id else None
    return decision, session.pop(_DECIDED_AT, "")


def decide_in_bulk(
    cohort: Cohort, seen: Review, indexes: Integers, note: str, next_url: str
) -> ResponseReturnValue:
    """Do what the pressed button says with these findings, or show it first."""
    if request.form.get("bulk") not in list(Bulk):
        raise InputError("Choose what to do with these findings.")
    bulk = Bulk(request.form["bulk"])
    plan = plan_bulk(seen, indexes, bulk)
    if bulk.is_shown_first:
        imputer = Imputer.RFCM if bulk is Bulk.REPAIR else None
        return show_first(
            cohort, seen, plan, proposals.Details(back_url=next_url, note=note, imputer=imputer)
        )
    announce(decisions.record(current_user(), cohort, seen, draft_lines(seen, plan.wanted), note))
    if plan.left_out:
        flash(describe_left_out(plan.left_out), "info")
    return redirect(next_url)


def show_first(
    cohort: Cohort, seen: Review, plan: Plan | None, details: proposals.Details
) -> ResponseReturnValue:
    started = proposals.propose(current_user(), cohort, seen, plan, details)
    if isinstance(started, Job):
        return follow(started)
    return redirect(page_url("show_proposal", cohort, proposal_id=started.id))


def send_download(download: Download) -> ResponseReturnValue:
    return send_file(download.file, as_attachment=True, download_name=download.name)


def listed_numbers(name: str, below: int) -> list[int]:
    """The findings that a form's tick boxes name."""
    return [number for number in request.form.getlist(name, type=int) if 0 <= number < below]


def page_url(endpoint: str, cohort: Cohort, **arguments: object) -> str:
    return url_for(f"review.{endpoint}", cohort_id=cohort.id, **arguments)  # type: ignore[arg-type]
