import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.engine.detect.cells.model import CellModel
from app.engine.detect.check import find_wrong_cells
from app.engine.detect.findings import QUEUE, join_findings
from app.engine.tables.frames import table_from_frame
from benchmarks import seeded_errors


@pytest.fixture
def spoilt(make_adults):
    clean = make_adults(2400).map(seeded_errors.text)
    return table_from_frame(seeded_errors.seed(clean, 0.02, 0)[0])


def test_findings_do_not_depend_on_how_the_rows_are_divided(spoilt):
    model = pickle.loads(pickle.dumps(CellModel(sample_cells=1).fit(spoilt)))
    parts = []
    for positions in np.split(np.random.default_rng(0).permutation(spoilt.row_count), [1, 40, 900]):
        part = model.predict(spoilt.take(positions))
        parts.append(part.assign(row=positions[part["row"] - 1] + 1))
    whole, joined = (
        found.sort_values(["row", "column"], ignore_index=True)
        for found in (model.predict(spoilt), join_findings(parts))
    )
    assert len(whole) > 300
    pd.testing.assert_frame_equal(whole, joined, rtol=1e-9)


def test_what_is_safe_has_no_rival_and_leaves_a_critical_value_critical(spoilt):
    found = find_wrong_cells(spoilt)
    safe = found[found["safe"]]
    assert len(safe) > 100
    assert safe["level"].isin(QUEUE).all()
    assert (safe["rivals"] == "").all()
    for cell in safe[safe["critical"]].itertuples():
        assert spoilt.column(cell.column).critical.excludes(float(cell.suggestion))


def test_the_outcome_is_never_read(adults):
    adults.loc[3, "glucose"] = 420
    ill, others = (
        CellModel().fit(table).predict(table)
        for outcome in (adults["glucose"] > 110, adults["age"] > 50)
        for table in [table_from_frame(adults.assign(outcome=outcome.astype(int)))]
    )
    assert len(ill)
    pd.testing.assert_frame_equal(ill, others)


ODD_NUMBERS = st.sampled_from([np.nan, 0, 0, 1, -1, 0.1, 5, 80, 120, 999, 1e-9, 1e15, -1e200])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=25)
@given(
    st.lists(st.tuples(*[ODD_NUMBERS | st.integers(0, 200)] * 4), min_size=1, max_size=12),
    st.sampled_from([1, 8]),
)
def test_any_numbers_give_probabilities(rows, copies):
    frame = pd.DataFrame(rows * copies, columns=["age", "systolic", "diastolic", "other"])
    found = find_wrong_cells(table_from_frame(frame.astype(float).assign(ward="A")))
    assert found["score"].between(0, 1).all()
    assert not found.duplicated(["row", "column"]).any()


def test_each_of_hundreds_of_rare_tests_is_fitted_to_all_its_values():
    random, rows, tests = np.random.default_rng(0), 6_000, 250
    values = np.full((rows, tests), np.nan)
    places = np.array([random.choice(rows, 120, replace=False) for _ in range(tests)]).T
    values[places, np.arange(tests)] = random.normal(50, 5, places.shape).round(1)
    values[places[0], np.arange(tests)] *= 10
    table = table_from_frame(pd.DataFrame(values.round(1)).add_prefix("assay_"))
    model = CellModel().fit(table)
    queued = model.predict(table).query("level != 'unusual'")
    assert set(model.channel_.counts) == {120}
    assert queued["row"].tolist() == (places[0] + 1).tolist()
