import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.engine.errors import InputError
from app.engine.measures.dictionary import load_dictionary
from app.engine.measures.measure import Zero
from app.engine.plausibility.matching import match_header

DICTIONARY = load_dictionary()
MEASURES = list(DICTIONARY.measures.values())


def around(middle, spread=0.12, count=200):
    return middle * np.random.default_rng(0).lognormal(0, spread, count)


def meaning(header, values, *args, **options):
    match = match_header(DICTIONARY, header, np.array(values, dtype=float), *args, **options)
    return match and (match.measure.key, match.unit.symbol)


@pytest.mark.parametrize(
    ("header", "middle", "key", "symbol"),
    [
        ("SYSBP", 130, "systolic", "mmHg"),
        ("bp[systolic]", 130, "systolic", "mmHg"),
        ("Diastolic blood pressure (mmHg)", 80, "diastolic", "mmHg"),
        ("BloodPressure", 72, "diastolic", "mmHg"),
        ("BloodPressure", 131, "systolic", "mmHg"),
        ("Tension systolique", 13, "systolic", "cmHg"),
        ("hr[2]", 75, "heart_rate", "/min"),
        ("restingHeartRate", 64, "heart_rate", "/min"),
        ("Frecuencia cardíaca", 75, "heart_rate", "/min"),
        ("Körpergröße", 1.7, "height", "m"),
        ("height", 67, "height", "in"),
        ("Height in cm", 170, "height", "cm"),
        ("weightkg", 80, "weight", "kg"),
        ("baselineweight", 180, "weight", "lb"),
        ("weight_kg", 150, "weight", "kg"),
        ("weight", 18, "weight", "kg"),
        ("age", 19500, "age", "days"),
        ("age_months", 30, "age", "months"),
        ("Glycémie", 5.6, "glucose", "mmol/L"),
        ("non-fasting glucose", 110, "glucose", "mg/dL"),
        ("fasting_glucose_mg_dl", 98, "fasting_glucose", "mg/dL"),
        ("HbA1c_baseline", 48, "hba1c", "mmol/mol"),
        ("HbA1c (%)", 6.1, "hba1c", "%"),
        ("creat µmol/L", 85, "creatinine", "µmol/L"),
        ("Hb", 135, "haemoglobin", "g/L"),
        ("platelets", 262000, "platelets", "/µL"),
        ("pre_albumin", 25, "prealbumin", "mg/dL"),
        ("grip_left_2", 30, "grip", "kg"),
        ("TUG (s)", 11, "timed_up_and_go", "s"),
        ("mean arterial BP", 90, "mean_pressure", "mmHg"),
        ("sitting SBP", 130, "systolic", "mmHg"),
        ("S-Creatinine", 80, "creatinine", "µmol/L"),
        ("age_day1", 60, "age", "years"),
        ("age_days", 60, "age", "days"),
        ("weight_6m", 80, "weight", "kg"),
        ("Apgar1", 8, "apgar", "points"),
        ("Borg", 13, "borg_rpe", "points"),
        ("Borg", 4, "borg_cr10", "points"),
    ],
)
def test_header_and_values_together_give_the_measure_and_its_unit(header, middle, key, symbol):
    assert meaning(header, around(middle)) == (key, symbol)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("weight_change", around(70)),
        ("age_at_diagnosis", around(50)),
        ("glucose_flag", around(100)),
        ("time_to_hr", around(70)),
        ("sit and bend forward_cm", around(15)),
        ("urine_sodium", around(130)),
        ("pulse_pressure", around(55)),
        ("24h sodium", around(140, 0.03)),
        ("venous pO2", around(45)),
        ("sitting height", around(88)),
        ("Protein_S", around(70)),
        ("HbS", around(12)),
        ("ca_27_29", around(9.5)),
        ("sbp_score", around(120)),
        ("hr", np.arange(24)),
        ("temp", around(21)),
        ("ca", [0, 2, 3]),
        ("cholesterol", [1, 1, 3, 2, 1]),
        ("cholesterol", [1, 2, 3] * 30 + [99]),
        ("insulin", [0, 1] * 30),
        ("weight", around(25000, 1)),
        ("weight", around(1, 0.5)),
    ],
)
def test_a_column_that_only_resembles_a_measure_is_not_matched(header, values):
    assert meaning(header, values) is None


