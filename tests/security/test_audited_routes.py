"""Every route that shows or changes a patient's data leaves an entry in that patient's trail."""

from datetime import timedelta

import sqlalchemy as sa

from app.access import Operator
from app.audit import entries
from app.audit.records import AuditEntry
from app.db import db, now
from tests.security.test_routes import Caller, stored_rows
from tests.support.models import WOMAN
from tests.support.world import PRIVATE, World, hostile

# For each route about a patient's record: the action that it must write, and what is sent to it.
# They are asked in this order, so what removes something comes last.
PATIENT_ROUTES = {
    "GET patients.list_patients": ("patient.list", None),
    "POST patients.list_patients": ("patient.list", lambda _: {"data": {"words": PRIVATE}}),
    "POST patients.add_patient": ("patient.list", lambda _: {"data": {"label": hostile("label")}}),
    "GET patients.show_patient": ("patient.view", None),
    "GET patients.edit_patient": ("patient.view", None),
    "POST patients.edit_patient": ("patient.edit", lambda walk: walk.edit()),
    "POST patients.share_patient": ("patient.share", lambda walk: {"data": walk.world.sharing}),
    "GET patients.confirm_deletion": ("patient.view", None),
    "GET predictions.list_models": ("prediction.list", None),
    "GET predictions.predict": ("patient.view", lambda walk: {"query_string": walk.patient}),
    "POST predictions.predict": (
        "prediction.make",
        lambda walk: {"query_string": walk.patient, "data": WOMAN},
    ),
    "GET predictions.show_prediction": ("prediction.view", None),
    "GET predictions.choose_patient": ("patient.list", None),
    "POST predictions.choose_patient": ("patient.list", lambda _: {"data": {"words": PRIVATE}}),
    "POST api.make_prediction": (
        "prediction.make",
        lambda walk: {"json": {"model": "diabetes", "inputs": WOMAN, "patient_id": walk.id}},
    ),
    "GET api.show_prediction": ("prediction.view", None),
    "POST predictions.unfile_prediction": ("prediction.unfile", None),
    "POST predictions.file_prediction": ("prediction.file", lambda walk: {"data": walk.patient}),
    "GET devices.show_dashboard": ("device.list", None),
    "GET devices.show_readings": ("device.view", None),
    "POST devices.mark_seen": ("device.mark_seen", None),
    "POST devices.open_ward_as_cohort": ("device.copy", lambda _: {"data": {"days": 1}}),
    "POST devices.open_patient_as_cohort": ("device.copy", lambda _: {"data": {"days": 1}}),
    "GET devices.add_device": ("patient.list", None),
    "POST devices.add_device": (
        "device.add",
        lambda walk: {"data": walk.patient | {"name": "cuff-2"}},
    ),
    "POST api.add_reading": ("device.", lambda walk: {"json": walk.reading()}),
    "POST devices.stop_expecting": ("device.stop_expecting", lambda walk: walk.lapse()),
    "GET corrections.correct_readings": ("device.view", None),
    "POST corrections.correct_readings": ("device.void", lambda walk: walk.voiding()),
    "POST corrections.undo_correction": ("device.undo", lambda walk: walk.undoing()),
    "GET devices.move_device": ("device.view", None),
    "POST devices.move_device": ("device.move", lambda walk: walk.move()),
    "POST devices.remove_device": ("device.remove", lambda _: {"data": {"name": "cuff-2"}}),
    "POST predictions.delete_prediction": ("prediction.delete", None),
    "POST patients.delete_patient": ("patient.delete", None),
}
# A cohort's rows are patients with no record here, so their trail is the cohort's. These routes are
# about a cohort, as is every route with a `cohort_id`.
COHORT_ROUTES = {"training.retrain", "training.validate"}
# These show no patient's data, and change none. They may name a cohort.
OTHER_ROUTES = {
    "manual": "show_contents show_page",
    "accounts": "accept_invitation change_password end_other_sessions give_code "
    "renew_recovery_codes set_up_totp show_account show_recovery_codes sign_in sign_out "
    "turn_totp_off",
    "api": "list_models start_check",
    "audit": "export_entries list_entries",
    "cohorts": "add_example add_example_trial confirm_deletion list_cohorts show_methods "
    "show_settings upload",
    "devices": "end_simulation start_simulation",  # Of synthetic patients.
    "jobs": "cancel_job retry_job show_health show_job show_progress",
    "openapi": "show_description",
    "patients": "add_patient",  # Its empty form.
    "people": "disable enable hand_over list_people reset_password reset_totp set_access show_link "
    "show_person unlock",
    "tokens": "list_tokens revoke_token",
    "training": "choose_cohort choose_validation_cohort find_version list_models make_live "
    "set_region show_card",
}
OTHER_ENDPOINTS = {f"{area}.{view}" for area in OTHER_ROUTES for view in OTHER_ROUTES[area].split()}


