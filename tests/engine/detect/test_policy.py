"""A change needs no person only where nothing about it is a guess."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.engine.detect.check import find_wrong_cells
from app.engine.detect.policy import Change, Hold, bars, safe_changes
from app.engine.measures.measure import Zero
from app.engine.tables.answers import Answers, ColumnAnswers
from app.engine.tables.frames import table_from_frame


def about(name, **given):
    return Answers(columns={name: ColumnAnswers(**given)})


@pytest.mark.parametrize(
    ("column", "typed", "hold"),
    [
        ("potassium", 43, ""),
        ("height_cm", 1.7, ""),
        ("systolic", 999, ""),
        ("glucose", 0, ""),
        ("diastolic", 0, Hold.ZERO),
        ("glucose", 990, Hold.CRITICAL),
        ("glucose", 9, Hold.CRITICAL),
        ("diastolic", 8044, Hold.UNEXPLAINED),
        ("systolic", -128, Hold.GUESS),
        ("age", 300, Hold.GUESS),
    ],
)
def test_each_case_of_the_policy(adults, queue_of, column, typed, hold):
    adults = adults.drop(columns="bmi")
    adults.loc[3] = adults.median().round(1)
    adults.loc[3, column] = typed
    found = queue_of(adults).loc[3, column]
    assert (found.hold, found.safe) == (hold, not hold)


def test_a_slip_in_an_unknown_column_is_safe_once_its_measure_is_confirmed(adults, queue_of):
    adults = adults.rename(columns={"potassium": "q7"})
    adults.loc[3, "q7"] = 43
    assert queue_of(adults)["hold"].tolist() == [Hold.GUESSED_COLUMN]
    assert queue_of(adults, about("q7", measure="potassium"))["safe"].tolist() == [True]
    remembered = Answers(remembered={"q7": ColumnAnswers(measure="potassium")})
    assert queue_of(adults, remembered)["hold"].tolist() == [Hold.GUESSED_COLUMN]


def test_a_changed_digit_is_never_safe_however_sure(adults, queue_of):
    adults.loc[7, ["height_cm", "weight_kg", "bmi"]] = 170, 38.0, 28.7
    found = queue_of(adults).loc[7, "weight_kg"]
    assert (found.suggestion, found.safe) == ("83", False)


def test_unrelated_neighbours_are_never_swapped_unattended(adults, queue_of):
    random = np.random.default_rng(0)
    adults["skinfold"] = random.normal(28, 8, len(adults)).clip(8).round()
    adults["insulin"] = random.lognormal(4.8, 0.7, len(adults)).round()
    adults.loc[4, ["skinfold", "insulin"]] = 333, 22
    assert not queue_of(adults)["safe"].any()


def test_counts_in_rows_of_another_specimen_are_queued_and_kept(queue_of):
    random = np.random.default_rng(0)
    cells = random.normal(4.5, 0.5, 90)
    blood = pd.DataFrame(
        {"rbc": cells.round(2), "hb": (30 * cells + random.normal(0, 6, 90)).round()}
    )
    blood.loc[[5, 25, 45], "hb"] = np.nan
    blood.loc[[5, 25, 45, 65], "rbc"] = 38.0, 44.6, 52.0, 45.1
    queue = queue_of(blood)
    assert len(queue) == 4
    assert set(zip(queue["suggestion"], queue["safe"], strict=True)) == {("", False)}
    assert queue["reason"].str.contains("another specimen").all()


def test_only_a_measures_own_units_are_offered(adults, queue_of):
    adults.loc[:19, "potassium"] = (adults.loc[:19, "potassium"] * 18.016).round(1)
    queue = queue_of(adults)
    assert len(queue) == 20
    assert not queue["reason"].str.contains("unit|18").any()
    assert "unit" not in set(queue["cause"])


def test_a_weight_that_only_the_age_rules_out_is_not_changed(adults, queue_of):
    adults = adults.drop(columns=["bmi", "height_cm"])
    adults.loc[3, ["age", "weight_kg"]] = 25, 7.8
    found = queue_of(adults).loc[3, "weight_kg"]
    assert (found.level, found.safe) == ("error", False)


def test_a_zero_that_a_person_calls_real_is_left_alone(adults, findings_of):
    adults.loc[:99, "glucose"] = 0
    assert findings_of(adults)["safe"].sum() == 100
    found = findings_of(adults, about("glucose", zero=Zero.REAL))
    assert set(found["level"]) <= {"unusual"}


@pytest.mark.parametrize("answer", [{"zero": Zero.MISSING}, {"codes": (0.0,)}])
def test_a_code_is_safe_where_it_is_confirmed_and_not_where_it_is_remembered(
    adults, queue_of, answer
):
    adults["jump"] = np.random.default_rng(0).normal(190, 20, len(adults)).round()
    adults.loc[:29, "jump"] = 0
    assert queue_of(adults).empty
    assert queue_of(adults, about("jump", **answer))["safe"].tolist() == [True] * 30
    remembered = Answers(remembered={"jump": ColumnAnswers(**answer)})
    assert queue_of(adults, remembered)["safe"].tolist() == [False] * 30


def test_text_with_a_meaning_is_never_blanked_in_bulk(adults):
    adults["sex"] = np.resize(["1", "2"], len(adults))
    adults.loc[[1, 2], "sex"] = "M", "F"
    table = table_from_frame(adults)
    queue = find_wrong_cells(table).query("level != 'unusual'")
    assert queue["value"].tolist() == ["M", "F"]
    for change in Change:
        assert set(bars(table, queue, change)) == {Hold.TEXT}


def test_a_swap_is_made_whole_or_not_at_all(adults):
    adults.loc[5, ["systolic", "diastolic"]] = 76, 134
    findings = find_wrong_cells(table_from_frame(adults))
    assert sorted(safe_changes(findings)["value"]) == ["134", "76"]
    assert safe_changes(findings[findings["column"] == "systolic"]).empty


@settings(max_examples=15)
@given(st.floats(0.5, 15).map(lambda k: round(k, 1)), st.integers(10, 3000), st.integers(95, 375))
def test_no_lone_possible_value_is_ever_changed(
    make_adults, queue_of, potassium, glucose, systolic
):
    adults = make_adults(80)
    adults.loc[1, "potassium"], adults.loc[2, "glucose"] = potassium, glucose
    adults.loc[3, ["systolic", "diastolic"]] = systolic, 70
    assert not queue_of(adults)["safe"].any()


def test_a_small_specimens_values_are_not_rescaled_unattended(adults, queue_of):
    adults["specimen"] = np.resize(["serum", "plasma"], len(adults))
    adults.loc[:3, "potassium"] = 43, 38, 45, 41
    assert queue_of(adults)["safe"].tolist() == [True] * 4
    adults.loc[:3, "specimen"] = "urine"
    assert not queue_of(adults)["safe"].any()


def test_an_assays_upper_limit_is_not_blanked_as_a_code(adults, queue_of):
    ferritin = np.random.default_rng(0).lognormal(6.5, 1.2, len(adults)).round()
    adults["ferritin"] = ferritin.clip(max=9999)
    adults.loc[:5, "ferritin"] = 9999
    assert not queue_of(adults)["safe"].any()


def test_feet_with_inches_and_a_lone_age_in_days_are_not_converted_unattended(adults, queue_of):
    adults = adults.drop(columns="bmi")
    adults.loc[:29, "height_cm"] = np.resize([5.5, 5.11, 5.7, 6, 5.4], 30)
    adults.loc[40, "age"] = 19999 - 1234
    queue = queue_of(adults)
    assert (len(queue) >= 31, queue["safe"].any()) == (True, False)
