"""What single cells are taken to mean."""

import numpy as np
import pandas as pd
import pytest

from app.engine.tables.answers import Answers, ColumnAnswers
from app.engine.tables.canonical import canonical_cells
from app.engine.tables.columns import ColumnRole, Kind, Mark
from app.engine.tables.frames import table_from_frame


def column_of(read, header, texts, answers=None):
    rows = "".join(f"p{number}\t{text}\n" for number, text in enumerate(texts))
    return read(f"id\t{header}\n{rows}", answers)


def blocking(table):
    return [(q.column, q.answer) for q in table.questions if q.blocking]


def test_identifiers_keep_their_zeros_and_are_no_measurement(read, cells, export):
    table = read("mrn,age\n0042,51\n42,63\n")
    assert cells(table)["mrn"] == ["0042", "42"]
    assert table.column("mrn").role is ColumnRole.IDENTIFIER
    assert export(table) == b"mrn,age\n0042,51\n42,63\n"


def test_the_header_na_is_sodium_and_the_cell_na_is_missing(read):
    table = read("id,NA,K\na,141,NA")
    assert table.column("NA").measure.key == "sodium"
    assert table.cell_marks("K").tolist() == [Mark.MISSING_CODE]


def test_censored_values_keep_their_bound(read, export):
    text = "id,crp\na,<0.3\nb,> 200\nc,4.1\n"
    table = read(text)
    assert table.numbers("crp").tolist() == [0.3, 200, 4.1]
    assert table.cell_marks("crp").tolist() == [Mark.BELOW, Mark.ABOVE, Mark.VALUE]
    assert export(table).decode() == text


@pytest.mark.parametrize(
    ("header", "texts", "values"),
    [
        ("k", ["4,2", "3,85"], ["4.2", "3.85"]),
        ("sys", ["131 mmHg", "128"], ["131", "128"]),
        (
            "sys",
            ["142.0", "1.28E+02", "１３０", '="135"', "'140"],
            ["142", "128", "130", "135", "140"],
        ),
        ("cost", ["1.234,50", "12 000,25", "7,5"], ["1234.5", "12000.25", "7.5"]),
        ("cost", ["1,234.50", "1'200.25", "$7.5"], ["1234.5", "1200.25", "7.5"]),
        ("copies", ["1.2x10^5", "560"], ["120000", "560"]),
        ("change", ["−2", "+3", "(1.5)", "3.5-"], ["-2", "3", "-1.5", "-3.5"]),
        ("k", ["5.9 H", "3.0 L", "6.8*", "4.1", "↑6.1"], ["5.9", "3", "6.8", "4.1", "6.1"]),
        ("marker", ["59 H", "3 L", "68 (H)", "41"], ["59", "3", "68", "41"]),
        ("age", ["90+", "45", "6 months", "less than 1"], [">90", "45", "0.5", "<1"]),
        ("height", ["5'10\"", "6 ft", "5ft 4in"], ["70", "72", "64"]),
        ("height (cm)", ["170", "165", "181", "5'10\""], ["170", "165", "181", "178"]),
        ("weight (lb)", ["150", "11st 4lb", "170"], ["150", "158", "170"]),
        ("k", ["4.1", "UNK", "#DIV/0!", "?", "haemolysed", "n.b."], ["4.1", "", "", "", "", ""]),
    ],
)
def test_numbers_are_read_as_their_writer_meant(read, cells, header, texts, values):
    table = column_of(read, header, texts)
    assert table.column(header).kind is Kind.NUMBER
    assert cells(table)[header] == values
    assert Mark.UNREADABLE not in table.cell_marks(header)


def test_litres_among_millilitres_are_not_taken_for_a_low_flag(read):
    table = column_of(read, "drain", ["500 mL", "750 mL", "1 L"])
    assert table.cell_marks("drain")[2] == Mark.UNREADABLE


@pytest.mark.parametrize(
    ("header", "texts"),
    [("dipstick", ["1+", "2+", "3+"]), ("power", ["4-", "4+", "5-"]), ("icd", ["250.00", "250.0"])],
)
def test_grades_and_diagnosis_codes_stay_as_typed(read, cells, header, texts):
    assert cells(column_of(read, header, texts))[header] == texts


def test_a_measure_that_holds_text_is_said_to_escape_its_limits(read, told):
    assert "no limits apply" in told(column_of(read, "age", ["18-29", "30-39", "30-39"]))