def test_half_the_values_may_be_zeros_or_codes():
    values = [*around(110, count=50), *[0] * 30, *[999] * 20]
    assert meaning("glucose", values) == ("glucose", "mg/dL")


@pytest.mark.parametrize(("most", "rest", "symbol"), [(1.7, 170, "m"), (170, 1.7, "cm")])
def test_a_third_of_the_values_may_be_in_another_unit(most, rest, symbol):
    values = [*around(most, 0.05, 66), *around(rest, 0.05, 34)]
    assert meaning("height", values) == ("height", symbol)


@pytest.mark.parametrize("value", [0, np.nan, 110, 650, 9000])
def test_one_row_is_enough_even_if_its_value_is_missing_or_wrong(value):
    assert meaning("Glucose", [value]) == ("glucose", "mg/dL")


def test_a_single_value_does_not_overrule_a_stated_unit():
    assert meaning("glucose_mg_dl", [6.1]) == ("glucose", "mg/dL")


def test_a_whole_column_overrules_a_stated_unit_and_keeps_it_as_a_rival():
    match = match_header(DICTIONARY, "height (cm)", around(1.7, 0.05))
    assert [match.unit.symbol, *(unit.symbol for unit in match.rivals)] == ["m", "cm"]


def test_a_lone_weight_of_140_may_be_pounds_or_kilograms():
    match = match_header(DICTIONARY, "weight", np.array([140.0]))
    assert {match.unit.symbol, *(unit.symbol for unit in match.rivals)} == {"lb", "kg"}


def test_a_unit_that_the_measure_lacks_rules_it_out():
    assert meaning("hr", around(70), "hours") is None


def test_infants_are_not_taken_for_adults_in_inches():
    assert meaning("height", around(66), children=True) == ("height", "cm")


@pytest.mark.parametrize(
    ("key", "spelling", "value", "in_base"),
    [
        ("glucose", "MMOL/l", 7, 126.1),
        ("hba1c", "mmol/mol", 48, 6.54),
        ("temperature", "[degF]", 98.6, 37),
        ("creatinine", "umol per L", 88.4, 1),
        ("insulin", "pmol/L", 60, 10),
        ("weight", "lbs", 220.5, 100),
    ],
)
def test_units_convert_as_published(key, spelling, value, in_base):
    unit = DICTIONARY[key].find_unit(spelling)
    assert unit.to_base(value) == pytest.approx(in_base, rel=1e-3)


def test_zero_is_missing_real_or_a_question_by_measure():
    def zeros(*keys):
        return {DICTIONARY[key].zero for key in keys}

    assert zeros("glucose", "skinfold", "insulin", "bmi") == {Zero.MISSING}
    assert zeros("pregnancies", "st_depression", "berg") == {Zero.REAL}
    asked = (
        "heart_rate",
        "respiratory_rate",
        "systolic",
        "diastolic",
        "mean_pressure",
        "timed_up_and_go",
    )
    assert zeros(*asked) == {Zero.ASK}


def test_the_ranges_of_each_measure_nest():
    for measure in MEASURES:
        for inner in (measure.usual, measure.typical, measure.critical):
            ends = [end for end in (inner.low, inner.high) if end is not None]
            assert not measure.limits.excludes(np.array(ends)).any(), measure.key


def test_each_spelling_finds_its_own_measure():
    for measure in MEASURES:
        middle = (measure.typical.low + measure.typical.high) / 2
        for header in (measure.key, measure.name, *measure.headers, *measure.loose_headers):
            assert meaning(header, around(middle, 0.005, 30))[0] == measure.key, header


def test_loinc_codes_have_valid_check_digits_and_one_owner():
    for measure in MEASURES:
        for code in measure.loinc:
            digits = [int(digit) for digit in reversed(code.replace("-", ""))]
            doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
            assert (sum(digits[::2]) + sum(doubled)) % 10 == 0, code
            assert DICTIONARY.by_loinc(code) is measure


def test_an_unknown_key_is_refused_in_words():
    with pytest.raises(InputError, match="no measure called 'mood'"):
        DICTIONARY["mood"]


@given(st.text(max_size=30), st.sampled_from(MEASURES), st.lists(st.floats(), max_size=12))
def test_any_header_and_values_give_no_match_or_a_unit_of_the_measure(text, measure, values):
    for header in (text, measure.name, f"{measure.name} {text}"):
        match = match_header(DICTIONARY, header, np.array(values))
        assert match is None or match.unit in match.measure.units
