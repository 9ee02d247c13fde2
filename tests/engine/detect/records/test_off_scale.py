import numpy as np
import pandas as pd
import pytest

from app.engine.detect.check import find_wrong_cells
from app.engine.detect.policy import safe_changes
from app.engine.tables.frames import table_from_frame

MIDDLES = {"potassium": 4.2, "glucose": 5.5, "systolic": 130, "tug": 9}


def findings_of(column, text):
    values = (MIDDLES[column] * np.random.default_rng(0).normal(1, 0.05, 30)).round(1)
    findings = find_wrong_cells(table_from_frame(pd.DataFrame({column: [text, *map(str, values)]})))
    return findings[findings["row"] == 1]


@pytest.mark.parametrize(
    ("column", "text", "suggestion"),
    [
        ("potassium", ">7.0", ""),
        ("potassium", ">10", ""),
        ("glucose", ">33.3", ""),
        ("glucose", "<1.1", ""),
        ("glucose", "HI", ""),
        ("glucose", "Lo", ""),
        ("systolic", "unrecordable", ""),
        ("potassium", "7.1 haemolysed", "7.1"),
        ("potassium", "7,1 (repeat sent)", "7.1"),
        ("potassium", ">7.0 haemolysed", ">7"),
        ("potassium", "approx 7.1", "7.1"),
        ("glucose", "36 mg/dL fasting", "2"),
    ],
)
def test_a_critical_result_in_any_form_is_urgent_and_left_to_a_person(column, text, suggestion):
    found = findings_of(column, text)
    assert found[["critical", "suggestion"]].to_numpy().tolist() == [[True, suggestion]]
    assert safe_changes(found).empty


@pytest.mark.parametrize(("column", "text"), [("potassium", "<10"), ("glucose", ">1.1")])
def test_a_bound_that_allows_a_normal_value_is_no_finding(column, text):
    assert findings_of(column, text).empty


@pytest.mark.parametrize(
    ("column", "text", "level"),
    [
        ("tug", "unable", "unusual"),
        ("tug", "wheelchair", "unusual"),
        ("tug", "12 with frame", "likely"),
        ("potassium", "4.1 haemolysed", "likely"),
    ],
)
def test_words_that_inform_are_neither_errors_nor_blanked_in_bulk(column, text, level):
    found = findings_of(column, text)
    assert found[["level", "critical"]].to_numpy().tolist() == [[level, False]]
    assert safe_changes(found).empty
