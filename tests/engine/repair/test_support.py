"""An estimate is a value that its column could have recorded."""

import numpy as np
import pandas as pd
import pytest

from app.engine.repair.choices import Imputer
from app.engine.repair.filling import BlankFiller
from app.engine.tables.changes import apply_changes
from app.engine.tables.frames import table_from_frame
from app.engine.tables.measured import ages

every_imputer = pytest.mark.parametrize("imputer", list(Imputer))
SEVERITY = np.random.default_rng(0).normal(size=600)
NOISE = np.random.default_rng(1).normal(size=600)


def estimates(values, imputer=Imputer.RFCM):
    """The estimates for every fifth of the values, which are hidden."""
    hidden = np.where(np.arange(600) % 5 == 4, np.nan, values)
    table = table_from_frame(pd.DataFrame({"severity": SEVERITY.round(2), "marker": hidden}))
    cells = BlankFiller.learn(table, imputer).fill(table).cells
    assert len(cells) == 120
    return cells


def numbers(cells):
    return cells[["value", "low", "high"]].astype(float).to_numpy()


def truncated(values):
    """As SAS stores a number in three bytes: 2.4 becomes 2.399902."""
    return (values.view(np.uint64) >> 40 << 40).view(float)


@every_imputer
@pytest.mark.parametrize("sign", [1, -1])
def test_two_refunds_do_not_make_costs_negative(imputer, sign):
    costs = np.exp(8 + 1.5 * SEVERITY + NOISE).round(2)
    costs[:3] = -102.72, -28.48, 0
    assert (sign * numbers(estimates(sign * costs, imputer)) > 0).all()


def test_a_change_keeps_both_its_signs():
    found = estimates((3 * SEVERITY + NOISE + 4).round(1))["value"].astype(float)
    assert found.min() < 0 < found.max()


@every_imputer
def test_storage_noise_is_not_precision(imputer):
    albumin = truncated((3 + 0.5 * SEVERITY + 0.2 * NOISE).round(1))
    cells = estimates(albumin, imputer)
    assert cells["value"].str.fullmatch(r"\d(\.\d)?").all()
    assert (numbers(cells) == numbers(cells).round(1)).all()


def test_a_mostly_zero_column_keeps_the_precision_of_the_rest():
    found = estimates(np.where(SEVERITY > 1.45, SEVERITY / 10, 0).round(2))["value"].astype(float)
    assert 0.1 < found.max() < 0.4


def test_counts_in_hundreds_are_estimated_in_hundreds():
    counts = (8000 + 1500 * SEVERITY + 500 * NOISE).round(-2)
    counts[:5] += 37
    assert not (numbers(estimates(counts)) % 100).any()


def test_a_computed_column_is_not_estimated_to_six_decimals():
    assert estimates(250 + 80 * SEVERITY + NOISE)["value"].str.fullmatch(r"\d+(\.\d)?").all()


@every_imputer
def test_no_estimate_lies_between_the_steps_of_a_scale(imputer):
    steps = np.array([0, 9, 26, 44, 100])
    scores = steps[np.digitize(SEVERITY + NOISE, [-1, 0, 1, 2])]
    assert np.isin(numbers(estimates(scores, imputer)), steps).all()


def test_no_estimate_lies_between_none_and_the_least_amount():
    amounts = np.where(SEVERITY + NOISE > 0, 500 + 40 * NOISE, 0).round()
    found = numbers(estimates(amounts))
    assert not ((found > 0) & (found < 350)).any()


def test_an_adult_among_infants_is_not_given_an_infants_height():
    age = np.where(np.arange(600) % 10 == 0, 30 + 3 * NOISE, 1 + 0.2 * SEVERITY).round(1)
    height = np.where(age > 18, 170 + 7 * SEVERITY, 75 + 3 * SEVERITY).round(1)
    weight = np.where(age > 18, 70 + 7 * SEVERITY, 9.5 + SEVERITY).round(1)
    height[:20] = weight[:20] = np.nan
    frame = pd.DataFrame({"age_years": age, "height_cm": height, "weight_kg": weight})
    table = table_from_frame(frame)
    cells = BlankFiller.learn(table, Imputer.MEDIAN).fill(table).cells
    filled = apply_changes(table, cells.assign(estimated=True))
    for name in ("height_cm", "weight_kg"):
        assert not table.column(name).assess(filled.numbers(name), ages(table)).impossible.any()


def test_a_bmi_from_an_estimated_weight_stays_within_the_recorded_ones():
    height = (170 + 12 * SEVERITY).round()
    bmi = (24 + NOISE).round(1)
    weight = (bmi * (height / 100) ** 2).round(1)
    frame = pd.DataFrame({"height_cm": height, "weight_kg": weight, "bmi": bmi})
    frame.loc[:99, ["weight_kg", "bmi"]] = np.nan
    table = table_from_frame(frame)
    cells = BlankFiller.learn(table, Imputer.MEDIAN).fill(table).cells
    filled = apply_changes(table, cells.assign(estimated=True)).frame()
    assert filled["bmi"].between(bmi.min(), bmi.max()).all()
    assert np.allclose(filled["weight_kg"] / (height / 100) ** 2, filled["bmi"], atol=0.1)
