"""Exports in the upload's own layout, in which every untouched cell is as it was typed."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.engine.errors import InputError
from app.engine.files import written_whole
from app.engine.tables.changes import changes_by_column
from app.engine.tables.columns import ColumnRole, Kind
from app.engine.tables.formats.csv_writer import write_csv
from app.engine.tables.formats.stored import series_text, under_names
from app.engine.tables.formats.stored_sheet import CellType
from app.engine.tables.grid import (
    Dialect,
    Grid,
    Rows,
    is_blank,
    one_chunk,
    replace_cells,
    text_array,
)
from app.engine.tables.layout.arrangement import Arrangement, Field
from app.engine.tables.layout.rewriting import Rewrite
from app.engine.tables.limits import DEFAULT_LIMITS, Limits
from app.engine.tables.missing import is_declared_missing
from app.engine.tables.reading import Layout, retrace
from app.engine.tables.retyping import retype, with_serials_as_dates
from app.engine.tables.sparse import held_cells
from app.engine.tables.table import Table

Format = Literal["csv", "xlsx", "sav", "dta"]
LABELLED: tuple[Format, ...] = ("sav", "dta")
PLAIN_CSV = Dialect(line_end="\n")
_BATCH_ROWS = 100_000
_ALL_TEXT = ""  # In place of a decimal mark.


def export_table(
    source: Path,
    table: Table,
    changes: pd.DataFrame,
    out: Path,
    *,
    format: Format = "csv",  # noqa: A002
    excluded_rows: Collection[int] = (),
    completed: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    first_release: bool = False,
    layout: Layout | None = None,
) -> None:
    """Write `source` again with the changes made. `table` is its unchanged reading.

    An estimate is written only when `completed`, with a `<column>_estimated` flag beside it.
    Otherwise its cell is left blank, or keeps its declared code for missing. What the
    `first_release` signed is written as it was then. Without the reading's `layout`, the
    source is read again.
    """
    if out.exists() and out.samefile(source):
        raise InputError("The export would overwrite the original: choose another file name.")
    grid, arranged = layout or retrace(source, table, limits)
    if not completed:
        changes = _keeping_codes(table, changes)
    if format in LABELLED:
        from app.engine.tables.formats.labelled_writer import write_labelled

        limits.check_expansion(table.row_count * len(table.columns))
        strings = [field.name for field in _strings(grid, arranged, table)]
        with _whole_file(out) as file:
            write_labelled(table, changes, file, format, excluded_rows, completed, strings)
        return
    if first_release:
        grid = _as_first_released(grid, format)
    rewrite, excluded = Rewrite(grid, arranged), np.fromiter(excluded_rows, np.int64) - 1
    for change in changes_by_column(table, changes):
        rewrite.change(change, completed)
    written, sources = rewrite.finish(excluded)
    trace = rewrite.trace(excluded)
    if grid.stored:
        written = retype(grid, arranged, table, written, sources, trace)
        if format == "csv":
            written = with_serials_as_dates(written, arranged, table, sources)
    marks = _decimal_marks(grid, arranged, table, sources, first_release)
    # A title or a note under the table runs on into the empty cells beside it.
    sized = np.flatnonzero(
        (arranged.owners[trace.origins] >= 0) | (trace.origins == arranged.header)
    )
    if table.answers.transposed:
        written, sized = written.transposed(), np.arange(len(written.columns))
    with _whole_file(out) as file:
        if format == "xlsx":
            _write_workbook(written, file, marks, sized, first_release)
        else:
            _write_text(written, file, first_release)


def write_frame(
    frame: pd.DataFrame,
    out: Path | BinaryIO,
    *,
    format: Format = "csv",  # noqa: A002
    first_release: bool = False,
) -> None:
    """Write a log or a list of findings, without its index. No text becomes a formula."""
    step = _BATCH_ROWS if format == "csv" else len(frame) + 1  # A workbook is written whole.
    with _whole_file(out) if isinstance(out, Path) else nullcontext(out) as file:
        for start in range(0, max(len(frame), 1), step):
            cells = [series_text(series) for _, series in frame.iloc[start : start + step].items()]
            cells = cells if start else under_names([str(name) for name in frame], cells)
            grid = Grid(columns=cells, dialect=PLAIN_CSV)
            if format == "xlsx":
                marks = ["."] * len(cells)
                _write_workbook(grid, file, marks, np.arange(grid.height), first_release)
            else:
                _write_text(grid, file, first_release)


def _keeping_codes(table: Table, changes: pd.DataFrame) -> pd.DataFrame:
    """Without the estimates of declared codes, whose reason a blank would lose."""
    if changes.empty:
        return changes
    coded = np.zeros(len(changes), bool)
    for name, lines in changes.groupby("column", observed=True).indices.items():
        declared = table.column(str(name)).declared
        if declared.missing or declared.missing_texts:
            rows = np.flatnonzero(is_declared_missing(one_chunk(table.typed[name]), declared)) + 1
            coded[lines] = np.isin(changes["row"].to_numpy()[lines], rows)
    return changes[~(coded & changes["estimated"].to_numpy(bool))]


def _strings(grid: Grid, arranged: Arrangement, table: Table) -> Iterator[Field]:
    """Those that were stored as text and stay so, since `1.10` may be another code than `1.1`."""
    for field, column in zip(arranged.fields, table.columns, strict=True):
        if grid.dialect or column.kind is Kind.DATE:
            continue
        is_text = not field.stored
        if grid.stored and (field.stored or column.role is ColumnRole.MEASUREMENT):
            rows = (arranged.owners >= 0) & ~is_blank(grid.columns[field.source])
            places = np.unique(grid.stored.places[field.source, rows])
            is_text = {grid.stored.styles[place].type for place in places} == {CellType.TEXT}
        is_known = column.measure or column.unit or column.sources.role.is_firm
        if is_text and not (column.role is ColumnRole.MEASUREMENT and is_known):
            yield field


def _as_first_released(grid: Grid, kind: Format) -> Grid:
    """Release 1.0.0 kept no types or formats, and in a workbook only a number's every digit."""
    columns = list(grid.columns)
    if kind == "xlsx" and (stored := grid.stored):
        is_number = np.array([style.type is CellType.NUMBER for style in stored.styles])
        for n, numbers in enumerate(stored.numbers):
            rows = np.flatnonzero(is_number[stored.places[n]] & (numbers % 1 > 0))
            pairs = zip(columns[n].take(rows).to_pylist(), numbers[rows].tolist(), strict=True)
            exact = [text if float(text) == number else repr(number) for text, number in pairs]
            columns[n] = replace_cells(columns[n], rows, text_array(exact))
    return replace(grid, columns=columns, stored=None)


