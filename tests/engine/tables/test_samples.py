"""What lies beyond the part of a file that a guess looks at first."""

import numpy as np
import pandas as pd
import pytest

from app.engine.errors import InputError
from app.engine.tables.answers import Answers


def test_the_visit_is_found_where_all_first_visits_come_first(read):
    patients = np.arange(110_000)
    frame = pd.DataFrame({"patient_id": np.tile(patients, 2), "visit": np.repeat([1, 2], 110_000)})
    assert read(frame.to_csv(index=False)).visit.name == "visit"


def test_a_rule_between_rare_columns_is_tested_on_their_own_rows(read, told):
    frame = pd.DataFrame({"sbp": 80 + np.arange(20), "dbp": 120 + np.arange(20)})
    table = read(frame.reindex(range(100_000)).rename_axis("patient_id").to_csv())
    assert "in 100% of the rows, so that rule was not applied" in told(table)


def test_rare_columns_that_share_no_row_keep_their_rule(read):
    frame = pd.DataFrame({"sbp": pd.Series(range(120, 140)), "dbp": pd.Series(80, range(20, 40))})
    table = read(frame.reindex(range(10_000)).rename_axis("patient_id").to_csv())
    assert [relation.names for relation in table.relations] == [("sbp", "dbp")]


def test_a_stray_quote_is_found_after_many_notes_of_several_lines(read):
    notes = "".join(f'{n},"seen\nagain",70\n' for n in range(1_200))
    with pytest.raises(InputError, match="quotation mark in row 1,202"):
        read(f'id,note,kg\n{notes}1200,"tall,80\n1201,well,81\n1202,short",82\n')


def test_every_subtotal_and_title_of_a_long_report_is_set_aside(read):
    wards = (f"Ward {n},,\nP{n}a,40,70\nP{n}b,50,80\nTotal,90,150\n" for n in range(250))
    table = read("patient,age,kg\nP0,30,60\nP1,31,61\nTotal,61,121\n" + "".join(wards))
    assert table.row_count == 502


def test_a_wide_file_of_single_results_is_asked_about(read, told):
    results = {"test": ["sodium", "urea"] * 20, "value": [140, 5] * 20, "unit": "mmol/L"}
    others = {f"field_{n}": "a" for n in range(30)}
    text = pd.DataFrame({"patient_id": np.arange(40) // 2} | results | others).to_csv(index=False)
    kept = read(text)
    assert kept.row_count == 40
    assert "more than 30 columns, so its rows were kept" in told(kept)
    assert read(text, Answers(pivot=True)).numbers("sodium").tolist() == [140] * 20
