import numpy as np
import pandas as pd

from app.engine.detect.records.constants import find_filled_constants
from app.engine.tables.frames import table_from_frame


def test_the_age_of_one_patient_with_a_long_record_is_no_filled_constant():
    random = np.random.default_rng(0)
    ages, stays = np.append(random.integers(30, 90, 200), 61), [*[10] * 200, 1500]
    frame = pd.DataFrame({"patient_id": np.arange(201) + 1000, "age": ages})
    frame = frame.loc[frame.index.repeat(stays)].reset_index(drop=True)
    assert not list(find_filled_constants(table_from_frame(frame)))
    many_patients = frame.assign(patient_id=np.arange(len(frame)) // 2 + 1000)
    assert len(*find_filled_constants(table_from_frame(many_patients))) >= 1500
