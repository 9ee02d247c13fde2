"""The Columns page: what the file was taken for, and the answers that correct it."""

from dataclasses import replace
from uuid import UUID

from flask import Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from app.access import NotFoundError, Role
from app.accounts.current import current_user
from app.cohorts import codebooks, service
from app.cohorts.answer_words import describe_answers
from app.cohorts.blueprint import blueprint
from app.cohorts.columns_form import ColumnsForm
from app.cohorts.forms import CodebookForm, LayoutForm
from app.cohorts.reading import clinic_dictionary
from app.cohorts.records import Cohort
from app.cohorts.remembering import answers_in_use, recall, with_true_sources
from app.engine.tables.answers import Answers
from app.engine.tables.answers_file import answers_to_toml
from app.engine.tables.columns import ColumnRole
from app.engine.tables.grid import is_blank
from app.engine.tables.sparse import held_cells
from app.engine.tables.table import FIRST_EDITION, Table
from app.jobs.views import follow
from app.web.paging import Page
from app.web.permissions import requires
from app.web.transport import takes_upload

_COLUMNS_A_PAGE = 60
_PREVIEW_ROWS = 6
_SEARCHED_ROWS = 10_000
_READ_MEANWHILE = "The file was read again meanwhile, so nothing was saved. Look over this page."
_REMEMBERED_REMARK = "# Some of these were remembered from another file. Here they are answers.\n"


@blueprint.get("/cohorts/<uuid:cohort_id>/columns")
@requires(Role.VIEWER)
def show_columns(
    cohort_id: UUID,
    form: ColumnsForm | None = None,
    layout: LayoutForm | None = None,
    codebook_form: CodebookForm | None = None,
) -> ResponseReturnValue:
    cohort = service.open_cohort(current_user(), cohort_id)
    table, job = _view_reading(cohort), service.current_job(cohort)
    codebook = codebooks.current_codebook(cohort)
    context = {
        "cohort": cohort,
        "job": job,
        "layout": layout or LayoutForm(table, formdata=None),
        "codebook": codebook,
        "codebook_form": codebook_form or CodebookForm(formdata=None),
        "continued": not codebook.codebook and codebooks.continued_codebook(current_user(), cohort),
    }
    if table is None:
        return render_template("cohorts/unread.html", **context)
    page = _requested_page(table)
    form = form or _columns_form(cohort, table, page, formdata=None)
    shown = [table.columns[position] for position in sorted(form.positions)]
    names = [column.name for column in shown if column.role is not ColumnRole.PERSONAL]
    recalled, first = recall(table), table.slice(0, _PREVIEW_ROWS)
    return render_template(
        "cohorts/columns.html",
        table=table,
        page=page,
        form=form,
        preview={name: first.typed[name].to_pylist() for name in names},
        first_values={name: _first_values(table, name) for name in names},
        personal=table.with_role(ColumnRole.PERSONAL),
        untested=table.edition == FIRST_EDITION,
        used=describe_answers(recalled.used, clinic_dictionary()),
        unused=describe_answers(recalled.unused, clinic_dictionary()),
        given=_as_toml(table),
        **context,
    )


@blueprint.post("/cohorts/<uuid:cohort_id>/columns")
@requires(Role.STAFF)
def answer_columns(cohort_id: UUID) -> ResponseReturnValue:
    user = current_user()
    cohort, table = _open_reading(cohort_id)
    if request.form.get("reading") != str(cohort.reading_id):
        # Fields are numbered, so what was entered could now answer other questions.
        form = _columns_form(cohort, table, _requested_page(table), formdata=None)
        form.form_errors.append(_READ_MEANWHILE)
        return show_columns(cohort_id, form)
    form = _columns_form(cohort, table, _requested_page(table))
    page = request.args.get("page", type=int)
    if form.validate_on_submit():
        with form.reporting_errors():
            answers = form.answers()
            if "check" in request.form:
                if form.require_blocking(answers):
                    return follow(service.start_check(user, cohort_id, answers))
            elif answers != table.answers or table.edition == FIRST_EDITION:
                return follow(service.read_again(user, cohort_id, answers, page))
            else:
                return redirect(url_for(".show_columns", cohort_id=cohort_id, page=page))
    return show_columns(cohort_id, form)


