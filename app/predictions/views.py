"""The forms, their results and the record of them."""

import math
from uuid import UUID

from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from app.access import Role
from app.accounts.current import current_user
from app.engine.errors import InputError
from app.engine.predict.keys import MODEL_KEYS
from app.predictions import filing, history, patients, service
from app.predictions.blueprint import blueprint
from app.predictions.forms import EntriesForm, questions_of
from app.predictions.patient_search import requested_patients
from app.predictions.records import Source
from app.training.versions import describe_live, open_specification
from app.web.paging import Page
from app.web.permissions import requires


@blueprint.get("/predict")
@requires(Role.VIEWER)
def list_models() -> ResponseReturnValue:
    user = current_user()
    page = Page.requested(history.count_predictions(user), 20)
    return render_template(
        "predictions/models.html",
        versions=[describe_live(key) for key in MODEL_KEYS],
        records=history.list_predictions(user, page),
        page=page,
    )


@blueprint.route("/predict/<model_key>", methods=["GET", "POST"])
@requires(Role.STAFF)
def predict(model_key: str) -> ResponseReturnValue:
    """The form starts from a patient's details, or from the entries of an earlier prediction."""
    user, specification = current_user(), open_specification(model_key)
    patient_id = request.args.get("patient", type=UUID)
    patient = patients.view_patient(user, patient_id) if patient_id else None
    given = history.usual_units(user, model_key) | (patient.entries if patient else {})
    if earlier := request.args.get("like", type=UUID):
        given = history.view_prediction(user, earlier).entries
    form = EntriesForm.asking(questions_of(model_key), given)
    if form.validate_on_submit():
        with form.reporting_entries():
            entries = form.entries()
            if form.confirms(service.check_entries(model_key, entries).doubts):
                made = service.make_prediction(user, model_key, entries, Source.FORM, patient_id)
                return redirect(url_for(".show_prediction", prediction_id=made.id))
    return render_template(
        "predictions/form.html", specification=specification, form=form, patient=patient
    )


@blueprint.get("/predictions/<uuid:prediction_id>")
@requires(Role.VIEWER)
def show_prediction(prediction_id: UUID) -> ResponseReturnValue:
    record = history.view_prediction(current_user(), prediction_id)
    return render_template(
        "predictions/result.html",
        record=record,
        effects={factor: math.log(factor.odds_ratio) for factor in record.result.factors},
        may_delete=history.may_delete(current_user(), record),
    )


@blueprint.route("/predictions/<uuid:prediction_id>/patients", methods=["GET", "POST"])
@requires(Role.STAFF)
def choose_patient(prediction_id: UUID) -> ResponseReturnValue:
    return _filing_page(prediction_id, found=requested_patients(current_user(), 20), refusal=None)


@blueprint.post("/predictions/<uuid:prediction_id>/file")
@requires(Role.STAFF)
def file_prediction(prediction_id: UUID) -> ResponseReturnValue:
    user, patient_id = current_user(), request.form.get("patient", type=UUID)
    filing.open_for_filing(user, prediction_id)
    if patient_id is None:
        raise InputError("Choose the patient to file the result under.")
    try:
        filing.file_prediction(user, prediction_id, patient_id, request.form.get("confirmed", ""))
    except filing.ContradictionError as refusal:
        patient = patients.view_patient(user, patient_id)
        return _filing_page(prediction_id, patient=patient, refusal=refusal)
    flash("The result was filed.")
    return redirect(url_for(".show_prediction", prediction_id=prediction_id))


@blueprint.post("/predictions/<uuid:prediction_id>/unfile")
@requires(Role.STAFF)
def unfile_prediction(prediction_id: UUID) -> ResponseReturnValue:
    record = filing.unfile_prediction(current_user(), prediction_id)
    flash("The result was taken out of the record. Only whoever asked for it sees it now.")
    if record.user_id != current_user().id:
        return redirect(url_for(".list_models"))
    return redirect(url_for(".show_prediction", prediction_id=prediction_id))


@blueprint.post("/predictions/<uuid:prediction_id>/delete")
@requires(Role.STAFF)
def delete_prediction(prediction_id: UUID) -> ResponseReturnValue:
    history.delete_prediction(current_user(), prediction_id)
    flash("The prediction was deleted.")
    return redirect(url_for(".list_models"))


def _filing_page(prediction_id: UUID, **context: object) -> str:
    filing.open_for_filing(current_user(), prediction_id)
    record = history.view_prediction(current_user(), prediction_id)
    entered = [
        each.text.lower()
        for each in record.result.inputs
        if each.key in ("age", "sex") and not each.estimated
    ]
    return render_template("predictions/filing.html", record=record, entered=entered, **context)