def _decimal_marks(
    grid: Grid, arranged: Arrangement, table: Table, sources: Sequence[int], first_release: bool
) -> list[str | None]:
    """For each column of the export; None where it holds words, or at most whole numbers."""
    numeric = {
        field.source: column.decimal_mark
        for field, column in zip(arranged.fields, table.columns, strict=True)
        if column.kind is Kind.NUMBER
    }
    usual = "." if grid.dialect is None else None
    if table.answers.transposed:
        return [next(iter(numeric.values()), usual)] * grid.height
    if first_release:
        return [numeric.get(source, usual) for source in sources]
    # Beside `09999`, `10000` is no number either.
    coded = {
        field.source: _ALL_TEXT
        for field, column in zip(arranged.fields, table.columns, strict=True)
        if pc.match_substring_regex(held_cells(field.held), "^0[0-9]+$").true_count
        and column.kind is not Kind.DATE
        and not (column.measure or column.unit or column.decimals)
    }
    coded |= {field.source: _ALL_TEXT for field in _strings(grid, arranged, table)}
    return [(numeric | coded).get(source, usual) for source in sources]


def _write_workbook(
    grid: Grid, file: BinaryIO, marks: Sequence[str | None], sized: Rows, first_release: bool
) -> None:
    """Its columns are wide enough for the `sized` rows."""
    from app.engine.tables.formats import xlsx_writer as xlsx

    columns, widths, stored = [], [], grid.stored
    for number, texts in enumerate(grid.columns):
        styles = np.unique(stored.places[number, sized]) if stored else ()
        formats = [stored.styles[place].format for place in styles] if stored else []
        widths.append(xlsx.readable_width(texts.take(sized), formats))
        if stored:
            columns.append(xlsx.stored_cells(texts, stored, number))
        elif marks[number] == _ALL_TEXT:
            columns.append(xlsx.text_cells(texts))
        else:
            is_typed = grid.has_names and not first_release
            columns.append(xlsx.inferred_cells(texts, marks[number], is_typed))
    xlsx.write_xlsx(
        columns,
        grid.height,
        file,
        sheet_name=grid.sheet,
        widths=() if first_release else widths,
        date_1904=bool(stored and stored.date_1904),
    )


def _write_text(grid: Grid, file: BinaryIO, first_release: bool) -> None:
    dialect = grid.dialect or Dialect()
    needs_mark = grid.dialect is None and not first_release and _misleads_excel(grid.columns)
    if needs_mark or not _can_encode(grid.columns, dialect.encoding):
        dialect = replace(dialect, encoding="utf-8-sig")
    write_csv(grid.columns, file, dialect, grid.widths, first_release=first_release)


def _misleads_excel(columns: Sequence[pa.Array]) -> bool:
    """Without a byte-order mark it takes UTF-8 for its own code page, and `ID` for SYLK's start."""
    is_ascii = not any(pc.string_is_ascii(column).false_count for column in columns)
    return not is_ascii or columns[0][0].as_py().startswith("ID")


def _can_encode(columns: Sequence[pa.Array], encoding: str) -> bool:
    """A correction may hold a letter that the upload's encoding lacks."""
    if encoding.lower().startswith("utf"):
        return True
    try:
        for column in columns:
            "".join(column.unique().to_pylist()).encode(encoding)
    except UnicodeEncodeError:
        return False
    return True


@contextmanager
def _whole_file(out: Path) -> Iterator[BinaryIO]:
    """A failed export leaves no half-written file under the name."""
    if not out.parent.is_dir():
        raise InputError(f"The folder {out.parent} does not exist.")
    with written_whole(out, durable=False) as draft, draft.open("wb") as file:
        yield file
