"""The list of cohorts, and each cohort's settings."""

from uuid import UUID

from flask import flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from app.access import Role
from app.accounts import sharing
from app.accounts.current import current_user
from app.accounts.forms import ShareForm
from app.cohorts import deletion, service
from app.cohorts.blueprint import blueprint
from app.cohorts.codebooks import receive_codebook
from app.cohorts.forms import CheckForm, RenameForm, UploadForm
from app.cohorts.records import Cohort
from app.jobs.service import unfinished_jobs
from app.jobs.views import follow
from app.reserve import has_room
from app.web.edits import editing
from app.web.forms import Form
from app.web.paging import Page
from app.web.permissions import requires
from app.web.transport import takes_upload


@blueprint.get("/")
@requires(Role.VIEWER)
def list_cohorts(form: UploadForm | None = None) -> ResponseReturnValue:
    cohorts = service.list_cohorts(current_user())
    return render_template(
        "cohorts/list.html",
        cohorts=cohorts,
        page=Page.requested(len(cohorts), 25),
        jobs=unfinished_jobs(current_user()),
        form=form or UploadForm(cohorts),
        has_room=has_room(),
    )


@blueprint.post("/")
@requires(Role.STAFF)
@takes_upload
def upload() -> ResponseReturnValue:
    user = current_user()
    form = UploadForm(service.list_cohorts(user))
    codebook = None
    if form.validate_on_submit() and (sent := form.codebook.data):
        with form.reporting_errors(form.codebook):
            codebook = receive_codebook(sent.stream, sent.filename)
    if form.errors:
        return list_cohorts(form)
    file, earlier = form.file.data, form.continues.data
    return follow(
        service.upload(user, file.stream, file.filename, continues_id=earlier, codebook=codebook)
    )


@blueprint.post("/cohorts/example")
@requires(Role.STAFF)
def add_example() -> ResponseReturnValue:
    return follow(service.add_example(current_user()))


@blueprint.post("/cohorts/example-trial")
@requires(Role.STAFF)
def add_example_trial() -> ResponseReturnValue:
    return follow(service.add_example_trial(current_user()))


@blueprint.get("/cohorts/<uuid:cohort_id>/settings")
@requires(Role.STAFF)
def show_settings(cohort_id: UUID, **submitted: Form) -> ResponseReturnValue:
    cohort = service.open_cohort(current_user(), cohort_id, Role.STAFF)
    forms = {
        "rename": RenameForm(formdata=None, obj=cohort),
        "share": ShareForm(cohort, formdata=None),
    }
    return render_template(
        "cohorts/settings.html",
        cohort=cohort,
        may_manage=sharing.may_manage(current_user(), cohort),
        **forms | submitted,
    )


@blueprint.post("/cohorts/<uuid:cohort_id>/name")
@requires(Role.STAFF)
def rename(cohort_id: UUID) -> ResponseReturnValue:
    cohort, form = service.open_cohort(current_user(), cohort_id, Role.STAFF), RenameForm()
    if form.validate_on_submit():
        with form.reporting_errors(form.name):
            with editing(cohort):
                form.require_unchanged(RenameForm(formdata=None, obj=cohort))
                service.rename(current_user(), cohort_id, form.name.data)
            flash("The cohort was renamed.")
            return redirect(url_for(".show_settings", cohort_id=cohort_id))
    return show_settings(cohort_id, rename=form)


@blueprint.post("/cohorts/<uuid:cohort_id>/shares")
@requires(Role.STAFF)
def share(cohort_id: UUID) -> ResponseReturnValue:
    cohort = sharing.open_owned(current_user(), Cohort, cohort_id)
    form = ShareForm(cohort)
    if form.validate_on_submit():
        with form.reporting_errors():
            with editing(cohort):
                form.require_unchanged(ShareForm(cohort, formdata=None))
                sharing.share(current_user(), Cohort, cohort_id, form.people.data or ())
            flash("Sharing was updated.")
            return redirect(url_for(".show_settings", cohort_id=cohort_id))
    return show_settings(cohort_id, share=form)


@blueprint.get("/cohorts/<uuid:cohort_id>/methods")
@requires(Role.STAFF)
def show_methods(cohort_id: UUID, form: CheckForm | None = None) -> ResponseReturnValue:
    cohort = service.open_cohort(current_user(), cohort_id, Role.STAFF)
    form = form or CheckForm(formdata=None, obj=cohort.options)
    return render_template("cohorts/methods.html", cohort=cohort, form=form)


@blueprint.post("/cohorts/<uuid:cohort_id>/checks")
@requires(Role.STAFF)
def check_again(cohort_id: UUID) -> ResponseReturnValue:
    form = CheckForm()
    if form.validate_on_submit():
        with form.reporting_errors():
            return follow(service.start_check(current_user(), cohort_id, options=form.options()))
    return show_methods(cohort_id, form)


@blueprint.get("/cohorts/<uuid:cohort_id>/delete")
@requires(Role.STAFF)
def confirm_deletion(cohort_id: UUID) -> ResponseReturnValue:
    cohort = sharing.open_owned(current_user(), Cohort, cohort_id)
    losses, objection = deletion.losses(cohort), deletion.objection(cohort)
    return render_template("cohorts/delete.html", cohort=cohort, losses=losses, objection=objection)


@blueprint.post("/cohorts/<uuid:cohort_id>/delete")
@requires(Role.STAFF)
def delete(cohort_id: UUID) -> ResponseReturnValue:
    deletion.delete_cohort(current_user(), cohort_id)
    flash("The cohort was deleted.")
    return redirect(url_for(".list_cohorts"))