def test_a_comma_before_three_digits_is_settled_by_the_rest_of_the_file(read):
    assert read("id;x;k\na;1,250;4,2\nb;2,300;4,0").numbers("x").tolist() == [1.25, 2.3]
    assert read("id;x;k\na;1,250;4.2\nb;2,300;4.0").numbers("x").tolist() == [1250, 2300]


def test_a_comma_that_nothing_settles_is_asked_about(read):
    assert blocking(column_of(read, "x", ["1,250", "2,300"])) == [("x", "decimal_mark")]
    answers = Answers(columns={"x": ColumnAnswers(decimal_mark=",")})
    table = column_of(read, "x", ["1,250", "2,300"], answers)
    assert (table.numbers("x").tolist(), table.questions) == ([1.25, 2.3], ())


def test_a_value_after_very_many_blanks_is_kept(read):
    table = column_of(read, "hba1c", [""] * 60_000 + ["7.4"])
    assert table.numbers("hba1c")[-1] == 7.4


@pytest.mark.parametrize(
    ("header", "texts", "values"),
    [
        ("seen", ["04/05/2023", "19/05/2023"], ["2023-05-04", "2023-05-19"]),
        ("seen", ["04/05/2023", "05/19/2023"], ["2023-04-05", "2023-05-19"]),
        ("dob", ["23/06/54"], ["1954-06-23"]),
        ("visit_date", ["45292", "2024-01-09"], ["2024-01-01", "2024-01-09"]),
        ("seen", ["1/13/2024 12:05 AM"], ["2024-01-13 00:05:00"]),
        ("seen", ["13-ene-2024", "2. März 2024"], ["2024-01-13", "2024-03-02"]),
        ("seen", ["05JAN2024:08:30:00"], ["2024-01-05 08:30:00"]),
        ("date", ["202401050830"], ["2024-01-05 08:30:00"]),
        ("seen", ["2024年1月5日"], ["2024-01-05"]),
    ],
)
def test_dates_are_read_in_one_order_for_the_column(read, cells, header, texts, values):
    assert cells(column_of(read, header, texts))[header] == values


def test_the_century_of_a_short_year_is_shown(read, told):
    assert "is in 1954" in told(column_of(read, "dob", ["23/06/54"]))


@pytest.mark.parametrize("text", ["31/31/24", "31/02/2024", "2023-02-29", "13/01/2024 25:00"])
def test_a_day_that_never_was_is_unreadable(read, text):
    table = column_of(read, "date", ["19/05/2023", "20/05/2023", text])
    assert table.cell_marks("date").tolist() == [Mark.VALUE, Mark.VALUE, Mark.UNREADABLE]


@pytest.mark.parametrize(
    "texts",
    [
        ["04/05/2023", "06/07/2023"],
        ["13/01/2024", "14/01/2024", "15/01/2024", "01/16/2024", "01/17/2024", "02/03/2024"],
    ],
)
def test_dates_that_prove_no_order_or_both_are_asked_about(read, texts):
    assert blocking(column_of(read, "seen", texts)) == [("seen", "day_first")]


@pytest.mark.parametrize(
    "texts",
    [["F", " f ", "Female", "M\u00a0"], ["w", "W", "weiblich", "m"], ["ja", "J", "Ｊａ", "nein"]],
)
def test_spellings_of_one_category_are_counted_together(read, cells, texts):
    first, second, third, other = cells(column_of(read, "answer", texts))["answer"]
    assert first == second == third != other


def test_long_identifiers_in_a_frame_of_floats_keep_their_digits():
    table = table_from_frame(pd.DataFrame({"mrn": [451000000000123.0, np.nan], "age": [40, 71]}))
    assert canonical_cells(table, "mrn").to_pylist() == ["451000000000123", ""]


@pytest.mark.parametrize("scores", [["12", "14", "11", "13", "15"], ["81", "56", "78", "80", "79"]])
def test_a_loose_header_needs_an_adults_values_in_a_common_unit(read, scores):
    assert column_of(read, "sys", scores).column("sys").measure is None
    assert column_of(read, "systolic", scores).column("systolic").measure.key == "systolic"


def test_columns_that_share_their_texts_keep_their_own_ways_of_writing(read, cells):
    text = "id;a_date;b_date;c_date;x;y\n1;25/01/2020;01/25/2020;26/01/2020;1,5;1.5\n"
    table = cells(read(text + "2;03/04/2020;03/04/2020;03/04/2020;2,25;<2.25\n"))
    assert [table[f"{name}_date"][1] for name in "abc"] == [
        "2020-04-03",
        "2020-03-04",
        "2020-04-03",
    ]
    assert (table["x"], table["y"]) == (["1.5", "2.25"], ["1.5", "<2.25"])
