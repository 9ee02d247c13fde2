"""Weeks and days, as in `38+2`."""

import pytest

from app.engine.tables.changes import parse_entry
from app.engine.tables.columns import Kind, Mark


def births(header, *values):
    return "\n".join([f"id;{header}", *(f"B{n};{value}" for n, value in enumerate(values))]) + "\n"


@pytest.mark.parametrize(
    "text",
    ["38+2", "38 + 2", "38w2d", "38W 2D", "38 2/7", "38+2/7", "38+2 wks", "38 weeks 2 days",
     "38SA+2j", "38+2/40"],
)  # fmt: skip
def test_weeks_and_days_are_a_gestation_of_268_days(read, text):
    table = read(births("GA", text, "40+0", "39", "36w", "5+3"))
    assert table.column("GA").measure.key == "gestational_age"
    assert 7 * table.numbers("GA") == pytest.approx([268, 280, 273, 252, 38])


def test_the_values_alone_can_show_weeks_and_days(read):
    table = read(births("Term", "38+2", "40+0", "39+6", "36+1", "41+3"))
    assert (table.column("Term").kind, table.column("Term").symbol) == (Kind.NUMBER, "weeks")


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("Gleason", ["3+4", "4+3", "3+3", "4+5", "5+4", "3+2", "5+5"]),
        ("protein", ["1+", "2+", "3+", "2+"]),
        ("induction", ["7+3", "5+2", "7+3", "10+3"]),
        ("schooling", ["10+2", "10+2", "10+3", "12+3"]),
    ],
)
def test_grades_and_regimens_stay_categories(read, header, values):
    assert read(births(header, *values)).column(header).kind is Kind.CATEGORY


@pytest.mark.parametrize(("header", "text"), [("gestation", "38+9"), ("age", "38+2")])
def test_a_sum_that_is_no_gestation_is_left_to_a_person(read, header, text):
    assert read(births(header, "38", "40", "36", text)).cell_marks(header)[-1] == Mark.UNREADABLE


def test_a_correction_is_written_as_weeks_and_days_and_the_rest_as_typed(read, export):
    text = births("gestation", "39w6d", "40 + 0", "83+2", "37+1")
    table = read(text)
    column = table.column("gestation")
    assert column.limits.excludes(table.numbers("gestation")).tolist() == [0, 0, 1, 0]
    corrected = export(table, (3, "gestation", parse_entry(column, "38+2")))
    assert corrected.decode() == text.replace("83+2", "38+2")
