from uuid import UUID

import numpy as np
from flask import render_template, request
from flask.typing import ResponseReturnValue

from app.access import Role
from app.engine.detect.findings import Cause
from app.engine.plots.suspects import suspects
from app.engine.tables.columns import ColumnRole
from app.review import cards
from app.review.cells import describe_findings
from app.review.forms import FindingForm
from app.review.opening import review_as_seen
from app.review.pages.blueprint import blueprint, decide_in_bulk, listed_numbers, opened, page_url
from app.review.tally import tally
from app.web.paging import Page
from app.web.permissions import requires

_CARDS_A_PAGE, _EXAMPLES, _CELLS_A_PAGE = 12, 3, 25


@blueprint.get("/causes")
@requires(Role.VIEWER)
def list_cards(cohort_id: UUID) -> ResponseReturnValue:
    cohort, review = opened(cohort_id)
    queued = "extreme" not in request.args
    unsettled = cards.unsettled_cards(review, queued=queued)
    page = Page.requested(len(unsettled), _CARDS_A_PAGE)
    shown = [cards.open_part(review, card) for card in unsettled[page.start : page.stop]]
    examples = np.concatenate([np.empty(0, int), *(each.members[:_EXAMPLES] for each in shown)])
    return render_template(
        "review/cards.html",
        cohort=cohort,
        review=review,
        queued=queued,
        counts=tally(review),
        page=page,
        cards=shown,
        examples=describe_findings(review, examples),
    )


@blueprint.get("/causes/<int:number>")
@requires(Role.VIEWER)
def show_card(cohort_id: UUID, number: int, form: FindingForm | None = None) -> ResponseReturnValue:
    cohort, review = opened(cohort_id)
    form = form or FindingForm(formdata=None)
    form.show(review)
    review = review_as_seen(cohort, form.seen.data)  # What is counted is what will be decided.
    left_out = listed_numbers("leave_out", len(review.run.findings))
    part = cards.open_part(review, card := cards.find_card(review.run, number))
    page, figure = Page.requested(len(part.members), _CELLS_A_PAGE), None
    position = card.column and review.table.columns.index(card.column)
    has_values = not card.whole_column and card.cause != Cause.REQUIRED
    if card.column and card.column.role is ColumnRole.MEASUREMENT and has_values:
        figure = suspects(
            review.before,
            card.column,
            review.run.findings[["row", "level", "suggestion"]].take(
                part.members if len(part.members) else card.members
            ),
            lambda row: page_url("show_patient", cohort, row=row, column=position, card=number),
        )
    return render_template(
        "review/card.html",
        cohort=cohort,
        review=review,
        part=part,
        position=position,
        figure=figure,
        page=page,
        cells=describe_findings(review, part.members[page.start : page.stop]),
        left_out=set(left_out),
        chosen=cards.open_part(review, card, left_out) if left_out else part,
        form=form,
    )


@blueprint.post("/causes/<int:number>")
@requires(Role.STAFF)
def decide_card(cohort_id: UUID, number: int) -> ResponseReturnValue:
    cohort, _ = opened(cohort_id, Role.STAFF)
    form = FindingForm()
    seen = review_as_seen(cohort, form.seen.data or "")
    if "bulk" in request.form and form.validate_on_submit():  # Otherwise it turns the page.
        with form.reporting_errors():
            card = cards.find_card(seen.run, number)
            left_out = listed_numbers("leave_out", len(seen.run.findings))
            chosen = cards.open_part(seen, card, left_out).members
            next_url = page_url("list_cards", cohort, extreme=None if card.queued else 1)
            return decide_in_bulk(cohort, seen, chosen, form.note.data, next_url)
    return show_card(cohort_id, number, form)
