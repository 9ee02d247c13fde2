from uuid import UUID

from flask import redirect, render_template
from flask.typing import ResponseReturnValue

from app.access import Role
from app.cohorts.service import current_job
from app.review import browsing, cards
from app.review.cells import describe_cells
from app.review.forms import SearchForm
from app.review.pages.blueprint import blueprint, opened, page_url
from app.review.sign_off import current_version
from app.review.tally import tally
from app.web.paging import Page
from app.web.permissions import requires

_CARDS_SHOWN, _MATCHES_SHOWN = 5, 50


@blueprint.get("/")
@requires(Role.VIEWER)
def show_overview(cohort_id: UUID) -> ResponseReturnValue:
    cohort, review = opened(cohort_id)
    unsettled = cards.unsettled_cards(review, queued=True)
    return render_template(
        "review/overview.html",
        cohort=cohort,
        review=review,
        counts=tally(review),
        card_count=len(unsettled),
        cards=[cards.open_part(review, card) for card in unsettled[:_CARDS_SHOWN]],
        version=current_version(cohort),
        job=current_job(cohort),
        search=SearchForm(),
    )


@blueprint.get("/critical")
@requires(Role.VIEWER)
def list_critical(cohort_id: UUID) -> ResponseReturnValue:
    cohort, review = opened(cohort_id)
    page = Page.requested(len(review.critical_cells))
    cells = describe_cells(review, review.critical_cells[page.start : page.stop])
    return render_template("review/critical.html", cohort=cohort, page=page, cells=cells)


@blueprint.route("/search", methods=["GET", "POST"])
@requires(Role.VIEWER)
def search_patients(cohort_id: UUID) -> ResponseReturnValue:
    """The words are posted, because an identifier must not stand in an address."""
    cohort, review = opened(cohort_id)
    form, matches = SearchForm(), None
    if form.validate_on_submit():
        found = browsing.search_cells(review.table, form.words.data, _MATCHES_SHOWN)
        matches = describe_cells(review, found)
        if len(matches) == 1:
            (only,) = matches
            return redirect(page_url("show_patient", cohort, row=only.row, column=only.position))
    return render_template("review/search.html", cohort=cohort, search=form, matches=matches)
