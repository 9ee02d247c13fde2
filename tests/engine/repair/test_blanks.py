import numpy as np
import pandas as pd
import pytest

from app.engine.errors import InputError
from app.engine.repair.blanks import fillable_cells, survey_blanks
from app.engine.repair.eligibility import why_not_estimable
from app.engine.tables.answers import Answers
from app.engine.tables.frames import table_from_frame
from app.engine.tables.reading import read_table


def fillable_rows(frame, column, named=()):
    cells = fillable_cells(table_from_frame(frame), named)
    return list(cells["row"][cells["column"] == column] - 1)


def survey(frame):
    return {blanks.column: blanks for blanks in survey_blanks(table_from_frame(frame))}


def test_men_are_given_no_pregnancies(patients):
    women = patients.index[patients["sex"] == "female"]
    patients.loc[women[2:], "pregnancies"] = women[2:] % 4
    assert fillable_rows(patients, "pregnancies", ["pregnancies"]) == list(women[:2])
    blanks = survey(patients)["pregnancies"]
    assert blanks.structural_count == 600 - len(women)
    assert blanks.why_structural == "It is not recorded where sex is male."


def test_a_field_behind_a_no_stays_blank_even_where_some_wrote_zero(patients):
    patients["raucher"] = np.where(patients.index < 200, "nein", "ja")
    patients["menge"] = np.where(patients.index < 200, np.nan, 5 + patients.index % 30)
    patients.loc[:80, "menge"] = 0
    patients.loc[300, "menge"] = np.nan
    assert fillable_rows(patients, "menge") == [300]


def test_a_test_that_one_site_skipped_at_one_visit_stays_blank(patients):
    visits = pd.concat([patients.assign(visit=number) for number in (1, 2)], ignore_index=True)
    visits["site"] = np.tile(["North", "South", "East"], 400)
    visits.loc[(visits["site"] == "East") & (visits["visit"] == 2), "waist_cm"] = np.nan
    visits.loc[0, "waist_cm"] = np.nan
    assert fillable_rows(visits, "waist_cm") == [0]


def test_what_one_of_a_hundred_sites_skipped_at_one_of_25_visits_stays_blank():
    patient, visit = np.divmod(np.arange(25 * 400), 25)
    site = np.maximum(patient - 300, 0)
    waist = np.random.default_rng(0).normal(90, 10, len(visit)).round(1)
    frame = pd.DataFrame({"patient_id": patient, "visit": visit, "site": site, "waist_cm": waist})
    frame.loc[((site == 0) & (visit == 7)) | (frame.index == 0), "waist_cm"] = np.nan
    assert fillable_rows(frame, "waist_cm") == [0]


def test_a_test_offered_only_from_forty_stays_blank_in_the_young(patients):
    older = patients.index[patients["age"] == 60][0]
    patients.loc[(patients["age"] < 40) | (patients.index == older), "waist_cm"] = np.nan
    assert fillable_rows(patients, "waist_cm") == [older]


def test_a_test_brought_in_during_the_study_stays_blank_before(patients):
    patients["seen_on"] = pd.date_range("2020-01-01", periods=600)
    patients.loc[[*range(100), 400], "waist_cm"] = np.nan
    assert fillable_rows(patients, "waist_cm") == [400]


def test_a_small_site_is_found_in_a_large_table(patients):
    large = pd.concat([patients.drop(columns="patient_id")] * 60, ignore_index=True)
    large["site"] = np.where(large.index < 15, "Annexe", "Main")
    large.loc[[*range(15), 9_000], "waist_cm"] = np.nan
    assert fillable_rows(large, "waist_cm") == [9_000]


@pytest.mark.parametrize("seed", range(5))
def test_random_blanks_are_all_fillable(patients, seed):
    rng = np.random.default_rng(seed)
    patients["ward"] = rng.choice(list("ABCDEFGHIJKLMNOP"), 600)
    for name in ("weight_kg", "waist_cm", "systolic"):
        patients.loc[rng.random(600) < 0.4, name] = np.nan
    assert len(fillable_cells(table_from_frame(patients))) == patients.isna().sum().sum()


