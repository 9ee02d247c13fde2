import numpy as np
import pandas as pd

from app.engine.repair.estimates import fit_estimator
from app.engine.tables.frames import table_from_frame


def test_of_many_rare_tests_the_one_that_is_ordered_with_the_target_is_kept():
    random, rows = np.random.default_rng(0), 3_000
    frame = pd.DataFrame(random.normal(50, 5, (rows, 300)).round(1)).add_prefix("assay_")
    frame = frame.where(random.random(frame.shape) < 0.03)
    level = np.where(np.arange(rows) < 200, random.normal(50, 5, rows), np.nan)
    frame = frame.assign(partner=level.round(1), marker=(2 * level).round(1))
    estimator = fit_estimator(table_from_frame(frame), ["marker"])
    assert len(estimator.predictors) == 101
    assert "partner" in estimator.predictors
