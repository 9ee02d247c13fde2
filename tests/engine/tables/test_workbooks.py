"""A workbook's cells are read as its formats mean them."""

from datetime import date, datetime, time, timedelta
from io import BytesIO

import pytest
import xlsxwriter
import xlwt
from odf import number, style, table, text
from odf.opendocument import OpenDocumentSpreadsheet

from app.engine.tables.columns import Mark, Source
from app.engine.tables.limits import DEFAULT_LIMITS
from app.engine.tables.storage import read_description, rebuild_table, save_table
from tests.support.workbooks import formatted, read_as_first_edition, stored, xlsx

HABITS = {
    "id": formatted("00000", 1, 20),
    "hba1c": formatted("0.0%", 0.064, 0.07),
    "ventilated": formatted("[h]:mm", 5.5 / 24, 47.5 / 24),
    "arrived": formatted("hh:mm", 0.375, 0.53125),
    "smoker": [True, False],
}
AS_MEANT = {
    "id": ["00001", "00020"],
    "hba1c": ["6.4", "7"],
    "ventilated": ["5.5", "47.5"],
    "arrived": ["09:00:00", "12:45:00"],
    "smoker": ["TRUE", "FALSE"],
}


def xls(columns, date_1904=False):
    book = xlwt.Workbook()
    book.dates_1904 = date_1904
    book.add_sheet("Cover").write(0, 0, "Audit", xlwt.easyxf(num_format_str="0%"))
    sheet = book.add_sheet("Data")
    for column, (name, cells) in enumerate(columns.items()):
        for row, cell in enumerate([name, *cells]):
            value, code = cell if isinstance(cell, tuple) else (cell, "General")
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    book.save(content := BytesIO())
    return content.getvalue()


def ods(names, *rows):
    """As LibreOffice writes it, with the first column's style on the column and not its cells."""
    book, sheet = OpenDocumentSpreadsheet(), table.Table(name="Data")
    padded = number.NumberStyle(name="N1")
    padded.addElement(number.Number(decimalplaces=0, minintegerdigits=5))
    elapsed = number.TimeStyle(name="N2", truncateonoverflow="false")
    for part in (number.Hours(), number.Text(text=":"), number.Minutes(style="long")):
        elapsed.addElement(part)
    for name, data in (("padded", padded), ("elapsed", elapsed)):
        book.styles.addElement(data)
        own = style.Style(name=name, family="table-cell", datastylename=data.getAttribute("name"))
        book.automaticstyles.addElement(own)
    sheet.addElement(table.TableColumn(defaultcellstylename="padded"))
    for cells in ([{"valuetype": "string", "stringvalue": name} for name in names], *rows):
        sheet.addElement(row := table.TableRow())
        for about in cells:
            row.addElement(cell := table.TableCell(**about))
            if "stringvalue" in about:
                cell.addElement(text.P(text=about["stringvalue"]))
    book.spreadsheet.addElement(sheet)
    book.write(content := BytesIO())
    return content.getvalue()


def ods_habits(_):
    rows = [
        [
            {"valuetype": "float", "value": id_},
            {"valuetype": "percentage", "value": share},
            {"valuetype": "time", "timevalue": length, "stylename": "elapsed"},
            {"valuetype": "time", "timevalue": clock},
            {"valuetype": "boolean", "booleanvalue": truth},
        ]
        for id_, share, length, clock, truth in (
            (1, 0.064, "PT05H30M00S", "PT09H00M00S", "true"),
            (20, 0.07, "PT47H30M00S", "PT12H45M00S", "false"),
        )
    ]
    return ods(HABITS, *rows)


@pytest.mark.parametrize("write", [xlsx, xls, ods_habits])
def test_each_kind_of_workbook_is_read_as_it_is_shown_and_exported_as_it_is_stored(
    read, cells, export, write
):
    table = read(write(HABITS))
    assert cells(table) == AS_MEANT
    for name, unit in (("hba1c", "%"), ("ventilated", "h")):
        assert table.column(name).symbol == unit
        assert table.column(name).sources.unit is Source.DECLARED
    written = stored(export(table, format="xlsx"))
    assert [own[1][0] for own in written.values()] == [
        20, 0.07, timedelta(hours=47.5), time(12, 45), False,
    ]  # fmt: skip
    assert cells(read(export(table, format="xlsx"))) == AS_MEANT


