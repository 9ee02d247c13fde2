"""The pages. Their plots arrive afterwards, from `plot_views`."""

from uuid import UUID

from flask import render_template, request
from flask.typing import ResponseReturnValue

from app.access import Role
from app.accounts.current import current_user
from app.cohorts.records import Cohort
from app.engine.plots.heat_maps import MOST_CORRELATED, MOST_MISSING_COLUMNS
from app.engine.plots.methods import convergence, silhouette_grid
from app.engine.plots.plotted import WHOLE_COHORT
from app.engine.plots.scatter import MOST_POINTS
from app.engine.plots.style import MARK_WORDS, group_look
from app.engine.reports.profiles import profile_groups
from app.groups.blueprint import blueprint
from app.groups.marks import circled_cell, describe_marks, marks_of
from app.groups.pairs import strongest_pairs
from app.groups.selection import Selection
from app.groups.stages import stages_of
from app.review.opening import open_review
from app.review.state import Review
from app.web.paging import Page
from app.web.permissions import requires

_BOXES_A_PAGE = 16
_MARKS_SHOWN = 5


def open_selection(cohort_id: UUID, number: int = WHOLE_COHORT) -> tuple[Cohort, Review, Selection]:
    cohort, review = open_review(current_user(), cohort_id)
    return cohort, review, Selection(stages_of(review), number, request.args)


@blueprint.get("/groups")
@requires(Role.VIEWER)
def list_groups(cohort_id: UUID) -> ResponseReturnValue:
    return show_group(cohort_id, WHOLE_COHORT)


@blueprint.get("/groups/<int:number>")
@requires(Role.VIEWER)
def show_group(cohort_id: UUID, number: int) -> ResponseReturnValue:
    """Number 0 is the whole cohort, which also holds the rows that are in no group."""
    cohort, review, selection = open_selection(cohort_id, number)
    frame = selection.stages.frame(selection.stage, selection.axes)
    marks, measures = marks_of(frame, number), selection.measures_by_interest
    page = Page.requested(len(measures), _BOXES_A_PAGE)
    return _render(
        "group",
        cohort,
        review,
        selection,
        page=page,
        boxed=[review.table.column(name) for name in measures[page.start : page.stop]],
        mark_count=len(marks),
        lines=describe_marks(review, marks.head(_MARKS_SHOWN)),
        row_drawn=measures and selection.row and frame.can_draw(selection.row),
        circled=selection.row and circled_cell(frame, selection.row),
        most_points=MOST_POINTS,
    )


@blueprint.get("/groups/<int:number>/marks")
@requires(Role.VIEWER)
def list_marks(cohort_id: UUID, number: int) -> ResponseReturnValue:
    cohort, review, selection = open_selection(cohort_id, number)
    frame = selection.frame
    near = selection.row_in("near") if review.table.measurements else None
    marks = marks_of(frame, number, near)
    page = Page.requested(len(marks))
    return _render(
        "marks",
        cohort,
        review,
        selection,
        page=page,
        near=near,
        labels=[review.table.column(name).label for name in frame.names],
        lines=describe_marks(review, marks.iloc[page.start : page.stop]),
    )


@blueprint.get("/groups/patterns")
@requires(Role.VIEWER)
def show_patterns(cohort_id: UUID) -> ResponseReturnValue:
    cohort, review, selection = open_selection(cohort_id)
    return _render(
        "patterns",
        cohort,
        review,
        selection,
        pairs=strongest_pairs(selection.stages),
        most_correlated=MOST_CORRELATED,
        most_missing=MOST_MISSING_COLUMNS,
    )


@blueprint.get("/groups/method")
@requires(Role.VIEWER)
def show_method(cohort_id: UUID) -> ResponseReturnValue:
    cohort, review, selection = open_selection(cohort_id)
    found = review.run.structure.diagnostics
    figures = {
        "grid": found.tuning and silhouette_grid(found.tuning),
        "convergence": found.adaptation and convergence(found.adaptation),
    }
    return _render("method", cohort, review, selection, figures=figures)


def _render(
    name: str, cohort: Cohort, review: Review, selection: Selection, **context: object
) -> str:
    return render_template(
        f"groups/{name}.html",
        cohort=cohort,
        selection=selection,
        structure=review.run.structure,
        profiles=profile_groups(review.table, review.run.structure),
        group_look=group_look,
        mark_words=MARK_WORDS,
        **context,
    )
