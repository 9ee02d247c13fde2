"""What the types of a Parquet file or a data frame declare."""

import subprocess
import sys
from datetime import time
from decimal import Decimal
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from app.engine.tables.answers import Answers
from app.engine.tables.columns import ColumnRole, Mark
from app.engine.tables.formats.opening import open_grid
from app.engine.tables.frames import table_from_frame
from app.engine.tables.limits import DEFAULT_LIMITS
from app.engine.tables.reading import read_table
from app.engine.tables.table import FIRST_EDITION

KEY = "123e4567-e89b-12d3-a456-426614174000"


@pytest.fixture(params=["parquet", "frame"])
def table_of(request, read):
    return table_from_frame if request.param == "frame" else lambda frame: read(frame.to_parquet())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([UUID(KEY), None], [KEY, ""]),
        ([b"\xff\x01", None], ["ff01", ""]),
        (pd.PeriodIndex(["2020-03", None], freq="M"), ["2020-03", ""]),
        (pd.PeriodIndex(["2020Q2", "2021Q4"], freq="Q"), ["2020-Q2", "2021-Q4"]),
        (pd.PeriodIndex(["2020-03-26", None], freq="D"), ["2020-03-26", ""]),
        (pd.PeriodIndex(["2021-01-01", None], freq="W"), ["2020-W53", ""]),
        (pd.PeriodIndex(["2020-06", None], freq="Y-MAR"), ["2020-04-01/2021-03-31", ""]),
        ([Decimal("4.20000000"), Decimal("0.00000001")], ["4.20000000", "0.00000001"]),
        ([time(8, 30), None], ["08:30:00", ""]),
        (
            pd.to_datetime(["2021-07-01 22:30", None], utc=True).tz_convert("Europe/Paris"),
            ["2021-07-02 00:30:00", ""],
        ),
        (pd.Categorical(["mild", None]), ["mild", ""]),
        (pd.IntervalIndex.from_tuples([(18, 40), (40, 65)]), ["(18, 40]", "(40, 65]"]),
    ],
)
def test_each_type_is_read_as_a_person_would_write_it(table_of, values, expected):
    assert table_of(pd.DataFrame({"n": [1, 2], "x": values})).typed["x"].to_pylist() == expected


@pytest.mark.parametrize(
    ("durations", "numbers", "unit"),
    [(["3 days", "11 days"], [3, 11], "days"), (["90 min", "2 h"], [90, 120], "min")],
)
def test_a_duration_is_a_number_with_its_unit(table_of, durations, numbers, unit):
    table = table_of(pd.DataFrame({"waited": pd.to_timedelta(durations)}))
    assert (list(table.numbers("waited")), table.column("waited").symbol) == (numbers, unit)


def test_a_period_is_a_partial_date(table_of):
    table = table_of(pd.DataFrame({"x": pd.period_range("2020-01", periods=5, freq="M")}))
    assert set(table.cell_marks("x")) == {Mark.PARTIAL}


def test_a_period_is_read_by_a_process_that_has_written_none(upload):
    pd.DataFrame({"x": pd.period_range("2020-01", periods=2, freq="M")}).to_parquet(upload)
    code = "import sys, app.engine as e; print(e.read_table(sys.argv[1]).typed['x'][1])"
    assert subprocess.check_output([sys.executable, "-c", code, upload]).strip() == b"2020-02"


def test_categorical_numbers_are_codes(table_of):
    table = table_of(pd.DataFrame({"x": pd.Categorical([110, 250, 470] * 10)}))
    assert table.column("x").role is ColumnRole.CATEGORY


@pytest.mark.parametrize("index", [pd.RangeIndex(101, 107, 2), pd.Index([101, 103, 105])])
def test_a_named_index_is_a_column(table_of, index):
    table = table_of(pd.DataFrame({"age": [40, 51, 62]}, index=index.rename("patient_id")))
    assert table.typed[table.identifier.name].to_pylist() == ["101", "103", "105"]


def test_an_index_without_a_name_is_no_column(table_of):
    assert table_of(pd.DataFrame({"age": [40, 51]})).typed.column_names == ["age"]


def test_each_named_level_of_a_frames_index_is_read_once():
    frame = pd.DataFrame({"id": ["a", "a"], "visit": [1, 2], "kg": [70, 71]})
    for indexed in (frame.set_index(["id", "visit"]), frame.set_index("id", drop=False)):
        assert table_from_frame(indexed).typed.column_names == ["id", "visit", "kg"]


def test_an_index_that_no_longer_fits_the_rows_is_not_invented(upload):
    frame = pd.DataFrame({"age": [40, 51, 62]}, index=pd.RangeIndex(1, 4, name="id"))
    pyarrow.parquet.write_table(pa.Table.from_pandas(frame).slice(1), upload)
    assert read_table(upload).typed.column_names == ["age"]


def test_the_first_edition_reads_no_index(upload):
    pd.DataFrame({"age": [40]}, index=pd.RangeIndex(1, 2, name="id")).to_parquet(upload)
    grid = open_grid(upload, Answers(), DEFAULT_LIMITS, edition=FIRST_EDITION)
    assert grid.rows([0, 1]) == [["age"], ["40"]]


def test_the_reading_names_the_unit_that_it_gave_a_duration(read, told):
    frame = pd.DataFrame({"id": ["a", "b"], "stay": pd.to_timedelta([90, 45], unit="min")})
    assert "as numbers, in min." in told(read(frame.to_parquet()))
