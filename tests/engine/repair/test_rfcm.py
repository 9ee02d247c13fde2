import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from app.engine import RFCMImputer
from app.engine.repair.rfcm import RFMImputer
from app.engine.repair.trend import Trend

BLOCKS = (
    ["height_cm", "weight_kg", "bmi", "waist_cm"],
    ["systolic_bp", "diastolic_bp", "pulse"],
    ["total_cholesterol_mg_dl", "hdl_mg_dl"],
)


def test_a_shuffled_outcome_stays_unpredictable(public_data):
    names = ["age", *(name for block in BLOCKS for name in block)]
    complete = pd.read_csv(public_data / "nhanes-2011-2016.csv")[names].dropna()[:1000]
    scores = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = complete.astype(float), rng.permutation(1000) % 2
        for block in BLOCKS:
            X.loc[rng.random(1000) < 0.5, block] = np.nan
        class_means = X.fillna(X.groupby(y).transform("mean"))
        tables = RFCMImputer().fit_transform(X, y), RFMImputer().fit_transform(X, y), class_means
        judge = RandomForestClassifier(30, random_state=0)
        scores.append(
            [cross_val_score(judge, it, y, cv=3, scoring="roc_auc").mean() for it in tables]
        )
    rfcm, rfm, leaky = np.mean(scores, axis=0)
    assert leaky > 0.8  # The judge can see a leak.
    assert abs(rfcm - rfm) <= 0.03


def test_twins_with_different_outcomes_get_the_same_estimate(patients):
    X = patients[["age", "weight_kg", "waist_cm", "systolic"]]
    y = (X["waist_cm"] > 92).to_numpy(copy=True)
    X.loc[::3, ["weight_kg", "waist_cm"]] = np.nan
    X.loc[3], y[0], y[3] = X.loc[0], True, False
    filled = RFCMImputer().fit_transform(X, y)
    assert (filled[0] == filled[3]).all()
    assert (filled == RFCMImputer().fit(X, y).transform(X)).all()


def test_the_column_nearest_the_outcome_is_filled_first(patients):
    X = patients[["age", "weight_kg", "systolic"]]
    imputer = RFCMImputer().fit(X, X["systolic"] >= 140)
    assert imputer.filler_.links[0].block == slice(2, 3)


def test_a_curve_that_no_line_fits_is_followed():
    x = np.random.default_rng(0).uniform(-3, 3, 3000)
    imputer = RFCMImputer().fit(np.column_stack([x, x**2]))
    estimates = imputer.transform([[-2, np.nan], [0, np.nan], [2.5, np.nan]])[:, 1]
    np.testing.assert_allclose(estimates, [4, 0, 6.25], atol=0.15)


def test_an_interval_is_wider_when_the_row_says_less(patients):
    X = patients[["age", "weight_kg", "waist_cm"]]
    rows = pd.DataFrame({"age": 50.0, "weight_kg": [80, np.nan], "waist_cm": np.nan})
    waist = RFCMImputer().fit(X).estimate(rows)["waist_cm"]
    informed, blind = waist["high"] - waist["low"]
    assert blind > 2 * informed


def test_one_absurd_value_does_not_spoil_the_estimates(patients):
    X = patients[["systolic", "diastolic"]]
    X.loc[0, "systolic"] = 16_020
    low, high = RFCMImputer().fit(X).transform(X[:2].assign(systolic=[110, 150], diastolic=np.nan))
    np.testing.assert_allclose([low[1], high[1]], [70, 90], atol=4)


def test_the_trend_recovers_a_known_covariance_through_the_blanks():
    rng = np.random.default_rng(0)
    covariance = np.array([[1, 0.8, 0.3], [0.8, 1, 0.5], [0.3, 0.5, 1]])
    X = rng.multivariate_normal([0, 0, 0], covariance, 10_000)
    X[rng.random(X.shape) < 0.3] = np.nan
    np.testing.assert_allclose(Trend.learn(X).covariance, covariance, atol=0.05)


@pytest.mark.parametrize("known", [0, 1, 2, 4, 5])
def test_the_trend_is_the_regression_on_the_recorded_cells_whether_few_or_many(known):
    """With every correlation r, k cells each have the slope r / (1 + (k - 1) r)."""
    trend = Trend(np.zeros(6), np.full((6, 6), 0.5) + 0.5 * np.eye(6))
    row = np.where(np.arange(5) < known, 2.0, np.nan)
    expected, deviation = trend.predict_last(row[None])
    slope = 0.5 / (1 + (known - 1) * 0.5)
    assert expected[0, 0] == pytest.approx(2 * known * slope)
    assert deviation[0] ** 2 == pytest.approx(1 - 0.5 * known * slope)


@pytest.mark.parametrize("rows", [100, 400])
def test_the_columns_that_tell_are_found_among_many_and_suffice_for_an_estimate(rows):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 150))).add_prefix("x")
    X["sum"] = (X["x7"] + X["x140"]).mask(X.index < 10)
    imputer = RFCMImputer(columns=["sum"]).fit(X)
    needed = imputer.needed_columns()
    assert len(needed) == 25
    assert {"x7", "x140", "sum"} <= set(needed)
    estimates = imputer.estimate(X[needed])["sum"]
    assert estimates.equals(imputer.estimate(X)["sum"])
    np.testing.assert_allclose(estimates["value"], (X["x7"] + X["x140"])[:10], atol=0.2)


def test_error_and_intervals_hold_where_blanks_come_together(patients):
    truth = patients[["age", "height_cm", "weight_kg", "bmi", "systolic"]]
    X = truth.copy()
    X.loc[:199, ["height_cm", "weight_kg", "bmi"]] = np.nan
    imputer = RFCMImputer().fit(X)
    height = imputer.estimate(X)["height_cm"]
    real_error = (height["value"] - truth["height_cm"][:200]).abs().mean()
    assert 0.8 < imputer.accuracy_["height_cm"].error / real_error < 1.25
    assert 0.83 <= truth["height_cm"][:200].between(height["low"], height["high"]).mean() <= 0.96