def test_a_column_more_than_half_empty_waits_to_be_named(patients):
    patients.loc[patients.index % 3 > 0, "waist_cm"] = np.nan
    assert survey(patients)["waist_cm"].needs_naming
    assert fillable_rows(patients, "waist_cm") == []
    assert len(fillable_rows(patients, "waist_cm", ["waist_cm"])) == 400


def test_an_unknown_yes_or_no_column_waits_to_be_named_but_a_habit_does_not(patients):
    patients["podagra"] = patients["smoker"] = ["yes", "no", "no", None, "no", "yes"] * 100
    assert fillable_rows(patients, "podagra") == []
    assert len(fillable_rows(patients, "podagra", ["podagra"])) == 100
    assert len(fillable_rows(patients, "smoker")) == 100


@pytest.mark.parametrize(
    ("header", "values", "word"),
    [
        ("prevalentStroke", [0, 1], "diagnosis"),
        ("Hauptdiagnose", ["a", "b", "c"], "diagnosis"),
        ("code", ["E11.9", "I10", "J45"], "diagnosis"),
        ("problem", ["Lung cancer", "COPD", "Coma"], "diagnosis"),
        ("BPMeds", [0, 1], "drug"),
        ("metformin", ["No", "Steady", "Up"], "drug"),
        ("insulin_dose", [12, 30, 18, 44, 26, 8, 22, 36, 14, 52, 10, 60.5], "drug"),
        ("first_line", ["ramipril", "amlodipine", "bisoprolol"], "drug"),
        ("tolbutamide", ["No", "Steady", "Up"], "drug"),
        ("warfarin", [1, 2.5, 3, 4.5, 5, 6, 7.5, 8, 9, 10, 11, 12.5], "drug"),
        ("followup_days", list(range(100, 700, 6)), "Outcomes"),
        ("time_to_event", list(range(100, 700, 6)), "Outcomes"),
        ("hospital_death", [0, 1], "Outcomes"),
        ("seen_on", ["2024-01-31", "2024-02-29"], "Dates"),
    ],
)
def test_what_is_never_estimated_is_refused_even_by_name(patients, header, values, word):
    patients[header] = values * (600 // len(values))
    table = table_from_frame(patients, Answers().with_roles(outcome="sex"))
    assert word in why_not_estimable(table, header)
    with pytest.raises(InputError, match=word):
        fillable_cells(table, [header])


@pytest.mark.parametrize("name", ["redcap-longitudinal.csv", "redcap-repeating-instruments.csv"])
def test_forms_that_an_event_never_held_stay_blank(public_data, name):
    table = read_table(public_data / "published" / name)
    allowed = [column.name for column in table.columns if not why_not_estimable(table, column.name)]
    assert fillable_cells(table, allowed).empty
    surveyed = survey_blanks(table)
    assert surveyed
    assert all(blanks.why_not for blanks in surveyed)


def test_framingham_hdl_is_filled_only_at_the_visit_that_measured_it(public_data):
    path = public_data / "published" / "framingham-teaching.csv"
    visits = pd.read_csv(path)
    cells = fillable_cells(read_table(path), ["HDLC"])
    expected = visits.index[visits["HDLC"].isna() & (visits["PERIOD"] == 3)]
    assert list(cells["row"][cells["column"] == "HDLC"] - 1) == list(expected)


def test_a_code_for_each_sitting_is_no_schedule(patients):
    visits = pd.concat([patients] * 2, ignore_index=True)
    visits["trial"] = [f"T{number:05}" for number in visits.index]
    visits.loc[7, "waist_cm"] = np.nan
    assert fillable_rows(visits, "waist_cm") == [7]
