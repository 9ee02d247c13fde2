"""What SPSS, Stata and SAS files declare. Dates are checked against the makers' own examples."""

import gzip
import zipfile
from datetime import date, datetime, time
from io import BytesIO
from pathlib import Path
from uuid import UUID

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from app.engine import check
from app.engine.tables.answers import Answers
from app.engine.tables.columns import ColumnRole, Kind, Mark
from app.engine.tables.declarations import Datatype
from app.engine.tables.formats.opening import open_grid
from app.engine.tables.limits import DEFAULT_LIMITS
from app.engine.tables.reading import read_table
from app.engine.tables.storage import load_table, save_table
from app.engine.tables.table import FIRST_EDITION

WRITERS = {
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "sas7bdat": pyreadstat.write_sas7bdat,
}


def spss_seconds(*parts):
    return (datetime(*parts) - datetime(1582, 10, 14)).total_seconds()


def sas_days(*parts):
    return (date(*parts) - date(1960, 1, 1)).days


@pytest.fixture
def stored(upload):
    """The table of a statistical file with these columns."""

    def stored(kind, columns, **options):
        frame = pd.DataFrame(columns)
        frame.insert(0, "id", [f"P{number:03}" for number in range(len(frame))])
        WRITERS[kind](frame, upload, **options)
        return read_table(upload)

    return stored


@pytest.mark.parametrize(
    ("kind", "display", "number", "expected"),
    [
        ("dta", "%td", 18282, "2010-01-20"),
        ("dta", "%tdDD/NN/CCYY", -2000, "1954-07-11"),
        ("dta", "%-tdMonth_dd,_CCYY", 22000, "2020-03-26"),
        ("dta", "%dD_m_Y", 0, "1960-01-01"),
        ("dta", "%tc", 1_579_598_122_120, "2010-01-20 09:15:22.120"),
        ("dta", "%tC", 1_579_598_146_120, "2010-01-20 09:15:22.120"),
        ("dta", "%tcCCYY-NN-DD_HH:MM", 1_579_598_100_000, "2010-01-20 09:15:00"),
        ("dta", "%tcHH:MM", 1_579_598_100_000, "2010-01-20 09:15:00"),
        ("dta", "%tcHH:MM:SS", 30_600_000, "08:30:00"),
        ("dta", "%tw", 2602, "2010w3"),
        ("dta", "%tm", 600, "2010-01"),
        ("dta", "%tmMon_CCYY", -1, "1959-12"),
        ("dta", "%tq", 203, "2010-Q4"),
        ("dta", "%th", 101, "2010-H2"),
        ("dta", "%ty", 2010, "2010"),
        ("dta", "%9.0g", 18282, "18282"),
        ("xpt", "DATE9.", sas_days(2003, 3, 16), "2003-03-16"),
        ("xpt", "DDMMYYP10.", sas_days(2003, 3, 16), "2003-03-16"),
        ("xpt", "WORDDATE18.", sas_days(1931, 3, 16), "1931-03-16"),
        ("xpt", "E8601DA10.", sas_days(2003, 3, 16), "2003-03-16"),
        ("xpt", "EURDFDE9.", sas_days(2003, 3, 16), "2003-03-16"),
        ("xpt", "DTDATE9.", sas_days(2003, 3, 16) * 86_400 + 60, "2003-03-16 00:01:00"),
        ("xpt", "E8601DZ20.", sas_days(2003, 3, 16) * 86_400 + 60, "2003-03-16 00:01:00"),
        ("xpt", "MONYY7.", sas_days(2003, 3, 1), "2003-03"),
        ("xpt", "MONYY7.", sas_days(2003, 3, 16), "2003-03-16"),
        ("xpt", "YYQ6.", sas_days(2003, 7, 1), "2003-Q3"),
        ("xpt", "YEAR4.", sas_days(2003, 1, 1), "2003"),
        ("xpt", "TIME8.", 26 * 3600 + 90, "26:01:30"),
        ("xpt", "BEST12.", 15780, "15780"),
        (
            "sas7bdat",
            "DATETIME22.3",
            sas_days(2003, 3, 16) * 86_400 + 1.5,
            "2003-03-16 00:00:01.500",
        ),
        ("sas7bdat", "YYMMDD10.", sas_days(2003, 3, 16), "2003-03-16"),
        ("sav", "EDATE10", spss_seconds(2013, 1, 31), "2013-01-31"),
        ("sav", "DATETIME20", spss_seconds(2013, 1, 31, 1, 2), "2013-01-31 01:02:00"),
        ("sav", "MOYR8", spss_seconds(2013, 2, 1), "2013-02"),
        ("sav", "QYR8", spss_seconds(2013, 4, 1), "2013-Q2"),
        ("sav", "WKYR10", spss_seconds(2013, 1, 29), "2013w5"),
        ("sav", "DTIME12", 2 * 86_400 + 60, "48:01:00"),
        ("sav", "MONTH3", 2, "2"),
    ],
)
def test_a_display_format_tells_what_a_number_counts(stored, kind, display, number, expected):
    table = stored(kind, {"x": [float(number), np.nan]}, variable_format={"x": display})
    assert table.typed["x"].to_pylist() == [expected, ""]


