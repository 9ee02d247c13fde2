"""Queries and their threads, the sheets that go to sites, and the answers that come back."""

from uuid import UUID

import pandas as pd
from flask import flash, redirect, render_template, request
from flask.typing import ResponseReturnValue

from app.access import NotFoundError, Role
from app.accounts.current import current_user
from app.accounts.records import User
from app.audit.service import audit_view
from app.cohorts.records import Cohort
from app.db import db
from app.engine.errors import InputError
from app.engine.tables.origins import name_line
from app.engine.wording import counted
from app.jobs.records import Job
from app.jobs.views import follow
from app.review import decisions, exports
from app.review.carrying.account import visible_earlier
from app.review.cells import describe_cells
from app.review.export_files import Content, Export
from app.review.forms import DecisionForm
from app.review.opening import review_as_seen
from app.review.pages.blueprint import announce, blueprint, opened, page_url, send_download
from app.review.queries import returns, service, threads
from app.review.queries.answers import AnswerStatus
from app.review.queries.forms import QueryFilterForm, ReturnForm, ThreadForm
from app.review.queries.questions import word_questions
from app.review.queries.records import Step
from app.review.queries.register import State, closing_lines, latest, queries_of, site_label
from app.review.state import Review
from app.web.paging import Page, url_with
from app.web.permissions import requires
from app.web.transport import takes_upload

blueprint.add_app_template_global(site_label)

_ANSWERS_A_PAGE = 100
_DONE = {
    Step.COMMENT: "Your comment was added to {}.",
    Step.ASSIGNMENT: "The assignee of {} was saved.",
    Step.QUESTION: "Your question goes on the next sheet, with {}.",
    Step.ANSWER: "The answer to {} was recorded.",
}


@blueprint.get("/queries")
@requires(Role.VIEWER)
def list_queries(cohort_id: UUID, form: ThreadForm | None = None) -> ResponseReturnValue:
    cohort, review = opened(cohort_id)
    queries = queries_of(review)
    people = _assignees(queries)
    filters = QueryFilterForm(review, people, formdata=request.args)
    matching = filters.matching(queries)
    page = Page.requested(len(matching))
    shown, messages = matching[page.start : page.stop], threads.all_messages(cohort.id)
    replies = latest(messages[messages["query"].isin(shown.index)], Step.ANSWER, Step.REFUSAL)
    counts = queries["state"].value_counts()
    return render_template(
        "review/queries.html",
        cohort=cohort,
        review=review,
        earlier=visible_earlier(current_user(), cohort),
        counts={state: int(counts.get(state, 0)) for state in State},
        hidden_count=len(review.ledger.open_queries) - (queries["state"] != State.CLOSED).sum(),
        filters=filters,
        people=people,
        page=page,
        queries=list(
            zip(
                shown.itertuples(),
                describe_cells(review, shown),
                closing_lines(review, shown),
                strict=True,
            )
        ),
        replies={reply.Index: reply for reply in replies.itertuples()},
        ticked=set(request.form.getlist("query", type=int)),
        form=form or ThreadForm(service.assignable(current_user(), cohort)),
    )


@blueprint.post("/queries")
@requires(Role.STAFF)
def write_to_queries(cohort_id: UUID) -> ResponseReturnValue:
    cohort, review = opened(cohort_id, Role.STAFF)
    numbers = request.form.getlist("query", type=int)
    if "all_matching" in request.form:
        queries = queries_of(review)
        filters = QueryFilterForm(review, _assignees(queries), formdata=request.args)
        numbers = filters.matching(queries).index.tolist()
    form = ThreadForm(service.assignable(current_user(), cohort))
    return redirect(url_with()) if _write(cohort, numbers, form) else list_queries(cohort_id, form)


@blueprint.get("/queries/<int:number>")
@requires(Role.VIEWER)
def show_query(cohort_id: UUID, number: int, form: ThreadForm | None = None) -> ResponseReturnValue:
    cohort, review = opened(cohort_id)
    own = _open_query(review, number)
    (query,), (cell,), (closing,) = (
        own.itertuples(),
        describe_cells(review, own),
        closing_lines(review, own),
    )
    place = name_line(review.table, query.row) if query.row else ""
    audit_view(current_user(), "cohort.view_row", cohort.id, place)
    lines = review.ledger.lines
    made = decisions.decisions_on(cohort, [*lines[lines["query"] == number].itertuples(), closing])
    # A decision that a carry-over made anew is there twice.
    events = list({(each.user_id, each.time): each for each in made}.values())
    assignee = UUID(query.assignee_id) if query.assignee_id else None
    return render_template(
        "review/query.html",
        cohort=cohort,
        review=review,
        query=query,
        cell=cell,
        closing=closing,
        question=word_questions(review, own)[0],
        assignee=_assignees(own).get(query.assignee_id),
        thread=sorted([*threads.thread_of(cohort.id, number), *events], key=lambda each: each.time),
        form=form or ThreadForm(service.assignable(current_user(), cohort), assignee=assignee),
    )


@blueprint.post("/queries/<int:number>")
@requires(Role.STAFF)
def write_to_query(cohort_id: UUID, number: int) -> ResponseReturnValue:
    cohort, review = opened(cohort_id, Role.STAFF)
    _open_query(review, number)
    form = ThreadForm(service.assignable(current_user(), cohort))
    return (
        redirect(url_with())
        if _write(cohort, [number], form)
        else show_query(cohort_id, number, form)
    )


