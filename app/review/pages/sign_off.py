"""Signing a review off, and exporting it."""

import io
from uuid import UUID

from flask import flash, redirect, render_template, request, send_file
from flask.typing import ResponseReturnValue

from app.access import Role
from app.accounts.current import current_user
from app.jobs.records import Job, Status
from app.jobs.service import latest_job
from app.jobs.views import follow
from app.review import exports
from app.review.effects import effects
from app.review.forms import ExportForm, SignOffForm
from app.review.opening import versions_of
from app.review.pages.blueprint import blueprint, opened, page_url
from app.review.sign_off import current_version, sign_off
from app.review.tally import tally
from app.web.permissions import requires


@blueprint.get("/sign-off")
@requires(Role.VIEWER)
def show_sign_off(cohort_id: UUID, form: SignOffForm | None = None) -> ResponseReturnValue:
    cohort, review = opened(cohort_id)
    form = form or SignOffForm()
    form.show(review)
    return render_template(
        "review/sign_off.html",
        cohort=cohort,
        counts=tally(review),
        effects=effects(review),
        versions=versions_of(cohort),
        signed=current_version(cohort),
        form=form,
    )


@blueprint.post("/sign-off")
@requires(Role.STAFF)
def sign(cohort_id: UUID) -> ResponseReturnValue:
    cohort, _ = opened(cohort_id, Role.STAFF)
    form = SignOffForm()
    if form.validate_on_submit():
        with form.reporting_errors():
            seen, despite_open = form.seen.data or "", form.despite_open.data
            version = sign_off(
                current_user(), cohort, seen, form.note.data, despite_open=despite_open
            )
            flash(f"Version {version.number} is signed off. It will never change.")
            return redirect(page_url("show_exports", cohort))
    return show_sign_off(cohort_id, form)


@blueprint.get("/exports")
@requires(Role.STAFF)
def show_exports(cohort_id: UUID, form: ExportForm | None = None) -> ResponseReturnValue:
    cohort, _ = opened(cohort_id, Role.STAFF)
    signed, job = current_version(cohort), latest_job(cohort.id, [exports.EXPORT], current_user())
    return render_template(
        "review/exports.html",
        cohort=cohort,
        signed=signed,
        written=job if "ready" in request.args and job and job.status is Status.DONE else None,
        form=form or ExportForm(versions_of(cohort), draft=signed is None),
    )


@blueprint.post("/exports")
@requires(Role.STAFF)
def export(cohort_id: UUID) -> ResponseReturnValue:
    cohort, _ = opened(cohort_id, Role.STAFF)
    form = ExportForm(versions_of(cohort), draft=True)
    if form.validate_on_submit() and request.form.get("content") in list(exports.Content):
        with form.reporting_errors():
            content = exports.Content(request.form["content"])
            wanted = exports.Export(content, form.format.data, form.version.data)
            made = exports.export(current_user(), cohort_id, wanted)
            if isinstance(made, Job):
                return follow(made)
            return send_file(io.BytesIO(made[0]), as_attachment=True, download_name=made[1])
    return show_exports(cohort_id, form)


@blueprint.get("/exports/<uuid:job_id>")
@requires(Role.STAFF)
def download_export(cohort_id: UUID, job_id: UUID) -> ResponseReturnValue:
    path, name = exports.written_file(current_user(), cohort_id, job_id)
    return send_file(path, as_attachment=True, download_name=name)
