import re

import sqlalchemy as sa

from app.access import Role
from app.audit.records import AuditEntry
from app.db import db
from app.engine.predict.entries import Entry
from app.predictions.patients import add_patient
from app.predictions.records import Source
from app.predictions.service import make_prediction
from tests.support.models import ADULT, WOMAN


def test_a_result_is_explained_recorded_and_private(clinic, nurse):
    typed = WOMAN | {"glucose": "8,3", "glucose_unit": "mmol/L"}
    result = nurse.get("/predict/diabetes").submit("Predict", **typed)
    figure = result.soup.select_one("#probability").text
    assert len(result.soup.select(".people .likely")) == int(figure.rstrip("%"))
    assert result.text.index("impaired glucose tolerance") < result.text.index(figure)
    assert "8.3 mmol/L, against 5.55 mmol/L" in result.text
    assert "2-hour insulin Estimate" in result.text
    assert result.text.count("no certified medical device") == 1
    assert figure in nurse.get("/predict").text
    assert result.follow("Change the entries").soup.select_one("#glucose")["value"] == "8,3"
    blank_form = result.follow("Next patient").soup
    assert blank_form.select_one("#glucose")["value"] == ""
    assert blank_form.select_one("#glucose_unit [selected]").text == "mmol/L"

    clinic.person("other", Role.ADMIN).get(result.path, status=404)
    assert "No predictions yet" in result.submit("Delete it").text
    with clinic.context():
        details = db.session.scalars(
            sa.select(AuditEntry.detail).filter_by(action="prediction.make")
        )
        assert [each.split("-")[0] for each in details] == ["diabetes, shipped"]


def test_the_form_refuses_the_impossible_and_asks_about_the_doubtful(nurse):
    form = nurse.get("/predict/diabetes")
    refused = form.submit("Predict", **WOMAN | {"age": "-25", "bmi": "heavy", "glucose": ""})
    faulty = {each["id"]: each["value"] for each in refused.soup.select("[aria-invalid]")}
    assert faulty == {"age": "-25", "bmi": "heavy", "glucose": ""}
    assert refused.soup.select_one("#diastolic")["value"] == "78"

    assert (
        "written in mmol/L: 110 mg/dL" in form.submit("Predict", **WOMAN | {"glucose": "6.1"}).text
    )

    doubted = form.submit("Predict", **WOMAN | {"glucose": "25"})
    assert "25 mg/dL is extreme, but possible" in doubted.text
    assert "No predictions yet" in nurse.get("/predict").text
    assert "26 mg/dL is extreme" in doubted.submit("Predict", glucose="26").text
    assert "25 mmol/L" in doubted.submit("Predict", glucose_unit="mmol/L").text
    assert "gives no number" in doubted.submit("Predict").text


def test_a_patient_beyond_the_model_is_not_reassured(nurse):
    typed = ADULT | {"age": "17", "systolic": "200"}
    result = nurse.get("/predict/diabetes-screening").submit("Predict", **typed)
    assert result.soup.select_one("#probability") is None
    assert result.text.index("critically high") < result.text.index("not for people under 20")


def test_a_viewer_reads_model_cards_but_cannot_predict(clinic):
    viewer = clinic.person("viewer", Role.VIEWER)
    viewer.get("/predict/heart", status=403)
    card = viewer.get("/predict").follow("Model card: Coronary narrowing")
    assert "Each site, left out of training Cleveland" in card.text
    assert "Detrano" in card.text
    viewer.get("/models/kidney/versions/1", status=404)


def test_the_history_pages_through_filed_and_unfiled_results_newest_first(clinic, nurse):
    entries, other = {key: Entry(value) for key, value in WOMAN.items()}, clinic.person("other")
    with clinic.context():
        owners = [None, *(add_patient(nurse.user, label).id for label in ("A", "B"))]
        made = [
            make_prediction(nurse.user, "diabetes", entries, Source.API, owners[number % 3]).id
            for number in range(25)
        ]
        make_prediction(other.user, "diabetes", entries, Source.API)

    def listed(page):
        return re.findall(r'href="/predictions/([\w-]{36})"', page.response.text)

    first, newest = nurse.get("/predict"), [str(each) for each in reversed(made)]
    assert "1 to 20 of 25" in first.text
    assert listed(first) + listed(first.follow("Next")) == newest
    assert listed(nurse.get(f"/patients/{owners[1]}")) == newest[2::3]
    assert len(listed(other.get("/predict"))) == 1