class Walk:
    def __init__(self, clinic):
        self.clinic, self.world = clinic, World(clinic)
        self.headers = Caller(self.world, self.world.owner).headers
        self.id = self.world.arguments["patient_id"]
        self.patient = {"patient": str(self.id)}
        self.rules = {
            f"{method} {rule.endpoint}": rule
            for rule in self.world.rules()
            for method in sorted(rule.methods - {"HEAD", "OPTIONS"})
        }

    def ask(self, route, subject_id, **sent):
        """The answer, with no redirect followed, and the actions that it added to the trail."""
        with self.clinic.context():
            last = db.session.scalar(sa.select(sa.func.max(AuditEntry.id)))
        address, method = self.world.address(self.rules[route]), route.split()[0]
        response = self.world.owner.client.open(
            address, method=method, headers=self.headers, buffered=True, **sent
        )
        with self.clinic.context():
            about = entries.Filters(actor=self.world.owner.user.name, subject_id=subject_id)
            found = entries.list_entries(Operator(), about, 0, 100)
        return response, [each.action for each in found if each.id > last]

    def edit(self):
        page = self.world.owner.get(f"/patients/{self.id}/edit")
        opened_with = page.soup.select_one("[name=opened_with]")["value"]
        return {"data": {"label": hostile("label"), "opened_with": opened_with}}

    def lapse(self):
        """A glucose sensor that stopped three hours ago."""
        for minutes in range(240, 175, -5):
            time = (now() - timedelta(minutes=minutes)).isoformat()
            values = {"sensor_glucose": {"value": 100, "unit": "mg/dL"}}
            reading = {"id": time, "time": time, "values": values}
            self.ask("POST api.add_reading", self.id, json=reading)
        return {"data": {"measure": "sensor_glucose"}}

    def voiding(self):
        ticked = self._on_corrections("ticked")
        return {"data": {"ticked": ticked, "action": "void", "reason": PRIVATE}}

    def undoing(self):
        return {"data": {"correction": self._on_corrections("correction")}}

    def _on_corrections(self, name):
        page = self.world.owner.get(f"/devices/patients/{self.id}/corrections")
        return page.soup.select_one(f"[name={name}]")["value"]

    def move(self):
        other = self.world.owner.get("/patients/new").submit("Save", label="Other")
        return {"data": {"name": "cuff-1", "patient": other.path.split("/")[2].rstrip("?")}}

    def reading(self):
        values = {"systolic": {"value": 120, "unit": "mmHg"}}
        return {"id": "2", "time": now().isoformat(), "values": values}


def data_of(clinic):
    """A job that is only queued has changed nothing yet."""
    return stored_rows(clinic) | {"jobs": None}


def test_every_route_that_shows_or_changes_a_patients_data_is_in_their_trail(clinic, monkeypatch):
    monkeypatch.setattr("app.audit.service._SAME_VISIT", timedelta())  # So that every look counts.
    walk, silent = Walk(clinic), set()
    assert PATIENT_ROUTES.keys() <= walk.rules.keys()
    assert {rule.endpoint for rule in walk.rules.values()} >= OTHER_ENDPOINTS
    rest = {route: rule for route, rule in walk.rules.items() if route not in PATIENT_ROUTES}
    of_cohorts = [
        route
        for route, rule in rest.items()
        if "cohort_id" in rule.arguments or rule.endpoint in COHORT_ROUTES
        if rule.endpoint not in OTHER_ENDPOINTS
    ]
    others = [route for route, rule in rest.items() if rule.endpoint in OTHER_ENDPOINTS]
    assert not rest.keys() - {*of_cohorts, *others}, f"Classify these routes in {__file__}"

    for route in filter(lambda each: each.startswith("GET"), others):
        assert f"label{PRIVATE}" not in walk.ask(route, None)[0].text, f"{route} names a patient"

    for route in sorted(of_cohorts, key=lambda each: ("delete" in each, each)):
        before = data_of(clinic)
        response, actions = walk.ask(route, walk.world.arguments["cohort_id"])
        shows = route.startswith("GET") and response.status_code == 200
        if (shows or data_of(clinic) != before) and not actions:
            silent.add(route)

    for route, (action, sent) in PATIENT_ROUTES.items():
        response, actions = walk.ask(route, walk.id, **(sent(walk) if sent else {}))
        assert response.status_code < 400, f"{route}: {response.text[-600:]}"
        if not any(each.startswith(action) for each in actions):
            silent.add(route)
    assert not silent
    with clinic.context():
        trail = entries.list_entries(Operator(), entries.Filters(subject_id=walk.id), 0, 1000)
    assert "cohort.upload" in {each.action for each in trail}, "A copy of the readings is followed"
    with clinic.context():
        assert PRIVATE not in str(db.session.execute(AuditEntry.__table__.select()).all())
