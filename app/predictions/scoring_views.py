import io
from functools import partial
from uuid import UUID

from flask import render_template, send_file
from flask.typing import ResponseReturnValue

from app.access import Role
from app.accounts.current import current_user
from app.cohorts.reading import clinic_dictionary
from app.engine.caching import cached_on_argument
from app.engine.measures.dictionary import Dictionary
from app.engine.predict.link_proposals import Proposal, match_columns
from app.engine.predict.specification import Specification, all_specifications
from app.engine.predict.table_scores import grades_in
from app.engine.tables.origins import line_noun, visit_noun
from app.engine.tables.showing import shown_visit
from app.engine.tables.table import Table
from app.jobs.views import follow
from app.predictions import scoring
from app.predictions.blueprint import blueprint
from app.review.opening import current_review, open_review
from app.training.link_form import LinkForm
from app.training.versions import open_specification
from app.web.paging import Page
from app.web.permissions import requires


@blueprint.get("/cohorts/<uuid:cohort_id>/scorings")
@requires(Role.VIEWER)
def score_cohort(cohort_id: UUID) -> ResponseReturnValue:
    cohort, review = open_review(current_user(), cohort_id)
    return render_template(
        "predictions/scorings.html",
        cohort=cohort,
        models=_match_models(review.table, clinic_dictionary()),
        scorings=scoring.scorings_of(cohort),
    )


@cached_on_argument
def _match_models(table: Table, dictionary: Dictionary) -> list[tuple[Specification, Proposal]]:
    return [(each, match_columns(each, table, dictionary)) for each in all_specifications()]


@blueprint.route("/cohorts/<uuid:cohort_id>/score/<model_key>", methods=["GET", "POST"])
@requires(Role.STAFF)
def link_columns(cohort_id: UUID, model_key: str) -> ResponseReturnValue:
    cohort, review = open_review(current_user(), cohort_id, Role.STAFF)
    specification = open_specification(model_key)
    region = scoring.clinic_region(model_key)
    form = LinkForm.linking(specification, review.corrected, clinic_dictionary(), region=region)
    if form.is_settled():
        with form.reporting_errors():
            request = scoring.Request(model_key, form.links())
            return follow(scoring.start_scoring(current_user(), cohort_id, request))
    return render_template(
        "predictions/links.html", cohort=cohort, specification=specification, form=form
    )


@blueprint.get("/cohorts/<uuid:cohort_id>/scorings/<uuid:scoring_id>")
@requires(Role.VIEWER)
def show_scoring(cohort_id: UUID, scoring_id: UUID) -> ResponseReturnValue:
    cohort, record = scoring.open_scoring(current_user(), cohort_id, scoring_id)
    page = Page.requested(record.row_count)
    lines = scoring.read_lines(record, page.start, page.size)
    review = current_review(cohort)
    return render_template(
        "predictions/ranking.html",
        cohort=cohort,
        scoring=record,
        is_stale=record.seen != review.seen,
        line_noun=line_noun(review.table),
        shown_visit=partial(shown_visit, review.table.occasion),
        visit_noun=visit_noun(review.table),
        lines=lines.astype(object).where(lines.notna(), None).to_dict("records"),
        grades_in=partial(grades_in, record.specification),
        page=page,
    )


@blueprint.get("/cohorts/<uuid:cohort_id>/scorings/<uuid:scoring_id>/csv")
@requires(Role.STAFF)
def export_scoring(cohort_id: UUID, scoring_id: UUID) -> ResponseReturnValue:
    out = io.BytesIO()
    name = scoring.export_scoring(current_user(), cohort_id, scoring_id, out)
    out.seek(0)
    return send_file(out, "text/csv", as_attachment=True, download_name=name)
