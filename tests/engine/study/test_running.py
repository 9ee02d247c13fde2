import sys
from itertools import cycle

import numpy as np
import pandas as pd
import pytest

from app.engine.errors import InputError
from app.engine.predict.sample import Sample
from app.engine.study import pacing, running
from app.engine.study.choices import Arm, StudyModel, StudyOptions
from app.engine.study.models import search_model
from app.engine.study.results import Metric
from app.engine.study.running import run_study
from app.engine.study.tabulating import noise_text, usage_lines
from app.engine.tables.frames import table_from_frame


def study(frame, **options):
    options = {"target": "grip_kg", "budget": None, "models": (StudyModel.FOREST,)} | options
    return run_study(table_from_frame(frame), StudyOptions(**options))


@pytest.fixture
def automl():
    pytest.importorskip("flaml", reason="the automl extra is not installed")


def test_undoing_slips_in_a_telling_measure_is_found_to_help(adults):
    adults.loc[::3, "height_cm"] *= 10
    found = study(adults[["age", "height_cm", "grip_kg"]])
    assert found.verdict.startswith("Cleaning helped to predict grip_kg: R² rose from")
    assert Arm.CORRECTED.label in found.verdict
    assert found.arm(Arm.CORRECTED).changed_cells == pytest.approx(100, abs=3)
    assert found.test_rows == 300


def test_a_shuffled_target_cannot_be_predicted_from_visits_or_synthetic_rows(adults):
    people = adults.head(100).assign(patient_id=np.arange(100) + 1000)
    people["grip_kg"] = np.random.default_rng(0).permutation(people["grip_kg"])
    visits = pd.concat([people.assign(diastolic=people["diastolic"] - n) for n in range(4)])
    found = study(visits, synthetic=(Arm.COPULA,), growth=3)
    assert max(result.mean for result in found.arms) < 0.05
    assert "better than chance" in found.verdict
    assert (found.test_rows, found.test_patients) == (400, 100)


