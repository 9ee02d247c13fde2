from datetime import datetime
from io import BytesIO

import openpyxl
import pytest
import xlsxwriter

from app.engine.errors import InputError
from app.engine.tables.columns import ColumnRole, Mark
from app.engine.tables.exporting import export_table

WARD = (
    "Station 4\r\n\r\nid;Datum;Gewicht;RR;Größe\r\n;;kg;mmHg;cm\r\n"
    "007;13.01.2024;70,50;134/86;170\r\n008;14.01.2024;820;78/126;UNK\r\n"
    "009;15.01.2024;;120/80;165\r\nSumme;;890,5;;\r\n"
).encode("cp1252")
LONG = (
    "patient,date,test,value,unit\na,2024-01-02,Sodium,141,mmol/L\n"
    "a,2024-01-02,Potassium,41,mmol/L\nb,2024-01-03,Sodium,139,mmol/L\n"
)


def sheet_cells(content):
    return list(openpyxl.load_workbook(BytesIO(content)).active.iter_rows())


def test_an_export_with_no_decisions_is_the_upload_byte_for_byte(read, export):
    assert export(read(WARD)) == WARD


def test_corrections_are_written_as_the_file_writes_its_own_values(read, export):
    written = export(
        read(WARD),
        (2, "Gewicht", "82.5"),
        (2, "RR[systolic]", "126"),
        (2, "RR[diastolic]", "78"),
        (3, "Datum", "2024-02-01"),
    )
    expected = WARD.replace(b"820;78/126", b"82,5;126/78").replace(b"15.01.2024", b"01.02.2024")
    assert written == expected


def test_the_corrected_export_holds_no_estimate(read, export):
    written = export(read("id,weight\na,700\nb,80\n"), (1, "weight", "75", True))
    assert written == b"id,weight\na,\nb,80\n"


def test_the_completed_export_flags_each_estimate_beside_its_column(read, export):
    table = read("id,weight,age\na,,50\nb,800,60\n")
    written = export(table, (1, "weight", "75", True), (2, "weight", "80"), completed=True)
    assert written == b"id,weight,weight_estimated,age\na,75,1,50\nb,80,0,60\n"


def test_an_estimate_stays_one_when_a_completed_export_is_read_again(read, export):
    table = read("id,weight,weight_estimated\na,75,1\nb,,0\nc,70,1\n")
    assert table.cell_marks("weight").tolist() == [Mark.ESTIMATED, Mark.BLANK, Mark.ESTIMATED]
    assert table.column("weight_estimated").role is ColumnRole.IGNORED
    written = export(table, (2, "weight", "74", True), (3, "weight", "68"), completed=True)
    assert written == b"id,weight,weight_estimated\na,75,1\nb,74,1\nc,68,0\n"


def test_the_estimates_of_a_long_table_are_known_again_too(read, export):
    table = read(export(read(LONG), (2, "Potassium", "4.3", True), completed=True))
    assert table.cell_marks("Potassium").tolist() == [Mark.VALUE, Mark.ESTIMATED]
    written = export(table, (1, "Sodium", "140", True), completed=True)
    assert written.splitlines()[1] == b"a,2024-01-02,Sodium,140,1,mmol/L"


def test_an_excluded_row_is_left_out_and_the_title_stays(read, export):
    written = export(read(WARD), excluded_rows=[2])
    assert written == WARD.replace(b"008;14.01.2024;820;78/126;UNK\r\n", b"")


def test_a_long_table_is_exported_long_with_a_new_row_for_an_estimate(read, export):
    lines = (1, "Potassium", "4.1"), (2, "Potassium", "4.3", True)
    assert export(read(LONG), *lines, completed=True).decode().splitlines() == [
        "patient,date,test,value,value_estimated,unit",
        "a,2024-01-02,Sodium,141,0,mmol/L",
        "a,2024-01-02,Potassium,4.1,0,mmol/L",
        "b,2024-01-03,Sodium,139,0,mmol/L",
        "b,2024-01-03,Potassium,4.3,1,mmol/L",
    ]


def test_a_workbook_export_keeps_identifiers_as_text_and_numbers_as_numbers(read, export):
    rows = sheet_cells(export(read(WARD), (2, "Gewicht", "82"), format="xlsx"))
    assert rows[0][0].value == "Station 4"
    assert [cell.value for cell in rows[4]] == ["007", "13.01.2024", 70.5, "134/86", 170]
    assert rows[4][2].number_format == "0.00"
    assert rows[5][2].value == 82


def test_iso_dates_become_a_workbooks_dates(read, export):
    rows = sheet_cells(export(read(LONG), format="xlsx"))
    assert rows[1][1].value == datetime(2024, 1, 2)


@pytest.mark.parametrize("text", ["=2+3", "+A1", "-A1", "@SUM(A1)", "-2+3", " =1"])
def test_text_never_becomes_a_formula_and_a_negative_number_stays_one(read, export, text):
    table = read(f"note,change\n{text},-1.5\n")
    assert export(table).decode() == f"note,change\n'{text},-1.5\n"
    note, change = sheet_cells(export(table, format="xlsx"))[1]
    assert (note.data_type, note.value, change.value) == ("s", text, -1.5)


def test_a_letter_that_the_uploads_encoding_lacks_is_not_lost(read, export):
    table = read("id,Städte\na,Köln\n".encode("cp1252"))
    assert export(table, (1, "Städte", "Łódź")).decode("utf-8-sig") == "id,Städte\na,Łódź\n"


def test_an_export_never_overwrites_the_upload(read, upload, changes):
    with pytest.raises(InputError, match="overwrite"):
        export_table(upload, read(WARD), changes((1, "Gewicht", "1")), upload)
    assert upload.read_bytes() == WARD


def test_a_workbooks_untouched_numbers_keep_every_digit(read, export, upload):
    stored = [70 / 1.7**2, 0.1 + 0.2, 1 / 3e7, 24.5]
    book = xlsxwriter.Workbook(upload)
    sheet = book.add_worksheet()
    sheet.write_row(0, 0, ["id", "ratio"])
    for row, number in enumerate(stored, 1):
        sheet.write_string(row, 0, f"P{row}")
        sheet.write_formula(row, 1, "=0", None, number)  # A result is stored with all its digits.
    book.close()
    table = read(upload.read_bytes())
    assert table.typed["ratio"][1].as_py() == "0.3"
    rows = sheet_cells(export(table, (4, "ratio", "25"), format="xlsx"))
    assert [row[1].value for row in rows[1:]] == [*stored[:3], 25]


@pytest.mark.parametrize("text", ["+44 (0)7700 900123", "+1 (202) 555-0159", "+49(0)30/123 456"])
def test_a_telephone_number_that_can_be_no_formula_gains_no_apostrophe(read, export, text):
    content = f"id,phone\na,{text}\n"
    assert export(read(content)).decode() == content


@pytest.mark.parametrize(
    "text", ["+1-202-555-0159", "+(1)-(2)", "+1 2+A1", "+1 (2) 3|x", "=1 (2)3"]
)
def test_what_could_be_worked_out_or_name_a_cell_keeps_its_apostrophe(read, export, text):
    assert export(read(f"id,phone\na,{text}\n")).decode() == f"id,phone\na,'{text}\n"


def test_identifiers_with_leading_zeros_are_text_all_the_way_down(read, export):
    rows = sheet_cells(export(read("id,age\n09999,50\n10000,60\n"), format="xlsx"))
    assert [[cell.value for cell in row] for row in rows[1:]] == [["09999", 50], ["10000", 60]]