@pytest.mark.parametrize("write", [xlsx, xls])
@pytest.mark.parametrize(("date_1904", "day"), [(True, "2021-03-07"), (False, "2017-03-06")])
def test_a_date_that_lost_its_format_counts_from_the_workbooks_first_day(
    read, cells, export, told, write, date_1904, day
):
    seen = [(42800, "yyyy-mm-dd"), (42800, "yyyy-mm-dd"), 42800]
    table = read(write({"id": list("abc"), "visit_date": seen, "dob": [42800] * 3}, date_1904))
    assert cells(table)["visit_date"] == cells(table)["dob"] == [day] * 3
    assert f"42800 is {day}" in told(table)
    exports = [export(table, format=kind) for kind in ("csv", "xlsx")]
    assert [cells(read(content)) for content in exports] == [cells(table)] * 2


@pytest.mark.parametrize(
    ("column", "numbers", "remark"),
    [
        ([*formatted("0.0%", 0.064, 0.07), 5.8], [6.4, 7, 5.8], "as the sheet shows it"),
        ([(0.064, "0.0%"), 7.0, 5.8], [6.4, 7, 5.8], "as the sheet shows it"),
        ([*formatted("0.0%", 0.064, 0.07), 0.058], [6.4, 7, 5.8], "read as percentages"),
        ([(6.4, "0.0%"), 7.0, 5.8], [6.4, 7, 5.8], "read as plain numbers"),
        ([*formatted("0.0%", 0.064, 0.07), "5.8%"], [6.4, 7, 5.8], ""),
        (formatted('0.0"%"', 6.4, 7.0, 5.8), [6.4, 7, 5.8], ""),
        (formatted(r"0.0\%", 6.4, 7.0, 5.8), [6.4, 7, 5.8], ""),
    ],
)
def test_percentages_and_plain_numbers_in_one_column_are_of_one_size(
    read, told, export, column, numbers, remark
):
    table = read(content := xlsx({"id": list("abc"), "hba1c": column}))
    assert table.numbers("hba1c").tolist() == numbers
    assert remark in told(table)
    assert stored(export(table, format="xlsx")) == stored(content)


def test_a_small_plain_percentage_is_not_taken_for_a_fraction(read):
    shares = [*formatted("0.0%", 0.002, 0.01, 0.02, 0.05, 0.08), 0.3]
    table = read(xlsx({"id": list("abcdef"), "eosinophils": shares}))
    assert table.numbers("eosinophils").tolist() == [0.2, 1, 2, 5, 8, 0.3]


@pytest.mark.parametrize(
    ("code", "value", "shown"),
    [
        ("000", 12345, "12345"),
        ('"P-"0000', 7, "P-0007"),
        (r"000\-00\-0000", 12345678, "012-34-5678"),
        ("000 000 0000", 4010232137, "401 023 2137"),
        ("[Blue]0000;-0000", 7, "0007"),
        ("0000", 7.5, "7.5"),
        ("0000", -7, "-7"),
        ("#,##0", 1234, "1234"),
        ("00.0", 7, "7"),
    ],
)
def test_a_padded_number_is_read_with_its_zeros(read, code, value, shown):
    table = read(xlsx({"id": [(value, code)], "age": [50]}))
    assert table.typed["id"].to_pylist() == [shown]


@pytest.mark.parametrize(
    ("column", "numbers", "unit"),
    [
        (formatted("[mm]:ss", 90 / 86400, 1 / 24), [1.5, 60], "min"),
        (formatted("mm:ss.0", 12.3 / 86400, 75 / 86400), [12.3, 75], "s"),
        ([(0.25, "h:mm"), (1.25, "[h]:mm:ss")], [6, 30], "h"),
        ([(-0.25, "h:mm"), (0.125, "h:mm")], [-6, 3], "h"),
    ],
)
def test_a_duration_is_a_number_in_its_formats_unit(read, column, numbers, unit):
    table = read(xlsx({"id": list("ab"), "taken": column}))
    assert (table.numbers("taken").tolist(), table.column("taken").symbol) == (numbers, unit)


