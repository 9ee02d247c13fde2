"""A row is named by its patient, its visit and its line in the user's own file."""

import pandas as pd

from app.engine.tables.answers import Answers
from app.engine.tables.origins import locate, name_line, name_rows
from app.engine.tables.reading import read_table
from app.engine.tables.storage import load_table, save_table

TITLED = """Ward 4, spring

patient_id,birth_date,seen,pulse
A1,1950-01-02,2024-03-01,72

A2,1961-05-06,2024-03-02,80
A3,1972-09-10,2024-03-09,64
"""


def test_titles_and_empty_lines_are_counted(read):
    cells = pd.DataFrame({"row": [2, 0, 3], "column": ["pulse", "pulse", ""]})
    assert locate(read(TITLED), cells).fillna(0).to_numpy().tolist() == [
        ["A2", "2024-03-02", 6],
        ["", "", 0],
        ["A3", "2024-03-09", 7],
    ]


def test_a_pivoted_cell_has_its_own_line(read):
    lines = [
        f"P{patient},{test},{value + patient},{unit}"
        for test, value, unit in (("sodium", 138, "mmol/L"), ("glucose", 90, "mg/dL"))
        for patient in range(4)
    ]
    table = read("\n".join(["patient_id,test,value,unit", *lines]))
    assert [name_line(table, 3, name) for name in ("", "sodium", "glucose")] == [
        "line 4",
        "line 4",
        "line 8",
    ]


def test_lines_outlast_storage_and_a_choice_of_rows(read, tmp_path):
    save_table(read(TITLED), tmp_path / "stored")
    assert name_line(load_table(tmp_path / "stored").take([2, 0]), 1) == "line 7"


def test_a_transposed_files_patient_is_a_column(read):
    table = read("id,A,B,C\npulse,60,70,80\nsbp,120,130,140\n", Answers(transposed=True))
    assert name_line(table, 2) == "column 3"


def test_a_format_with_no_header_row_counts_from_its_first_record(tmp_path):
    pd.DataFrame({"pulse": [60, 70, 80]}).to_parquet(tmp_path / "ward.parquet")
    assert name_line(read_table(tmp_path / "ward.parquet"), 2) == "line 2"


def test_bare_numbers_in_a_name_say_what_they_count(read):
    table = read("id,day,pulse\n7,0,60\n7,188,70\n8,0,80\n8,190,75\n")
    (name,) = name_rows(table, pd.DataFrame({"row": [2], "column": "pulse"}))
    assert name.parts == ["Patient 7", "day 188", "line 3"]
