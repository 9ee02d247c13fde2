import csv
import io
from contextlib import suppress
from datetime import datetime

import numpy as np
import openpyxl
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from app.engine.errors import InputError
from app.engine.tables.dates import read_date
from app.engine.tables.parsing import parse_rows
from app.engine.tables.plain import plain_moments

NUMBERS = st.none() | st.decimals(-999, 9_999, places=2)
NOTES = st.text("abc éµß,;|\t\"'\n", max_size=12)
ROWS = st.lists(st.tuples(st.integers(0, 120), NUMBERS, st.dates(), NOTES), min_size=1, max_size=12)
DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
MARKS = st.sampled_from(".,")
HEADER = ["id", "score", "change", "date", "note"]
SIGNATURES = [b"", b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"$FL2", b"PAR1", b"\xff\xfe"]
FRAGMENTS = [
    *("id", "bp", "age", "test", "value", "unit", "date", "Total", "sep=", "Ward A", "# ", "---"),
    *("1", "0", "4,2", "1.250", "120/80", "13/01/2024", "<5", "5 H", "NA", "é", " ", '"', "1e99"),
    *",,,,,,;;\t\n\n\n\n\r",
]


def typed_cells(rows, mark):
    return [
        [f"{n:04}", str(score), str(change or "").replace(".", mark), day.isoformat(), note]
        for n, (score, change, day, note) in enumerate(rows)
    ]


def written(cells, dialect, encoding):
    # Python's writer quotes a line break only where it is part of the line end.
    csv.writer(text := io.StringIO(), **dialect | {"lineterminator": "\r\n"}).writerows(
        [HEADER, *cells]
    )
    return text.getvalue().replace("\r\n", dialect.get("lineterminator", "\n")).encode(encoding)


@settings(max_examples=80)
@given(ROWS, DIALECTS, ENCODINGS, MARKS)
def test_any_table_survives_any_dialect(read, rows, dialect, encoding, mark):
    cells = typed_cells(rows, mark)
    table = read(written(cells, dialect, encoding))
    assert table.typed.expanded().to_pylist() == [
        dict(zip(HEADER, row, strict=True)) for row in cells
    ]
    np.testing.assert_array_equal(table.numbers("change"), [float(r[1] or "nan") for r in rows])
    assert [moment.date() for moment in table.values["date"].to_pylist()] == [r[2] for r in rows]


@given(ROWS, DIALECTS, ENCODINGS, MARKS)
def test_an_export_with_no_decisions_equals_its_upload(read, export, rows, dialect, encoding, mark):
    cells = typed_cells(rows, mark)
    text = export(read(written(cells, dialect, encoding))).decode(encoding)
    assert list(csv.reader(io.StringIO(text, newline=""), **dialect)) == [HEADER, *cells]


@settings(max_examples=15)
@given(ROWS, DIALECTS, MARKS)
def test_a_workbook_export_holds_the_same_values(read, export, rows, dialect, mark):
    content = export(read(written(typed_cells(rows, mark), dialect, "utf-8")), format="xlsx")
    _, *found = openpyxl.load_workbook(io.BytesIO(content)).active.values
    assert [(*row[:3], row[4] or "") for row in found] == [
        (f"{n:04}", score, float(change) if change else None, note)
        for n, (score, change, _, note) in enumerate(rows)
    ]


@settings(max_examples=150)
@given(st.sampled_from(SIGNATURES), st.binary(max_size=200))
def test_random_bytes_raise_only_our_own_error(read, signature, content):
    with suppress(InputError):
        assert read(signature + content).row_count


@settings(max_examples=150)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=5, max_size=60))
def test_any_jumble_of_cells_is_refused_or_else_read_and_exported(read, export, fragments):
    try:
        table = read("".join(fragments))
    except InputError:
        return
    assert export(table)


@settings(max_examples=15)
@given(ROWS, MARKS, st.integers(0, 12))
def test_a_plan_reads_any_batch_of_rows_as_it_reads_the_whole(read, rows, mark, start):
    table = read(written(typed_cells(rows, mark), {}, "utf-8"))
    values, marks = parse_rows(table.columns, table.typed.slice(start))
    assert values.expanded().to_pandas().equals(table.values.slice(start).expanded().to_pandas())
    assert marks.equals(table.marks.slice(start))


@settings(max_examples=150)
@given(
    st.tuples(st.integers(0, 32), st.integers(0, 32), st.integers(1890, 2100)),
    st.sampled_from(["", " 0:05", " 12:00 AM", " 12:59:59 PM", " 13:00 PM", " 23:59:01", " 24:00"]),
    st.booleans(),
)
def test_the_quick_reader_of_dates_agrees_with_the_careful_one(parts, clock, day_first):
    text = "{}/{:02}/{}".format(*parts) + clock
    [quick] = plain_moments(pa.array([text]), "%d/%m/%Y" if day_first else "%m/%d/%Y")
    careful = read_date(text)
    assert quick.astype(datetime) == (careful and careful.moment(day_first, 2068))