@pytest.mark.parametrize(
    ("display", "first"), [("%tw", 2602), ("%tm", 600), ("%tq", 200), ("%th", 100), ("%ty", 2010)]
)
def test_a_period_is_a_partial_date_and_no_finding(stored, display, first):
    table = stored("dta", {"x": np.arange(12.0) + first}, variable_format={"x": display})
    assert table.column("x").kind is Kind.DATE
    assert set(table.cell_marks("x")) == {Mark.PARTIAL}
    assert check(table).findings.empty


def test_a_number_beyond_any_calendar_spoils_only_its_cell(stored):
    table = stored("dta", {"x": [18282.0, 99_999_999.0]}, variable_format={"x": "%td"})
    assert table.typed["x"].to_pylist() == ["2010-01-20", "99999999"]


def test_a_business_calendar_is_said_to_be_unread(stored, told):
    table = stored("dta", {"x": [1.0, 5.0]}, variable_format={"x": "%tbclinic"})
    assert "business calendar" in told(table)


def test_declared_missing_values_are_no_values_and_no_findings(stored, cells, export, tmp_path):
    columns = {
        "age": [99.0, *range(40, 69)],
        "score": [-9.0, -2.5, 999.0, *np.linspace(10, 20, 27).round(1)],
        "smoker": ["ZZ", *["yes", "no"] * 14, "no"],
        "seen": [spss_seconds(1900, 1, 1), *(spss_seconds(2021, 3, day) for day in range(1, 30))],
    }
    missing = {
        "age": [99],
        "score": [{"lo": -np.inf, "hi": -1.0}, 999],
        "smoker": ["ZZ"],
        "seen": [spss_seconds(1900, 1, 1)],
    }
    table = stored("sav", columns, missing_ranges=missing, variable_format={"seen": "DATE11"})
    assert [cells(table)[name][0] for name in columns] == [""] * 4
    assert np.nanmin(table.numbers("score")) == 10
    assert np.nanmax(table.numbers("score")) == 20
    assert check(table).findings.empty
    assert export(table).splitlines()[1] == b"P000,99,-9,ZZ,1900-01-01"
    save_table(table, tmp_path / "reading")
    assert load_table(tmp_path / "reading").columns == table.columns


def test_a_person_is_told_of_declared_codes_and_can_overrule_them(stored, upload, told):
    table = stored("sav", {"age": [99.0, 98, 70]}, missing_ranges={"age": [99]})
    assert "declares codes for missing in age" in told(table)
    assert read_table(upload, Answers().with_column("age", codes=())).numbers("age")[0] == 99


def test_lettered_missing_values_are_missing_and_keep_their_letters(stored, export, read):
    weights = ["a", "b"] * 10 + [70.5, 81.0, 64.2]
    options = {
        "missing_user_values": {"weight": ["a", "b"]},
        "variable_value_labels": {"weight": {"a": "Refused"}},
    }
    table = stored("dta", {"weight": pd.Series(weights, dtype=object)}, **options)
    assert table.column("weight").measure.key == "weight"
    assert table.column("weight").declared.choices == ((".a", "Refused"),)
    assert list(table.cell_marks("weight")) == [Mark.MISSING_CODE] * 20 + [Mark.VALUE] * 3
    assert check(table).findings.empty
    assert (exported := export(table)).splitlines()[1:3] == [b"P000,.a", b"P001,.b"]
    assert list(read(exported).cell_marks("weight")) == list(table.cell_marks("weight"))


