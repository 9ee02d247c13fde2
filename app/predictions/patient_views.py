from uuid import UUID

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from app.access import Role
from app.accounts import sharing
from app.accounts.current import current_user
from app.accounts.forms import ShareForm
from app.engine.predict.specification import all_specifications
from app.predictions import history, patients
from app.predictions.forms import EditPatientForm, PatientForm, patient_questions
from app.predictions.patient_search import requested_patients
from app.predictions.records import Patient
from app.web.edits import editing
from app.web.paging import Page
from app.web.permissions import requires

blueprint = Blueprint("patients", __name__, url_prefix="/patients")


@blueprint.route("", methods=["GET", "POST"])
@requires(Role.VIEWER)
def list_patients() -> ResponseReturnValue:
    found = requested_patients(current_user())
    latest = history.latest_predictions(current_user(), found.patients)
    return render_template("patients/list.html", found=found, patients=latest)


@blueprint.route("/new", methods=["GET", "POST"])
@requires(Role.STAFF)
def add_patient() -> ResponseReturnValue:
    form = PatientForm.asking(patient_questions(), {})
    if form.validate_on_submit():
        with form.reporting_entries():
            namesakes = patients.check_label(current_user(), form.label.data)
            if form.confirms(namesakes | patients.check_details(form.entries())):
                patient = patients.add_patient(current_user(), form.label.data, form.entries())
                return redirect(url_for(".show_patient", patient_id=patient.id))
    return render_template("patients/form.html", form=form, patient=None)


@blueprint.get("/<uuid:patient_id>")
@requires(Role.VIEWER)
def show_patient(patient_id: UUID, share: ShareForm | None = None) -> ResponseReturnValue:
    user = current_user()
    patient = patients.view_patient(user, patient_id)
    page = Page.requested(history.count_predictions(user, patient_id), 20)
    if share is None and sharing.may_manage(user, patient):
        share = ShareForm(patient, formdata=None)
    return render_template(
        "patients/patient.html",
        patient=patient,
        questions=patient_questions(),
        specifications=all_specifications(),
        records=history.list_predictions(user, page, patient_id),
        page=page,
        share=share,
    )


@blueprint.route("/<uuid:patient_id>/edit", methods=["GET", "POST"])
@requires(Role.STAFF)
def edit_patient(patient_id: UUID) -> ResponseReturnValue:
    patient = patients.view_patient(current_user(), patient_id)
    form = EditPatientForm.of(patient)
    if form.validate_on_submit():
        with form.reporting_entries():
            namesakes = patients.check_label(current_user(), form.label.data, patient)
            if form.confirms(namesakes | patients.check_details(form.entries())):
                with editing(patient):
                    form.require_unchanged(EditPatientForm.of(patient, formdata=None))
                    label, entries = form.label.data, form.entries()
                    patients.edit_patient(current_user(), patient_id, label, entries)
                flash("The details were saved.")
                return redirect(url_for(".show_patient", patient_id=patient_id))
    return render_template("patients/form.html", form=form, patient=patient)


@blueprint.post("/<uuid:patient_id>/shares")
@requires(Role.STAFF)
def share_patient(patient_id: UUID) -> ResponseReturnValue:
    patient = sharing.open_owned(current_user(), Patient, patient_id)
    form = ShareForm(patient)
    if form.validate_on_submit():
        with form.reporting_errors():
            with editing(patient):
                form.require_unchanged(ShareForm(patient, formdata=None))
                sharing.share(current_user(), Patient, patient_id, form.people.data or ())
            flash("Sharing was updated.")
            return redirect(url_for(".show_patient", patient_id=patient_id))
    return show_patient(patient_id, form)


@blueprint.get("/<uuid:patient_id>/delete")
@requires(Role.STAFF)
def confirm_deletion(patient_id: UUID) -> ResponseReturnValue:
    sharing.open_owned(current_user(), Patient, patient_id)
    patient = patients.view_patient(current_user(), patient_id)
    count = history.count_predictions(current_user(), patient_id)
    return render_template("patients/delete.html", patient=patient, count=count)


@blueprint.post("/<uuid:patient_id>/delete")
@requires(Role.STAFF)
def delete_patient(patient_id: UUID) -> ResponseReturnValue:
    patients.delete_patient(current_user(), patient_id)
    flash("The patient was deleted.")
    return redirect(url_for(".list_patients"))