@blueprint.get("/queries/sheets")
@requires(Role.STAFF)
def show_sheets(cohort_id: UUID, form: ReturnForm | None = None) -> ResponseReturnValue:
    cohort, review = opened(cohort_id, Role.STAFF)
    queries = queries_of(review)
    counts = queries.groupby(["site", "state"]).size().unstack(fill_value=0)
    order = [name for name in (*review.sites.names, "") if name in counts.index]
    return render_template(
        "review/sheets.html",
        cohort=cohort,
        review=review,
        sites=list(counts.reindex(index=order, columns=list(State), fill_value=0).itertuples()),
        waiting=returns.waiting_sheet(current_user(), cohort),
        form=form or ReturnForm(),
    )


@blueprint.post("/queries/sheets")
@requires(Role.STAFF)
def download_sheets(cohort_id: UUID) -> ResponseReturnValue:
    cohort, review = opened(cohort_id, Role.STAFF)
    back_url, site = page_url("show_sheets", cohort), request.form.get("site")
    label = site_label(review, site) if site is not None else ""
    try:
        made = exports.export(
            current_user(),
            cohort_id,
            Export(Content.SHEETS, "xlsx", None, site, label),
            ready_url=page_url("show_exports", cohort, ready=1),
            back_url=back_url,
        )
    except InputError as error:
        flash(str(error), "warning")
        return redirect(back_url)
    return follow(made) if isinstance(made, Job) else send_download(made)


@blueprint.post("/queries/answers")
@requires(Role.STAFF)
@takes_upload
def upload_answers(cohort_id: UUID) -> ResponseReturnValue:
    cohort, _ = opened(cohort_id, Role.STAFF)
    if (form := ReturnForm()).validate_on_submit():
        with form.reporting_errors(form.file):
            file, who = form.file.data, form.answered_by.data or ""
            return follow(
                returns.receive_sheet(current_user(), cohort, file.stream, file.filename, who)
            )
    return show_sheets(cohort_id, form)


@blueprint.get("/queries/answers/<uuid:sheet_id>")
@requires(Role.STAFF)
def show_answers(
    cohort_id: UUID, sheet_id: UUID, form: DecisionForm | None = None
) -> ResponseReturnValue:
    cohort, review = opened(cohort_id, Role.STAFF)
    sheet = returns.open_sheet(current_user(), cohort, sheet_id)
    answers, details = returns.answers_of(sheet)
    form = form or DecisionForm()
    form.seen.data = sheet.seen
    # Rows and columns mean nothing under another check, which may have read the file anew.
    is_current = sheet.seen.partition(".")[0] == review.run.id.hex
    page = Page.requested(len(answers) if is_current else 0, _ANSWERS_A_PAGE)
    shown, counts = answers[page.start : page.stop], answers["verdict"].value_counts()
    cells = describe_cells(review_as_seen(cohort, sheet.seen), shown) if is_current else []
    return render_template(
        "review/answers.html",
        cohort=cohort,
        sheet=sheet,
        details=details,
        is_current=is_current,
        is_behind=sheet.seen != review.seen,
        counts={verdict.name.lower(): int(counts.get(verdict, 0)) for verdict in AnswerStatus},
        verdicts=[verdict.name.lower() for verdict in AnswerStatus],
        chosen_elsewhere=int(answers["chosen"].sum() - shown["chosen"].sum()),
        page=page,
        answers=zip(shown.itertuples(), cells, strict=True),
        form=form,
    )


@blueprint.post("/queries/answers/<uuid:sheet_id>")
@requires(Role.STAFF)
def apply_answers(cohort_id: UUID, sheet_id: UUID) -> ResponseReturnValue:
    user, (cohort, _) = current_user(), opened(cohort_id, Role.STAFF)
    sheet, form = returns.open_sheet(user, cohort, sheet_id), DecisionForm()
    if (pressed := request.form.get("do")) == "check":
        return follow(returns.start_reading(user, sheet))
    if pressed == "discard":
        returns.discard_sheet(user, sheet)
        flash("The sheet was discarded. Nothing was changed.", "info")
        return redirect(page_url("show_sheets", cohort))
    if form.validate_on_submit():
        with form.reporting_errors():
            shown, ticked = (request.form.getlist(name, type=int) for name in ("shown", "answer"))
            returns.choose(sheet, form.seen.data or "", shown, ticked)
            if pressed == "apply":  # Otherwise it turns the page.
                decision, noted = returns.apply_answers(user, cohort, sheet, form.note.data)
                if decision:
                    announce(decision)
                if noted:
                    flash(
                        f"{counted(noted, 'answer')} went into the threads, and changed no value.",
                        "info",
                    )
                elif not decision:
                    flash(
                        "Nothing was changed: each answer was received before, or could not be "
                        "tied to its query for sure.",
                        "info",
                    )
                return redirect(page_url("list_queries", cohort))
    return show_answers(cohort_id, sheet_id, form)


def _open_query(review: Review, number: int) -> pd.DataFrame:
    queries = queries_of(review)
    if number not in queries.index:
        raise NotFoundError
    return queries.loc[[number]]


def _assignees(queries: pd.DataFrame) -> dict[str, str]:
    """Their names, by `assignee_id`."""
    ids = filter(None, queries["assignee_id"].unique())
    return {id_: db.session.get_one(User, UUID(id_)).name for id_ in ids}


def _write(cohort: Cohort, numbers: list[int], form: ThreadForm) -> bool:
    if form.validate_on_submit():
        with form.reporting_errors():
            if request.form.get("step") not in _DONE:
                raise InputError("Choose what to do.")
            count = service.write_in_threads(
                current_user(),
                cohort,
                numbers,
                step := Step(request.form["step"]),
                text=form.text.data,
                answered_by=form.answered_by.data or "",
                assignee_id=form.assignee.data,
            )
            flash(_DONE[step].format(counted(count, "query", "queries")))
            return True
    return False
