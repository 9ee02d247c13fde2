import numpy as np
import pandas as pd
import pytest

from app.engine.detect.policy import apply_policy
from app.engine.detect.records.faults import find_record_faults
from app.engine.tables.reading import read_table


@pytest.fixture
def faults(tmp_path):
    """The findings of a CSV text or a frame, read as an upload would be."""

    def faults(data):
        path = tmp_path / "table.csv"
        text = data if isinstance(data, str) else data.to_csv(index=False)
        path.write_text(text, encoding="utf-8")
        table = read_table(path)
        return apply_policy(table, find_record_faults(table))

    return faults


@pytest.fixture
def clinic():
    """300 patients with nothing wrong."""
    random = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "patient_id": [f"P{number:03}" for number in range(300)],
            "sex": random.choice(["female", "male"], 300),
            "age": random.integers(20, 90, 300),
            "weight": random.normal(78, 13, 300).round(1),
            "systolic": random.normal(130, 16, 300).round(),
            "glucose": random.normal(105, 18, 300).round(),
            "cholesterol": random.normal(200, 35, 300).round(),
        }
    )


@pytest.fixture
def visits(clinic):
    """The first 60 of those patients, each measured anew at five visits."""
    return clinic.assign(
        **{
            name: np.repeat(clinic[name][:60], 5).to_numpy()
            for name in ("patient_id", "sex", "age")
        },
        visit=np.tile(np.arange(1, 6), 60),
    )
