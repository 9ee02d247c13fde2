"""The study's models. Each takes one thread: more would fight a busy machine for its cores."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from app.engine.arrays import Floats
from app.engine.predict.sample import Sample
from app.engine.study.choices import StudyModel
from app.engine.study.features import target_columns

SYNTHETIC = -1  # The patient of a row that was made up.
_TREE_ROWS = 3000
_VALIDATION_SHARE = 5  # One patient in so many.
_BOOSTING: dict[str, Any] = {"n_estimators": 120, "learning_rate": 0.08}


def make_model(model: StudyModel, train: Sample, classes: int) -> BaseEstimator:
    """The settings are the same under every arm."""
    rows = len(train.y)
    shared: dict[str, Any] = {"n_jobs": 1, "random_state": 0}
    if model is StudyModel.LIGHTGBM:
        from lightgbm import LGBMClassifier, LGBMRegressor

        return (LGBMClassifier if classes else LGBMRegressor)(
            num_leaves=15, min_child_samples=_leaf(rows), verbose=-1, **_BOOSTING, **shared
        )
    if model is StudyModel.XGBOOST:
        from xgboost import XGBClassifier, XGBRegressor

        return (XGBClassifier if classes else XGBRegressor)(max_depth=4, **_BOOSTING, **shared)
    return (RandomForestClassifier if classes else RandomForestRegressor)(
        50,
        min_samples_leaf=min(5, _leaf(rows)),
        max_features=0.4,
        max_samples=min(rows, _TREE_ROWS),
        **shared,
    )


def fit_and_predict(estimator: BaseEstimator, train: Sample, test: Floats, classes: int) -> Floats:
    """One column for a number, and a column of probabilities for each class."""
    if not classes:
        return np.asarray(estimator.fit(train.X, train.y).predict(test), float)[:, None]
    # An arm may have dropped every row of a class.
    present, codes = np.unique(train.y.astype(int), return_inverse=True)
    chances = np.zeros((len(test), classes))
    chances[:, present] = estimator.fit(train.X, codes).predict_proba(test) if codes.any() else 1
    return chances


def search_model(
    train: Sample, classes: int, seconds: float, on_trial: Callable[[], None], seed: int = 0
) -> BaseEstimator:
    """FLAML's choice, unfitted. It is judged on real patients set aside from the training rows.

    Another seed takes another path and sets other patients aside, as any change to the rows does.
    """
    from flaml import AutoML

    y = np.unique(train.y, return_inverse=True)[1] if classes else train.y
    # Folds are dealt in the target's order, so for a number the seed alone would change little.
    aside = list(train.folds(_VALIDATION_SHARE, seed))[seed % _VALIDATION_SHARE]
    aside &= train.groups != SYNTHETIC
    if classes:
        aside &= np.isin(y, y[~aside])
    untuned = make_model(StudyModel.LIGHTGBM, train, classes)
    if not aside.any() or aside.all() or np.ptp(y) == 0:
        return untuned

    def squared_error(X: Floats, truth: Floats, fitted: Any, *_: Any, **__: Any) -> Any:
        on_trial()
        guess = fitted.predict_proba(X) if classes else fitted.predict(X)[:, None]
        return np.mean((guess - target_columns(truth, classes and guess.shape[1])) ** 2), {}

    search = AutoML()
    search.fit(
        train.X[~aside],
        y[~aside],
        X_val=train.X[aside],
        y_val=y[aside],
        task="classification" if classes else "regression",
        metric=squared_error,
        time_budget=seconds,
        estimator_list=["lgbm", "xgboost", "rf"],
        # From its own start of four trees, a search of a second or two would find nothing useful.
        starting_points={"lgbm": {"n_estimators": 50, "num_leaves": 15, "learning_rate": 0.15}},
        sample=False,
        auto_augment=False,
        retrain_full=False,
        skip_transform=True,
        n_jobs=1,
        seed=seed,
        verbose=0,
    )
    return clone(search.model.estimator) if search.model else untuned


def _leaf(rows: int) -> int:
    return int(np.clip(rows // 20, 2, 20))
