import numpy as np
import pandas as pd
import pytest


def test_the_second_of_two_identical_rows_is_the_duplicate(clinic, faults):
    (found,) = faults(pd.concat([clinic, clinic.iloc[[9]]])).itertuples()
    assert (found.row, found.column, found.cause, found.level) == (
        301,
        "",
        "duplicate_row",
        "error",
    )
    assert "line 11" in found.reason


def test_a_patient_entered_again_under_a_new_identifier_is_found(clinic, faults):
    (found,) = faults(pd.concat([clinic, clinic.iloc[[9]].assign(patient_id="P999")])).itertuples()
    assert (found.row, found.level) == (301, "likely")


@pytest.mark.parametrize("rows", [200, 20_000])
def test_patients_who_match_by_chance_are_not_duplicates(faults, rows):
    random = np.random.default_rng(0)
    coarse = pd.DataFrame(
        {
            "sex": random.choice(["F", "M"], rows),
            "age": random.integers(40, 70, rows),
            "systolic": random.normal(130, 15, rows).round(-1),
        }
    )
    assert coarse.duplicated().sum() > 10
    assert faults(coarse).empty


def test_the_well_who_answer_no_to_every_question_are_not_duplicates(faults):
    random = np.random.default_rng(0)
    ill = random.random((400, 1)) < 0.8
    answers = pd.DataFrame((random.random((400, 25)) < 0.6) & ill).astype(int).add_prefix("q")
    assert faults(answers).empty


def test_an_identifier_shared_by_two_people_is_flagged(clinic, faults):
    clinic.loc[[3, 200], ["patient_id", "sex"]] = [["P003", "male"], ["P003", "female"]]
    (found,) = faults(clinic).itertuples()
    assert (found.row, found.column, found.cause) == (201, "patient_id", "duplicate_id")


def test_repeated_visits_share_an_identifier_by_design(visits, faults):
    assert faults(visits).empty
    assert faults(visits.drop(columns="visit")).empty


def test_one_visit_recorded_twice_with_other_values_is_flagged(visits, faults):
    visits.loc[2, "visit"] = 2
    assert faults(visits)[["row", "cause"]].to_numpy().tolist() == [[3, "duplicate_id"]]


def test_a_patients_other_visits_outvote_a_changed_sex(visits, faults):
    visits.loc[0:4, "sex"] = ["male", "female", "female", "female", "female"]
    (found,) = faults(visits).itertuples()
    assert (found.row, found.column, found.suggestion) == (1, "sex", "female")


def test_identifiers_rounded_by_a_spreadsheet_are_flagged_and_never_merged(faults):
    found = faults("mrn,age\n4.51E+14,40\n4.51E+14,71\n4.51E+14,71\n")
    assert found.cause.tolist() == ["damaged_id"] * 3


def test_leading_zeros_and_blanks_do_not_make_one_patient(faults):
    assert faults("mrn,age\n0042,51\n42,63\n,70\n,35\n77,44\n78,48\n").empty


def test_two_redcap_instruments_may_share_an_instance_number(faults, visits):
    rows = visits.rename(columns={"visit": "redcap_repeat_instance"})
    rows["redcap_repeat_instrument"] = "vitals"
    rows.loc[1, ["redcap_repeat_instance", "redcap_repeat_instrument"]] = 1, "home_readings"
    assert faults(rows).empty


@pytest.mark.parametrize("row", [1, 2])
@pytest.mark.parametrize(("column", "wrong"), [("sex", "X?"), ("dob", "2161-01-01")])
def test_of_two_visits_that_disagree_the_invalid_one_is_blamed(visits, faults, column, wrong, row):
    pairs = visits[visits["visit"] <= 2].reset_index(drop=True)
    pairs["dob"] = [f"{2020 - age}-03-14" for age in pairs["age"]]
    pairs.loc[row - 1, column] = wrong
    assert faults(pairs)[["row", "column"]].to_numpy().tolist() == [[row, column]]


def test_two_valid_values_with_no_majority_are_both_flagged(visits, faults):
    pairs = visits[visits["visit"] <= 2].reset_index(drop=True)
    pairs.loc[:1, "sex"] = "female", "male"
    found = faults(pairs)[["row", "suggestion", "safe"]]
    assert found.to_numpy().tolist() == [[1, "", False], [2, "", False]]