@blueprint.post("/cohorts/<uuid:cohort_id>/layout")
@requires(Role.STAFF)
def answer_layout(cohort_id: UUID) -> ResponseReturnValue:
    user = current_user()
    cohort = service.open_cohort(user, cohort_id)
    form = LayoutForm(_view_reading(cohort))
    if not form.validate_on_submit():
        return show_columns(cohort_id, layout=form)
    answers = form.answers().with_codebook_of(codebooks.current_codebook(cohort))
    return follow(service.read_again(user, cohort_id, answers))


@blueprint.post("/cohorts/<uuid:cohort_id>/codebook")
@requires(Role.STAFF)
@takes_upload
def set_codebook(cohort_id: UUID) -> ResponseReturnValue:
    user, form = current_user(), CodebookForm()
    service.open_cohort(user, cohort_id, Role.STAFF)
    if "continued" in request.form:
        with form.reporting_errors():
            return follow(codebooks.adopt_continued_codebook(user, cohort_id))
    elif form.validate_on_submit():
        with form.reporting_errors(form.codebook):
            file = form.codebook.data
            sent = codebooks.receive_codebook(file.stream, file.filename)
            return follow(codebooks.change_codebook(user, cohort_id, sent))
    return show_columns(cohort_id, codebook_form=form)


@blueprint.post("/cohorts/<uuid:cohort_id>/codebook/remove")
@requires(Role.STAFF)
def remove_codebook(cohort_id: UUID) -> ResponseReturnValue:
    return follow(codebooks.change_codebook(current_user(), cohort_id, codebooks.NO_CODEBOOK))


@blueprint.post("/cohorts/<uuid:cohort_id>/answers/forget")
@requires(Role.STAFF)
def forget_answers(cohort_id: UUID) -> ResponseReturnValue:
    kept = codebooks.current_codebook(service.open_cohort(current_user(), cohort_id, Role.STAFF))
    if "remembered_only" in request.form:
        given = _open_reading(cohort_id)[1].answers
        kept = replace(given, remembered={}).with_layout(**dict.fromkeys(given.remembered_layout))
    return follow(service.read_again(current_user(), cohort_id, kept))


@blueprint.get("/cohorts/<uuid:cohort_id>/columns.toml")
@requires(Role.STAFF)
def download_answers(cohort_id: UUID) -> ResponseReturnValue:
    text = _as_toml(_open_reading(cohort_id)[1])
    return Response(
        text, mimetype="application/toml", headers={"Content-Disposition": "attachment"}
    )


def _first_values(table: Table, name: str) -> list[str]:
    """Blanks are passed over, since a rare test's first rows are all empty."""
    cells = held_cells(table.typed.held(name))[:_SEARCHED_ROWS]
    return list(cells.filter(~is_blank(cells))[:_PREVIEW_ROWS].to_pylist())


def _as_toml(table: Table) -> str:
    remark = _REMEMBERED_REMARK if recall(table).used != Answers() else ""
    return remark + answers_to_toml(answers_in_use(table))


def _view_reading(cohort: Cohort) -> Table | None:
    table = service.view_reading(current_user(), cohort)
    return table and with_true_sources(cohort, table)


def _open_reading(cohort_id: UUID) -> tuple[Cohort, Table]:
    cohort = service.open_cohort(current_user(), cohort_id, Role.STAFF)
    if (table := _view_reading(cohort)) is None:
        raise NotFoundError
    return cohort, table


def _requested_page(table: Table) -> Page:
    if "shown" in request.form:  # The address names the next page, and the form its own.
        number = request.form.get("shown", 1, type=int)
        return Page(number, _COLUMNS_A_PAGE, len(table.columns)).nearest()
    return Page.requested(len(table.columns), _COLUMNS_A_PAGE)


def _columns_form(cohort: Cohort, table: Table, page: Page, **options: object) -> ColumnsForm:
    return ColumnsForm.about(table, str(cohort.reading_id), page, clinic_dictionary(), **options)