def test_without_openmp_a_forest_runs_and_the_study_says_what_to_install(
    adults, automl, tmp_path, monkeypatch
):
    (tmp_path / "lightgbm.py").write_text("raise OSError('Library not loaded: libomp.dylib')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    found = study(adults, models=(), cleaning=(Arm.FIXED,))
    assert found.models == (StudyModel.FOREST,)
    assert "brew install libomp" in found.notes[0]
    with pytest.raises(InputError, match="brew install libomp"):
        study(adults, models=(StudyModel.XGBOOST,))


def test_without_the_extras_a_forest_runs_and_the_rest_name_their_command(adults, monkeypatch):
    monkeypatch.setattr("app.engine.extras.find_spec", lambda module: None)
    for module in ("flaml", "lightgbm", "xgboost"):
        monkeypatch.setitem(sys.modules, module, None)
    found = study(adults, models=(), budget=60, cleaning=(Arm.FIXED,))
    assert found.models == (StudyModel.FOREST,)
    assert "no clear difference" in found.verdict
    assert "pip install" in found.notes[0]
    with pytest.raises(InputError, match=r"XGBoost needs .* pip install .*flaml"):
        study(adults, models=(StudyModel.XGBOOST,))
    with pytest.raises(InputError, match=r"GAN needs .* pip install .*torch"):
        study(adults, synthetic=(Arm.GAN,))


@pytest.fixture
def slow_machine(monkeypatch):
    """A clock that only models advance, at a set price for each row, and a mean for a model."""

    class Machine:
        now = 1.0

        def price(self):
            return 1e-4

    def fit_and_predict(estimator, train, test, classes):
        machine.now += len(train.y) * machine.price()
        return np.full((len(test), 1), train.y.mean())

    def search(train, classes, seconds, on_trial, seed):
        machine.now += 1.3 * seconds

    machine = Machine()
    for module in (pacing, running):
        monkeypatch.setattr(module, "monotonic", lambda: machine.now)
    monkeypatch.setattr(running, "fit_and_predict", fit_and_predict)
    monkeypatch.setattr(running, "search_model", search)
    return machine


@pytest.mark.parametrize(
    ("price", "has_automl", "all_rows", "all_folds"),
    [
        (lambda now: 1e-5, True, True, True),
        (lambda now: 6e-4, True, False, True),
        (lambda now: 1e-4 if now < 10 else 1e-3, None, False, True),
        (lambda now: 8e-3, False, False, False),
    ],
    ids=["idle", "busy", "busy from midway", "swamped"],
)
def test_the_budget_holds_on_a_busy_machine(
    automl, slow_machine, price, has_automl, all_rows, all_folds
):
    slow_machine.price = lambda: price(slow_machine.now)
    rng = np.random.default_rng(0)
    labels = {name: rng.choice(list("abcdef"), 10_000) for name in ("ward", "diet")}
    frame = pd.DataFrame(labels | {"grip_kg": rng.uniform(10, 60, 10_000).round(1)})
    found = study(frame, budget=60, models=(), cleaning=(Arm.FIXED, Arm.TUNED, Arm.HYBRID))
    assert 48 <= found.seconds <= 72
    assert has_automl in (None, StudyModel.AUTOML in found.models)
    assert {result.train_rows for result in found.arms} == {found.arms[0].train_rows}
    assert (found.arms[0].train_rows == 8000) == all_rows == (not found.notes)
    assert (found.test_rows == 10_000) == all_folds


@pytest.mark.parametrize("target", ["grip_kg", "strength"])
def test_every_model_predicts_a_number_and_a_class(automl, adults, target, monkeypatch):
    def brief_search(train, classes, seconds, on_trial, seed):
        return search_model(train, classes, 0.05, on_trial, seed)

    monkeypatch.setattr(running, "search_model", brief_search)
    adults.loc[::7, "age"] = None
    if target == "strength":
        adults[target] = pd.qcut(adults.pop("grip_kg"), 3, ["weak", "fair", "strong"]).astype(str)
    found = study(adults, target=target, models=(), budget=600, cleaning=())
    assert found.models == tuple(StudyModel)
    assert found.metrics[0] is (Metric.AUC if target == "strength" else Metric.R2)
    assert all(score.figures[found.metrics[0]] > 0.6 for score in found.arms[0].scores)


def test_cancelling_reaches_into_a_long_search(automl):
    def cancel():
        raise TimeoutError

    X = np.random.default_rng(0).normal(size=(100, 2))
    with pytest.raises(TimeoutError):
        search_model(Sample(X, X[:, 0], np.arange(100)), 0, 30, cancel)


def test_a_study_names_the_predictors_that_reached_a_model_and_why_the_rest_did_not(adults):
    frame = adults[["age", "height_cm", "weight_kg", "diastolic", "grip_kg"]].assign(
        patient_id=np.arange(300) + 1000,
        pulse=72,
        ward=["a", "a", "b", "b", "c", "c", *[None] * 294],
        outcome=np.arange(300) % 2,
    )
    found = study(frame, cleaning=(), min_correlation=0.3, without=("weight_kg",))
    assert found.predictors == ("age", "height_cm")
    assert sorted(usage_lines(found)) == [
        "Left out: diastolic (a correlation with grip_kg below 0.3).",
        "Left out: outcome (the outcome, which is known only afterwards).",
        "Left out: patient_id (the patient’s identifier).",
        "Left out: pulse (only one value in the training rows).",
        "Left out: ward (no label in 5 or more training rows).",
        "Left out: weight_kg (excluded when the study was set up).",
        "Predicted from age and height_cm.",
    ]


def test_a_predictor_that_one_fold_lacks_is_counted(adults):
    frame = adults[["age", "grip_kg"]].assign(pulse=[90, *[72] * 299])
    found = study(frame, cleaning=())
    assert found.predictors == ("age", "pulse")
    assert usage_lines(found)[1] == (
        "Used in only some training sets: pulse "
        "(in 4 of 5; elsewhere only one value in the training rows)."
    )


@pytest.mark.parametrize(
    ("repeat_errors", "arm_error", "direction"),
    [((2, 2), 3, -1), ((3, 4), 3, 0), ((3, 4), 9, -1)],
    ids=["steady search", "within its noise", "far beyond it"],
)
def test_a_verdict_must_exceed_what_searching_the_raw_rows_again_gives(
    automl, adults, monkeypatch, repeat_errors, arm_error, direction
):
    """Each search misses every row by a set amount, so patients and folds all agree."""
    errors = {0: cycle([2, arm_error])} | {n + 1: cycle([e]) for n, e in enumerate(repeat_errors)}
    monkeypatch.setattr(running, "search_model", lambda *given: next(errors[given[-1]]))
    monkeypatch.setattr(running, "fit_and_predict", lambda error, _, test, __: test[:, :1] + error)
    frame = pd.DataFrame({"squeeze": adults["grip_kg"], "grip_kg": adults["grip_kg"]})
    found = study(frame, budget=600, models=(StudyModel.AUTOML,), cleaning=(Arm.FIXED,))
    assert found.arm(Arm.FIXED).direction == direction
    # R² falls by a fifth of the squared error over the variance, in each of five folds.
    steps = np.square([2, *repeat_errors]) / frame["grip_kg"].var(ddof=0) / 5
    assert found.search_noise == pytest.approx(5**0.5 * steps.std(ddof=1), rel=0.01, abs=1e-5)
    assert "allow for that" in noise_text(found)


def test_a_repeated_search_sets_other_patients_aside(automl, monkeypatch):
    aside = []
    monkeypatch.setattr("flaml.AutoML.fit", lambda *_, y_val, **__: aside.extend(y_val))
    monkeypatch.setattr("flaml.AutoML.model", None)
    y = np.arange(100.0)
    for seed in range(3):
        search_model(Sample(y[:, None], y, np.arange(100)), 0, 1, lambda: None, seed)
    assert len(set(aside)) == 60
