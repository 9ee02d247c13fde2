"""Public data sets as their publishers saved them, against their documented shapes."""

import pytest

from app.engine.measures.measure import Zero
from app.engine.tables.columns import ColumnRole
from app.engine.tables.reading import read_table


@pytest.fixture
def published(public_data):
    return lambda name: read_table(public_data / "published" / name)


@pytest.mark.parametrize(
    ("name", "rows", "identifier", "visit", "outcome"),
    [
        ("pima.csv", 768, None, None, "Outcome"),
        ("diabetes-merge-2768.csv", 2_768, "Id", None, "Outcome"),
        ("heart-cleveland.data", 303, None, None, None),
        ("heart-hungarian.data", 294, None, None, None),
        ("heart-switzerland.data", 123, None, None, None),
        ("heart-va.data", 200, None, None, None),
        ("heart-statlog.dat", 270, None, None, None),
        ("heart-kaggle-303.csv", 303, None, None, "target"),
        ("cardio_train.csv", 70_000, "id", None, "cardio"),
        ("bodyPerformance.csv", 13_393, None, None, "class"),
        ("balance-bds.tsv", 1_930, "Subject", "Trial", None),
        ("framingham-teaching.csv", 11_627, "RANDID", "PERIOD", None),
        ("support2.csv", 9_105, "column_1", None, None),
        ("diabetes-130.zip", 101_766, "patient_nbr", "encounter_id", "readmitted"),
        ("falls-risk-bbs.xlsx", 23, "Subject Code", None, None),
        ("messy-bp.xlsx", 20, "pat_id", None, None),
        ("messy-uc.xlsx", 30, "pat_id", None, None),
        ("redcap-clinical-trial-1.csv", 500, "record_id", None, None),
        ("redcap-decimal-comma.csv", 4, "record_id", None, None),
        ("redcap-longitudinal.csv", 18, "study_id", "redcap_event_name", None),
        ("redcap-repeating-instruments.csv", 6, "record_id", "redcap_repeat_instance", None),
    ],
)
def test_rows_and_roles_are_found_with_no_options(
    published, name, rows, identifier, visit, outcome
):
    table = published(name)
    found = [column and column.name for column in (table.identifier, table.visit, table.outcome)]
    assert (table.row_count, found) == (rows, [identifier, visit, outcome])
    assert not any(question.blocking for question in table.questions)


def test_pima_has_652_zeros_that_mean_missing_and_real_zero_pregnancies(published):
    table = published("pima.csv")
    false = [c.name for c in table.columns if c.zero is not Zero.REAL]
    assert sum((table.numbers(name) == 0).sum() for name in false) == 652
    assert table.column("Pregnancies").zero is Zero.REAL
    assert table.column("BloodPressure").measure.key == "diastolic"


def test_age_in_days_and_graded_cholesterol_are_told_from_their_values(published):
    table = published("cardio_train.csv")
    assert table.column("age").symbol == "days"
    assert {table.column(name).role for name in ("cholesterol", "gluc")} == {ColumnRole.CATEGORY}


def test_columns_that_identify_people_are_kept_apart(published):
    personal = published("redcap-clinical-trial-1.csv").with_role(ColumnRole.PERSONAL)
    assert [c.name for c in personal] == ["name_last", "name_first", "address", "phone", "email"]


def test_two_header_rows_name_the_rehabilitation_scores(published):
    keys = [c.measure.key for c in published("falls-risk-bbs.xlsx").columns if c.measure]
    assert (keys.count("berg"), keys.count("timed_up_and_go")) == (1, 2)


def test_no_measurement_of_a_long_table_is_lost(published):
    table = published("synthea-observations.csv")
    measures = [c.name for c in table.columns if c.name not in ("DATE", "PATIENT", "ENCOUNTER")]
    assert sum(bool(cell) for name in measures for cell in table.typed[name].to_pylist()) == 990
    assert table.column("Body Height").symbol == "cm"


def test_a_symptom_score_under_a_loose_header_is_no_pressure(published):
    table = published("messy-uc.xlsx")
    assert [table.column(name).measure for name in ("start_sys", "end_sys")] == [None, None]
    assert table.column("start_bp[systolic]").symbol == "mmHg"
