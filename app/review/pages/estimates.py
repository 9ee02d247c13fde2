"""Missing values, and the page that shows a bulk decision before it is made."""

from uuid import UUID

from flask import redirect, render_template, request
from flask.typing import ResponseReturnValue

from app.access import Role
from app.accounts.current import current_user
from app.cohorts.records import Cohort
from app.jobs.views import follow
from app.review import filling, missing, proposals
from app.review.bulk import describe_left_out
from app.review.cells import describe_cells
from app.review.drafting import summarise
from app.review.effects import patients_by_outcome
from app.review.forms import DecisionForm, FillForm
from app.review.opening import review_as_seen
from app.review.pages.blueprint import announce, blueprint, opened, page_url, show_first
from app.review.tally import tally
from app.web.paging import Page
from app.web.permissions import requires

_COLUMNS_A_PAGE = 100


@blueprint.get("/missing")
@requires(Role.VIEWER)
def show_missing(cohort_id: UUID, form: FillForm | None = None) -> ResponseReturnValue:
    cohort, review = opened(cohort_id)
    if (blanks := missing.survey_missing(review)) is None:
        return _survey_first(cohort)
    return render_template(
        "review/missing.html",
        cohort=cohort,
        review=review,
        blanks=blanks,
        page=Page.requested(len(blanks), _COLUMNS_A_PAGE),
        code_count=len(filling.open_codes(review)),
        counts=tally(review),
        form=form or FillForm(blanks, seen=review.seen),
    )


@blueprint.post("/missing")
@requires(Role.STAFF)
def fill_missing(cohort_id: UUID) -> ResponseReturnValue:
    cohort, review = opened(cohort_id, Role.STAFF)
    if (blanks := missing.survey_missing(review)) is None:
        return _survey_first(cohort, "The cohort changed meanwhile, so nothing was filled.")
    form = FillForm(blanks)
    if not form.validate_on_submit():
        return show_missing(cohort_id, form)
    back_url, named = page_url("show_missing", cohort), tuple(form.named.data or ())
    details = proposals.Details(back_url=back_url, imputer=form.imputer.data, named=named)
    return show_first(cohort, review_as_seen(cohort, form.seen.data or ""), None, details)


def _survey_first(cohort: Cohort, warning: str = "") -> ResponseReturnValue:
    here, overview = request.full_path.rstrip("?"), page_url("show_overview", cohort)
    job = missing.start_survey(current_user(), cohort, next_url=here, back_url=overview)
    return follow(job, warning=warning)


@blueprint.route("/proposals/<uuid:proposal_id>", methods=["GET", "POST"])
@requires(Role.STAFF)
def show_proposal(cohort_id: UUID, proposal_id: UUID) -> ResponseReturnValue:
    cohort, _ = opened(cohort_id, Role.STAFF)
    proposal, details = proposals.open_ready_proposal(current_user(), cohort, proposal_id)
    form = DecisionForm(note=details.note)
    if details.needs_reason:
        form.note.label.text = "Reason"
    if form.validate_on_submit():
        with form.reporting_errors(
            None if form.note.data or not details.needs_reason else form.note
        ):
            announce(proposals.confirm(current_user(), cohort, proposal_id, form.note.data))
            return redirect(details.back_url)
    seen, lines = review_as_seen(cohort, proposal.seen), proposals.proposed_lines(proposal)
    page = Page.requested(len(lines), 25)
    shown = lines[page.start : page.stop]
    return render_template(
        "review/proposal.html",
        cohort=cohort,
        table=seen.table,
        details=details,
        action="correct" if (lines["action"] == "correct").any() else lines["action"].iloc[0],
        summary=summarise(seen.table, lines, done=False),
        left_out=describe_left_out(details.left_out),
        outcomes=patients_by_outcome(seen.corrected, lines["row"].to_numpy()),
        page=page,
        lines=zip(describe_cells(seen, shown), shown.itertuples(), strict=True),
        form=form,
    )