def test_midnight_typed_as_24_00_does_not_turn_times_into_hours(read):
    times = [*(time(hour) for hour in range(8, 20)), timedelta(hours=24)]
    assert read(xlsx({"id": range(13), "arrived": times})).typed["arrived"][0].as_py() == "08:00:00"


def test_a_date_before_1900_is_no_time_of_day(read, cells):
    table = read(xlsx({"id": list("ab"), "dob": [date(1898, 5, 17), date(1950, 1, 2)]}))
    assert cells(table)["dob"] == ["1898-05-17", "1950-01-02"]


def test_a_formula_with_no_saved_result_is_named_and_is_no_blank(read, told, export):
    weights = [70, "=B2+1", None, 80, 75, "=B6+1"]
    table = read(xlsx({"id": list("abcde"), "weight": weights}))
    assert "No result was saved for 2 formulas, in B3 and B7" in told(table)
    assert table.row_count == 5
    assert table.cell_marks("weight")[1:3].tolist() == [Mark.UNREADABLE, Mark.BLANK]
    assert stored(export(table, format="xlsx"))["weight"][1][:2] == ("#UNCALCULATED", "s")


@pytest.mark.parametrize(
    ("results", "typed"),
    [([0, 0], ["#UNCALCULATED"] * 2), ([0, 24.5], ["0", "24.5"]), (["none", 0], ["none", "0"])],
)
def test_zeros_that_stand_in_for_every_result_are_no_results(read, results, typed):
    with xlsxwriter.Workbook(content := BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "age", "bmi"])
        for row, result in enumerate(results, 1):
            sheet.write_row(row, 0, [f"P{row}", 50])
            sheet.write_formula(row, 2, "=1*2", None, result)
    assert read(content.getvalue()).typed["bmi"].to_pylist() == typed


def test_an_ods_formula_with_no_saved_result_is_named(read, told):
    one, sum_ = {"valuetype": "float", "value": 1}, {"formula": "of:=1+1"}
    empty = sum_ | {"valuetype": "string", "stringvalue": ""}
    table = read(ods(["id", "score"], [one, one | sum_], [one, sum_], [one, empty]))
    assert table.typed["score"].to_pylist() == ["1", "#UNCALCULATED", ""]
    assert "1 formula, in B3" in told(table)


def test_a_reading_of_the_first_edition_is_rebuilt_and_exported_as_it_was(upload, export, tmp_path):
    upload.write_bytes(xlsx(HABITS | {"bmi": [24, "=1+1"]}))
    save_table(table := read_as_first_edition(upload), tmp_path / "reading")
    rebuilt = rebuild_table(upload, read_description(tmp_path / "reading"), DEFAULT_LIMITS)
    assert list(rebuilt.typed.expanded().to_pylist()[1].values()) == [
        "20", "0.07", "1 day, 23:30:00", "12:45:00", "FALSE", "",
    ]  # fmt: skip
    written = stored(export(table, (1, "hba1c", "0.065"), format="xlsx"))
    assert written["hba1c"] == [(0.065, "n", "0.0%"), (0.07, "n", "0.0%")]


def test_the_shared_cases_read_as_their_authors_meant(read, cells, public_data):
    def case(name):
        return read((public_data.parent / "cases" / name).read_bytes())

    table = case("dates-1904.xlsx")
    assert table.values["visit_date"][6].as_py() == datetime(2021, 3, 7)
    assert table.numbers("ventilation_hours")[6] == 47.5
    assert cells(case("padded-ids.xlsx"))["Patient ID"][:2] == ["00001", "00002"]
    table = case("excel-habits.xlsx")
    hba1c = next(c for c in table.measurements if c.measure and c.measure.key == "hba1c")
    assert (hba1c.symbol, table.numbers(hba1c.name)[3]) == ("%", 5.4)
