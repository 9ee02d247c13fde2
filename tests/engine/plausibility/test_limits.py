import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.engine.measures.dictionary import load_dictionary
from app.engine.plausibility.limits import UNKNOWN_AGE, assess, meets
from app.engine.plausibility.verdicts import Plausibility, judge_value

DICTIONARY = load_dictionary()


@pytest.mark.parametrize(
    ("key", "symbol", "critical", "not_critical"),
    [
        ("systolic", "mmHg", [80, 90, 180], [91, 179]),
        ("diastolic", "mmHg", [120], [119]),
        ("heart_rate", "/min", [40, 131], [41, 130]),
        ("respiratory_rate", "/min", [8, 25], [9, 24]),
        ("temperature", "°C", [35.0], [35.1]),
        ("temperature", "°F", [95.0], [95.1]),
        ("sensor_glucose", "mmol/L", [2.9, 14.0], [3.0, 13.9]),
    ],
)
def test_critical_bounds_are_as_their_sources_give_them(key, symbol, critical, not_critical):
    measure = DICTIONARY[key]
    found = assess(measure, measure.find_unit(symbol), np.array([*critical, *not_critical], float))
    assert found.critical.tolist() == [True] * len(critical) + [False] * len(not_critical)


@pytest.mark.parametrize(
    ("key", "symbol", "met", "unmet"),
    [
        ("glucose", "mmol/L", 11.1, 11.0),
        ("glucose", "mg/dL", 200, 199.6),
        ("fasting_glucose", "mmol/L", 7.0, 6.9),
        ("hba1c", "mmol/mol", 48, 47),
        ("birth_weight", "kg", 2.499, 2.5),
    ],
)
def test_thresholds_compare_at_the_typed_precision(key, symbol, met, unmet):
    measure = DICTIONARY[key]
    found = meets(measure.thresholds[0], measure.find_unit(symbol), np.array([met, unmet], float))
    assert found.tolist() == [True, False]


def test_an_infants_ordinary_values_would_be_alarming_in_an_adult():
    def judged(key, value):
        measure = DICTIONARY[key]
        return assess(
            measure, measure.units[0], np.full(3, float(value)), np.array([0.5, 40, np.nan])
        )

    assert judged("weight", 8).impossible.tolist() == [False, True, False]
    assert judged("weight", 70).impossible.tolist() == [True, False, False]
    assert judged("heart_rate", 140).critical.tolist() == [False, True, True]
    assert judged("systolic", 80).critical.tolist() == [False, True, True]


@settings(max_examples=400)
@given(st.data(), st.floats(-2000, 20_000), st.sampled_from([UNKNOWN_AGE, 0.1, 3, 11, 50]))
def test_one_value_is_judged_as_a_column_of_them_is(data, number, age):
    measure = data.draw(st.sampled_from(list(DICTIONARY.measures.values())))
    unit = data.draw(st.sampled_from(measure.units))
    verdict, found = (
        judge_value(measure, unit, number, age),
        assess(measure, unit, np.array([number]), np.array([age])),
    )
    refused = verdict.plausibility in (Plausibility.CODE, Plausibility.IMPOSSIBLE)
    assert refused == found.impossible[0]
    assert refused or verdict.side == found.side[0]
