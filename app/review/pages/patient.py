"""The cell review: one value at a time, with the whole patient in view."""

from typing import Any
from uuid import UUID

import pandas as pd
from flask import flash, redirect, render_template, request
from flask.typing import ResponseReturnValue

from app.access import Role
from app.accounts.current import current_user
from app.audit.service import audit_view
from app.cohorts.records import Cohort
from app.engine.errors import InputError
from app.engine.repair.choices import Imputer
from app.engine.tables.origins import name_line
from app.review import browsing, cells, decisions
from app.review.bulk import Plan
from app.review.cells import Cell
from app.review.drafting import draft_lines
from app.review.forms import CellForm
from app.review.lines import Action, places
from app.review.opening import current_review, review_as_seen
from app.review.pages.blueprint import announce, blueprint, opened, page_url, show_first
from app.review.pages.returning import way_back
from app.review.proposals import Details
from app.review.state import Review
from app.review.visits import describe_visits
from app.web.paging import Page
from app.web.permissions import requires

_CELLS_A_PAGE = 100


@blueprint.get("/next")
@requires(Role.VIEWER)
def start_cell_review(cohort_id: UUID) -> ResponseReturnValue:
    return redirect(_onward_url(*opened(cohort_id), None))


@blueprint.get("/rows/<int:row>")
@requires(Role.VIEWER)
def show_patient(cohort_id: UUID, row: int, form: CellForm | None = None) -> ResponseReturnValue:
    cohort, review = opened(cohort_id)
    cell, table = _requested_cell(review, row), review.table
    audit_view(current_user(), "cohort.view_row", cohort.id, name_line(table, row) if row else "")
    if "column" not in request.args:
        flagged = cells.describe_cells(review, browsing.flagged_cells(review, row))
        cell = min(flagged, key=lambda c: (bool(c.state), c.finding.Index), default=cell)
    names = browsing.columns_of_row(review, row, _CELLS_A_PAGE)
    place = names.index(cell.name) if cell.name in names else 0
    page = Page.requested(len(names), _CELLS_A_PAGE, holding=place)
    shown = browsing.cells_of([row] if row else [], ["", *names[page.start : page.stop]])
    patient = cells.describe_cells(review, shown)
    waiting = browsing.waiting_findings(review, request.args.get("card", type=int))
    form = form or CellForm()
    form.show(review)
    return render_template(
        "review/patient.html",
        cohort=cohort,
        review=review,
        cell=cell,
        patient=patient,
        visits=describe_visits(review, cell),
        group=int(review.run.structure.rows["group"].iloc[row - 1]) if row else 0,
        made=decisions.decisions_on(cohort, [cell.line, cell.query, patient and patient[0].line]),
        may_estimate=cells.may_estimate(review, cell),
        is_quick=cells.estimates_quickly(table),
        estimate=_quick_estimate(review, cell) if "estimate" in request.args else None,
        page=page,
        waiting_count=len(waiting),
        neighbours=[_neighbour_url(cohort, review, cell, step) for step in (-1, 1)],
        form=form,
    )


@blueprint.get("/rows/<int:row>/estimate")
@requires(Role.VIEWER)
def show_estimate(cohort_id: UUID, row: int) -> ResponseReturnValue:
    """A part of the patient's page, which arrives after the rest."""
    cohort, _ = opened(cohort_id)
    seen = review_as_seen(cohort, request.args.get("seen", ""))
    cell = _requested_cell(seen, row)
    return render_template("review/estimate.html", cell=cell, estimate=_quick_estimate(seen, cell))


@blueprint.post("/rows/<int:row>")
@requires(Role.STAFF)
def decide_cell(cohort_id: UUID, row: int) -> ResponseReturnValue:
    cohort, _ = opened(cohort_id, Role.STAFF)
    form = CellForm()
    seen = review_as_seen(cohort, form.seen.data or "")
    cell = _requested_cell(seen, row)
    if form.validate_on_submit():
        with form.reporting_errors():
            is_repair = request.form.get("action") == Action.REPAIR
            if is_repair and not cells.estimates_quickly(seen.table):
                return _estimate_first(cohort, seen, cell, form.note.data)
            if (wanted := _wanted(seen, cell, form)) is not None:
                lines = draft_lines(seen, wanted)
                decision = decisions.record(current_user(), cohort, seen, lines, form.note.data)
                announce(decision, request.full_path)
                if back := way_back():
                    return redirect(back)
                if cell.finding and not cell.state:
                    return redirect(_onward_url(cohort, current_review(cohort), cell))
                return redirect(request.full_path)
    return show_patient(cohort_id, row, form)


def _requested_cell(review: Review, row: int) -> Cell:
    return cells.open_cell(review, row, request.args.get("column", type=int))


def _quick_estimate(review: Review, cell: Cell) -> tuple[Any, str] | None:
    return cells.estimate_cell(review, cell) if cells.estimates_quickly(review.table) else None


def _estimate_first(cohort: Cohort, seen: Review, cell: Cell, note: str) -> ResponseReturnValue:
    plan = Plan(cells.plan_estimate(seen, cell), left_out={}, needs_reason=False)
    details = Details(back_url=request.full_path, note=note, imputer=Imputer.RFCM)
    return show_first(cohort, seen, plan, details)


def _wanted(seen: Review, cell: Cell, form: CellForm) -> pd.DataFrame | None:
    """What the pressed button asks for. None leaves a message beside the typed value."""
    if (choice := request.form.get("suggestion", type=int)) is not None:
        return cells.plan_suggestion(seen, cell, choice)
    if request.form.get("action") not in list(Action):
        raise InputError("Choose what to do with this value.")
    if (action := Action(request.form["action"])) is not Action.CORRECT:
        return cells.plan_action(seen, cell, action)
    with form.reporting_errors(form.value):
        try:
            confirmed = form.doubted.data == form.value.data
            return cells.plan_entry(seen, cell, form.value.data, confirmed=confirmed)
        except cells.DoubtError as doubt:
            form.doubted.data = form.value.data
            raise InputError(f"{doubt} If it is right, save it again.") from doubt
    return None


def _onward_url(cohort: Cohort, review: Review, cell: Cell | None) -> str:
    if address := _neighbour_url(cohort, review, cell, 1):
        return address
    flash("No open finding is left here.", "info")
    return page_url("list_cards" if "card" in request.args else "show_overview", cohort)


def _neighbour_url(cohort: Cohort, review: Review, cell: Cell | None, step: int) -> str | None:
    card = request.args.get("card", type=int)
    if (index := browsing.next_cell(review, card, cell, step)) is None:
        return None
    row, name = (review.run.findings[field].iloc[index] for field in ("row", "column"))
    position = places(review.table, [name])[0] - 1 if name else ""
    return page_url("show_patient", cohort, row=row, column=position, card=card)
