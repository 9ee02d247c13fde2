import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from app.access import Role
from app.cohorts.checksums import forget_checksums
from app.cohorts.files import cohort_path
from app.db import db
from app.engine.study.choices import StudyOptions
from app.studies.service import start_study
from tests.release.record_installation import RECORDINGS

SEX, AGE, GRIP = "0", "1", "2"


@pytest.fixture(autouse=True)
def no_extras(clinic, monkeypatch):
    """AutoML would spend the whole budget. The clinic comes first, as it may need psycopg."""
    monkeypatch.setattr("app.engine.extras.find_spec", lambda module: None)


@pytest.fixture
def studies(nurse):
    rng = np.random.default_rng(0)
    age, sex = rng.integers(20, 80, 60), rng.choice(["F", "M"], 60)
    grip = (45 - 0.3 * age + 9 * (sex == "M") + rng.normal(0, 2, 60)).round(1)
    table = pd.DataFrame({"sex": sex, "age": age, "<i>grip</i>": grip})
    columns = nurse.upload(table.to_csv(index=False).encode())
    columns.submit("Check the cohort")
    return nurse.get(columns.path).follow("Did cleaning help?")


def test_a_study_is_run_listed_kept_private_and_deleted_with_its_cohort(clinic, nurse, studies):
    assert "No studies yet" in studies.text
    page = studies.submit("Run the study", target=GRIP, synthetic="copula")
    assert page.heading == "Did cleaning help to predict <i>grip</i>?"
    assert "the same 60 rows" in page.text
    assert "are not anonymous" in page.text
    figures = pd.read_csv(io.BytesIO(page.follow("Download the figures").response.data))
    assert figures["train_rows"].iloc[[0, -1]].tolist() == [48, 96]
    assert f"{figures['r2'][0]:.3f}" in page.text
    assert "the same 60 rows" in page.follow("Download the report").text
    assert nurse.get(studies.path).follow("<i>grip</i>").heading == page.heading

    clinic.person("stranger").get(page.path, 404)
    clinic.person("reader", Role.VIEWER).get(page.path, 403)

    deleting = page.follow("Settings").follow("Delete")
    assert "1 study of its cleaning" in deleting.text
    deleting.submit("Delete the cohort")
    nurse.get(page.path, 404)
    with clinic.context():
        assert not cohort_path(page.cohort_id).exists()


def test_an_unfit_study_comes_back_to_its_form_with_the_cause(studies):
    for fields, cause in (
        ({}, "Choose the column to predict."),
        ({"target": GRIP, "without": [SEX, AGE]}, "No measurement or category is left"),
        ({"target": GRIP, "min_correlation": "1,5"}, "below 1."),
    ):
        page = studies.submit("Run the study", **fields)
        assert cause in page.soup.select_one("[role=alert]").text


def test_a_study_under_way_is_shown_on_its_tab(clinic, nurse, studies):
    with clinic.context():
        start_study(db.session.merge(nurse.user), studies.cohort_id, StudyOptions(target="age"))
    page = nurse.get(studies.path)
    assert "is under way. Follow or cancel it" in page.text
    assert "No studies yet" not in page.text


def test_the_page_and_the_report_name_what_was_used_and_what_was_left_out(studies):
    page = studies.submit("Run the study", target=GRIP, without=[SEX])
    for text in (page.text, page.follow("Download the report").text):
        assert "Predicted from age." in text
        assert "Left out: sex (excluded when the study was set up)." in text
        assert "earlier release" not in text


@pytest.mark.parametrize("model", ["forest", "automl"])
def test_a_study_of_the_first_release_opens_and_says_what_it_lacks(clinic, nurse, studies, model):
    page = studies.submit("Run the study", target=GRIP)
    with zipfile.ZipFile(RECORDINGS / "1.0.0.zip") as packed:
        [name] = (n for n in packed.namelist() if "/studies/" in n and n.endswith(".json"))
        stored = json.loads(packed.read(name))
    for arm in stored["arms"]:
        arm["scores"][0]["model"] = model
    with clinic.context():
        [path] = cohort_path(page.cohort_id, "studies").iterdir()
        forget_checksums(page.cohort_id, path)  # That release hashed nothing.
    path.write_text(json.dumps(stored))
    text = nurse.get(page.path).text
    assert "its verdict did not allow for the chance variation" in text
    assert "Offered to the models: age, pregnancies" in text
    assert ("Run it again" in text) == (model == "automl")
    assert ("noise not allowed for" in nurse.get(studies.path).text) == (model == "automl")


def test_the_form_offers_no_gan_that_is_not_installed(studies):
    assert "Gaussian copula" in studies.text
    assert "GAN" not in studies.text