@pytest.mark.parametrize(
    ("values", "labels", "lists_all"),
    [
        ([1, 2] * 30 + [3], {1: "Male", 2: "Female"}, True),
        ([10, 20, 30] * 20, {10: "A", 20: "B", 30: "C"}, True),
        ([0] * 80 + [1, 2, 3, 5, 10], {0: "No pain", 10: "Worst pain"}, False),
        ([1, 3, 5] * 30 + [2, 4], {1: "Poor", 3: "Fair", 5: "Good"}, False),
        ([0] * 50 + [1] * 20 + [2] * 8 + [3] * 4, {0: "None", 1: "One"}, False),
        ([999] * 60 + [61, 72, 85], {998: "Refused", 999: "Not measured"}, False),
    ],
)
def test_value_labels_limit_the_values_only_where_they_list_them_all(
    stored, values, labels, lists_all
):
    table = stored("sav", {"x": values}, variable_value_labels={"x": labels})
    declared = table.column("x").declared
    assert (declared.datatype is Datatype.CHOICE) is lists_all
    assert declared.choices == tuple((str(code), label) for code, label in labels.items())


def test_a_measurement_labelled_as_not_measured_is_missing(stored):
    labels = {"weight": {999: "Not measured"}, "sex": {1: "Male", 2: "Female", 9: "Unknown"}}
    columns = {"weight": [999, *range(60, 89)], "sex": [9, *[1, 2] * 14, 1]}
    table = stored("dta", columns, variable_value_labels=labels)
    assert np.nanmax(table.numbers("weight")) == 88
    assert (table.column("sex").role, table.numbers("sex")[0]) == (ColumnRole.CATEGORY, 9)


def test_the_first_edition_reads_the_cells_that_the_first_release_did(stored, upload):
    columns = {"seen": [22000.0] * 2, "x": pd.Series(["a", 4.0], dtype=object)}
    stored("dta", columns, variable_format={"seen": "%tdDD/NN"}, missing_user_values={"x": ["a"]})
    grid = open_grid(upload, Answers(), DEFAULT_LIMITS, edition=FIRST_EDITION)
    assert grid.rows([1, 2]) == [["P000", "22000", ""], ["P001", "22000", "4"]]


@pytest.fixture
def zipped_with(stored, upload, read):
    """The table of a SAS data set that is zipped with this catalogue."""

    def zipped_with(catalogue):
        columns = {"sex": [1.0, 2.0], "ward": ["a", "r"]}
        stored("sas7bdat", columns, variable_format={"sex": "SEXF8.", "ward": "$WARDF."})
        with zipfile.ZipFile(content := BytesIO(), "w") as archive:
            archive.write(upload, "study/visits.sas7bdat")
            archive.writestr("study/formats.sas7bcat", catalogue)
        return read(content.getvalue())

    return zipped_with


def test_a_sas_catalogue_zipped_beside_its_data_gives_the_value_labels(zipped_with):
    # ReadStat's C library wrote it, since pyreadstat writes no catalogues.
    catalogue = Path(__file__).with_name("formats.sas7bcat.gz").read_bytes()
    table = zipped_with(gzip.decompress(catalogue))
    assert table.column("sex").declared.choices == (("1", "Male"), ("2", "Female"))
    assert table.column("ward").declared.choices == (("a", "Acute"), ("r", "Rehabilitation"))


def test_a_sas_catalogue_that_cannot_be_read_costs_only_its_labels(zipped_with, told):
    table = zipped_with(b"not a catalogue")
    assert table.row_count == 2
    assert "catalogue could not be read" in told(table)


def test_the_cases_that_the_first_release_misread(public_data, cells):
    cases = public_data.parent / "cases"
    spss = read_table(cases / "declared-missing.sav")
    hidden, _ = pyreadstat.read_sav(cases / "declared-missing.sav")
    for name in ("age", "weight_kg", "pain"):
        assert hidden[name].isna().any()
        np.testing.assert_array_equal(spss.numbers(name), hidden[name])
    stata = cells(read_table(cases / "date-formats.dta"))
    assert (stata["visit_date"][0], stata["dob"][0]) == ("2020-03-26", "1954-07-11")
    assert read_table(cases / "index-id.parquet").identifier.name == "patient_id"
    keyed = read_table(cases / "uuid-id.parquet")
    assert len({UUID(key) for key in cells(keyed)[keyed.identifier.name]}) == keyed.row_count


def test_an_xlsx_export_has_the_types_that_were_stored(stored, export):
    taken = datetime(2021, 1, 27, 9, 59, 11, 250_000)
    columns = {
        "area": ["12345", "01234"],
        "item": ["1.10", "1.1"],
        "taken": [taken] * 2,
        "at": [time(8, 30), time(9)],
    }
    book = openpyxl.load_workbook(BytesIO(export(stored("sav", columns), format="xlsx")))
    assert list(book.active.values)[1] == ("P000", "12345", "1.10", taken, time(8, 30))
